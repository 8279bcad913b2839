// A tree as the grower leaves it, and what can be read from it.
import type { Tree, TreeNode } from '../forest/model.js';
import { countUp } from './samples.js';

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
  /** Scratch space for numbering a tree's nodes. */
  place: number;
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

/** The mean decrease in impurity of each column, as shares of each tree's total. */
export function importances(trees: readonly GrownTree[], columnCount: number): number[] {
  const shares = Array<number>(columnCount).fill(0);
  for (const { forks } of trees) {
    const total = forks.reduce((sum, { fork }) => sum + fork!.gain, 0);
    for (const { fork } of forks) shares[fork!.column] += fork!.gain / total / trees.length;
  }
  return shares;
}

/** The root is node 0, and the children of fork i are nodes 2i + 1 and 2i + 2. Returns each fork's node. */
function forkNodes({ root, forks }: GrownTree): Uint16Array {
  const nodes = new Uint16Array(forks.length);
  root.place = 0;
  for (let at = 0; at < forks.length; at++) {
    const { place, fork } = forks[at];
    nodes[at] = place;
    fork!.left.place = 2 * at + 1;
    fork!.right.place = 2 * at + 2;
  }
  return nodes;
}

/** In the model's format. `featureOf` gives a column's index among the model's features. */
export function toTree(tree: GrownTree, featureOf = (column: number) => column): Tree {
  const nodes: TreeNode[] = [{ label: tree.root.label }];
  forkNodes(tree).forEach((node, at) => {
    const { column, cut, left, right } = tree.forks[at].fork!;
    nodes[node] = { feature: featureOf(column), threshold: cut, left: nodes.length, right: nodes.length + 1 };
    nodes.push({ label: left.label }, { label: right.label });
  });
  return { nodes };
}

/** Where rows end up in a tree. */
export interface Routes {
  /** Each row's node. */
  ends: Uint16Array;
  /** Each node's label, and each fork's node. */
  labels: Uint8Array;
  nodes: Uint16Array;
}

/** Moves the rows of a stretch that go left to its front, and returns where the others start. */
function sendLeft(rows: Int32Array, start: number, end: number, values: Int32Array, cut: number): number {
  let left = start;
  for (let at = start; at < end; at++) {
    const row = rows[at];
    rows[at] = rows[left];
    rows[left] = row;
    left = (left + ((values[row] - cut - 1) >>> 31)) | 0;
  }
  return left;
}

/** Takes all rows through one fork after another, which is much faster than one row after another. */
export function route(tree: GrownTree, columns: readonly Int32Array[], rowCount: number): Routes {
  const nodes = forkNodes(tree);
  const labels = new Uint8Array(2 * nodes.length + 1).fill(tree.root.label);
  const rows = countUp(rowCount);
  // Each node's stretch of the rows, until it forks.
  const starts = new Int32Array(labels.length);
  const stops = new Int32Array(labels.length).fill(rowCount);
  for (let at = 0; at < nodes.length; at++) {
    const { column, cut, left, right } = tree.forks[at].fork!;
    const node = nodes[at];
    starts[2 * at + 1] = starts[node];
    stops[2 * at + 1] = starts[2 * at + 2] = sendLeft(rows, starts[node], stops[node], columns[column], cut);
    stops[2 * at + 2] = stops[node];
    stops[node] = 0;
    labels[2 * at + 1] = left.label;
    labels[2 * at + 2] = right.label;
  }
  const ends = new Uint16Array(rowCount);
  for (let node = 0; node < labels.length; node++)
    for (let at = starts[node]; at < stops[node]; at++) ends[rows[at]] = node;
  return { ends, labels, nodes };
}

/** Each row's label, in the whole tree or in the best-first tree with fewer leaves. */
export function votesAlong({ ends, labels, nodes }: Routes, leaves = Infinity): Uint8Array {
  const cutShort = labels.slice();
  for (let at = Math.min(leaves - 1, nodes.length); at < nodes.length; at++)
    cutShort[2 * at + 1] = cutShort[2 * at + 2] = cutShort[nodes[at]];
  const votes = new Uint8Array(ends.length);
  for (let row = 0; row < votes.length; row++) votes[row] = cutShort[ends[row]];
  return votes;
}

export function votesOf(tree: GrownTree, columns: readonly Int32Array[], rowCount: number): Uint8Array {
  return votesAlong(route(tree, columns, rowCount));
}
