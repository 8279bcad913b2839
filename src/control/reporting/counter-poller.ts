import type { BfrtClient } from '../../bfrt/client.js';
import { chunks } from '../../common/breathe.js';
import type { ClassifierTables } from '../../pipeline/classifier-tables.js';
import { CLASS_BITS, counterIndex, NO_CLASS, PATH, PATHS } from '../../pipeline/names.js';
import type { Recorder } from './recorder.js';

const READS_AT_ONCE = 32;
const UNCLASSIFIED_PATHS = [PATH.other, PATH.fragment, PATH.ignored, PATH.early, PATH.collided];
const CLASSIFIED_PATHS = [PATH.early, PATH.collided, PATH.flow, PATH.rule];

/** Turns the switch's counters into increases, which carry on across connections and switch restarts. */
export class CounterPoller {
  private readonly last = new Map<string, bigint>();
  private hasPolled = false;

  constructor(private readonly recorder: Recorder) {}

  /** Reads from the hardware, cell by cell: a sync is a write, and would hold up the rules behind it. */
  async poll(client: BfrtClient, classifier: ClassifierTables): Promise<void> {
    const read = (table: string, indexes: number[]) =>
      client.read(classifier.table(table), {
        only: indexes.map((index) => ({ key: { $COUNTER_INDEX: BigInt(index) } })),
        fromHardware: true,
      });
    const indexes = [
      ...UNCLASSIFIED_PATHS.map((path) => counterIndex(path, NO_CLASS)),
      ...this.recorder.labels.flatMap((label, classId) =>
        label ? CLASSIFIED_PATHS.map((path) => counterIndex(path, classId)) : [],
      ),
    ];
    for (const some of chunks(indexes, READS_AT_ONCE)) {
      for (const { key, data } of await read('policy.traffic', some)) {
        const index = Number(key!.$COUNTER_INDEX);
        const packets = this.increase(`packets ${index}`, data!.$COUNTER_SPEC_PKTS as bigint);
        const bytes = this.increase(`bytes ${index}`, data!.$COUNTER_SPEC_BYTES as bigint);
        this.recorder.counted(index % 2 ** CLASS_BITS, PATHS[index >> CLASS_BITS], packets, bytes);
      }
    }
    const [takeovers] = await read('slots.takeovers', [0]);
    this.recorder.tookOver(this.increase('takeovers', takeovers.data!.$COUNTER_SPEC_PKTS as bigint));
    this.recorder.countedAtMs = Date.now();
    this.hasPolled = true;
  }

  private increase(counter: string, value: bigint): number {
    // What was counted before the daemon started is not news.
    const before = this.last.get(counter) ?? (this.hasPolled ? 0n : value);
    this.last.set(counter, value);
    return Number(value >= before ? value - before : value);
  }
}
