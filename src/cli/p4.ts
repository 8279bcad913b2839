import { join, resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { InputError } from '../common/errors.js';
import { readModel } from '../forest/model.js';
import { compilerArguments, emitProgram, PROFILE_FILE } from '../pipeline/emit-p4.js';
import { fitProfile } from '../pipeline/fit.js';
import { codeForest } from '../pipeline/forest-code.js';
import { type Chip, CHIPS, type Profile, readProfile, SHIPPED_PROFILES } from '../pipeline/profile.js';
import { checkFitsChip, estimateStages, STAGES, tcamBlocks } from '../pipeline/resources.js';
import { writeProgram } from '../pipeline/write-program.js';
import { examples, integerFrom, numberFrom, report } from './options.js';

interface Options {
  output: string;
  profile?: string;
  fit?: string;
  banks?: 1 | 2;
  headroom?: number;
  chip?: Chip;
  force?: boolean;
  json?: boolean;
}

async function chooseProfile({ profile, fit, banks, chip, headroom = 0 }: Options): Promise<Profile> {
  if (profile !== undefined) return readProfile(profile);
  if (fit === undefined) throw new InputError('expected --profile or --fit');
  return fitProfile(codeForest(await readModel(fit)), { banks, chip, headroom: headroom / 100 });
}

async function run(options: Options): Promise<void> {
  const { output } = options;
  const profile = await chooseProfile(options);
  checkFitsChip(profile, options.profile ?? `the profile for ${options.fit}`);
  const files = await emitProgram(profile);
  // Regenerating from the folder's own profile leaves that file as its user wrote it.
  if (options.profile && resolve(options.profile) === resolve(output, PROFILE_FILE)) files.delete(PROFILE_FILE);
  await writeProgram(output, files, options.force);

  const { chip, banks } = profile;
  const result = {
    output,
    files: [...files.keys()],
    chip,
    banks,
    tcamBlocks: tcamBlocks(profile),
    estimatedStages: estimateStages(profile),
  };
  report(result, options, () =>
    [
      `Wrote ${files.size} files to ${output}; the profile is ${join(output, PROFILE_FILE)}`,
      `TCAM blocks for the model, in ${banks === 1 ? 'one bank' : 'two banks'}: ${result.tcamBlocks}`,
      `Stages: about ${result.estimatedStages} of a ${chip}'s ${STAGES[chip]}`,
      `Compile it in that folder: bf-p4c ${compilerArguments(chip).join(' ')}`,
    ].join('\n'),
  );
}

export function define(command: Command): void {
  const fitting = (flags: string, description: string) =>
    new Option(flags, `with --fit: ${description}`).conflicts('profile');
  command
    .option('--profile <profile>', `${SHIPPED_PROFILES.join(', ')}, or a YAML file`)
    .addOption(new Option('--fit <model>', 'size a profile for this model').conflicts('profile'))
    .addOption(fitting('--banks <1|2>', 'with 2, no packet notices a swap (default: 1)').argParser(integerFrom(1, 2)))
    .addOption(fitting('--headroom <percent>', 'more leaves, rows and code bits').argParser(numberFrom(0, 1000)))
    .addOption(fitting('--chip <chip>', 'the chip (default: tofino)').choices(CHIPS))
    .requiredOption('-o, --output <folder>', 'where to write the program')
    .option('--force', 'overwrite files there that were edited, or that this command did not write')
    .option('--json', 'print the result as JSON')
    .addHelpText(
      'after',
      examples(
        'jewel p4 --profile standard -o pipeline',
        'jewel p4 --fit model.json --banks 2 --headroom 25 -o pipeline',
      ),
    )
    .action(run);
}
