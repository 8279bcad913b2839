import { forEachGently } from '../common/breathe.js';
import { decodeEntry, encodeEntry, type Entry, entryIdentity } from './entries.js';
import type { Update as UpdateMessage } from './generated/bfrt_proto/Update.js';
import { eachMessage, route } from './raw.js';
import type { Table } from './schema.js';
import { EntryEncoder } from './templates.js';
import { codec, target } from './wire.js';

const UPDATES = route('WriteRequest.updates');

export interface EntryUpdate {
  type: 'INSERT' | 'MODIFY' | 'DELETE';
  table: Table;
  entry: Entry;
  /** For a register: only this pipe's cell. */
  pipe?: number;
  /** A MODIFY restarts ageing only if told to. */
  resetTtl?: boolean;
}

export type Update =
  | EntryUpdate
  /** Empties a table, or puts a register or counter back to its initial value. */
  | { type: 'CLEAR'; table: Table }
  /** Refreshes the driver's copy of a register or counter. */
  | { type: 'SYNC'; table: Table }
  /** Has the switch tell this client of entries that outlive their TTL. */
  | { type: 'NOTIFY_IDLE'; table: Table; intervalMs: number };

const sentEntry = ({ type, entry }: EntryUpdate): Entry => (type === 'DELETE' ? { key: entry.key } : entry);

export function toMessage(update: Update, deviceId: number): UpdateMessage {
  const tableId = update.table.id;
  switch (update.type) {
    case 'CLEAR':
      return { type: 'DELETE', entity: { tableEntry: { tableId } } };
    case 'SYNC':
      return { type: 'INSERT', entity: { tableOperation: { tableId, tableOperationsType: 'Sync' } } };
    case 'NOTIFY_IDLE': {
      const idleTable = {
        idleTableMode: 'IDLE_TABLE_NOTIFY_MODE',
        enable: true,
        ttlQueryInterval: update.intervalMs,
      } as const;
      return { type: 'INSERT', entity: { tableAttribute: { tableId, idleTable } } };
    }
    default: {
      const tableEntry = encodeEntry(update.table, sentEntry(update));
      if (update.pipe !== undefined) tableEntry.entryTgt = target(deviceId, update.pipe);
      if (update.resetTtl) tableEntry.tableFlags = { resetTtl: true };
      return { type: update.type, entity: { tableEntry } };
    }
  }
}

const encoder = new EntryEncoder(codec('WriteRequest'));

function encodeUpdate(update: Update, deviceId: number): Buffer {
  const toRequest = () => ({ updates: [toMessage(update, deviceId)] });
  if (!('entry' in update)) return codec('WriteRequest').serialize(toRequest());
  const wrapping = `${update.type} ${deviceId} ${update.pipe} ${update.resetTtl} `;
  return encoder.encode(update.table, sentEntry(update), wrapping, toRequest);
}

/** Part of a WriteRequest. Protobuf joins messages that follow one another, so parts can be concatenated. */
export function encodeUpdates(updates: Update[], deviceId: number): Buffer {
  return Buffer.concat(updates.map((update) => encodeUpdate(update, deviceId)));
}

/** The inverse of `encodeUpdates`, for one update of an entry. */
export function decodeUpdate(table: Table, encoded: Buffer): EntryUpdate {
  const [{ type, entity }] = codec('WriteRequest').deserialize(encoded).updates;
  return { type: type as EntryUpdate['type'], table, entry: decodeEntry(table, entity!.tableEntry!) };
}

/** Where each of some encoded updates starts, and where the last one ends. */
export function updateBounds(encoded: Buffer): number[] {
  const bounds = [0];
  eachMessage(encoded, UPDATES, (_start, end) => bounds.push(end));
  return bounds;
}

export function describeUpdate(update: Update): string {
  const key = 'entry' in update ? ` [${entryIdentity(update.table, update.entry)}]` : '';
  return `${update.type} ${update.table.name}${key}`;
}

function hasSameEffect(current: Entry, wanted: Entry): boolean {
  if (current.action !== wanted.action) return false;
  for (const name in wanted.data) if (current.data?.[name] !== wanted.data[name]) return false;
  return true;
}

/** The fewest updates that turn a table's `current` entries into the `wanted` ones, by kind. */
export async function difference(table: Table, current: Entry[], wanted: Entry[]) {
  const unwanted = new Map<string, Entry>();
  await forEachGently(current, (entry) => unwanted.set(entryIdentity(table, entry), entry));
  const writes: EntryUpdate[] = [];
  await forEachGently(wanted, (entry) => {
    const identity = entryIdentity(table, entry);
    const present = unwanted.get(identity);
    unwanted.delete(identity);
    if (!present || !hasSameEffect(present, entry)) writes.push({ type: present ? 'MODIFY' : 'INSERT', table, entry });
  });
  const deletes = [...unwanted.values()].map((entry): EntryUpdate => ({ type: 'DELETE', table, entry }));
  return { writes, deletes };
}
