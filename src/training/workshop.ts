// The work on one dataset that a search hands out. Each result depends only on the call, never on the thread.
import type { Model } from '../forest/model.js';
import { isRangeFeature } from '../pipeline/feature-rows.js';
import { fitProfile } from '../pipeline/fit.js';
import type { ForestCode } from '../pipeline/forest-code.js';
import type { Envelope } from '../pipeline/profile.js';
import { tcamBlocks } from '../pipeline/resources.js';
import { type Feature, isFlag } from '../traffic/features.js';
import { designPipeline, leavesWithin } from './budget.js';
import type { Dataset, Rows, Task } from './dataset.js';
import { codeOf, fitForest, growForest, growTree, type Plot, type Quotas } from './fitting.js';
import { assignFolds, FOLDS } from './folds.js';
import { classify, type Exam, examOf, mark, toModel } from './forest.js';
import { type GridCell, rankGrid, scoreGrid } from './grid.js';
import { RANKING_FOREST, rankFeatures } from './ranking.js';
import { type Recipe, type Room, samplesFor, trainingWeights } from './recipe.js';
import { rowsOf, withFeatures } from './rows.js';
import { merge, project, type Samples, withColumns } from './samples.js';
import { Confusion } from './scores.js';
import { type GrownTree, importances } from './tree.js';

export interface Setup {
  dataset: Dataset;
  room: Room;
  seed: number;
}

export interface Validation {
  /** Of the forest grown for the first fold. */
  tcamBlocks: number;
  confusion: number[][];
  f1: number;
  /** Those that the recipe's limit on wide features left. */
  features: Feature[];
}

export interface Finished {
  model: Model;
  importances: { name: string; share: number }[];
}

function mergedExam(samples: Samples, missed: Float64Array): Exam {
  const { classCount, columns, label, weight } = merge(samples);
  return { classCount, columns, label, weight, missed };
}

export class Workshop {
  private readonly dataset: Dataset;
  private readonly folds: Uint8Array[] = [];
  private readonly rankings = new Map<string, Feature[]>();
  private lastFold?: { key: string; plot: Plot; exam: Exam };
  private lastRows?: { key: string; rows: Rows };

  constructor(private readonly setup: Setup) {
    this.dataset = setup.dataset;
  }

  /** Scores a recipe on each of so many folds in turn, having learnt from the others. After FOLDS they are dealt anew. */
  validate({ recipe, folds }: { recipe: Recipe; folds: number }): Validation {
    const confusion = new Confusion(this.dataset.labels.length);
    const first = this.build(recipe, this.flowsIn(0, false));
    for (let fold = 0; fold < folds; fold++) {
      // The first fold's quotas keep the others near the room's size, without the cost of coding them.
      const plot = fold > 0 && this.plot(first.plot.recipe, first.rows, this.flowsIn(fold, false), fold);
      const exam = this.exam(first.rows, fold);
      mark(exam, classify(plot ? growForest(plot, first.quotas) : first.trees, exam), confusion);
    }
    const code = first.code ?? codeOf(first.plot, first.trees);
    return {
      tcamBlocks: tcamBlocks(fitProfile(code)),
      confusion: confusion.matrix(),
      f1: confusion.scores().f1.mean,
      features: first.rows.features,
    };
  }

  /** Grows a recipe on every flow. */
  finish({ recipe }: { recipe: Recipe }): Finished {
    const { flows, labels } = this.dataset;
    const { rows, trees } = this.build(
      recipe,
      flows.label.map(() => 1),
    );
    const verdicts = labels.map(() => 0);
    classify(trees, rows).forEach((label, row) => {
      verdicts[label] +=
        flows.weight[rows.flow[row]] * (recipe.mode === 'packet' ? rows.covers[row] : rows.mature[row]);
    });
    const total = verdicts.reduce((sum, count) => sum + count, 0);
    const classMix = total > 0 ? verdicts.map((count) => Number((count / total).toFixed(5))) : undefined;
    const shares = importances(trees, rows.features.length).map((share, at) => ({
      name: rows.features[at].name,
      share,
    }));
    return {
      model: { ...toModel(trees, rows.features, recipe, labels), classMix },
      importances: shares.filter(({ share }) => share > 0).sort((a, b) => b.share - a.share),
    };
  }

  /** For each cell of the papers' grid, the indexes of the features from the most important to the least. */
  rankGrid({ recipe, cells }: { recipe: Recipe; cells: GridCell[] }): number[][] {
    return rankGrid(this.firstFold(recipe).plot, cells);
  }

  /** Each cell's F1 on the first fold, with only the recipe's features at the chosen indexes. */
  scoreGrid({ recipe, chosen, cells }: { recipe: Recipe; chosen: number[]; cells: GridCell[] }): number[] {
    const { plot, exam } = this.firstFold(recipe);
    const features = chosen.map((at) => plot.features[at]);
    return scoreGrid(
      { ...plot, features, samples: project(plot.samples, chosen) },
      mergedExam(withColumns(exam, chosen), exam.missed),
      cells,
    );
  }

  private firstFold(recipe: Recipe): { plot: Plot; exam: Exam } {
    const key = JSON.stringify(recipe);
    if (this.lastFold?.key !== key) {
      const rows = this.rows(recipe, recipe.features);
      this.lastFold = { key, plot: this.plot(recipe, rows, this.flowsIn(0, false)), exam: this.exam(rows, 0) };
    }
    return this.lastFold;
  }

  private flowsIn(fold: number, inside: boolean): Uint8Array {
    const deal = Math.floor(fold / FOLDS);
    this.folds[deal] ??= assignFolds(this.dataset, this.setup.seed + 0x10000 * deal);
    return this.folds[deal].map((own) => Number((own === fold % FOLDS) === inside));
  }

  private rows(task: Task, features: Feature[]): Rows {
    const key = JSON.stringify([task.mode, task.n, features]);
    if (this.lastRows?.key !== key) this.lastRows = { key, rows: rowsOf(this.dataset, task, features) };
    return this.lastRows.rows;
  }

  private plot(recipe: Recipe, rows: Rows, learns: Uint8Array, fold = 0): Plot {
    const { flows, labels } = this.dataset;
    const samples = samplesFor(recipe.style, rows, trainingWeights(recipe, rows, flows, learns), labels.length);
    return { recipe, features: rows.features, samples, seed: this.setup.seed + 0x10000 * fold };
  }

  private exam(rows: Rows, fold: number): Exam {
    const exam = examOf(rows, this.dataset.flows, this.flowsIn(fold, true), this.dataset.labels.length);
    return mergedExam(exam, exam.missed);
  }

  private ranking({ mode, n }: Task, all: Rows): Feature[] {
    const key = JSON.stringify([n, all.features]);
    const weigh = (features: Feature[]) => {
      const plot = this.plot(
        { mode, n, features, ...RANKING_FOREST },
        withFeatures(all, features),
        this.flowsIn(0, false),
      );
      return importances(growForest(plot), features.length);
    };
    if (!this.rankings.has(key)) this.rankings.set(key, rankFeatures(all.features, weigh));
    return this.rankings.get(key)!;
  }

  /** Picks the features, settles the leaves, and grows the forest within the room. */
  private build(wanted: Recipe, learns: Uint8Array) {
    const { profile, maxTcam } = this.setup.room;
    let rows = this.rows(wanted, wanted.features);
    if (wanted.wideFeatures !== undefined) {
      const ranked = this.ranking(wanted, rows);
      const chosen = ranked.slice(0, ranked.filter((feature) => !isRangeFeature(feature)).length + wanted.wideFeatures);
      if (chosen.length > 0) rows = withFeatures(rows, chosen);
    }
    let recipe = { ...wanted, leaves: Math.min(wanted.leaves, profile?.leaves ?? Infinity) };
    let envelope: Envelope | undefined = profile;
    if (maxTcam !== undefined) {
      const { trees } = recipe;
      const leaves = Math.min(recipe.leaves, leavesWithin(maxTcam, trees, rows.features.filter(isRangeFeature).length));
      const trial = this.plot({ ...recipe, leaves }, rows, learns);
      const pilot = codeOf(trial, [growTree(trial, 0)]);
      const designed = designPipeline({
        blocks: maxTcam,
        trees,
        leaves,
        features: rows.features,
        pilot,
        ceiling: profile,
      });
      const held = ({ name }: Feature) => isFlag(name) || designed.features.some((table) => table.name === name);
      [envelope, recipe, rows] = [
        designed,
        { ...recipe, leaves: designed.leaves },
        withFeatures(rows, rows.features.filter(held)),
      ];
    }
    const plot = this.plot(recipe, rows, learns);
    const grown: Grown = envelope ? fitForest(plot, envelope) : { trees: growForest(plot) };
    return { plot, rows, ...grown };
  }
}

interface Grown {
  trees: GrownTree[];
  quotas?: Quotas;
  code?: ForestCode;
}
