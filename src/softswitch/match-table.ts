import { status } from '@grpc/grpc-js';
import { type Entry, entryIdentity, type Range } from '../bfrt/entries.js';
import { BfrtError } from '../bfrt/errors.js';
import type { Table } from '../bfrt/schema.js';
import { RESERVED_TCAM_ENTRIES } from '../pipeline/names.js';
import { invalid, notFound, type Read, type SoftTable, type Undo, unsupported, type Write } from './table.js';

const TTL = '$ENTRY_TTL';
const MAX_ADJACENT_ROWS = 8;

export interface Stored {
  /** Never changed: a write replaces it. */
  entry: Entry;
  rows: number;
  ttlMs: number;
  idleMs: number;
  /** The data plane sets it; the sweep clears it. */
  hit: boolean;
}

/** How many runs a range splits into. In a run one nibble varies over an interval, and the lower ones are free. */
export function rangeRuns({ low, high }: Range): number {
  let runs = 0;
  for (let at = Number(low); at <= high; runs++) {
    let unit = 1;
    while (at % (16 * unit) === 0 && at + 16 * unit - 1 <= high) unit *= 16;
    const nibbleEnd = at - (at % (16 * unit)) + 16 * unit;
    at += unit * Math.floor((Math.min(nibbleEnd, Number(high) + 1) - at) / unit);
  }
  return runs;
}

function tcamRows(spec: Table, { key }: Entry): number {
  if (!spec.keys.some(({ match }) => match === 'Range')) return 1;
  const runs = spec.keys.filter(({ match }) => match === 'Range').map(({ name }) => rangeRuns(key![name] as Range));
  const adjacent = Math.min(MAX_ADJACENT_ROWS, Math.max(1, ...runs));
  return runs.reduce((rows, count) => rows * Math.ceil(count / MAX_ADJACENT_ROWS), adjacent);
}

/** The rows that the compiler budgets, less those that the driver may reserve. */
function rowCapacity({ keys, size, annotations }: Table): number {
  if (keys.every(({ match }) => match === 'Exact')) return size;
  const nibbles = keys.map(({ match, bits }) => (match === 'Range' ? Math.ceil(bits / 4) : 1));
  const worst = Math.min(MAX_ADJACENT_ROWS, 2 * Math.max(...nibbles) - 1);
  const stated = /@entries_with_ranges\((\d+)\)/.exec(annotations.join());
  const withRanges = stated ? Number(stated[1]) : Math.floor(size / 4);
  return size + withRanges * (worst - 1) - RESERVED_TCAM_ENTRIES;
}

/** A P4 table's entries, default entry and ageing. */
export class MatchTable implements SoftTable {
  readonly stored = new Map<string, Stored>();
  defaultEntry: Entry;
  /** How often idle entries are looked for. Undefined in poll mode. */
  sweepIntervalMs?: number;
  /** Lower it to have the table fill early, as a hash table can. */
  capacity: number;
  onChange: (before?: Stored, after?: Stored) => void = () => {};
  private usedRows = 0;

  constructor(
    readonly spec: Table,
    private readonly initialDefault: Entry = {},
  ) {
    this.defaultEntry = initialDefault;
    this.capacity = rowCapacity(spec);
  }

  get entries(): Entry[] {
    return Array.from(this.stored.values(), ({ entry }) => entry);
  }

  write({ type, entry, pipe, resetTtl }: Write): Undo {
    if (pipe !== undefined)
      throw invalid(`${this.spec.name} is the same in all pipes, so its target must be all pipes`);
    if (!entry.key) return this.writeDefault(type, entry);
    if (this.spec.keys.length === 0) throw unsupported('an entry in a table without a key');
    const identity = entryIdentity(this.spec, entry);
    const before = this.stored.get(identity);
    if (before && type === 'INSERT') throw new BfrtError(status.ALREADY_EXISTS, 'the entry exists');
    if (!before && (type === 'MODIFY' || type === 'DELETE')) throw notFound('no such entry');
    const after = type === 'DELETE' ? undefined : this.prepare(entry, before, type === 'MODIFY' && resetTtl);
    this.replace(identity, before, after);
    return () => this.replace(identity, after, before);
  }

  clear(): Undo {
    const before = [...this.stored];
    const undoDefault = this.setDefault(this.initialDefault);
    for (const [identity, stored] of before) this.replace(identity, stored, undefined);
    return () => {
      for (const [identity, stored] of before) this.replace(identity, undefined, stored);
      undoDefault();
    };
  }

  read({ entry, pipe }: Read): Entry[] {
    if (pipe !== undefined)
      throw invalid(`${this.spec.name} is the same in all pipes, so its target must be all pipes`);
    if (!entry) return [...Array.from(this.stored.values(), (stored) => this.present(stored)), this.defaultEntry];
    if (!entry.key) return [this.defaultEntry];
    const stored = this.stored.get(entryIdentity(this.spec, entry));
    if (!stored) throw notFound('no such entry');
    return [this.present(stored)];
  }

  /** An interval turns notifications on, and undefined goes back to poll mode. */
  setIdleMode(intervalMs: number | undefined): void {
    if (!this.spec.attributes.includes('IdleTimeout')) throw unsupported(`ageing in ${this.spec.name}`);
    if (intervalMs === 0) throw invalid('ttl_query_interval must not be 0');
    const changesMode = (intervalMs === undefined) !== (this.sweepIntervalMs === undefined);
    if (changesMode && this.stored.size > 0) throw unsupported('changing the idle mode of a table that has entries');
    this.sweepIntervalMs = intervalMs;
  }

  /** Ages the entries, and returns those that have just outlived their TTL. They stay until a client deletes them. */
  sweep(elapsedMs: number): Entry[] {
    const expired: Entry[] = [];
    for (const stored of this.stored.values()) {
      const wasLive = stored.idleMs < stored.ttlMs;
      stored.idleMs = stored.hit ? 0 : stored.idleMs + elapsedMs;
      stored.hit = false;
      if (wasLive && stored.idleMs >= stored.ttlMs) expired.push(stored.entry);
    }
    return expired;
  }

  private prepare(entry: Entry, before: Stored | undefined, resetTtl = false): Stored {
    const ttl = entry.data?.[TTL];
    if (ttl !== undefined && this.sweepIntervalMs === undefined) throw unsupported('a TTL in poll mode');
    if (ttl && Number(ttl) < this.sweepIntervalMs!) throw invalid('the TTL is below the query interval');
    const complete = { key: entry.key, action: entry.action, data: this.paramsOf(entry, 'DefaultOnly') };
    if (before) {
      // An empty field list stands for all fields, the TTL among them.
      const setsTtl = resetTtl && (ttl !== undefined || Object.keys(entry.data ?? {}).length === 0);
      return { ...before, entry: complete, ...(setsTtl ? { ttlMs: Number(ttl ?? 0), idleMs: 0, hit: true } : {}) };
    }
    const rows = tcamRows(this.spec, entry);
    if (this.usedRows + rows > this.capacity || this.stored.size >= this.spec.size) {
      throw new BfrtError(status.RESOURCE_EXHAUSTED, `${this.spec.name} is full`);
    }
    return { entry: complete, rows, ttlMs: Number(ttl ?? 0), idleMs: 0, hit: true };
  }

  /** Omitted parameters are zero. The TTL is kept apart. */
  private paramsOf({ action, data }: Entry, wrongScope: string): Entry['data'] {
    const spec = this.spec.actions.find(({ name }) => name === action);
    if (!spec) throw invalid('the entry names no action');
    if (spec.scope === wrongScope) throw invalid(`${spec.name} is ${spec.scope}`);
    const complete: Entry['data'] = {};
    for (const name in data) if (name !== TTL) complete[name] = data[name];
    for (const { name } of spec.params) complete[name] ??= 0n;
    return complete;
  }

  private present({ entry, ttlMs, idleMs }: Stored): Entry {
    if (this.sweepIntervalMs === undefined) return entry;
    return { ...entry, data: { ...entry.data, [TTL]: BigInt(Math.max(0, ttlMs - idleMs)) } };
  }

  private replace(identity: string, before: Stored | undefined, after: Stored | undefined): void {
    this.usedRows += (after?.rows ?? 0) - (before?.rows ?? 0);
    if (after) this.stored.set(identity, after);
    else this.stored.delete(identity);
    this.onChange(before, after);
  }

  private writeDefault(type: Write['type'], entry: Entry): Undo {
    if (type !== 'MODIFY' && type !== 'DELETE') throw unsupported(`${type} of a default entry`);
    if (type === 'DELETE') return this.setDefault(this.initialDefault);
    if (this.spec.constantDefault) throw invalid(`the default entry of ${this.spec.name} is constant`);
    return this.setDefault({ action: entry.action, data: this.paramsOf(entry, 'TableOnly') });
  }

  private setDefault(entry: Entry): Undo {
    const before = this.defaultEntry;
    this.defaultEntry = entry;
    this.onChange();
    return () => void this.setDefault(before);
  }
}
