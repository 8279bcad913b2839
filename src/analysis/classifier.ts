import { isDeepStrictEqual } from 'node:util';
import { majority } from '../common/majority.js';
import type { Model } from '../forest/model.js';
import { treePrecedence, treeVote } from '../forest/predict.js';
import {
  ABSENT,
  divisor,
  type Feature,
  HEADER_FEATURES,
  type HeaderFeatureName,
  isFlowFeature,
} from '../traffic/features.js';
import type { TrackedPacket } from '../traffic/packet.js';
import type { Slots } from '../traffic/slots.js';
import { MISSED } from '../training/scores.js';

/** Gives a label to a packet whose flow has the slot. */
export type FlowDecision = (packet: TrackedPacket, slots: Slots, slot: number) => number;

/** A system, as the simulator sees it. */
export interface Classifier {
  /** From the headers alone; MISSED if the system does not. */
  guess(packet: TrackedPacket): number;
  /** Absent in a system that keeps no state. */
  flows?: {
    features: Feature[];
    n: number;
    /** At packet n. */
    verdict: FlowDecision;
    /** Whether a flow without a slot may claim one. By default all may. */
    admits?(packet: TrackedPacket): boolean;
    /** Before packet n, in place of the guess unless it is MISSED. */
    interim?: FlowDecision;
  };
}

/**
 * The plain forest's label. Without slots the flow features are absent; with them,
 * `tracked` says which of their registers holds which feature.
 */
export function forestDecision(model: Model, tracked: readonly Feature[] = []) {
  const trees = treePrecedence(model).map((tree) => model.trees[tree]);
  const sources = model.features.map(({ name, window }) => ({
    field: HEADER_FEATURES.indexOf(name as HeaderFeatureName),
    register: tracked.findIndex((feature) => feature.name === name && isDeepStrictEqual(feature.window, window)),
    by: divisor(name, model.n ?? 2),
  }));
  const [row, votes] = [new Float64Array(sources.length), new Uint8Array(trees.length)];
  return ({ header }: TrackedPacket, slots?: Slots, slot = 0): number => {
    for (let at = 0; at < sources.length; at++) {
      const { field, register, by } = sources[at];
      row[at] = field >= 0 ? header[field] : slots ? slots.features.value(slot, register) / by : ABSENT;
    }
    for (let tree = 0; tree < trees.length; tree++) votes[tree] = treeVote(trees[tree], row);
    return majority(votes);
  };
}

/** A model in any mode, as Jewel's pipeline runs it. */
export function modelClassifier(model: Model): Classifier {
  const features = model.features.filter(({ name }) => isFlowFeature(name));
  const decide = forestDecision(model, features);
  return {
    guess: model.mode === 'flow' ? () => MISSED : decide,
    flows: model.n === undefined ? undefined : { features, n: model.n, verdict: decide },
  };
}
