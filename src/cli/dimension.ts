import { basename } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import { formatDimensioning } from '../analysis/dimension-text.js';
import { DEFAULT_GRID, DEFAULT_TOLERANCE, dimension } from '../analysis/dimension.js';
import type { Load } from '../analysis/load.js';
import { record } from '../analysis/recording.js';
import { InputError } from '../common/errors.js';
import { writeOutput } from '../common/files.js';
import { readModel } from '../forest/model.js';
import { readProfile } from '../pipeline/profile.js';
import { CAPTURE_NAME, capturesAt } from '../training/labels/files.js';
import { type LabelledCaptures, type LabelOptions, readLabels, UNLABELLED } from '../training/labels.js';
import { describeCoverage } from '../training/traces.js';
import { checkOutputs } from './check-outputs.js';
import { LIST_HELP, withLabelOptions } from './label-options.js';
import { commaList, examples, integerFrom, numberFrom, report, warn } from './options.js';
import { withProgress } from './progress.js';
import { slotCount, slotTimeoutMs, timingFrom, type TimingOptions, withControllerOptions } from './timing-options.js';

const MAX_LIST_LENGTH = 32;

interface Options extends LabelOptions, TimingOptions, Load {
  slots: number[];
  timeouts: number[];
  tolerance: number;
  profile?: string;
  report?: string;
  json?: boolean;
}

const risingList = (parse: (text: string) => number) => (text: string) => {
  const values = [...new Set(commaList(text).map(parse))].sort((a, b) => a - b);
  if (values.length > MAX_LIST_LENGTH) throw new InvalidArgumentError(`Expected at most ${MAX_LIST_LENGTH} values.`);
  return values;
};

async function readTraffic(list: string | undefined, options: LabelOptions): Promise<LabelledCaptures> {
  if (list !== undefined && !CAPTURE_NAME.test(list)) return readLabels(list, options, warn);
  const paths = [list ?? [], options.captures ?? []].flat().flatMap(capturesAt);
  if (paths.length === 0)
    throw new InputError('name the traffic: a list of labelled captures, a capture, or --captures');
  const captures = paths.map((path) => ({ path, labelOf: () => UNLABELLED }));
  return { labels: [], traces: options.oneTrace ? [captures] : captures.map((capture) => [capture]) };
}

async function run(modelPath: string, list: string | undefined, options: Options): Promise<void> {
  checkOutputs([modelPath, list, options.profile], [options.report]);
  const model = await readModel(modelPath);
  if (model.mode === 'packet')
    throw new InputError(`${modelPath}: a packet model uses no slots; expected a joint or flow model`);
  const profile = options.profile === undefined ? undefined : await readProfile(options.profile);
  const captures = await readTraffic(list, options);
  const recording = await record(captures, model, warn);
  if (captures.labels.length > 0) describeCoverage(recording.coverage).forEach(warn);
  const { controllerDelayMs, ruleTimeoutMs } = timingFrom(options);
  const timing = { controllerDelayMs, ruleTimeoutMs };
  const result = await withProgress('simulating', (progress) =>
    Promise.resolve(
      dimension(model, recording, { ...options, timeoutsMs: options.timeouts, timing, profile }, progress),
    ),
  );
  if (options.report) {
    const { dimensionReport } = await import('../analysis/dimension-report.js');
    await writeOutput(options.report, dimensionReport(result, `Flow slots for ${basename(modelPath)}`));
  }
  report(result, options, formatDimensioning);
}

export function define(command: Command): void {
  command
    .argument('<model>', 'a joint or flow model')
    .argument('[list]', `${LIST_HELP}. Without labels: a capture, or only --captures`)
    .option('--slots <n,n,…>', 'the slot counts to try', risingList(slotCount), DEFAULT_GRID.slots)
    .option('--timeouts <ms,ms,…>', 'the slot timeouts to try', risingList(slotTimeoutMs), DEFAULT_GRID.timeoutsMs)
    .option(
      '--tolerance <share>',
      'the loss to accept, in F1 and in verdicts on time',
      numberFrom(0, 1),
      DEFAULT_TOLERANCE,
    )
    .option('--overlay <n>', 'play so many captures at once, repeating them if need be', integerFrom(1, 10_000), 1)
    .option('--speed <factor>', 'begin flows so many times as often; each keeps its own pace', numberFrom(0.01, 1e6), 1)
    .option('--profile <profile>', 'count SRAM for this profile’s flow features (default: the model’s)');
  withLabelOptions(withControllerOptions(command))
    .option('--report <file>', 'write an HTML report with heat maps')
    .option('--json', 'print the result as JSON')
    .addHelpText(
      'after',
      examples(
        'jewel dimension model.json test.csv --report slots.html',
        'jewel dimension model.json busy-hour.pcap --overlay 4 --speed 10',
      ),
    )
    .action(run);
}
