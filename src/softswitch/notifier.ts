import { encodeData, encodeEntry } from '../bfrt/entries.js';
import type { TableData } from '../bfrt/generated/bfrt_proto/TableData.js';
import type { Digest } from '../bfrt/schema.js';
import { target } from '../bfrt/wire.js';
import { tupleFields } from '../pipeline/flow-entries.js';
import type { FlowKey } from '../traffic/flow-key.js';
import { type Clients, send } from './clients.js';
import type { Outcome } from './data-plane.js';
import type { MatchTable } from './match-table.js';

const BUFFER_DIGESTS = 2048;
/** The chip's 500 µs, as near as a timer gets. */
const FLUSH_MS = 1;
/** Messages that a client has yet to read, beyond which the driver loses new ones. */
const BACKLOG = { digestLists: 8, idleNotices: 500_000 };

interface DigestBuffer {
  digest: Digest;
  pipe: number;
  /** By content: the chip drops duplicates until it flushes. */
  records: Map<string, TableData>;
}

/** What the switch tells its clients unasked: digests and idle entries. Nothing reports a loss. */
export class Notifier {
  private readonly buffers = new Map<number, DigestBuffer>();
  private readonly sweeps = new Map<MatchTable, NodeJS.Timeout>();
  private flushTimer?: NodeJS.Timeout;

  constructor(private readonly clients: Clients) {}

  learn(digest: Digest, key: FlowKey, { classId, path, slot, pipe }: Outcome): void {
    if (!this.clients.bound?.wantsDigests) return;
    const bufferId = 8 * pipe + key.family;
    if (!this.buffers.has(bufferId)) this.buffers.set(bufferId, { digest, pipe, records: new Map() });
    const { records } = this.buffers.get(bufferId)!;
    const content = `${key.bytes.toString('latin1', 0, 4 * key.usedWords)}${classId} ${path}`;
    if (records.has(content)) return;
    const values = { ...tupleFields(key), class: BigInt(classId), path: BigInt(path), slot: BigInt(slot) };
    records.set(content, { fields: encodeData(digest.fields, values, digest.name) });
    if (records.size === BUFFER_DIGESTS) this.flush();
    else this.flushTimer ??= setTimeout(() => this.flush(), FLUSH_MS);
  }

  /** Ages a table's entries. The notices go to the client that last asked for them, if it is there. */
  watchIdle(table: MatchTable, clientId: number, enabled: boolean): void {
    clearInterval(this.sweeps.get(table));
    const intervalMs = table.sweepIntervalMs;
    if (!intervalMs || !enabled) return;
    const sweep = () => {
      for (const { key } of table.sweep(intervalMs)) {
        const stream = this.clients.get(clientId)?.stream;
        if (!stream || stream.writableLength > BACKLOG.idleNotices) continue;
        const tableEntry = encodeEntry(table.spec, { key });
        send(stream, { idleTimeoutNotification: { target: target(0), tableEntry, type: 'ENTRY_IDLE' } });
      }
    };
    this.sweeps.set(table, setInterval(sweep, intervalMs));
  }

  reset(): void {
    for (const timer of this.sweeps.values()) clearInterval(timer);
    this.sweeps.clear();
    this.buffers.clear();
    this.flush();
  }

  private flush(): void {
    clearTimeout(this.flushTimer);
    this.flushTimer = undefined;
    const stream = this.clients.bound?.stream;
    for (const { digest, pipe, records } of this.buffers.values()) {
      if (!stream || stream.writableLength > BACKLOG.digestLists) continue;
      send(stream, { digest: { digestId: digest.id, data: [...records.values()], target: target(0, pipe) } });
    }
    this.buffers.clear();
  }
}
