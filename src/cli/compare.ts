import { basename, join } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import { formatComparison } from '../analysis/compare-text.js';
import { compare, type CompareOptions, SYSTEM_NAMES, type SystemName } from '../analysis/compare.js';
import { writeOutput } from '../common/files.js';
import { plainName } from '../common/names.js';
import { writeModel } from '../forest/model.js';
import { STAGE, STAGES } from '../pipeline/resources.js';
import type { LabelOptions } from '../training/labels.js';
import { checkOutputs } from './check-outputs.js';
import { LIST_HELP, withLabelOptions } from './label-options.js';
import { commaList, examples, integerFrom, report, warn } from './options.js';
import { withProgress } from './progress.js';
import { threadsOption } from './threads-option.js';
import { slotCount, timingFrom, type TimingOptions, withControllerOptions, withSlotTimeout } from './timing-options.js';

/** Two stages' worth: about what the Jewel paper's own program takes. */
const DEFAULT_TCAM_BLOCKS = 2 * STAGE.tcamBlocks;
/** What one row of Mousika's table takes in width. */
const FEWEST_TCAM_BLOCKS = 3;

interface Options extends LabelOptions, TimingOptions, Omit<CompareOptions, 'timing'> {
  testCaptures?: string[];
  models?: string;
  report?: string;
  json?: boolean;
}

function systemNames(text: string): SystemName[] {
  const wanted = commaList(text).map(plainName);
  const names = SYSTEM_NAMES.filter((name) => wanted.includes(plainName(name)));
  if (names.length < new Set(wanted).size)
    throw new InvalidArgumentError(`Expected some of ${SYSTEM_NAMES.join(', ')}.`);
  return names;
}

async function run(list: string, testList: string, options: Options): Promise<void> {
  checkOutputs([list, testList], [options.report]);
  const { systems, maxTcam, slots, seed, threads } = options;
  const lists = {
    training: { list, options },
    test: { list: testList, options: { ...options, captures: options.testCaptures } },
  };
  const settings = { systems, maxTcam, slots, seed, threads, timing: timingFrom(options) };
  const { comparison, models } = await withProgress('comparing', (progress) =>
    compare(lists, settings, warn, progress),
  );
  for (const [system, model] of models) {
    if (options.models) await writeModel(join(options.models, `${system.toLowerCase()}.json`), model);
  }
  if (options.report) {
    const { comparisonReport } = await import('../analysis/compare-report.js');
    await writeOutput(options.report, comparisonReport(comparison, `In-switch classifiers on ${basename(testList)}`));
  }
  report(comparison, options, formatComparison);
}

export function define(command: Command): void {
  const blocks = integerFrom(FEWEST_TCAM_BLOCKS, STAGES.tofino * STAGE.tcamBlocks);
  command
    .argument('<list>', `to train on: ${LIST_HELP}`)
    .argument('<test-list>', 'to score on, in any of the same forms')
    .option('--systems <a,b,…>', 'the systems to compare', systemNames, SYSTEM_NAMES)
    .option('--max-tcam <blocks>', 'the TCAM budget of the systems that fill tables', blocks, DEFAULT_TCAM_BLOCKS)
    .option('--slots <n>', 'the flow slots of the systems that keep state', slotCount, 65_536)
    .option('--seed <n>', 'the same seed and data give the same result', integerFrom(0, 2 ** 32 - 1), 1)
    .addOption(threadsOption());
  withLabelOptions(withControllerOptions(withSlotTimeout(command)))
    .option('--test-captures <path...>', 'what --captures is to the list, for the test list')
    .option('--models <folder>', 'save the models that Jewel’s pipeline can load')
    .option('--report <file>', 'write an HTML report')
    .option('--json', 'print the result as JSON')
    .addHelpText('after', examples('jewel compare train.csv test.csv --report comparison.html'))
    .action(run);
}
