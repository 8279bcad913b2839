import { TaskQueue } from '../common/queue.js';

/** Even if all of the most fail, their list fits its trailer. The fewest add little to a write's round trip. */
const BATCH = { most: 256, fewest: 16 };
const ROUND_TRIP_MS = 0.4;
/** So long after an urgent write, others are taken to follow. */
const URGENCY_LASTS_MS = 200;

/** One client's writes, one at a time: the server gives concurrent writes of one id a single batch. */
export class WriteQueue extends TaskQueue {
  private urgentAtMs = -Infinity;
  private urgentTookMs = [Infinity, Infinity];

  /**
   * How many updates of a long job the next write should carry. Urgent writes wait behind it,
   * so among them it takes about as long as they do: short on a near and idle switch, long on a far or busy one.
   */
  get batchSize(): number {
    if (performance.now() - this.urgentAtMs > URGENCY_LASTS_MS) return BATCH.most;
    const roundTrips = Math.max(1, Math.floor(Math.min(...this.urgentTookMs) / ROUND_TRIP_MS));
    return Math.min(BATCH.most, BATCH.fewest * roundTrips);
  }

  runUrgent<Result>(write: () => Promise<Result>): Promise<Result> {
    return this.run(async () => {
      const startMs = performance.now();
      const result = await write();
      this.urgentAtMs = performance.now();
      this.urgentTookMs = [this.urgentAtMs - startMs, this.urgentTookMs[0]];
      return result;
    });
  }
}
