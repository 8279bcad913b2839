import type { Entry, KeyValue } from '../bfrt/entries.js';
import { PRIORITY } from '../bfrt/schema.js';
import type { Model } from '../forest/model.js';
import { isFlowFeature } from '../traffic/features.js';
import { featureRows, isRangeFeature } from './feature-rows.js';
import { type ForestCode, TCP_FLAGS } from './forest-code.js';
import { codeParamName, MAX_CLASS_ID, modelTableNames, valueKeyName } from './names.js';
import type { Envelope, TableFeature } from './profile.js';

/** Where a model goes, and the ids that its labels have there. */
export interface Placement {
  envelope: Envelope;
  bank: number;
  /** One for each label. */
  classIds: number[];
}

const WILDCARD = { value: 0n, mask: 0n };

const bankKey = ({ envelope, bank }: Placement): Record<string, KeyValue> =>
  envelope.banks === 2 ? { bank: BigInt(bank) } : {};

// Keys are filled in field by field, which is many times faster than spreading objects and computing names.

function featureEntries(code: ForestCode, feature: TableFeature, placement: Placement): Entry[] {
  const [action, valueKey, isRange] = [`encode_${feature.name}`, valueKeyName(feature), isRangeFeature(feature)];
  const params = feature.codeBits.flatMap((bits, tree) => (bits ? [{ tree, name: codeParamName(tree) }] : []));
  return featureRows(code, feature).map(({ low, high, codes }, index) => {
    const key = bankKey(placement);
    if (isFlowFeature(feature.name)) key.mature = 1n;
    key[valueKey] = isRange ? { low: BigInt(low), high: BigInt(high) } : BigInt(low);
    if (isRange) key[PRIORITY] = BigInt(index);
    const data: Entry['data'] = {};
    for (const { tree, name } of params) data[name] = codes[tree] ?? 0n;
    return { key, action, data };
  });
}

function treeEntries(code: ForestCode, tree: number, placement: Placement): Entry[] {
  const coded = code.trees.at(tree);
  const rows = coded?.rows.map(({ label, tests }) => ({ tests, classId: placement.classIds[label] }));
  // Rows that all have the same fields share one shape on the wire, which is faster to encode and decode.
  const tested = [...(coded?.books.keys() ?? []), ...(coded?.readsFlags ? [TCP_FLAGS] : [])];
  const action = `vote${tree}`;
  // An unused tree votes for an id that no other tree names, so it changes no majority.
  return (rows ?? [{ tests: {}, classId: MAX_CLASS_ID + tree }]).map(({ tests, classId }, index) => {
    const key = bankKey(placement);
    for (const name of tested) key[name] = WILDCARD;
    Object.assign(key, tests);
    key[PRIORITY] = BigInt(index);
    return { key, action, data: { class: BigInt(classId) } };
  });
}

/** The entries of one of the model's tables, in one bank. The model must fit. */
export function tableEntries(code: ForestCode, placement: Placement, table: string): Entry[] {
  const { features } = placement.envelope;
  const position = modelTableNames(placement.envelope).indexOf(table);
  return position < features.length
    ? featureEntries(code, features[position], placement)
    : treeEntries(code, position - features.length, placement);
}

export function modelEntries(code: ForestCode, placement: Placement): [table: string, entries: Entry[]][] {
  return modelTableNames(placement.envelope).map((table) => [table, tableEntries(code, placement, table)]);
}

/** The default entry of the settings table: all that a swap flips. */
export interface Settings {
  bank: number;
  tracks: number;
  guesses: number;
  traces: number;
  countdown: number;
  generation: number;
}

/** Without a model, nothing is inferred. */
export function inferenceSettings(model?: Model): Pick<Settings, 'tracks' | 'guesses' | 'countdown'> {
  if (!model) return { tracks: 0, guesses: 0, countdown: 1 };
  return {
    tracks: Number(model.mode !== 'packet'),
    guesses: Number(model.mode !== 'flow'),
    countdown: (model.n ?? 2) - 1,
  };
}

export function settingsEntry(settings: Settings, { banks }: Envelope): Entry {
  const fields = Object.entries(settings).filter(([name]) => name !== 'bank' || banks === 2);
  return {
    action: 'configure',
    data: Object.fromEntries(fields.map(([name, value]) => [name, BigInt(value as number)])),
  };
}

export function settingsFrom({ data = {} }: Entry): Settings {
  const { bank = 0n, tracks, guesses, traces, countdown, generation } = data;
  return {
    bank: Number(bank),
    tracks: Number(tracks),
    guesses: Number(guesses),
    traces: Number(traces),
    countdown: Number(countdown),
    generation: Number(generation),
  };
}
