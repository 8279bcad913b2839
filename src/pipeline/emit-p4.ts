import { readdir, readFile } from 'node:fs/promises';
import { Document, visit } from 'yaml';
import { packagePath } from '../common/files.js';
import { TICK_SHIFT } from '../traffic/clock.js';
import { ceilingTicks, FLOW_FEATURES, isFlowFeature, storedAs } from '../traffic/features.js';
import { isRangeFeature } from './feature-rows.js';
import { TCP_FLAGS } from './forest-code.js';
import { codeParamName, valueKeyName } from './names.js';
import { type Profile, profileDocument, type TableFeature } from './profile.js';
import { featureTableSize, treeTableSize } from './resources.js';

export const MAIN_FILE = 'jewel.p4';
const GENERATED = '// Written by `jewel p4` from profile.yaml. Change that, not this.';

const indent = (lines: string[]) => lines.map((line) => line && `    ${line}`);
const block = (head: string, lines: string[]) => [`${head} {`, ...indent(lines), '}'];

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
  return values.map(([name, value]) => `#define JEWEL_${String(name).toUpperCase()} ${value}`);
}

const codeVariable = ({ name }: TableFeature, tree: number) => `${codeParamName(tree)}_${name}`;
const bankKey = ({ banks }: Profile) => (banks === 2 ? ['meta.settings.bank : exact @name("bank");'] : []);

function featureTable(feature: TableFeature, profile: Profile): string[] {
  const { name, window, codeBits } = feature;
  const trees = [...codeBits.keys()].filter((tree) => codeBits[tree]);
  const bits = window ? `[${window.high - TICK_SHIFT}:${window.low - TICK_SHIFT}]` : '';
  const params = trees.map((tree) => `bit<${codeBits[tree]}> ${codeParamName(tree)}`);
  return [
    ...trees.map((tree) => `bit<${codeBits[tree]}> ${codeVariable(feature, tree)};`),
    ...block(
      `action encode_${name}(${params.join(', ')})`,
      trees.map((tree) => `${codeVariable(feature, tree)} = ${codeParamName(tree)};`),
    ),
    ...(isRangeFeature(feature) ? ['@entries_with_ranges(1)'] : []),
    ...block(`table feature_${name}`, [
      ...block('key =', [
        ...bankKey(profile),
        ...(isFlowFeature(name) ? ['meta.mature : exact @name("mature");'] : []),
        `meta.features.${name}${bits} : ${isRangeFeature(feature) ? 'range' : 'exact'} @name("${valueKeyName(feature)}");`,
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
        ...features.map((feature) => `${codeVariable(feature, tree)} : ternary @name("${feature.name}");`),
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

/** Every file of the program for a profile, by its relative path. */
export async function emitProgram(profile: Profile): Promise<Map<string, string>> {
  const written = (await readdir(packagePath('p4'), { recursive: true })).filter((path) => path.endsWith('.p4')).sort();
  const files = new Map<string, string>();
  for (const path of written) files.set(path, await readFile(packagePath(`p4/${path}`), 'utf8'));
  files.set('classifier/profile.p4', [GENERATED, '', ...profileDefinitions(profile), ''].join('\n'));
  files.set('classifier/forest.p4', [GENERATED, '', ...forestControl(profile), ''].join('\n'));
  files.set('profile.yaml', formatProfile(profile));
  return files;
}
