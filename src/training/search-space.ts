// What both searches are asked, and what they answer.
import type { Mode } from '../forest/model.js';
import type { Feature } from '../traffic/features.js';
import type { Recipe, Room } from './recipe.js';
import type { Validation } from './workshop.js';

/** A list that is left out is the method's to choose. */
export interface Choices {
  n?: number[];
  trees?: number[];
  depth?: number[];
  leaves?: number[];
  /** The paper method's largest feature set. */
  maxFeatures?: number;
  /** The paper method's weight of F1 against TCAM. */
  alpha?: number;
}

export interface SearchSpace extends Choices {
  mode: Mode;
  room: Room;
  /** The same features at each time shift; the first is the default. */
  featureSets: Feature[][];
}

export interface Candidate {
  recipe: Recipe;
  /** Mean F1 on validation flows. */
  f1: number;
  /** Measured by the default method; the papers' estimate in theirs. */
  tcamBlocks: number;
  /** Kept by the default method only: a grid has too many. */
  validation?: Validation;
}

export interface Found {
  candidates: Candidate[];
  pick: Candidate;
}

/** Told the share of the work that is done. */
export type Progress = (share: number) => void;

export function range(first: number, last: number, step = 1): number[] {
  return Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, index) => first + index * step);
}

/** Runs jobs at once, and moves the progress from one share to another as they end. */
export function tracked<Result>(
  jobs: Promise<Result>[],
  progress: Progress,
  from: number,
  to: number,
): Promise<Result[]> {
  let done = 0;
  return Promise.all(jobs.map((job) => job.finally(() => progress(from + ((to - from) * ++done) / jobs.length))));
}
