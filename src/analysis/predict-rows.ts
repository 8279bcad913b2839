import type { Model, Tree } from '../forest/model.js';
import { treePath } from '../forest/predict.js';
import { readFeatureRows, storedValue, type TimeUnit } from '../forest/rows.js';
import { ABSENT, divisor } from '../traffic/features.js';
import { TableForest } from './table-forest.js';

/** One split on a row's way down a tree. */
export interface Step {
  feature: string;
  /** Null for a flow feature that is absent. */
  value: number | null;
  threshold: number;
  side: 'left' | 'right';
}

export interface Prediction {
  /** Null where a flow model has no flow features yet. */
  label: string | null;
  trees?: { vote: string; path: Step[] }[];
}

function steps(tree: Tree, { features }: Model, row: number[]): Step[] {
  return treePath(tree, row).flatMap((index) => {
    const node = tree.nodes[index];
    if ('label' in node) return [];
    const value = row[node.feature];
    return {
      feature: features[node.feature].name,
      value: value === ABSENT ? null : value,
      threshold: node.threshold,
      side: value <= node.threshold ? 'left' : 'right',
    } as const;
  });
}

/** Classifies each row of a CSV file through the model's table entries. */
export async function predictRows(
  model: Model,
  path: string,
  { explain, timeUnit }: { explain?: boolean; timeUnit?: TimeUnit },
): Promise<Prediction[]> {
  const { features, labels, n = 2 } = model;
  const forest = new TableForest(model);
  const plain = labels.map((label) => ({ label }));
  const predictions: Prediction[] = [];
  const predictRow = (stored: number[]): Prediction => {
    if (model.mode === 'flow' && stored.includes(ABSENT)) return { label: null };
    const { label, votes } = forest.classify(stored);
    if (!explain) return plain[label];
    const row = stored.map((value, at) => (value === ABSENT ? value : value / divisor(features[at].name, n)));
    const trees = model.trees.map((tree, at) => ({ vote: labels[votes[at]], path: steps(tree, model, row) }));
    return { label: labels[label], trees };
  };
  await readFeatureRows(path, { names: features.map(({ name }) => name), features }, (row, where) => {
    predictions.push(predictRow(row.map((value, at) => storedValue(value, features[at], model, where, timeUnit))));
  });
  return predictions;
}
