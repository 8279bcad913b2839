// Soter and pForest walk a tree level by level through the stages, so the pipeline's length limits its depth.
import type { Model, Tree } from '../../forest/model.js';
import { isRangeFeature } from '../../pipeline/feature-rows.js';
import { STAGES, TCAM_BLOCK_ROWS } from '../../pipeline/resources.js';
import { type Bench, costOf, entrantOf, type System } from './system.js';

/** The stages that the levels can have. The others go to forwarding and, for flows, to their state. */
const LEVEL_STAGES = { packet: 10, flow: 6 };

/** More than such small trees can take. With a budget, the search keeps to as many flow features as a chip has room for. */
const SEARCH_BLOCKS = 48;

/** Whichever validates better: deeper trees on headers, or shallower ones with flow features. */
async function withinStages(bench: Bench, stagesPerLevel: number, trees: number[]) {
  const best = (mode: 'packet' | 'flow') => {
    const depth = LEVEL_STAGES[mode] / stagesPerLevel;
    return bench.search({ mode, trees, maxTcam: SEARCH_BLOCKS, depth: [depth], leaves: [2 ** depth] });
  };
  const [onHeaders, onFlows] = [await best('packet'), await best('flow')];
  const { model } = onHeaders.pick.f1 >= onFlows.pick.f1 ? onHeaders : onFlows;
  const depth = Math.max(...costOf(model).trees.map((tree) => tree.depth));
  const otherStages = STAGES.tofino - LEVEL_STAGES[model.mode === 'packet' ? 'packet' : 'flow'];
  const entrant = entrantOf(model);
  const description = `${entrant.description}, depth ${depth}`;
  return { model, entrant: { ...entrant, description, estimatedStages: stagesPerLevel * depth + otherStages } };
}

/** A level's table has two rows for each split. Its key takes a block for each wide feature that it ranges over. */
function levelBlocks(features: Model['features'], { nodes }: Tree, level = [nodes[0]]): number {
  const splits = level.filter((node) => 'feature' in node);
  if (splits.length === 0) return 0;
  const wide = new Set(splits.map(({ feature }) => features[feature]).filter(isRangeFeature));
  const below = splits.flatMap(({ left, right }) => [nodes[left], nodes[right]]);
  return Math.max(1, wide.size) * Math.ceil(below.length / TCAM_BLOCK_ROWS) + levelBlocks(features, { nodes }, below);
}

/** One tree; a stage of range matches for each level. */
export const soter: System = async (bench) => {
  const { model, entrant } = await withinStages(bench, 1, [1]);
  return { ...entrant, tcamBlocks: levelBlocks(model.features, model.trees[0]), tcamIsEstimate: true };
};

/** A forest; each level fetches its threshold in one stage and compares it in the next, without TCAM. */
export const pForest: System = async (bench) => {
  const { entrant } = await withinStages(bench, 2, [3, 1, 5]);
  return { ...entrant, tcamBlocks: 0 };
};
