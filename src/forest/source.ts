import { InputError } from '../common/errors.js';
import { MODEL_LIMITS, type TreeNode } from './model.js';
import { treePath } from './predict.js';

export interface SourceTree {
  nodes: TreeNode[];
  /** Each leaf's share for each class, by node. The source averages them over its trees. */
  scores: number[][];
}

/** A forest as another library stored it. */
export interface SourceForest {
  library: string;
  classes: string[];
  featureNames?: string[];
  featureCount?: number;
  trees: SourceTree[];
}

const LIMITS = { trees: MODEL_LIMITS.trees, classes: MODEL_LIMITS.labels, 'leaves in a tree': MODEL_LIMITS.leaves };

/** Readers call this before they build anything of the size that a file claims. */
export function checkCount(count: number, what: keyof typeof LIMITS): void {
  if (!(count >= 1 && count <= LIMITS[what])) {
    throw new InputError(`has ${count} ${what}; a switch takes from 1 to ${LIMITS[what]}`);
  }
}

/** The first class with the highest score, as scikit-learn picks it. */
export function bestClass(scores: number[]): number {
  return scores.indexOf(Math.max(...scores));
}

/** The source's own answer: the class with the highest mean share. */
export function averagedClass({ classes, trees }: SourceForest, row: ArrayLike<number>): number {
  const totals = classes.map(() => 0);
  for (const tree of trees) tree.scores[treePath(tree, row).pop()!].forEach((share, label) => (totals[label] += share));
  return bestClass(totals);
}
