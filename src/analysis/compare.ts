// The papers' comparison: each system is trained on one dataset, and played through the same slots on another.
import { resolve } from 'node:path';
import { InputError } from '../common/errors.js';
import type { Model } from '../forest/model.js';
import type { Warn } from '../traffic/capture.js';
import { type LabelledCaptures, type LabelOptions, readLabels } from '../training/labels.js';
import { checkClasses } from '../training/load.js';
import { readFlows } from '../training/read-flows.js';
import { allFeatures } from '../training/rows.js';
import type { Progress } from '../training/search-space.js';
import { describeCoverage } from '../training/traces.js';
import { train } from '../training/train.js';
import type { Timing } from './controller.js';
import { type Evaluation, summarise, summariseByLength, type Summary } from './evaluate.js';
import { record } from './recording.js';
import { Simulator } from './simulator.js';
import { mousika } from './systems/mousika.js';
import { netBeacon, PHASES } from './systems/netbeacon.js';
import { pForest, soter } from './systems/stage-trees.js';
import type { Bench, Entrant } from './systems/system.js';
import { flowrest, jewel, planter } from './systems/table-forests.js';

const SYSTEMS = {
  Jewel: jewel,
  Flowrest: flowrest,
  Planter: planter,
  Mousika: mousika,
  Soter: soter,
  pForest,
  NetBeacon: netBeacon,
};
export type SystemName = keyof typeof SYSTEMS;
export const SYSTEM_NAMES = Object.keys(SYSTEMS) as SystemName[];

export interface CompareOptions {
  systems: SystemName[];
  maxTcam: number;
  slots: number;
  timing: Timing;
  seed: number;
  threads: number;
}

export interface SystemResult extends Omit<Entrant, 'classifier' | 'model'>, Summary {
  system: SystemName;
  flowWeighted: Summary;
  byFlowLength: Evaluation['byFlowLength'];
  /** Whether Jewel's pipeline can load the model. */
  loadable: boolean;
}

export interface Comparison {
  /** From the highest mean F1 over packets to the lowest. */
  systems: SystemResult[];
  settings: Omit<CompareOptions, 'systems' | 'threads'>;
}

export async function compare(
  { training, test }: Record<'training' | 'test', { list: string; options: LabelOptions }>,
  { systems, threads, ...settings }: CompareOptions,
  warn: Warn,
  progress: Progress = () => {},
): Promise<{ comparison: Comparison; models: Map<SystemName, Model> }> {
  const { seed, maxTcam, slots, timing } = settings;
  const trainingCaptures = await readLabels(training.list, training.options, warn);
  const testCaptures = await readLabels(test.list, test.options, warn);
  const { dataset, coverage } = await readFlows(trainingCaptures, { head: Math.max(...PHASES), tail: true }, warn);
  checkClasses(training.list, dataset, warn);
  const recording = await record(testCaptures, { features: allFeatures(), labels: dataset.labels }, warn);
  [coverage, recording.coverage].flatMap(describeCoverage).forEach(warn);
  if (!recording.sharesLabels || recording.coverage.labelledPackets === 0) {
    throw new InputError(`${test.list}: expected packets with the labels of ${training.list}`);
  }
  const pathsOf = ({ traces }: LabelledCaptures) => traces.flat().map(({ path }) => resolve(path));
  const learnt = new Set(pathsOf(trainingCaptures));
  const seen = pathsOf(testCaptures).find((path) => learnt.has(path));
  if (seen) warn(`${seen} is in both lists, which flatters every system`);
  const bench: Bench = {
    dataset,
    seed,
    maxTcam,
    search: (options, own = dataset) => train(own, { ...options, seed, threads }),
  };
  const results: SystemResult[] = [];
  const models = new Map<SystemName, Model>();
  for (const system of systems) {
    const { classifier, model, ...entrant } = await SYSTEMS[system](bench);
    const tally = new Simulator(recording, classifier).run(slots, timing);
    results.push({
      system,
      ...summarise(tally.packets),
      flowWeighted: summarise(tally.flowWeighted),
      byFlowLength: summariseByLength(tally),
      ...entrant,
      loadable: model !== undefined,
    });
    if (model) models.set(system, model);
    progress(results.length / systems.length);
  }
  return { comparison: { systems: results.sort((a, b) => b.f1.mean - a.f1.mean), settings }, models };
}
