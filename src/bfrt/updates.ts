import { forEachGently } from '../common/breathe.js';
import { encodeEntry, type Entry, entryIdentity } from './entries.js';
import type { Update as UpdateMessage } from './generated/bfrt_proto/Update.js';
import type { Table } from './schema.js';
import { codec, target } from './wire.js';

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

function toMessage(update: Update, deviceId: number): UpdateMessage {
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
      const tableEntry = encodeEntry(update.table, update.type === 'DELETE' ? { key: update.entry.key } : update.entry);
      if (update.pipe !== undefined) tableEntry.entryTgt = target(deviceId, update.pipe);
      if (update.resetTtl) tableEntry.tableFlags = { resetTtl: true };
      return { type: update.type, entity: { tableEntry } };
    }
  }
}

/** Part of a WriteRequest. Protobuf joins messages that follow one another, so parts can be concatenated. */
export function encodeUpdates(updates: Update[], deviceId: number): Buffer {
  return codec('WriteRequest').serialize({ updates: updates.map((update) => toMessage(update, deviceId)) });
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
