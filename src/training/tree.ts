// A tree as the grower leaves it, and what can be read from it.
import type { Tree, TreeNode } from '../forest/model.js';

export interface Fork {
  column: number;
  /** The last value that goes left. */
  cut: number;
  /** The decrease in weighted impurity. */
  gain: number;
  left: GrownNode;
  right: GrownNode;
}

export interface GrownNode {
  label: number;
  weight: number;
  /** The weight of the samples that have another label. */
  error: number;
  fork?: Fork;
}

/** Trees of one grower share their nodes: a node is a leaf of this tree unless `forks` lists it. */
export interface GrownTree {
  root: GrownNode;
  /** Parents come before their children. */
  forks: GrownNode[];
}

/** The best-first tree with fewer leaves. */
export function firstLeaves({ root, forks }: GrownTree, leaves: number): GrownTree {
  return { root, forks: forks.slice(0, leaves - 1) };
}

/** The training weight that the tree gets wrong. */
export function treeError({ root, forks }: GrownTree): number {
  return forks.reduce((sum, { error, fork }) => sum - error + fork!.left.error + fork!.right.error, root.error);
}

/** Keeps the forks that, with those below them, correct more than `price` of weight for each leaf that they add. */
export function pruneAt({ root, forks }: GrownTree, price: number): GrownTree {
  const costs = new Map<GrownNode, number>();
  for (const node of forks.toReversed()) {
    const { left, right } = node.fork!;
    const cost = price + (costs.get(left) ?? left.error) + (costs.get(right) ?? right.error);
    if (cost < node.error) costs.set(node, cost);
  }
  const reached = new Set([root]);
  const kept = forks.filter(
    (node) => reached.has(node) && costs.has(node) && reached.add(node.fork!.left).add(node.fork!.right),
  );
  return { root, forks: kept };
}

/** The subtree with the least error among those that pruning at some price leaves with at most so many leaves. */
export function pruneTo(tree: GrownTree, leaves: number): GrownTree {
  let [low, high] = [tree.root.weight * 1e-9, tree.root.weight];
  let larger = pruneAt(tree, low);
  if (larger.forks.length < leaves) return larger;
  while (high > low * 1.001) {
    const price = Math.sqrt(low * high);
    const pruned = pruneAt(larger, price);
    if (pruned.forks.length < leaves) high = price;
    else [low, larger] = [price, pruned];
  }
  // Many forks are worth exactly the same, so the next price could drop far more than is needed.
  const certain = new Set(pruneAt(larger, high).forks);
  let room = leaves - 1 - certain.size;
  return { root: tree.root, forks: larger.forks.filter((node) => certain.has(node) || room-- > 0) };
}

/** The mean decrease in impurity of each column, as shares of each tree's total. */
export function importances(trees: readonly GrownTree[], columnCount: number): number[] {
  const shares = Array<number>(columnCount).fill(0);
  for (const { forks } of trees) {
    const total = forks.reduce((sum, { fork }) => sum + fork!.gain, 0);
    for (const { fork } of forks) shares[fork!.column] += fork!.gain / total / trees.length;
  }
  return shares;
}

/** In the model's format. `featureOf` gives a column's index among the model's features. */
export function toTree({ root, forks }: GrownTree, featureOf = (column: number) => column): Tree {
  const nodes: TreeNode[] = [{ label: root.label }];
  const indexes = new Map([[root, 0]]);
  for (const node of forks) {
    const { column, cut, left, right } = node.fork!;
    const next = nodes.length;
    nodes[indexes.get(node)!] = { feature: featureOf(column), threshold: cut, left: next, right: next + 1 };
    nodes.push({ label: left.label }, { label: right.label });
    indexes.set(left, next).set(right, next + 1);
  }
  return { nodes };
}

/** For each row, the index of its leaf: 0 for the root, and 2i + 1 and 2i + 2 for the children of fork i. */
export function leavesOf(tree: GrownTree, columns: readonly Int32Array[], rowCount: number): Uint16Array {
  const { nodes } = toTree(tree);
  const flat = new Int32Array(3 * nodes.length);
  nodes.forEach((node, at) => 'left' in node && flat.set([node.left, node.feature, node.threshold], 3 * at));
  const leaves = new Uint16Array(rowCount);
  for (let row = 0; row < rowCount; row++) {
    let at = 0;
    while (flat[3 * at]) at = flat[3 * at] + (columns[flat[3 * at + 1]][row] > flat[3 * at + 2] ? 1 : 0);
    leaves[row] = at;
  }
  return leaves;
}

/** The tree's label for each row. */
export function votesOf(tree: GrownTree, columns: readonly Int32Array[], rowCount: number): Uint8Array {
  const labels = [tree.root.label, ...tree.forks.flatMap(({ fork }) => [fork!.left.label, fork!.right.label])];
  const leaves = leavesOf(tree, columns, rowCount);
  const votes = new Uint8Array(rowCount);
  for (let row = 0; row < rowCount; row++) votes[row] = labels[leaves[row]];
  return votes;
}
