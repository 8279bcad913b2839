import { type Command, InvalidArgumentError, Option } from 'commander';
import { compareVoting, importForest, type ImportOptions } from '../forest/import.js';
import { leafCount, MODEL_LIMITS, MODES, windowSchema, writeModel } from '../forest/model.js';
import { NANOSECONDS_PER_UNIT } from '../forest/rows.js';
import { findFeature, isTimeFeature } from '../traffic/features.js';
import { checkOutputs } from './check-outputs.js';
import { commaList, examples, integerFrom, report } from './options.js';

interface Options extends Omit<ImportOptions, 'windows'> {
  output: string;
  window?: ImportOptions['windows'];
  rows?: string;
  json?: boolean;
}

function addWindow(text: string, windows: Options['window']): Options['window'] {
  const [, heading = '', high, low] = /^(.+)=(\d+):(\d+)$/.exec(text) ?? [];
  const name = findFeature(heading);
  if (!name || !isTimeFeature(name)) throw new InvalidArgumentError('Expected a time feature, as in duration=31:29.');
  const window = windowSchema.safeParse({ high: Number(high), low: Number(low), saturate: false });
  if (window.success) return { ...windows, [name]: window.data };
  throw new InvalidArgumentError('Expected 47 >= HIGH >= LOW >= 16, within four nibbles.');
}

async function run(file: string, options: Options): Promise<void> {
  checkOutputs([file, options.rows], [options.output]);
  const imported = await importForest(file, { ...options, windows: options.window });
  const { model } = imported;
  const voting = options.rows === undefined ? undefined : await compareVoting(imported, options.rows);
  await writeModel(options.output, model);
  const { mode, n, labels, features } = model;
  const leaves = model.trees.map(leafCount);
  report({ output: options.output, mode, n, labels, features, leaves, voting }, options, () =>
    [
      `Wrote ${options.output}: a ${mode} model${n ? ` with n = ${n}` : ''} and ${labels.length} labels`,
      `Leaves in each tree: ${leaves.join(', ')}`,
      `Features: ${features.map(({ name }) => name).join(', ')}`,
      voting
        ? `The majority differs from the source's averaging on ${voting.differing} of ${voting.rows} rows ` +
          `(${(100 * voting.share).toFixed(2)}%).`
        : 'The switch takes the majority where the source averages; --rows measures the difference.',
    ].join('\n'),
  );
}

export function define(command: Command): void {
  command
    .argument('<file>', 'a pickled scikit-learn forest or tree, which is never run, or an ONNX tree ensemble')
    .requiredOption('-o, --output <model>', 'the model file to write')
    .addOption(new Option('--mode <mode>', 'what it was trained on; needed with flow features or --n').choices(MODES))
    .option('--n <n>', 'the packet at which a flow gets its verdict', integerFrom(2, MODEL_LIMITS.n))
    .option('--features <a,b,…>', 'its features in order, if the file has no names or other ones', commaList)
    .option('--classes <a,b,…>', 'labels for its classes in order (default: the file’s own)', commaList)
    .option('--tie-tree <i>', 'the tree that wins a tie, from 0 (default: 0)', integerFrom(0, MODEL_LIMITS.trees - 1))
    .option('--window <feature=high:low>', 'a time that was trained on these bits of nanoseconds; wraps', addWindow)
    .addOption(
      new Option('--time-unit <unit>', 'the unit of the other time features').choices(
        Object.keys(NANOSECONDS_PER_UNIT),
      ),
    )
    .option('--rows <csv>', 'count the rows on which majority voting differs from the source’s averaging')
    .option('--json', 'print the result as JSON')
    .addHelpText(
      'after',
      examples(
        'jewel import forest.sav -o model.json --mode joint --n 3 --classes camera,plug,hub',
        'jewel import forest.onnx -o model.json --mode flow --n 4 --features dst_port,len_max,iat_max --time-unit ms',
      ),
    )
    .action(run);
}
