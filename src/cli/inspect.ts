import type { Command } from 'commander';
import { readModel } from '../forest/model.js';
import { describeWindow, fitProblems } from '../pipeline/fit.js';
import { codeForest } from '../pipeline/forest-code.js';
import { readProfile, SHIPPED_PROFILES } from '../pipeline/profile.js';
import { chipProblems } from '../pipeline/resources.js';
import { summarize, type Summary } from '../pipeline/summary.js';
import { examples, report } from './options.js';

interface Options {
  profile?: string;
  json?: boolean;
}

type Result = Summary & { profile?: { name: string; fits: boolean; problems: string[] } };

function columns(rows: (string | number)[][]): string[] {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => String(row[column]).length)));
  const pad = (cell: string | number, column: number) => String(cell)[column ? 'padStart' : 'padEnd'](widths[column]);
  return rows.map((row) => row.map(pad).join('  '));
}

const listed = (heading: string, problems: string[]) => [heading, ...problems.map((problem) => `  ${problem}`)];

function format({ mode, n, labels, features, profile, ...cost }: Result): string {
  const featureNames = features.map(({ name, window }) => (window ? `${name} (${describeWindow(window)})` : name));
  return [
    `A ${mode} model${n ? ` with n = ${n}` : ''}, digest ${cost.digest}`,
    `Labels (${labels.length}): ${labels.join(', ')}`,
    `Features: ${featureNames.join(', ')}`,
    '',
    ...columns([
      ['tree', 'leaves', 'depth', 'rows', 'key bytes', 'TCAM blocks'],
      ...cost.trees.map((tree) => [tree.tree, tree.leaves, tree.depth, tree.rows, tree.keyBytes, tree.tcamBlocks]),
    ]),
    '',
    ...columns([
      ['feature', 'rows', 'code bits by tree', 'TCAM blocks'],
      ...cost.featureTables.map((table) => [table.name, table.rows, table.codeBits.join(', '), table.tcamBlocks]),
    ]),
    '',
    `TCAM blocks in one tightly sized bank: ${cost.tcamBlocks}, in about ${cost.estimatedStages} stages`,
    ...(cost.chipProblems.length > 0 ? listed('Too large for a Tofino 1:', cost.chipProblems) : []),
    ...(profile
      ? listed(profile.fits ? `Fits ${profile.name}` : `Does not fit ${profile.name}:`, profile.problems)
      : []),
  ].join('\n');
}

async function run(file: string, options: Options): Promise<void> {
  const code = codeForest(await readModel(file));
  const result: Result = summarize(code);
  if (options.profile !== undefined) {
    const profile = await readProfile(options.profile);
    const problems = [
      ...chipProblems(profile).map((problem) => `the profile ${problem}`),
      ...fitProblems(code, profile),
    ];
    result.profile = { name: options.profile, fits: problems.length === 0, problems };
  }
  report(result, options, format);
}

export function define(command: Command): void {
  command
    .argument('<model>', 'a model file')
    .option('--profile <profile>', `also say whether it fits this one: ${SHIPPED_PROFILES.join(', ')}, or a YAML file`)
    .option('--json', 'print the result as JSON')
    .addHelpText('after', examples('jewel inspect model.json --profile standard'))
    .action(run);
}
