// A forest's class probabilities, distilled into one tree over single bits of the headers: one ternary table.
import { treeVote } from '../../forest/predict.js';
import { STAGE, TCAM_BLOCK_ROWS, treeWidthBlocks } from '../../pipeline/resources.js';
import { featureBits, HEADER_FEATURES } from '../../traffic/features.js';
import type { Dataset, Rows } from '../../training/dataset.js';
import { growForest } from '../../training/fitting.js';
import { assignFolds } from '../../training/folds.js';
import { examOf, mark } from '../../training/forest.js';
import { growTrees } from '../../training/grower.js';
import { DEFAULT_STYLE, type Recipe, samplesFor, trainingWeights } from '../../training/recipe.js';
import { rowsOf } from '../../training/rows.js';
import { merge, type Samples, sorted } from '../../training/samples.js';
import { subsample } from '../../training/subsample.js';
import { route, toTree, votesAlong } from '../../training/tree.js';
import type { System } from './system.js';

const FEATURES = HEADER_FEATURES.map((name) => ({ name }));
const TEACHER: Recipe = { mode: 'packet', features: FEATURES, trees: 15, leaves: 2000, style: DEFAULT_STYLE };
const BITS = FEATURES.flatMap((feature, field) =>
  Array.from({ length: featureBits(feature) }, (_, bit) => ({ field, bit })),
);
const BLOCKS_WIDE = treeWidthBlocks(Math.ceil(BITS.length / 8));
const ROW_CHOICES = [128, 256, 512, 1024, 2048, 4096, 8192];
/** A column for each bit takes much memory, so these bound the student's samples. */
const LIMITS = { flows: 24_000, rows: 60_000, leastProbability: 0.05 };

const asBits = (columns: Int32Array[]) =>
  BITS.map(({ field, bit }) => columns[field].map((value) => (value >> bit) & 1));

/** For each of `asked`, the mean of the class shares in the teacher's leaves. */
function probabilities(taught: Samples, seed: number, asked: Samples): Float64Array {
  const { classCount } = taught;
  const result = new Float64Array(asked.label.length * classCount);
  for (const tree of growForest({ recipe: TEACHER, features: FEATURES, samples: sorted(taught), seed })) {
    const nodes = 2 * tree.forks.length + 1;
    const [weights, totals] = [new Float64Array(nodes * classCount), new Float64Array(nodes)];
    route(tree, taught.columns, taught.label.length).ends.forEach((leaf, row) => {
      weights[leaf * classCount + taught.label[row]] += taught.weight[row];
      totals[leaf] += taught.weight[row];
    });
    route(tree, asked.columns, asked.label.length).ends.forEach((leaf, row) => {
      for (let label = 0; label < classCount; label++)
        result[row * classCount + label] += weights[leaf * classCount + label] / totals[leaf] / TEACHER.trees;
    });
  }
  return result;
}

/** A row with soft labels is, for Gini impurity, one sample of each class, weighed by its probability. */
function distil({ labels, flows }: Dataset, rows: Rows, learns: Uint8Array, seed: number, leaves: number) {
  const classCount = labels.length;
  const weight = trainingWeights(TEACHER, rows, flows, learns);
  const distinct = merge({ classCount, columns: rows.columns, label: new Uint8Array(weight.length), weight });
  const soft = probabilities(samplesFor(TEACHER.style, rows, weight, classCount), seed, distinct);
  const step = Math.ceil(distinct.label.length / LIMITS.rows);
  const rowOf = (cell: number) => Math.floor(cell / classCount);
  const floor = Math.min(LIMITS.leastProbability, 1 / classCount);
  const cells: number[] = [];
  soft.forEach((probability, cell) => probability >= floor && rowOf(cell) % step === 0 && cells.push(cell));
  const samples = sorted({
    classCount,
    columns: asBits(distinct.columns.map((column) => Int32Array.from(cells, (cell) => column[rowOf(cell)]))),
    label: Uint8Array.from(cells, (cell) => cell % classCount),
    weight: Float64Array.from(cells, (cell) => soft[cell] * distinct.weight[rowOf(cell)]),
  });
  return growTrees(samples, { seed }, [{ leaves }])[0];
}

export const mousika: System = ({ dataset: whole, seed, maxTcam }) => {
  const dataset = subsample(whole, LIMITS.flows);
  const rows = rowsOf(dataset, TEACHER, FEATURES);
  const blocksFor = (leaves: number) => BLOCKS_WIDE * Math.ceil(leaves / TCAM_BLOCK_ROWS);
  const sizes = ROW_CHOICES.filter((leaves) => blocksFor(leaves) <= Math.max(maxTcam, BLOCKS_WIDE));

  // The table's size is picked on the search's first validation fold.
  const examined = assignFolds(dataset, seed).map((fold) => Number(fold === 0));
  const trial = distil(
    dataset,
    rows,
    examined.map((held) => 1 - held),
    seed,
    Math.max(...sizes),
  );
  const full = examOf(rows, dataset.flows, examined, dataset.labels.length);
  const exam = { ...merge(full), missed: full.missed };
  const routes = route(trial, asBits(exam.columns), exam.label.length);
  const scores = sizes.map((leaves) => mark(exam, votesAlong(routes, leaves)).scores().f1.mean);
  const student = distil(dataset, rows, examined.fill(1), seed, sizes[scores.indexOf(Math.max(...scores))]);

  const [tree, bits, leaves] = [toTree(student), new Uint8Array(BITS.length), student.forks.length + 1];
  const guess = ({ header }: { header: Uint16Array }) => {
    for (let at = 0; at < bits.length; at++) bits[at] = (header[BITS[at].field] >> BITS[at].bit) & 1;
    return treeVote(tree, bits);
  };
  return Promise.resolve({
    classifier: { guess },
    description: `${leaves} rows of ${BITS.length} bits, distilled from ${TEACHER.trees} trees`,
    tcamBlocks: blocksFor(leaves),
    tcamIsEstimate: true,
    // The table, then the policy.
    estimatedStages: Math.ceil(blocksFor(leaves) / STAGE.tcamBlocks) + 1,
  });
};
