// Coding a model and comparing its entries take tens of milliseconds and much garbage, which verdicts must not wait for.
import { entriesIn } from '../../bfrt/reads.js';
import type { Table } from '../../bfrt/schema.js';
import { difference, encodeUpdates } from '../../bfrt/updates.js';
import type { Model } from '../../forest/model.js';
import { fitProblems } from '../../pipeline/fit.js';
import { codeForest, type ForestCode } from '../../pipeline/forest-code.js';
import { type Placement, tableEntries } from '../../pipeline/model-entries.js';
import type { Envelope } from '../../pipeline/profile.js';

const CACHED = { codes: 16, tables: 256 };

/** The text is in shared memory, so that sending it with each job costs nothing. */
export interface SharedModel {
  digest: string;
  json: Uint8Array;
}

/** One bank of one of the model's tables, as a switch has reported it. */
export interface TableSurvey {
  /** Within the classifier. */
  name: string;
  table: Table;
  placement: Placement;
  deviceId: number;
  /** The encoded ReadResponse. */
  response: Uint8Array;
}

const codes = new Map<string, ForestCode>();
/** Each job brings a copy of its table, and templates are kept by table. */
const tables = new Map<string, Table>();

/** A Map keeps its order, so its first is the least recently used. */
function recall<Value>(cache: Map<string, Value>, most: number, key: string, compute: () => Value): Value {
  const value = cache.get(key) ?? compute();
  cache.delete(key);
  if (cache.size === most) cache.delete(cache.keys().next().value!);
  cache.set(key, value);
  return value;
}

function codeOf({ digest, json }: SharedModel): ForestCode {
  return recall(codes, CACHED.codes, digest, () => codeForest(JSON.parse(Buffer.from(json).toString()) as Model));
}

export function prepare(model: SharedModel): void {
  codeOf(model);
}

export function problems({ model, envelope }: { model: SharedModel; envelope: Envelope }): string[] {
  return fitProblems(codeOf(model), envelope);
}

/** The encoded updates that put the model in, or without one empty the bank. Deletes come first, to make room. */
export async function missing({ model, survey }: { model?: SharedModel; survey: TableSurvey }): Promise<Uint8Array> {
  const { name, placement, deviceId, response } = survey;
  const table = recall(tables, CACHED.tables, JSON.stringify(survey.table), () => survey.table);
  const bank = placement.envelope.banks === 2 ? (['bank', placement.bank] as const) : undefined;
  const found = await entriesIn(Buffer.from(response.buffer, response.byteOffset, response.length), table, bank);
  const wanted = model ? tableEntries(codeOf(model), placement, name) : [];
  const { deletes, writes } = await difference(
    table,
    found.filter(({ key }) => key),
    wanted,
  );
  return encodeUpdates([...deletes, ...writes], deviceId);
}
