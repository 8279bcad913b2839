import { encodeEntry, type Entry } from '../bfrt/entries.js';
import type { Digest } from '../bfrt/schema.js';
import { EntryEncoder } from '../bfrt/templates.js';
import { codec, target } from '../bfrt/wire.js';
import type { FlowKey } from '../traffic/flow-key.js';
import { type Clients, send } from './clients.js';
import type { Outcome } from './data-plane.js';
import { DigestBuffer } from './digest-buffer.js';
import type { MatchTable } from './match-table.js';

/** The chip's 500 µs, as near as a timer gets. */
const FLUSH_MS = 1;
/** Messages that a client has yet to read, beyond which the driver loses new ones. */
const BACKLOG = { digestLists: 8, idleNotices: 500_000 };

const notices = new EntryEncoder(codec('StreamMessageResponse'));

function idleNotice({ spec }: MatchTable, { key }: Entry): Buffer {
  return notices.encode(spec, { key }, '', () => ({
    idleTimeoutNotification: { target: target(0), tableEntry: encodeEntry(spec, { key }), type: 'ENTRY_IDLE' },
  }));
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
    if (!buffer?.count && !this.clients.bound?.wantsDigests) return;
    if (!buffer) this.buffers.set(bufferId, (buffer = new DigestBuffer(digest, key.family, outcome.pipe)));
    buffer.add(key, outcome);
    if (buffer.isFull) this.flush();
    else this.flushTimer ??= setTimeout(() => this.flush(), FLUSH_MS);
  }

  /** Ages a table's entries. The notices go to the client that last asked for them, if it is there. */
  watchIdle(table: MatchTable, clientId: number, enabled: boolean): void {
    clearInterval(this.sweeps.get(table));
    const intervalMs = table.sweepIntervalMs;
    if (!intervalMs || !enabled) return;
    const sweep = () => {
      for (const entry of table.sweep(intervalMs)) {
        const stream = this.clients.get(clientId)?.stream;
        if (!stream || stream.writableLength > BACKLOG.idleNotices) continue;
        send(stream, idleNotice(table, entry));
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
    for (const buffer of this.buffers.values()) {
      if (buffer.count === 0) continue;
      const message = buffer.take();
      if (stream && stream.writableLength <= BACKLOG.digestLists) send(stream, message);
    }
  }
}
