import { PATH, type PathName, PATHS } from '../pipeline/names.js';
import { msToTicks } from '../traffic/clock.js';
import { withRoom } from '../traffic/flow-index.js';
import { UNLABELLED } from '../training/labels.js';
import { Confusion } from '../training/scores.js';

const SECOND_TICKS = msToTicks(1000);

/** Flows are scored apart by their length in packets: up to each of these. */
const LENGTH_LIMITS = [1, 2, 4, 8, 16, 64, 256, Infinity];
export const LENGTH_NAMES = LENGTH_LIMITS.map((high, at) => {
  const low = (LENGTH_LIMITS[at - 1] ?? 0) + 1;
  return high === low ? `${low}` : high === Infinity ? `${low}+` : `${low}–${high}`;
});

/** The most events in any one second of the clock. */
export class PeakRate {
  peak = 0;
  private secondEnds = 0;
  private count = 0;

  add(ticks: number): void {
    if (ticks >= this.secondEnds) {
      this.secondEnds = ticks - (ticks % SECOND_TICKS) + SECOND_TICKS;
      this.count = 0;
    }
    if (++this.count > this.peak) this.peak = this.count;
  }

  /** The next trace has a clock of its own. */
  restart(): void {
    this.secondEnds = 0;
  }
}

export interface Counts {
  /** TCP and UDP packets, by how they came by their class. */
  packets: Record<'total' | 'early' | 'collided' | 'flow' | 'rule', number>;
  flows: {
    total: number;
    /** With at least n packets, so that a verdict is due. */
    longEnough: number;
    classified: number;
    /** Of the classified ones: after their packet n, as they collided or lost their slot. */
    late: number;
    /** Found their slot taken at least once. */
    collided: number;
  };
  /** Slots taken from a flow that had no verdict yet. */
  evictions: number;
  peakRules: { ipv4: number; ipv6: number };
  /** Repeats included. */
  peakDigestsPerSecond: number;
}

/** The fields of a flow's record. A run is its latest packets, as far as they share a label and a prediction. */
const [LENGTH, VERDICT_AT, COLLIDED, RUN_TRUTH, RUN_PREDICTED, RUN_PACKETS, FIELDS] = Array(7).keys();
const RUN_FIELDS = 4;

/** Counts and scores what became of each packet. Memory follows flows. */
export class Tally {
  readonly packets: Confusion;
  /** Each packet weighs 1 / the length of its flow. */
  readonly flowWeighted: Confusion;
  readonly byLength: Confusion[];
  readonly guesses: Confusion;
  /** Each flow's first verdict, once. */
  readonly verdicts: Confusion;
  evictions = 0;

  private readonly paths = new Float64Array(PATHS.length);
  private readonly flowCounts = { total: 0, longEnough: 0, classified: 0, late: 0, collided: 0 };
  private readonly rules = { ipv4: 0, ipv6: 0 };
  private readonly peakRules = { ipv4: 0, ipv6: 0 };
  private readonly digests = new PeakRate();
  private flows = new Int32Array(64 * FIELDS);
  /** Runs that have ended: flow, truth, prediction and packets of each. */
  private runs = new Int32Array(64 * RUN_FIELDS);
  private runsEnd = 0;

  constructor(
    classCount: number,
    private readonly n = Infinity,
  ) {
    const confusion = () => new Confusion(classCount);
    this.packets = confusion();
    this.flowWeighted = confusion();
    this.byLength = LENGTH_LIMITS.map(confusion);
    this.guesses = confusion();
    this.verdicts = confusion();
  }

  /** Flows are numbered from 0 within a trace. `path` is an index into PATHS. */
  addPacket(flow: number, ticks: number, path: number, truth: number, predicted: number): void {
    const at = flow * FIELDS;
    if (at >= this.flows.length) this.flows = withRoom(this.flows, at + FIELDS - 1);
    const { flows } = this;
    const length = ++flows[at + LENGTH];
    const isFirstVerdict = path === PATH.flow && flows[at + VERDICT_AT] === 0;
    this.paths[path]++;
    if (path === PATH.flow) this.digests.add(ticks);
    if (path === PATH.collided) flows[at + COLLIDED] = 1;
    if (isFirstVerdict) flows[at + VERDICT_AT] = length;
    if (truth === UNLABELLED) return;

    if (isFirstVerdict) this.verdicts.add(truth, predicted);
    if (path === PATH.early || path === PATH.collided) this.guesses.add(truth, predicted);
    if (flows[at + RUN_TRUTH] !== truth || flows[at + RUN_PREDICTED] !== predicted) {
      this.endRun(flow);
      flows[at + RUN_TRUTH] = truth;
      flows[at + RUN_PREDICTED] = predicted;
    }
    flows[at + RUN_PACKETS]++;
  }

  /** `change` is 1 for an insert and -1 for a delete. */
  addRule(family: number, change: number): void {
    const table = family === 4 ? 'ipv4' : 'ipv6';
    this.peakRules[table] = Math.max(this.peakRules[table], (this.rules[table] += change));
  }

  /** Only now are the flows' lengths known. */
  endTrace(flowCount: number): void {
    const { flows, flowCounts, n } = this;
    for (let flow = 0, at = 0; flow < flowCount; flow++, at += FIELDS) {
      this.endRun(flow);
      flowCounts.longEnough += Number(flows[at + LENGTH] >= n);
      flowCounts.classified += Number(flows[at + VERDICT_AT] > 0);
      flowCounts.late += Number(flows[at + VERDICT_AT] > n);
      flowCounts.collided += flows[at + COLLIDED];
    }
    flowCounts.total += flowCount;
    for (let at = 0, { runs } = this; at < this.runsEnd; at += RUN_FIELDS) {
      this.scoreRun(flows[runs[at] * FIELDS + LENGTH], runs[at + 1], runs[at + 2], runs[at + 3]);
    }
    flows.fill(0, 0, flowCount * FIELDS);
    this.runsEnd = 0;
    this.digests.restart();
  }

  counts(): Counts {
    const on = (path: PathName) => this.paths[PATH[path]];
    const total = this.paths.reduce((sum, count) => sum + count, 0);
    return {
      packets: { total, early: on('early'), collided: on('collided'), flow: on('flow'), rule: on('rule') },
      flows: this.flowCounts,
      evictions: this.evictions,
      peakRules: this.peakRules,
      peakDigestsPerSecond: this.digests.peak,
    };
  }

  private endRun(flow: number): void {
    const { flows } = this;
    const at = flow * FIELDS;
    if (flows[at + RUN_PACKETS] === 0) return;
    const runs = (this.runs = withRoom(this.runs, this.runsEnd + RUN_FIELDS - 1));
    runs[this.runsEnd++] = flow;
    for (let field = RUN_TRUTH; field <= RUN_PACKETS; field++) runs[this.runsEnd++] = flows[at + field];
    flows[at + RUN_PACKETS] = 0;
  }

  private scoreRun(flowLength: number, truth: number, predicted: number, packets: number): void {
    let group = 0;
    while (flowLength > LENGTH_LIMITS[group]) group++;
    this.packets.add(truth, predicted, packets);
    this.flowWeighted.add(truth, predicted, packets / flowLength);
    this.byLength[group].add(truth, predicted, packets);
  }
}
