import { majority } from '../common/majority.js';
import type { Model, Tree } from './model.js';

/** A tree's label for a row that has one value for each of the model's features. */
export function treeVote({ nodes }: Tree, row: ArrayLike<number>): number {
  let node = nodes[0];
  while (!('label' in node)) node = nodes[row[node.feature] <= node.threshold ? node.left : node.right];
  return node.label;
}

/** The indexes of the nodes that a row visits, from the root to its leaf. */
export function treePath({ nodes }: Tree, row: ArrayLike<number>): number[] {
  const path = [0];
  for (let node = nodes[0]; !('label' in node); node = nodes[path[path.length - 1]]) {
    path.push(row[node.feature] <= node.threshold ? node.left : node.right);
  }
  return path;
}

/** The trees' indexes, in the order in which they break ties. */
export function treePrecedence({ trees, tieTree }: Model): number[] {
  return [tieTree, ...[...trees.keys()].filter((tree) => tree !== tieTree)];
}

/** The plain forest's label, with no tables involved. */
export function predict(model: Model, row: ArrayLike<number>): number {
  return majority(treePrecedence(model).map((tree) => treeVote(model.trees[tree], row)));
}
