import fc from 'fast-check';
import { expect, test } from 'vitest';
import { treeVote } from '../../src/forest/predict.js';
import { growTrees, roundestCut } from '../../src/training/grower.js';
import { merge, project, sorted, withColumns } from '../../src/training/samples.js';
import { firstLeaves, route, toTree, treeError, votesAlong } from '../../src/training/tree.js';

const value = fc.oneof(fc.integer({ min: -1, max: 4 }), fc.integer({ min: -1, max: 65_535 }));
const anyRows = fc.array(fc.record({ x: fc.tuple(value, value, value), label: fc.nat(2), weight: fc.nat(5) }), {
  minLength: 1,
  maxLength: 80,
  size: 'max',
});

const samplesOf = (rows) => ({
  classCount: 3,
  columns: [0, 1, 2].map((column) => Int32Array.from(rows, ({ x }) => x[column])),
  label: Uint8Array.from(rows, ({ label }) => label),
  weight: Float64Array.from(rows, ({ weight }) => weight),
});
const treesOf = (rows, limits, options = {}) =>
  growTrees(sorted(merge(samplesOf(rows))), { seed: 1, ...options }, limits);
const treeOf = (rows, limit, options?) => treesOf(rows, [limit], options)[0];
const weightOf = (rows) => rows.reduce((sum, { weight }) => sum + weight, 0);

function impurity(rows) {
  const total = weightOf(rows);
  const squares = [0, 1, 2].map((own) => weightOf(rows.filter(({ label }) => label === own)) ** 2);
  return total && total - (squares[0] + squares[1] + squares[2]) / total;
}

const sides = (rows, column, cut) => [
  rows.filter(({ x }) => x[column] <= cut),
  rows.filter(({ x }) => x[column] > cut),
];
const gainOf = (rows, column, cut) =>
  sides(rows, column, cut).reduce((gain, side) => gain - impurity(side), impurity(rows));
const bestGain = (rows) => Math.max(0, ...rows.flatMap(({ x }) => x.map((cut, column) => gainOf(rows, column, cut))));

test('each fork is the best split of the best leaf, as trying every cut finds', () => {
  fc.assert(
    fc.property(anyRows, (rows) => {
      const { root, forks } = treeOf(rows, { leaves: 6 });
      const leaves = new Map([[root, rows]]);
      const best = () => Math.max(...[...leaves.values()].map(bestGain));
      for (const node of forks) {
        const { column, cut, gain, left, right } = node.fork;
        expect(gain).toBeCloseTo(best(), 5);
        expect(gainOf(leaves.get(node), column, cut)).toBeCloseTo(gain, 5);
        const [below, above] = sides(leaves.get(node), column, cut);
        leaves.set(left, below).set(right, above).delete(node);
      }
      if (forks.length < 5) expect(best()).toBeCloseTo(0, 5);
    }),
    { numRuns: 60 },
  );
});

test('a tree is the same whether it is grown alone or with others', () => {
  fc.assert(
    fc.property(anyRows, fc.integer({ min: 1, max: 5 }), fc.integer({ min: 1, max: 12 }), (rows, depth, leaves) => {
      const [, later] = treesOf(rows, [{ leaves: 9 }, { leaves: 30, depth }], { tries: 1 });
      expect(toTree(firstLeaves(later, leaves))).toEqual(toTree(treeOf(rows, { leaves, depth }, { tries: 1 })));
    }),
  );
});

test('votes and errors, also of a smaller tree, are those of the written model', () => {
  fc.assert(
    fc.property(anyRows, fc.integer({ min: 1, max: 25 }), (rows, leaves) => {
      const tree = treeOf(rows, { leaves: 20 });
      const smaller = firstLeaves(tree, leaves);
      const votes = rows.map(({ x }) => treeVote(toTree(smaller), x));
      expect([...votesAlong(route(tree, samplesOf(rows).columns, rows.length), leaves)]).toEqual(votes);
      expect(treeError(smaller)).toBe(weightOf(rows.filter(({ label }, row) => label !== votes[row])));
    }),
  );
});

test('a column is used no more often than its quota', () => {
  fc.assert(
    fc.property(anyRows, (rows) => {
      const columns = treeOf(rows, { leaves: 30 }, { quotas: [0, 2, Infinity] }).forks.map(({ fork }) => fork.column);
      expect(columns).not.toContain(0);
      expect(columns.filter((column) => column === 1).length).toBeLessThanOrEqual(2);
    }),
  );
});

test('constant columns use up tries as often as in scikit-learn, if asked to', () => {
  const label = Uint8Array.from({ length: 20 }, (_, row) => Number(row >= 10));
  const weak = Int32Array.from(label, (_, row) => Number(row < 7));
  const columns = [Int32Array.from(label), weak, ...Array(8).fill(new Int32Array(20))];
  const samples = sorted({ classCount: 2, columns, label, weight: new Float64Array(20).fill(1) });
  const shareOfBest = (triesConstants) =>
    Array.from({ length: 3000 }, (_, seed) =>
      growTrees(samples, { seed, tries: 2, triesConstants }, [{ leaves: 2 }]),
    ).filter(([{ forks }]) => forks[0].fork.column === 0).length / 3000;
  // The weak column wins only if it comes first and the second draw is not the best: 1/2 - 1/90 of the time.
  expect(shareOfBest(true)).toBeCloseTo(1 / 2 + 1 / 90, 1);
  expect(shareOfBest(false)).toBe(1);
});

test('samples are sorted stably, and stay so when columns are left out', () => {
  fc.assert(
    fc.property(anyRows, fc.shuffledSubarray([0, 1, 2], { minLength: 1 }), (rows, chosen) => {
      const all = sorted(merge(samplesOf(rows)));
      const plainOrder = (column) => [...column.keys()].sort((a, b) => column[a] - column[b]);
      expect(all.orders.map((order) => [...order])).toEqual(all.columns.map(plainOrder));
      expect(project(all, chosen)).toEqual(sorted(merge(withColumns(all, chosen))));
    }),
  );
});

test('a cut is the roundest between its neighbours, and "absent" is cut off alone', () => {
  expect(
    [
      [60, 1000],
      [443, 444],
      [4000, 4200],
      [-1, 500],
    ].map(([below, above]) => roundestCut(below, above)),
  ).toEqual([511, 443, 4095, -1]);
});
