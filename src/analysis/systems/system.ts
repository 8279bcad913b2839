// What the compared systems share: one dataset, one search, and one way to report what they found.
import { leafCount, type Model } from '../../forest/model.js';
import { codeForest } from '../../pipeline/forest-code.js';
import { summarize } from '../../pipeline/summary.js';
import type { Dataset } from '../../training/dataset.js';
import type { Trained, TrainingOptions } from '../../training/train.js';
import { type Classifier, modelClassifier } from '../classifier.js';

export interface Bench {
  dataset: Dataset;
  seed: number;
  /** The TCAM blocks that a system may take. */
  maxTcam: number;
  /** The trainer's search, on the bench's dataset unless given another. */
  search(options: TrainingOptions, dataset?: Dataset): Promise<Trained>;
}

/** A system's best model. */
export interface Entrant {
  classifier: Classifier;
  description: string;
  tcamBlocks: number;
  /** False where the blocks are counted from table entries, or there are none. */
  tcamIsEstimate: boolean;
  estimatedStages: number;
  /** Only if Jewel's pipeline can load it. */
  model?: Model;
}

export type System = (bench: Bench) => Promise<Entrant>;

/** With a code bit for each split, as in the papers, a tree's key is as wide as a stage allows at about 500 leaves. */
export const LEAF_CHOICES = [500, 250, 60];

export const costOf = (model: Model) => summarize(codeForest(model));

export function describeModel(model: Model): string {
  const { mode, n, trees, features } = model;
  const shape = `${trees.length} × ${Math.max(...trees.map(leafCount))} leaves, ${features.length} features`;
  return `${mode}${n ? ` at n = ${n}` : ''}, ${shape}`;
}

/** A model as Jewel's pipeline would hold it. */
export function entrantOf(model: Model): Entrant {
  const { tcamBlocks, estimatedStages, chipProblems } = costOf(model);
  return {
    classifier: modelClassifier(model),
    description: describeModel(model),
    tcamBlocks,
    tcamIsEstimate: false,
    estimatedStages,
    model: chipProblems.length === 0 ? model : undefined,
  };
}
