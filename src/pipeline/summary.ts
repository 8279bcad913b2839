import { leafCount, modelDigest, type Tree } from '../forest/model.js';
import { treePrecedence } from '../forest/predict.js';
import { featureRows } from './feature-rows.js';
import { fitProfile } from './fit.js';
import type { ForestCode } from './forest-code.js';
import { chipProblems, estimateStages, featureBlocks, tcamBlocks, treeBlocks, treeKeyBytes } from './resources.js';

function depthOf({ nodes }: Tree, index = 0): number {
  const node = nodes[index];
  return 'label' in node ? 0 : 1 + Math.max(depthOf({ nodes }, node.left), depthOf({ nodes }, node.right));
}

/** A model's shape, and its cost in one tightly sized bank on a Tofino. Trees are in the order of their tables. */
export function summarize(code: ForestCode) {
  const { model } = code;
  const profile = fitProfile(code);
  return {
    digest: modelDigest(model),
    mode: model.mode,
    n: model.n,
    labels: model.labels,
    features: model.features,
    trees: treePrecedence(model).map((tree, table) => ({
      tree,
      leaves: leafCount(model.trees[tree]),
      depth: depthOf(model.trees[tree]),
      rows: code.trees[table].rows.length,
      keyBytes: treeKeyBytes(profile, table),
      tcamBlocks: treeBlocks(profile, table),
    })),
    featureTables: profile.features.map((feature) => ({
      name: feature.name,
      rows: featureRows(code, feature).length,
      codeBits: code.trees.map(({ books }) => books.get(feature.name)?.bits ?? 0),
      tcamBlocks: featureBlocks(feature, profile.banks),
    })),
    tcamBlocks: tcamBlocks(profile),
    estimatedStages: estimateStages(profile),
    chipProblems: chipProblems(profile),
  };
}

export type Summary = ReturnType<typeof summarize>;
