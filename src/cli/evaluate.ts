import { basename } from 'node:path';
import type { Command } from 'commander';
import { formatEvaluation } from '../analysis/evaluate-text.js';
import { evaluate } from '../analysis/evaluate.js';
import { writeOutput } from '../common/files.js';
import { readModel } from '../forest/model.js';
import { readProfile } from '../pipeline/profile.js';
import { type LabelOptions, readLabels } from '../training/labels.js';
import { describeCoverage } from '../training/traces.js';
import { checkOutputs } from './check-outputs.js';
import { LIST_HELP, withLabelOptions } from './label-options.js';
import { examples, report, warn } from './options.js';
import { timingFrom, type TimingOptions, withControllerOptions, withSlotTimeout } from './timing-options.js';

interface Options extends LabelOptions, TimingOptions {
  profile?: string;
  report?: string;
  json?: boolean;
}

async function run(modelPath: string, list: string, options: Options): Promise<void> {
  checkOutputs([modelPath, list, options.profile], [options.report]);
  const model = await readModel(modelPath);
  const profile = options.profile === undefined ? undefined : await readProfile(options.profile);
  const captures = await readLabels(list, options, warn);
  const result = await evaluate(model, captures, { profile, timing: timingFrom(options) }, warn);
  describeCoverage(result.coverage).forEach(warn);
  if (options.report) {
    const { evaluationReport } = await import('../analysis/evaluate-report.js');
    await writeOutput(options.report, evaluationReport(result, `${basename(modelPath)} on ${basename(list)}`));
  }
  report(result, options, formatEvaluation);
}

export function define(command: Command): void {
  command
    .argument('<model>', 'a model file')
    .argument('<list>', LIST_HELP)
    .option('--profile <profile>', 'a shipped profile or a file (default: the smallest that holds the model)');
  withLabelOptions(withControllerOptions(withSlotTimeout(command)))
    .option('--report <file>', 'write an HTML report')
    .option('--json', 'print the result as JSON')
    .addHelpText('after', examples('jewel evaluate model.json test.csv --report evaluation.html'))
    .action(run);
}
