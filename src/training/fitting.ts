// Grows a forest within a pipeline's tables.
//
// What a tree takes in code bits and rows is known only once it is coded. So a tree that overflows a feature's
// table is grown again with a quota on that feature's splits, and spends its leaves on the other features.
import { mix32 } from '../common/random.js';
import { featureRows, isRangeFeature } from '../pipeline/feature-rows.js';
import { fitProblems } from '../pipeline/fit.js';
import { codeForest, codeTree, type ForestCode, type TreeCode } from '../pipeline/forest-code.js';
import type { Envelope } from '../pipeline/profile.js';
import { type Feature, isFlag } from '../traffic/features.js';
import { byAccuracy, toModel } from './forest.js';
import { growTrees, type Limits } from './grower.js';
import { type Recipe, splitRule } from './recipe.js';
import type { SortedSamples } from './samples.js';
import type { GrownTree } from './tree.js';

/** A recipe's rows, ready to grow trees on. */
export interface Plot {
  recipe: Recipe;
  features: Feature[];
  samples: SortedSamples;
  seed: number;
}

/** For each tree, the most splits on each feature. */
export type Quotas = number[][];

/** Bits and rows grow more slowly than splits, so a quota must fall faster than they have to. */
const OVERSHOOT_POWER = 1.5;
/** Trees share many cuts, so the early ones may take more than an even part of a feature's rows. */
const ROW_SHARE_POWER = 0.7;

/** The forest's tree of this number, within each of the limits. */
export function growWithin(plot: Plot, tree: number, limits: Limits[], quotas?: number[]): GrownTree[] {
  const { recipe, features, samples, seed } = plot;
  return growTrees(samples, { seed: mix32(seed) + tree, quotas, ...splitRule(recipe, features) }, limits);
}

export function growTree(plot: Plot, tree: number, quotas?: number[]): GrownTree {
  return growWithin(plot, tree, [plot.recipe], quotas)[0];
}

export function growForest(plot: Plot, quotas?: Quotas): GrownTree[] {
  const { recipe } = plot;
  const trees = Array.from({ length: recipe.trees }, (_, tree) => growTree(plot, tree, quotas?.[tree]));
  return byAccuracy(trees, (tree) => tree);
}

/** Labels do not matter to a model's cost. */
export function codeOf({ recipe, features }: Plot, trees: GrownTree[]) {
  return codeForest(toModel(trees, features, recipe, []));
}

/** For each feature, the share of what the last of `trees` takes that there is room for. */
function roomShares(plot: Plot, envelope: Envelope, tree: GrownTree, earlier: TreeCode[]) {
  const { features, recipe } = plot;
  const model = toModel([tree], features, recipe, []);
  const code = codeTree(model, 0);
  const shares = features.map(({ name }) => {
    const book = code.books.get(name);
    if (!book) return Infinity;
    const held = envelope.features.find((feature) => feature.name === name)!;
    const rowsOf = (trees: TreeCode[]) => featureRows({ model, trees, features }, held).length;
    const byBits = held.codeBits[earlier.length] / book.bits;
    const allowed = held.rows * ((earlier.length + 1) / recipe.trees) ** ROW_SHARE_POWER;
    // An exact table has a row for every value.
    const needed = isRangeFeature(held) ? rowsOf([...earlier, code]) : 0;
    if (needed <= allowed) return byBits;
    const before = rowsOf(earlier);
    return Math.min(byBits, (allowed - before) / (needed - before));
  });
  return { code, shares };
}

/** The recipe's features, trees and leaves must be within the envelope's. */
export function fitForest(plot: Plot, envelope: Envelope): { trees: GrownTree[]; quotas: Quotas; code: ForestCode } {
  const trees: GrownTree[] = [];
  const codes: TreeCode[] = [];
  const quotas: Quotas = [];
  for (let index = 0; index < plot.recipe.trees; index++) {
    const quota = plot.features.map(({ name }) =>
      isFlag(name) || envelope.features.find((held) => held.name === name)!.codeBits[index] > 0 ? Infinity : 0,
    );
    for (;;) {
      const tree = growTree(plot, index, quota);
      const { code, shares } = roomShares(plot, envelope, tree, codes);
      [trees[index], quotas[index]] = [tree, quota];
      if (shares.every((share) => share >= 1)) {
        codes.push(code);
        break;
      }
      const splits = plot.features.map(() => 0);
      for (const { fork } of tree.forks) splits[fork!.column]++;
      // The splits that one feature gives up would overflow the next, so each is held to its estimated room.
      shares.forEach((share, at) => {
        const room = share < 1 ? share ** OVERSHOOT_POWER : share;
        if (share < Infinity) quota[at] = Math.min(quota[at], Math.floor(splits[at] * room));
      });
    }
  }
  // A pipeline's trees may differ in their code bits, and then the most accurate may not fit the first.
  const order = byAccuracy([...trees.keys()], (index) => trees[index]);
  const reordered = {
    model: toModel(trees, plot.features, plot.recipe, []),
    features: plot.features.filter(({ name }) => codes.some(({ books }) => books.has(name))),
    trees: order.map((index) => codes[index]),
  };
  const fits = fitProblems(reordered, envelope).length === 0;
  return { trees: fits ? order.map((index) => trees[index]) : trees, quotas, code: reordered };
}
