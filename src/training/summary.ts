// What a training came to, for the terminal and for --json.
import { leafCount, type Mode } from '../forest/model.js';
import type { Dataset } from './dataset.js';
import { Confusion, type F1Scores, MISSED } from './scores.js';
import type { CoverageReport } from './traces.js';
import type { Trained } from './train.js';

export interface Summary {
  /** The file that was written. */
  model: string;
  profile?: string;
  coverage?: CoverageReport;
  mode: Mode;
  n?: number;
  /** Of each tree. */
  leaves: number[];
  features: Trained['importances'];
  tcamBlocks: number;
  candidates: number;
  validation: { f1: F1Scores };
  classes: { label: string; flows: number; packets: number; precision: number; recall: number; f1: number }[];
}

export function summarise(trained: Trained, { labels, flows }: Dataset): Omit<Summary, 'model'> {
  const { model, importances, tcamBlocks, candidates } = trained;
  const confusion = new Confusion(labels.length);
  trained.confusion.forEach((row, truth) =>
    row.forEach((packets, predicted) => confusion.add(truth, predicted < labels.length ? predicted : MISSED, packets)),
  );
  const scores = confusion.scores();
  const classes = labels.map((label, at) => {
    const { precision, recall, f1 } = scores.classes[at];
    return { label, flows: 0, packets: 0, precision, recall, f1 };
  });
  flows.label.forEach((label, flow) => {
    classes[label].flows += flows.weight[flow];
    classes[label].packets += flows.weight[flow] * flows.packets[flow];
  });
  return {
    mode: model.mode,
    n: model.n,
    leaves: model.trees.map(leafCount),
    features: importances,
    tcamBlocks,
    candidates: candidates.length,
    validation: { f1: scores.f1 },
    classes,
  };
}

export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  return `${count.toLocaleString('en')} ${count === 1 ? noun : nouns}`;
}

export function describeShape({ mode, n, leaves }: Summary): string {
  const size = `${plural(leaves.length, 'tree')} of ${leaves.length > 1 ? 'up to ' : ''}${plural(Math.max(...leaves), 'leaf', 'leaves')}`;
  return `${mode} model${n ? ` with n = ${n}` : ''}, ${size}`;
}

export function formatSummary(summary: Summary): string {
  const { model, profile, features, tcamBlocks, candidates, classes } = summary;
  const { mean, micro, macro, weighted } = summary.validation.f1;
  const total = (field: 'flows' | 'packets') => classes.reduce((sum, each) => sum + each[field], 0);
  const weakest = classes
    .filter(({ flows }) => flows > 0)
    .sort((a, b) => a.f1 - b.f1)
    .slice(0, 3);
  const lines = {
    Wrote: `${model}: a ${describeShape(summary)}`,
    Data: `${plural(classes.length, 'class', 'classes')}, ${plural(total('flows'), 'flow')}, ${plural(total('packets'), 'packet')}`,
    Features: features.map(({ name }) => name).join(', ') || 'none',
    TCAM: `${plural(tcamBlocks, 'block')} in one bank; ${profile ? `loads into ${profile}` : `build its pipeline with: jewel p4 --fit ${model} -o DIR`}`,
    Validation: `mean F1 ${mean.toFixed(3)} (micro ${micro.toFixed(3)}, macro ${macro.toFixed(3)}, weighted ${weighted.toFixed(3)}), picked from ${plural(candidates, 'candidate')}`,
    Weakest: weakest.map(({ label, f1 }) => `${label} ${f1.toFixed(2)}`).join(', '),
  };
  return Object.entries(lines)
    .map(([name, text]) => `${name.padEnd(12)}${text}`)
    .join('\n');
}
