// Training rows as a table for people and other programs.
import type { Warn } from '../traffic/capture.js';
import { ABSENT, divisor, FEATURE_NAMES, featureHeading, storedAs } from '../traffic/features.js';
import type { FlowKey } from '../traffic/flow-key.js';
import type { Task } from './dataset.js';
import type { LabelledCaptures } from './labels.js';
import { readFlows } from './read-flows.js';
import { allFeatures, rowsOf } from './rows.js';
import { describeCoverage } from './traces.js';

export interface FeatureLines {
  header: string[];
  count: number;
  line(row: number): (string | number)[];
}

/** Every row, however many: nothing is sampled. Without labels, there are no columns for label and file. */
export async function featureLines(
  captures: LabelledCaptures,
  task: Task,
  shift: number,
  warn: Warn,
): Promise<FeatureLines> {
  const ids: string[] = [];
  const onFlow = (key: FlowKey) => ids.push(Object.values(key.toFlow()).join(' '));
  const keeping = { head: task.n ?? Infinity, maxPackets: Infinity };
  const { dataset, coverage } = await readFlows(captures, keeping, warn, { onFlow });
  describeCoverage({ ...coverage, labelsWithoutPackets: [] }).forEach((line) => warn(line));
  const { features, columns, flow, label, covers } = rowsOf(dataset, task, allFeatures(shift));

  const seen = new Uint32Array(ids.length).fill(task.mode === 'flow' ? (task.n ?? 1) - 1 : 0);
  const positions = flow.map((own) => ++seen[own]);
  const shown = FEATURE_NAMES.flatMap((name) => {
    const at = features.findIndex((feature) => feature.name === storedAs(name));
    return at < 0 ? [] : [{ name, column: columns[at], by: divisor(name, task.n ?? 1) }];
  });
  const labelled = captures.labels.some(Boolean);
  return {
    header: [
      'flow',
      'packet',
      'covers',
      ...shown.map(({ name }) => featureHeading(name, shift)),
      ...(labelled ? ['label', 'file'] : []),
    ],
    count: flow.length,
    line(row) {
      const cells: (string | number)[] = [ids[flow[row]], positions[row], covers[row]];
      for (const { column, by } of shown)
        cells.push(by === 1 || column[row] === ABSENT ? column[row] : column[row] / by);
      if (labelled) cells.push(captures.labels[label[row]], captures.traces[dataset.flows.trace[flow[row]]][0].path);
      return cells;
    },
  };
}
