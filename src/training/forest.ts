// Several trees together: their vote, their score, and the model that they make.
import { majority } from '../common/majority.js';
import type { Model } from '../forest/model.js';
import type { Feature } from '../traffic/features.js';
import type { Flows, Rows, Task } from './dataset.js';
import type { Samples } from './samples.js';
import { Confusion, MISSED } from './scores.js';
import { type GrownTree, toTree, treeError, votesOf } from './tree.js';

/** The order in which trees break ties: the most accurate first. */
export function byAccuracy<Item>(items: readonly Item[], treeOf: (item: Item) => GrownTree): Item[] {
  const errors = items.map((item) => treeError(treeOf(item)));
  return [...items.keys()].sort((a, b) => errors[a] - errors[b]).map((at) => items[at]);
}

/** For each row, the majority of the trees' votes. */
export function tally(votes: readonly Uint8Array[]): Uint8Array {
  const first = votes[0];
  if (votes.length <= 2) return first;
  const winners = new Uint8Array(first.length);
  const ballot = new Uint8Array(votes.length);
  for (let row = 0; row < winners.length; row++) {
    for (let tree = 0; tree < ballot.length; tree++) ballot[tree] = votes[tree][row];
    winners[row] = majority(ballot);
  }
  return winners;
}

export function classify(
  trees: readonly GrownTree[],
  { columns, label }: Pick<Samples, 'columns' | 'label'>,
): Uint8Array {
  return tally(trees.map((tree) => votesOf(tree, columns, label.length)));
}

/** Rows to be scored, weighed by the packets that they cover. */
export interface Exam extends Samples {
  /** For each class, the packets that no row covers. */
  missed: Float64Array;
}

/** `examined` has a 1 for each flow to score. */
export function examOf(rows: Rows, flows: Flows, examined: Uint8Array, classCount: number): Exam {
  const missed = new Float64Array(classCount);
  const weight = new Float64Array(rows.flow.length);
  for (let flow = 0; flow < examined.length; flow++)
    missed[flows.label[flow]] += examined[flow] * flows.weight[flow] * flows.packets[flow];
  for (let row = 0; row < weight.length; row++) {
    weight[row] = examined[rows.flow[row]] * flows.weight[rows.flow[row]] * rows.covers[row];
    missed[rows.label[row]] -= weight[row];
  }
  return { classCount, columns: rows.columns, label: rows.label, weight, missed };
}

/** Adds an exam's results to `confusion`. */
export function mark(exam: Exam, predicted: Uint8Array, confusion = new Confusion(exam.classCount)): Confusion {
  const { label, weight, missed } = exam;
  for (let row = 0; row < label.length; row++) confusion.add(label[row], predicted[row], weight[row]);
  for (let truth = 0; truth < missed.length; truth++) confusion.add(truth, MISSED, missed[truth]);
  return confusion;
}

/** `features` has one for each column; the model lists only those that a split uses. */
export function toModel(
  trees: readonly GrownTree[],
  features: readonly Feature[],
  { mode, n }: Task,
  labels: string[],
): Model {
  const used = [...features.keys()].filter((at) =>
    trees.some(({ forks }) => forks.some(({ fork }) => fork!.column === at)),
  );
  return {
    format: 'jewel-model',
    version: 1,
    mode,
    n,
    labels,
    features: used.map((at) => features[at]),
    tieTree: 0,
    trees: trees.map((tree) => toTree(tree, (column) => used.indexOf(column))),
    origin: {},
  };
}
