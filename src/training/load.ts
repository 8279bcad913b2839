// Whatever the user names as training data, read into a dataset that is fit to learn from.
import { InputError } from '../common/errors.js';
import type { TimeUnit } from '../forest/rows.js';
import type { Warn } from '../traffic/capture.js';
import type { Dataset } from './dataset.js';
import { featureTableForm } from './feature-table.js';
import { FOLDS } from './folds.js';
import { type LabelOptions, readLabelsOr } from './labels.js';
import { readFlows } from './read-flows.js';
import type { Progress } from './search-space.js';
import { subsample } from './subsample.js';
import { type CoverageReport, describeCoverage } from './traces.js';
import { featureSets, keepingFor, type TrainingOptions } from './train.js';

export interface LoadOptions extends LabelOptions, TrainingOptions {
  /** Of a feature table's time columns. */
  timeUnit?: TimeUnit;
}

export interface Loaded {
  dataset: Dataset;
  /** For captures. */
  coverage?: CoverageReport;
}

/** One for each fold. */
const MIN_FLOWS = FOLDS;
/** About as many as are kept of captures. */
const MAX_TABLE_FLOWS = 250_000;

export function checkClasses(list: string, { labels, flows }: Dataset, warn: Warn): void {
  const counts = labels.map(() => 0);
  for (const label of flows.label) counts[label]++;
  if (flows.label.length === 0) throw new InputError(`${list}: no TCP or UDP packet has a label`);
  if (labels.length === 1)
    throw new InputError(`${list}: has only one class, ${labels[0]}; a classifier needs at least two`);
  const listed = (test: (count: number) => boolean) =>
    labels.flatMap((label, at) => (test(counts[at]) ? [`${label} has ${counts[at]}`] : [])).join(', ');
  if (counts.filter((count) => count >= MIN_FLOWS).length < 2) {
    const short = listed((count) => count < MIN_FLOWS);
    throw new InputError(`${list}: too few flows: ${short}; at least two classes need ${MIN_FLOWS} or more each`);
  }
  const few = listed((count) => count > 0 && count < MIN_FLOWS);
  if (few) warn(`too few flows to learn well or to validate: ${few}; add captures, or use --ignore-label`);
}

export async function loadDataset(
  list: string,
  options: LoadOptions,
  warn: Warn,
  progress?: Progress,
): Promise<Loaded> {
  const { n, mode, timeUnit } = options;
  const table = { featureSets: featureSets(options), n: n?.length === 1 ? n[0] : undefined, timeUnit };
  const read = await readLabelsOr(list, options, warn, (names) => featureTableForm(list, names, table));
  const loaded: Loaded =
    'traces' in read
      ? await readFlows(read, keepingFor(options), warn, { progress })
      : { dataset: subsample(read, MAX_TABLE_FLOWS) };
  const { source } = loaded.dataset;
  if ('task' in source && mode && mode !== source.task.mode)
    throw new InputError(`${list}: holds rows for a ${source.task.mode} model; leave out --mode`);
  if (loaded.coverage) describeCoverage(loaded.coverage).forEach((line) => warn(line));
  checkClasses(list, loaded.dataset, warn);
  const longest = loaded.dataset.flows.packets.reduce((most, packets) => Math.max(most, packets));
  if ('log' in source && n && longest < Math.min(...n))
    throw new InputError(`--n: no flow of ${list} has more than ${longest} packets`);
  return loaded;
}
