import { TaskQueue } from '../common/queue.js';

/** Even if all of the most fail, their list fits its trailer. The fewest add little to a write's round trip. */
const BATCH = { most: 128, fewest: 16 };
const ROUND_TRIP_MS = 0.4;
/** About 2,000 updates a second. Below that, few are held up by a long write. */
const BUSY = { bytesPerMs: 160, averagedOverMs: 200 };

/** One client's writes, one at a time: the server gives concurrent writes of one id a single batch. */
export class WriteQueue<Result> {
  private readonly queue = new TaskQueue();
  /** The last two urgent writes' times, the end of the last, and the rate of all at that moment. */
  private urgent = { tookMs: [0, 0], atMs: 0, bytesPerMs: 0 };

  constructor(private readonly send: (updates: Buffer) => Promise<Result>) {}

  /**
   * How many updates of a long job the next write should carry. Urgent writes wait behind it, so among many of
   * them it takes about as long as they do: short on a near and fast switch, long on a far or slow one.
   */
  get batchSize(): number {
    if (this.urgentRate(performance.now()) < BUSY.bytesPerMs) return BATCH.most;
    const roundTrips = Math.max(1, Math.floor(Math.min(...this.urgent.tookMs) / ROUND_TRIP_MS));
    return Math.min(BATCH.most, BATCH.fewest * roundTrips);
  }

  write(updates: Buffer): Promise<Result> {
    return this.queue.run(() => this.send(updates));
  }

  /** Asks for the updates only when their turn has come, so that they include the latest. */
  writeUrgent(encode: () => Buffer): Promise<Result> {
    return this.queue.run(async () => {
      const [startMs, updates] = [performance.now(), encode()];
      const result = await this.send(updates);
      const atMs = performance.now();
      const bytesPerMs = this.urgentRate(atMs) + updates.length / BUSY.averagedOverMs;
      this.urgent = { tookMs: [atMs - startMs, this.urgent.tookMs[0]], atMs, bytesPerMs };
      return result;
    });
  }

  private urgentRate(nowMs: number): number {
    return this.urgent.bytesPerMs * Math.exp((this.urgent.atMs - nowMs) / BUSY.averagedOverMs);
  }
}
