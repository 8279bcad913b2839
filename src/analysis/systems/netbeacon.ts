// Separate single trees: one admits likely long flows to the slots, one classifies packets, and one for each phase
// classifies the flow once it has so many packets.
import { isDeepStrictEqual } from 'node:util';
import type { Model } from '../../forest/model.js';
import { fitProfile } from '../../pipeline/fit.js';
import { codeForest } from '../../pipeline/forest-code.js';
import { estimateStages, featureBlocks, treeBlocks } from '../../pipeline/resources.js';
import { isFlowFeature } from '../../traffic/features.js';
import { MISSED } from '../../training/scores.js';
import { type FlowDecision, forestDecision } from '../classifier.js';
import { LEAF_CHOICES, type System } from './system.js';

export const PHASES = [2, 4, 8, 16, 32];
/** A flow is long if it reaches the second phase. */
const LONG_PACKETS = PHASES[1];
/** A later phase needs so many training flows. */
const FEWEST_FLOWS = 50;
/** Each tree's part of the budget. It is more than an even part, as the trees share their feature tables. */
const TREE_BUDGET = { share: 0.25, least: 2 };

/** The trees share their feature tables, and the predictor works in the stages that look up the flow's rule. */
function resources(models: Model[]) {
  const profiles = models.map((model) => fitProfile(codeForest(model)));
  const features = [...new Map(profiles.flatMap((own) => own.features).map((table) => [table.name, table])).values()];
  const blocks = [...profiles.map((own) => treeBlocks(own, 0)), ...features.map((table) => featureBlocks(table, 1))];
  return {
    tcamBlocks: blocks.reduce((sum, own) => sum + own, 0),
    tcamIsEstimate: true,
    estimatedStages: estimateStages({ ...profiles[0], features }),
  };
}

export const netBeacon: System = async (bench) => {
  const { dataset } = bench;
  const { packets } = dataset.flows;
  const maxTcam = Math.max(TREE_BUDGET.least, Math.floor(TREE_BUDGET.share * bench.maxTcam));
  const oneTree = { trees: [1], leaves: LEAF_CHOICES, maxTcam };
  const isLong = Uint8Array.from(packets, (length) => Number(length >= LONG_PACKETS));
  const byLength = { ...dataset, labels: ['short', 'long'], flows: { ...dataset.flows, label: isLong } };
  const predictor = (await bench.search({ ...oneTree, mode: 'packet' }, byLength)).model;
  const onHeaders = (await bench.search({ ...oneTree, mode: 'packet' })).model;
  const phases = PHASES.filter((n, at) => at === 0 || packets.filter((length) => length >= n).length >= FEWEST_FLOWS);
  const onFlows: Model[] = [];
  for (const n of phases) onFlows.push((await bench.search({ ...oneTree, mode: 'flow', n: [n] })).model);

  const features = onFlows
    .flatMap((model) => model.features.filter(({ name }) => isFlowFeature(name)))
    .filter((feature, at, all) => all.findIndex((other) => isDeepStrictEqual(other, feature)) === at);
  const decisions = new Map(onFlows.map((model) => [model.n, forestDecision(model, features)]));
  const n = phases[phases.length - 1];
  const predictsLong = forestDecision(predictor);
  const latest: number[] = [];
  const interim: FlowDecision = (packet, slots, slot) => {
    const seen = n - slots.remaining[slot];
    return (latest[slot] = seen === 1 ? MISSED : (decisions.get(seen)?.(packet, slots, slot) ?? latest[slot]));
  };
  return {
    classifier: {
      guess: forestDecision(onHeaders),
      flows: { features, n, interim, verdict: decisions.get(n)!, admits: (packet) => predictsLong(packet) === 1 },
    },
    description: `predictor, packet tree, flow trees at ${phases.join(', ')}`,
    ...resources([predictor, onHeaders, ...onFlows]),
  };
};
