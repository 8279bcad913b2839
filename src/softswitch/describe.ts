// The bf-rt.json that the compiler would write for p4/ and a profile. A test holds it to the compiler's.
import { crc32 } from 'node:zlib';
import { type InfoJson, PRIORITY } from '../bfrt/schema.js';
import { isRangeFeature } from '../pipeline/feature-rows.js';
import { TCP_FLAGS } from '../pipeline/forest-code.js';
import {
  CLASS_BITS,
  codeParamName,
  featureTableName,
  FIXED_SIZES,
  SETTINGS_TABLE,
  treeTableName,
  valueKeyName,
} from '../pipeline/names.js';
import type { Envelope, TableFeature } from '../pipeline/profile.js';
import { featureTableSize, treeTableSize } from '../pipeline/resources.js';
import { msToTicks } from '../traffic/clock.js';
import { featureBits, isFlowFeature, isTimeFeature } from '../traffic/features.js';
import { type Family, KEY_LAYOUT } from '../traffic/flow-key.js';
import { DEFAULT_TIMEOUTS } from '../traffic/slots.js';

type TableJson = InfoJson['tables'][number];
type Widths = Record<string, number>;
type Key = [name: string, bits: number, match: string];

const CLASSIFIER = 'Ingress.classifier';
const PORT_BITS = 9;
const PATH_BITS = 3;

/** Arbitrary but stable, as the compiler's are. */
const idOf = (name: string) => crc32(name) >>> 1;
const bytesField = (name: string, width: number, index: number) => ({
  id: index + 1,
  name,
  type: { type: 'bytes', width },
});
const fieldsOf = (widths: Widths) => Object.entries(widths).map(([name, bits], index) => bytesField(name, bits, index));
const singleton = <Field>(field: Field) => ({ mandatory: false, read_only: false, singleton: field });
const indexKey = (id: number, name: string) => ({
  id,
  name,
  mandatory: false,
  match_type: 'Exact',
  type: { type: 'uint32' },
});

function table(name: string, type: string, size: number, rest: Partial<TableJson>): TableJson {
  const empty = { annotations: [], key: [], data: [], attributes: [], supported_operations: [] };
  return { name: `pipe.${name}`, id: idOf(name), table_type: type, size, ...empty, ...rest };
}

function matchTable(
  name: string,
  size: number,
  keys: Key[],
  actions: Record<string, Widths>,
  rest: Partial<TableJson> = {},
): TableJson {
  const control = name.slice(0, name.lastIndexOf('.'));
  const ranked = keys.some(([, , match]) => match === 'Ternary' || match === 'Range');
  return table(name, 'MatchAction_Direct', size, {
    has_const_default_action: keys.length > 0,
    key: [
      ...keys.map(([key, bits, match], index) => ({
        ...bytesField(key, bits, index),
        mandatory: false,
        match_type: match,
      })),
      ...(ranked ? [indexKey(65537, PRIORITY)] : []),
    ],
    action_specs: Object.entries(actions).map(([action, params]) => ({
      id: idOf(`${control}.${action}`),
      name: action === 'NoAction' ? action : `${control}.${action}`,
      action_scope: action === 'NoAction' ? 'DefaultOnly' : 'TableAndDefault',
      annotations: [],
      data: fieldsOf(params).map((param) => ({ ...param, mandatory: true, read_only: false })),
    })),
    attributes: ['EntryScope'],
    ...rest,
  });
}

function register(name: string, size: number, members: Widths): TableJson {
  const annotations = [{ name: '$bfrt_field_class', value: 'register_data' }];
  return table(name, 'Register', size, {
    key: [indexKey(65557, '$REGISTER_INDEX')],
    data: fieldsOf(members).map((field) => singleton({ ...field, name: `${name}.${field.name}`, annotations })),
    supported_operations: ['Sync'],
  });
}

function counter(name: string, size: number, countsBytes: boolean): TableJson {
  const count = (id: number, field: string) =>
    singleton({ id, name: field, type: { type: 'uint64', default_value: 0 } });
  return table(name, 'Counter', size, {
    key: [indexKey(65556, '$COUNTER_INDEX')],
    data: [...(countsBytes ? [count(65553, '$COUNTER_SPEC_BYTES')] : []), count(65554, '$COUNTER_SPEC_PKTS')],
    supported_operations: ['Sync'],
  });
}

function tupleWidths(family: Family): Widths {
  return Object.fromEntries(Object.entries(KEY_LAYOUT[family]).map(([name, { length }]) => [name, 8 * length]));
}

function familyTables(family: Family, { rules }: Envelope): TableJson[] {
  const tuple = (match: string) => Object.entries(tupleWidths(family)).map(([name, bits]): Key => [name, bits, match]);
  const send = { send: { port: PORT_BITS }, NoAction: {} };
  const ageing = {
    annotations: [{ name: '@pack(1)' }],
    data: [
      singleton({
        id: 65544,
        name: '$ENTRY_HIT_STATE',
        type: { type: 'string', choices: ['ENTRY_IDLE', 'ENTRY_ACTIVE'] },
      }),
      singleton({ id: 65543, name: '$ENTRY_TTL', type: { type: 'uint32', default_value: 0 } }),
    ],
    supported_operations: ['UpdateHitState'],
    attributes: ['EntryScope', 'IdleTimeout'],
  };
  return [
    matchTable(
      `Ingress.forwarding.prefixes${family}`,
      FIXED_SIZES.prefixes,
      [['dst', tupleWidths(family).dst, 'LPM']],
      send,
    ),
    matchTable(`${CLASSIFIER}.lookup.targets${family}`, FIXED_SIZES.targets, tuple('Ternary'), {
      inspect: {},
      ignore: {},
    }),
    matchTable(
      `${CLASSIFIER}.lookup.rules${family}`,
      rules[`ipv${family}`],
      tuple('Exact'),
      { classify: { class: CLASS_BITS }, NoAction: {} },
      ageing,
    ),
  ];
}

function forestTables(envelope: Envelope): TableJson[] {
  const bank: Key[] = envelope.banks === 2 ? [['bank', 1, 'Exact']] : [];
  const featureTable = (feature: TableFeature) => {
    const byRange = isRangeFeature(feature);
    const mature: Key[] = isFlowFeature(feature.name) ? [['mature', 1, 'Exact']] : [];
    const codes = feature.codeBits.flatMap((bits, tree) => (bits ? [[codeParamName(tree), bits] as const] : []));
    return matchTable(
      `${CLASSIFIER}.${featureTableName(feature.name)}`,
      featureTableSize(feature, envelope.banks),
      [...bank, ...mature, [valueKeyName(feature), featureBits(feature), byRange ? 'Range' : 'Exact']],
      { [`encode_${feature.name}`]: Object.fromEntries(codes) },
      { annotations: byRange ? [{ name: '@entries_with_ranges(1)' }] : [] },
    );
  };
  const treeTable = (tree: number) => {
    const flags: Key[] = envelope.tcpFlags ? [[TCP_FLAGS, 8, 'Ternary']] : [];
    const codes = envelope.features.flatMap(({ name, codeBits }): Key[] =>
      codeBits[tree] ? [[name, codeBits[tree], 'Ternary']] : [],
    );
    const actions = { [`vote${tree}`]: { class: CLASS_BITS } };
    return matchTable(
      `${CLASSIFIER}.${treeTableName(tree)}`,
      treeTableSize(envelope),
      [...bank, ...flags, ...codes],
      actions,
    );
  };
  return [
    ...envelope.features.map(featureTable),
    ...Array.from({ length: envelope.trees }, (_, tree) => treeTable(tree)),
  ];
}

function slotTables({ slots, features }: Envelope): TableJson[] {
  const flow = features.filter(({ name }) => isFlowFeature(name));
  const featureRegister = (name: string, bits: number) =>
    register(`${CLASSIFIER}.slots.features.${name}`, slots, { f1: bits });
  const timeout = {
    id: 1,
    name: 'value',
    type: { type: 'bytes', width: 32, default_value: msToTicks(DEFAULT_TIMEOUTS.slotMs) },
  };
  return [
    register(`${CLASSIFIER}.slots.visits`, slots, { f1: 16 }),
    register(`${CLASSIFIER}.slots.leases`, slots, { owner: 32, expires: 32 }),
    register(`${CLASSIFIER}.slots.progress`, slots, { remaining: 8, generation: 8 }),
    register(`${CLASSIFIER}.verdicts`, slots, { f1: CLASS_BITS }),
    ...(flow.some(({ name }) => isTimeFeature(name)) ? [featureRegister('arrivals', 32)] : []),
    ...flow.map((feature) => featureRegister(feature.name, feature.window ? 32 : featureBits(feature))),
    table(`${CLASSIFIER}.slots.timeout`, 'RegisterParam', 1, { data: [singleton(timeout)] }),
    counter(`${CLASSIFIER}.slots.takeovers`, 1, false),
  ];
}

export function describeProgram(envelope: Envelope): InfoJson {
  const families: Family[] = envelope.rules.ipv6 ? [4, 6] : [4];
  const settings = {
    ...(envelope.banks === 2 ? { bank: 1 } : {}),
    tracks: 1,
    guesses: 1,
    traces: 1,
    countdown: 8,
    generation: 8,
  };
  const marks = Object.fromEntries(families.map((family) => [`mark${family}`, { dscp: 6 }]));
  const treatmentKeys: Key[] = [
    ['class', CLASS_BITS, 'Exact'],
    ['path', PATH_BITS, 'Exact'],
    ['ipv4', 1, 'Exact'],
  ];
  return {
    tables: [
      matchTable(
        'Ingress.forwarding.pairs',
        FIXED_SIZES.pairs,
        [['port', PORT_BITS, 'Exact']],
        { send: { port: PORT_BITS }, NoAction: {} },
        { annotations: [{ name: '@placement_priority(1)' }] },
      ),
      matchTable(`${CLASSIFIER}.${SETTINGS_TABLE}`, 1, [], { configure: settings }),
      ...families.flatMap((family) => familyTables(family, envelope)),
      ...forestTables(envelope),
      ...slotTables(envelope),
      matchTable(`${CLASSIFIER}.policy.treatments`, FIXED_SIZES.treatments, treatmentKeys, {
        drop: {},
        redirect: { port: PORT_BITS },
        ...marks,
        NoAction: {},
      }),
      counter(`${CLASSIFIER}.policy.traffic`, FIXED_SIZES.counters, true),
    ],
    learn_filters: families.map((family) => {
      const name = `pipe.IngressDeparser.classifier.jewel_digest${family}`;
      const fields = { ...tupleWidths(family), class: CLASS_BITS, path: PATH_BITS, slot: Math.log2(envelope.slots) };
      return { name, id: idOf(name), annotations: [], fields: fieldsOf(fields) };
    }),
  };
}

/** As a file, with the keys that the compiler writes on every field and that Intel's client insists on. */
export function formatInfo(info: InfoJson): Buffer {
  const complete = (_key: string, value: unknown) => {
    const isField = typeof value === 'object' && value !== null && 'id' in value && 'type' in value;
    return isField ? { repeated: false, annotations: [], ...value } : value;
  };
  return Buffer.from(JSON.stringify({ schema_version: '1.0.0', ...info }, complete));
}
