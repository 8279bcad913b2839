import { once } from 'node:events';
import { type Command, Option } from 'commander';
import { formatCsv } from '../common/csv.js';
import { type Mode, MODEL_LIMITS, MODES } from '../forest/model.js';
import { DEFAULT_TIME_SHIFT, TIME_SHIFTS } from '../traffic/features.js';
import { featureLines } from '../training/feature-lines.js';
import { isFolder } from '../training/labels/files.js';
import { type LabelOptions, readLabels } from '../training/labels.js';
import { withLabelOptions } from './label-options.js';
import { examples, integerFrom, warn } from './options.js';

const ROWS_PER_WRITE = 2048;
const TABLE_NAME = /\.(csv|tsv|txt|log|labeled)$/i;

interface Options extends LabelOptions {
  n: number;
  mode: Mode;
  shift: string;
  json?: boolean;
}

async function run(path: string, options: Options): Promise<void> {
  const { mode, n, json } = options;
  const isList = isFolder(path) || TABLE_NAME.test(path) || options.captures;
  const captures = isList
    ? await readLabels(path, options, warn)
    : { labels: [''], traces: [[{ path, labelOf: () => 0 }]] };
  const table = await featureLines(captures, mode === 'packet' ? { mode } : { mode, n }, Number(options.shift), warn);
  const { header, count } = table;
  const asJson = (row: number) => {
    const cells = table.line(row).map((cell, at) => [header[at], cell]);
    return `  ${JSON.stringify(Object.fromEntries(cells))}${row < count - 1 ? ',' : ''}\n`;
  };
  process.stdout.write(json ? '[\n' : formatCsv([header]));
  for (let first = 0; first < count; first += ROWS_PER_WRITE) {
    const rows = Array.from({ length: Math.min(ROWS_PER_WRITE, count - first) }, (_, at) => first + at);
    const text = json ? rows.map(asJson).join('') : formatCsv(rows.map((row) => table.line(row)));
    if (!process.stdout.write(text)) await once(process.stdout, 'drain');
  }
  if (json) console.log(']');
}

export function define(command: Command): void {
  command
    .argument('<capture>', 'a capture; or labels as `jewel train` takes them, which adds a column for the label')
    .option('--n <n>', 'the packet at which a flow gets its verdict', integerFrom(2, MODEL_LIMITS.n), 3)
    .addOption(new Option('--mode <mode>', 'packets 1 to n, packet n alone, or all').choices(MODES).default('joint'))
    .addOption(
      new Option('--shift <bits>', 'times are in units of 2^bits ns, and saturate at 65535')
        .choices(TIME_SHIFTS.map(String))
        .default(String(DEFAULT_TIME_SHIFT)),
    );
  withLabelOptions(command)
    .option('--json', 'print the rows as JSON')
    .addHelpText(
      'after',
      examples('jewel features office.pcap --n 4 > rows.csv', 'jewel features train.csv > labelled.csv'),
    )
    .action(run);
}
