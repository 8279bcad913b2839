// Scores many cells of the papers' grid from few trees: a forest with fewer trees, leaves or levels is part of a larger.
import { growWithin, type Plot } from './fitting.js';
import { byAccuracy, type Exam, mark, tally } from './forest.js';
import { firstLeaves, type GrownTree, importances, route, votesAlong } from './tree.js';

export interface GridCell {
  trees: number;
  depth: number;
  leaves: number;
}

function memoised<Result>(compute: (...key: number[]) => Result): (...key: number[]) => Result {
  const known = new Map<string, Result>();
  return (...key) => {
    const text = key.join();
    if (!known.has(text)) known.set(text, compute(...key));
    return known.get(text)!;
  };
}

/** The largest tree that any cell needs, by its place in the forest and its depth. */
function largestTrees(plot: Plot, cells: GridCell[]): (tree: number, depth: number) => GrownTree {
  const depths = [...new Set(cells.map(({ depth }) => depth))];
  const byDepth = memoised((tree) => {
    const limitAt = (depth: number) => {
      const needing = cells.filter((cell) => cell.depth === depth && cell.trees > tree);
      return { depth, leaves: Math.max(1, ...needing.map(({ leaves }) => leaves)) };
    };
    return growWithin(plot, tree, Array.from(depths, limitAt));
  });
  return (tree, depth) => byDepth(tree)[depths.indexOf(depth)];
}

const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);

export function rankGrid(plot: Plot, cells: GridCell[]): number[][] {
  const largest = largestTrees(plot, cells);
  return cells.map(({ trees, depth, leaves }) => {
    const forest = upTo(trees).map((tree) => firstLeaves(largest(tree, depth), leaves));
    const shares = importances(forest, plot.features.length);
    return [...shares.keys()].sort((a, b) => shares[b] - shares[a]);
  });
}

export function scoreGrid(plot: Plot, exam: Exam, cells: GridCell[]): number[] {
  const largest = largestTrees(plot, cells);
  const routes = memoised((tree, depth) => route(largest(tree, depth), exam.columns, exam.label.length));
  const voter = memoised((tree, depth, leaves) => ({
    tree: firstLeaves(largest(tree, depth), leaves),
    votes: votesAlong(routes(tree, depth), leaves),
  }));
  return cells.map(({ trees, depth, leaves }) => {
    const voters = byAccuracy(
      upTo(trees).map((tree) => voter(tree, depth, leaves)),
      ({ tree }) => tree,
    );
    return mark(exam, tally(voters.map(({ votes }) => votes))).scores().f1.mean;
  });
}
