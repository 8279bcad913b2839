import { encodeEntry } from '../bfrt/entries.js';
import type { TableData } from '../bfrt/generated/bfrt_proto/TableData.js';
import type { Digest } from '../bfrt/schema.js';
import { target } from '../bfrt/wire.js';
import { counterIndex } from '../pipeline/names.js';
import { FlowIndex } from '../traffic/flow-index.js';
import { type FlowKey, KEY_LAYOUT, type KeyPart } from '../traffic/flow-key.js';
import { type Clients, send } from './clients.js';
import type { Outcome } from './data-plane.js';
import type { MatchTable } from './match-table.js';

const BUFFER_DIGESTS = 2048;
/** The chip's 500 µs, as near as a timer gets. */
const FLUSH_MS = 1;
/** Messages that a client has yet to read, beyond which the driver loses new ones. */
const BACKLOG = { digestLists: 8, idleNotices: 500_000 };

/** One pipe's digests of one type. The chip drops duplicates until it flushes. */
class DigestBuffer {
  readonly records: TableData[] = [];
  private readonly flows = new FlowIndex();
  /** The class and path of each flow's last record. */
  private readonly latest: number[] = [];

  constructor(
    readonly digest: Digest,
    readonly pipe: number,
  ) {}

  add(key: FlowKey, { classId, path, slot }: Outcome): void {
    const flow = this.flows.numberOf(key);
    if (this.latest[flow] === counterIndex(path, classId)) return;
    this.latest[flow] = counterIndex(path, classId);
    const parts: Record<string, KeyPart | undefined> = KEY_LAYOUT[key.family];
    const numbers: Record<string, number> = { class: classId, path, slot };
    const fields = this.digest.fields.map(({ id, name, bytes }) => {
      const stream = Buffer.allocUnsafe(bytes);
      const part = parts[name];
      if (part) for (let index = 0; index < bytes; index++) stream[index] = key.bytes[part.offset + index];
      else stream.writeUIntBE(numbers[name], 0, bytes);
      return { fieldId: id, stream };
    });
    this.records.push({ fields });
  }
}

/** What the switch tells its clients unasked: digests and idle entries. Nothing reports a loss. */
export class Notifier {
  private readonly buffers = new Map<number, DigestBuffer>();
  private readonly sweeps = new Map<MatchTable, NodeJS.Timeout>();
  private flushTimer?: NodeJS.Timeout;

  constructor(private readonly clients: Clients) {}

  learn(digest: Digest, key: FlowKey, outcome: Outcome): void {
    const bufferId = 8 * outcome.pipe + key.family;
    let buffer = this.buffers.get(bufferId);
    if (!buffer) {
      if (!this.clients.bound?.wantsDigests) return;
      this.buffers.set(bufferId, (buffer = new DigestBuffer(digest, outcome.pipe)));
    }
    buffer.add(key, outcome);
    if (buffer.records.length === BUFFER_DIGESTS) this.flush();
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
      send(stream, { digest: { digestId: digest.id, data: records, target: target(0, pipe) } });
    }
    this.buffers.clear();
  }
}
