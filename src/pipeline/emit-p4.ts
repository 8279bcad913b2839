import { readdir, readFile } from 'node:fs/promises';
import { Document, visit } from 'yaml';
import { packagePath } from '../common/files.js';
import { TICK_SHIFT } from '../traffic/clock.js';
import { ceilingTicks, FLOW_FEATURES, isFlowFeature, storedAs } from '../traffic/features.js';
import { isRangeFeature } from './feature-rows.js';
import { TCP_FLAGS } from './forest-code.js';
import { codeParamName, valueKeyName } from './names.js';
import { type Chip, type Profile, profileDocument, type TableFeature } from './profile.js';
import { featureTableSize, treeTableSize } from './resources.js';

export const MAIN_FILE = 'jewel.p4';
export const PROFILE_FILE = 'profile.yaml';
const GENERATED = '// Written by `jewel p4` from profile.yaml. Change that, not this.';

const indent = (lines: string[]) => lines.map((line) => line && `    ${line}`);
const block = (head: string, lines: string[]) => [`${head} {`, ...indent(lines), '}'];

const codeField = ({ name }: TableFeature, tree: number) => `${name}_${tree}`;

function codeFields({ features }: Profile): [field: string, bits: number][] {
  const fields = features.flatMap((feature) =>
    feature.codeBits.map((bits, tree): [string, number] => [codeField(feature, tree), bits]),
  );
  return fields.filter(([, bits]) => bits > 0);
}

/** Containers that so many bits fill exactly. */
function containersFor(bits: number): number[] {
  const size = [32, 16, 8].find((candidate) => candidate <= bits);
  return size ? [size, ...containersFor(bits - size)] : [];
}

/** Left to itself, the compiler lays keys across bytes or in wide containers, and tables then take more TCAM blocks. */
function keyContainers(profile: Profile): string[] {
  const { features, banks, tcpFlags } = profile;
  return [
    ...(features.some(({ window }) => window) ? ['gap, 32'] : []),
    ...(tcpFlags ? ['features.tcp_flags, 8'] : []),
    ...(banks === 2 ? ['settings.bank, 8'] : []),
    ...(features.some(({ name }) => isFlowFeature(name)) ? ['flow_key, 8'] : []),
    ...features.filter(isRangeFeature).map(({ name, window }) => `features.${name}, ${window ? '16, 16' : 16}`),
    ...codeFields(profile).map(([field, bits]) => `codes.${field}, ${containersFor(bits).join(', ')}`),
    // Two tables of one stage cannot write to one container.
    ...Array.from({ length: profile.trees }, (_, tree) => `votes.tree${tree}, 8`),
  ].map((pin) => `JEWEL_PIN(meta.${pin})`);
}

function profileDefinitions(profile: Profile): string[] {
  const has = (name: string) => Number(profile.features.some((feature) => feature.name === name));
  const values = [
    ['BANKS', profile.banks],
    ['TREES', profile.trees],
    ['SLOTS', profile.slots],
    ['SLOT_BITS', Math.log2(profile.slots)],
    ['RULES4', profile.rules.ipv4],
    ['RULES6', profile.rules.ipv6],
    ['IPV6', Number(profile.rules.ipv6 > 0)],
    ...FLOW_FEATURES.filter((name) => storedAs(name) === name).map((name) => [`HAS_${name}`, has(name)]),
    ...profile.features.flatMap(({ name, window }) =>
      window ? [[`${name}_CEILING`, `32w${ceilingTicks(window)}`]] : [],
    ),
  ];
  return [
    ...values.map(([name, value]) => `#define JEWEL_${String(name).toUpperCase()} ${value}`),
    '',
    ...block(
      'struct jewel_codes_t',
      codeFields(profile).map(([field, bits]) => `bit<${bits}> ${field};`),
    ),
    '',
    ['#define JEWEL_PIN_KEYS(meta)', ...indent(keyContainers(profile))].join(' \\\n'),
  ];
}

const bankKey = ({ banks }: Profile, field = 'settings.bank') =>
  banks === 2 ? [`meta.${field} : exact @name("bank");`] : [];

function valueField({ name, window }: TableFeature): string {
  return `meta.features.${name}${window ? `[${window.high - TICK_SHIFT}:${window.low - TICK_SHIFT}]` : ''}`;
}

function featureTable(feature: TableFeature, profile: Profile): string[] {
  const { name, codeBits } = feature;
  const trees = [...codeBits.keys()].filter((tree) => codeBits[tree]);
  const params = trees.map((tree) => `bit<${codeBits[tree]}> ${codeParamName(tree)}`);
  return [
    ...block(
      `action encode_${name}(${params.join(', ')})`,
      trees.map((tree) => `meta.codes.${codeField(feature, tree)} = ${codeParamName(tree)};`),
    ),
    ...(isRangeFeature(feature) ? ['@entries_with_ranges(1)'] : []),
    ...block(`table feature_${name}`, [
      ...block('key =', [
        ...(isFlowFeature(name)
          ? [...bankKey(profile, 'JEWEL_FLOW_BANK'), 'meta.JEWEL_MATURE : exact @name("mature");']
          : bankKey(profile)),
        `${valueField(feature)} : ${isRangeFeature(feature) ? 'range' : 'exact'} @name("${valueKeyName(feature)}");`,
      ]),
      `actions = { encode_${name}; }`,
      `const default_action = encode_${name}(${trees.map(() => 0).join(', ')});`,
      `size = ${featureTableSize(feature, profile.banks)};`,
    ]),
    '',
  ];
}

function treeTable(tree: number, profile: Profile): string[] {
  const features = profile.features.filter(({ codeBits }) => codeBits[tree]);
  return [
    ...block(`action vote${tree}(jewel_class_t class)`, [`meta.votes.tree${tree} = class;`]),
    ...block(`table tree${tree}`, [
      ...block('key =', [
        ...bankKey(profile),
        ...(profile.tcpFlags ? [`meta.features.tcp_flags : ternary @name("${TCP_FLAGS}");`] : []),
        ...features.map((feature) => `meta.codes.${codeField(feature, tree)} : ternary @name("${feature.name}");`),
      ]),
      `actions = { vote${tree}; }`,
      `const default_action = vote${tree}(JEWEL_NO_CLASS);`,
      `size = ${treeTableSize(profile)};`,
    ]),
    '',
  ];
}

function forestControl(profile: Profile): string[] {
  const trees = Array.from({ length: profile.trees }, (_, tree) => tree);
  const applied = [...profile.features.map(({ name }) => `feature_${name}`), ...trees.map((tree) => `tree${tree}`)];
  return [
    "// Each feature's table turns its value into code bits for each tree; each tree's table has a row for each leaf.",
    '// An absent flow feature misses, which gives code 0. The daemon writes only ranges that take one TCAM row.',
    ...block('control JewelForest(inout jewel_metadata_t meta)', [
      ...profile.features.flatMap((feature) => featureTable(feature, profile)),
      ...trees.flatMap((tree) => treeTable(tree, profile)),
      ...block(
        'apply',
        applied.map((table) => `${table}.apply();`),
      ),
    ]),
  ];
}

function formatProfile(profile: Profile): string {
  const document = new Document(profileDocument(profile));
  // One line for each feature.
  visit(document, { Map: (_key, map, ancestors) => void (map.flow = ancestors.length > 3) });
  return document.toString({ lineWidth: 0 });
}

/** The daemon names a program after this folder. */
export const compiledFolder = (chip: Chip) => `jewel.${chip}`;

/** For p4c or bf-p4c, run in the program's folder. */
export function compilerArguments(chip: Chip): string[] {
  return ['--target', chip, '--arch', chip === 'tofino' ? 'tna' : 't2na', '-o', compiledFolder(chip), MAIN_FILE];
}

/** Every file of the program for a profile, by its relative path. */
export async function emitProgram(profile: Profile): Promise<Map<string, string>> {
  const written = (await readdir(packagePath('p4'), { recursive: true })).filter((path) => path.endsWith('.p4')).sort();
  const files = new Map<string, string>();
  for (const path of written) files.set(path, await readFile(packagePath(`p4/${path}`), 'utf8'));
  files.set('classifier/profile.p4', [GENERATED, '', ...profileDefinitions(profile), ''].join('\n'));
  files.set('classifier/forest.p4', [GENERATED, '', ...forestControl(profile), ''].join('\n'));
  files.set(PROFILE_FILE, formatProfile(profile));
  return files;
}
