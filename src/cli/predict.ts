import { type Command, Option } from 'commander';
import { type Prediction, predictRows, type Step } from '../analysis/predict-rows.js';
import { chunks } from '../common/breathe.js';
import { readModel } from '../forest/model.js';
import { NANOSECONDS_PER_UNIT, type TimeUnit } from '../forest/rows.js';
import { examples } from './options.js';

/** The whole output may be longer than a string can be. */
const ROWS_PER_WRITE = 4096;

interface Options {
  explain?: boolean;
  timeUnit?: TimeUnit;
  json?: boolean;
}

function describeStep({ feature, value, threshold, side }: Step): string {
  const short = (number: number) => Number(number.toPrecision(8));
  if (value === null) return `${feature} absent`;
  return `${feature} ${short(value)} ${side === 'left' ? '<=' : '>'} ${short(threshold)}`;
}

function describe({ label, trees = [] }: Prediction): string {
  const votes = trees.map(
    ({ vote, path }, tree) => `\n  tree ${tree} votes ${vote}: ${path.map(describeStep).join(', ')}`,
  );
  return `${label ?? ''}${votes.join('')}`;
}

async function run(modelPath: string, rows: string, options: Options): Promise<void> {
  const predictions = await predictRows(await readModel(modelPath), rows, options);
  const last = predictions.length - 1;
  const asJson = (prediction: Prediction, at: number) => `  ${JSON.stringify(prediction)}${at < last ? ',' : ''}`;
  const lines = options.json ? ['[', ...predictions.map(asJson), ']'] : predictions.map(describe);
  for (const chunk of chunks(lines, ROWS_PER_WRITE)) console.log(chunk.join('\n'));
}

export function define(command: Command): void {
  const units = Object.keys(NANOSECONDS_PER_UNIT);
  command
    .argument('<model>', 'a model file')
    .argument('<rows>', 'a CSV with a column for each of its features; -1 is a flow feature before packet n')
    .option('--explain', 'show each tree’s vote, and the splits that led to it')
    .addOption(new Option('--time-unit <unit>', 'the unit of the time columns (default: the model’s)').choices(units))
    .option('--json', 'print the result as JSON')
    .addHelpText('after', examples('jewel predict model.json rows.csv', 'jewel predict model.json rows.csv --explain'))
    .action(run);
}
