/** The prediction for a packet that got no class. */
export const MISSED = -1;

export interface F1Scores {
  micro: number;
  macro: number;
  weighted: number;
  /** Of the other three. */
  mean: number;
}

export interface ClassScores {
  precision: number;
  recall: number;
  f1: number;
  /** The weight that truly belongs to the class. */
  support: number;
}

export interface Scores {
  f1: F1Scores;
  accuracy: number;
  /** The share of the weight that got no class. */
  missed: number;
  classes: ClassScores[];
}

const ratio = (part: number, whole: number) => (whole > 0 ? part / whole : 0);

/** A weighted confusion matrix. A miss is a false negative of its class, and no class's false positive. */
export class Confusion {
  /** One row for each true class: a cell for each predicted class, then one for misses. */
  private readonly cells: Float64Array;

  constructor(readonly classCount: number) {
    this.cells = new Float64Array(classCount * (classCount + 1));
  }

  add(truth: number, predicted: number, weight = 1): void {
    const { classCount } = this;
    this.cells[truth * (classCount + 1) + (predicted === MISSED ? classCount : predicted)] += weight;
  }

  /** By true class, then by predicted class; each row ends with its misses. */
  matrix(): number[][] {
    const width = this.classCount + 1;
    return Array.from({ length: this.classCount }, (_, row) => [
      ...this.cells.subarray(row * width, (row + 1) * width),
    ]);
  }

  /** Classes that never truly occur stay out of the macro average. */
  scores(): Scores {
    const { cells, classCount } = this;
    const classes: ClassScores[] = [];
    const sums = { hits: 0, claimed: 0, support: 0, missed: 0, present: 0, f1: 0, weightedF1: 0 };
    for (let label = 0, width = classCount + 1; label < classCount; label++) {
      const hits = cells[label * width + label];
      let support = cells[label * width + classCount];
      let claimed = 0;
      sums.missed += support;
      for (let other = 0; other < classCount; other++) {
        support += cells[label * width + other];
        claimed += cells[other * width + label];
      }
      const f1 = ratio(2 * hits, claimed + support);
      classes.push({ precision: ratio(hits, claimed), recall: ratio(hits, support), f1, support });
      sums.hits += hits;
      sums.claimed += claimed;
      sums.support += support;
      sums.present += Number(support > 0);
      sums.f1 += f1;
      sums.weightedF1 += f1 * support;
    }
    const micro = ratio(2 * sums.hits, sums.claimed + sums.support);
    const macro = ratio(sums.f1, sums.present);
    const weighted = ratio(sums.weightedF1, sums.support);
    return {
      f1: { micro, macro, weighted, mean: (micro + macro + weighted) / 3 },
      accuracy: ratio(sums.hits, sums.support),
      missed: ratio(sums.missed, sums.support),
      classes,
    };
  }
}
