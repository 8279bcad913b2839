import { basename } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { InputError } from '../common/errors.js';
import { writeOutput } from '../common/files.js';
import { MODEL_LIMITS, MODES, writeModel } from '../forest/model.js';
import { NANOSECONDS_PER_UNIT } from '../forest/rows.js';
import { DEFAULT_PROFILE, readProfile } from '../pipeline/profile.js';
import { FEATURE_NAMES, type FeatureName, findFeature, TIME_SHIFTS } from '../traffic/features.js';
import { loadDataset, type LoadOptions } from '../training/load.js';
import { formatSummary, summarise } from '../training/summary.js';
import { METHODS, train } from '../training/train.js';
import { checkOutputs } from './check-outputs.js';
import { LIST_HELP, withLabelOptions } from './label-options.js';
import { commaList, examples, integerFrom, numberFrom, report, warn } from './options.js';
import { withProgress } from './progress.js';
import { threadsOption } from './threads-option.js';

const MAX_TCAM_BLOCKS = 480;

interface Options extends Omit<LoadOptions, 'profile'> {
  output: string;
  profile?: string;
  report?: string;
  json?: boolean;
}

const listOf =
  <Item>(parse: (text: string) => Item) =>
  (text: string) => [...new Set(commaList(text).map(parse))];

function featureName(text: string): FeatureName {
  const name = findFeature(text);
  if (!name) throw new InvalidArgumentError(`"${text}" is not one of ${FEATURE_NAMES.join(', ')}.`);
  return name;
}

function timeShift(text: string): number {
  const shift = TIME_SHIFTS.find((bits) => String(bits) === text);
  if (!shift) throw new InvalidArgumentError(`Expected ${TIME_SHIFTS.join(', ')}.`);
  return shift;
}

/** Finds a wrong command before the training, not after it. */
function checkUsage(list: string, { output, report, method, mode, n, alpha, maxFeatures }: Options): void {
  checkOutputs([list], [output, report]);
  if (method !== 'paper' && (alpha ?? maxFeatures) !== undefined)
    throw new InputError('--alpha and --max-features need --method paper');
  if (mode === 'packet' && n) throw new InputError('--n: a packet model has no n');
}

async function run(list: string, given: Options): Promise<void> {
  checkUsage(list, given);
  const profileName = given.profile ?? (given.maxTcam || given.method === 'paper' ? undefined : DEFAULT_PROFILE);
  const options = { ...given, profile: profileName === undefined ? undefined : await readProfile(profileName) };
  // A warning would break into the progress bar's line.
  const warnings: string[] = [];
  const { dataset, coverage } = await withProgress('reading', (progress) =>
    loadDataset(list, options, (message) => warnings.push(message), progress),
  ).finally(() => warnings.forEach((message) => warn(message)));
  const trained = await withProgress('training', (progress) => train(dataset, options, progress));
  if (trained.importances.length === 0)
    warn('no usable feature tells the classes apart; the model always gives one class');
  trained.model.origin.profile = profileName && basename(profileName);
  const summary = { model: given.output, ...summarise(trained, dataset), profile: profileName, coverage };
  await writeModel(given.output, trained.model);
  if (given.report !== undefined) {
    const { trainingReport } = await import('../analysis/training-report.js');
    await writeOutput(
      given.report,
      trainingReport(trained, summary, `${basename(given.output)} from ${basename(list)}`),
    );
  }
  report(summary, given, formatSummary);
}

export function define(command: Command): void {
  const counts = (low: number, high: number) => listOf(integerFrom(low, high));
  command
    .argument('<list>', `${LIST_HELP}; or a CSV of feature rows`)
    .requiredOption('-o, --output <model>', 'the model file to write')
    .option('--profile <profile>', `the pipeline to fit: a shipped profile or a file (default: ${DEFAULT_PROFILE})`)
    .option(
      '--max-tcam <blocks>',
      'fit so many TCAM blocks; with no --profile, in any shape',
      integerFrom(1, MAX_TCAM_BLOCKS),
    )
    .option('--seed <n>', 'the same seed and data give the same model', integerFrom(0, 2 ** 32 - 1), 1)
    .option('--report <file>', 'write an HTML report')
    .option('--json', 'print the result as JSON');
  withLabelOptions(command.optionsGroup('Labels:'))
    .addOption(
      new Option('--time-unit <unit>', 'of the times in a CSV of feature rows').choices(
        Object.keys(NANOSECONDS_PER_UNIT),
      ),
    )
    .optionsGroup('Search (a list such as 2,3,4 replaces the method’s own choices):')
    .addOption(new Option('--method <method>', 'ours, or the Jewel paper’s grid').choices(METHODS).default('best'))
    .addOption(new Option('--mode <mode>', 'what the model classifies (default: joint)').choices(MODES))
    .option('--n <list>', 'the packet at which a flow gets its verdict', counts(2, MODEL_LIMITS.n))
    .option('--trees <list>', 'trees in the forest', counts(1, MODEL_LIMITS.trees))
    .option('--depth <list>', 'the most levels of a tree', counts(1, MODEL_LIMITS.depth))
    .option('--leaves <list>', 'the most leaves of a tree', counts(2, MODEL_LIMITS.leaves))
    .option('--features <list>', 'use only these features', listOf(featureName))
    .addOption(
      new Option('--shift <list>', 'times count in 2^shift ns; a profile fixes this').argParser(listOf(timeShift)),
    )
    .option(
      '--max-features <n>',
      'paper method: the largest feature set (default: 10)',
      integerFrom(1, FEATURE_NAMES.length),
    )
    .option('--alpha <weight>', 'paper method: the weight of F1 against TCAM (default: 0.5)', numberFrom(0, 1))
    .addOption(threadsOption())
    .addHelpText(
      'after',
      examples(
        'jewel train train.csv -o model.json --report training.html',
        'jewel train captures/ -o model.json --max-tcam 22',
        'jewel train devices.csv --captures week1/ --one-trace -o model.json',
      ),
    )
    .action(run);
}
