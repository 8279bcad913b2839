import type { Logger } from 'pino';
import type { Failure } from '../../bfrt/errors.js';
import { PATH, type PathName, PATHS } from '../../pipeline/names.js';
import { FlowKey } from '../../traffic/flow-key.js';
import type { TrafficClass } from '../settings/class-ids.js';
import { Drift } from './drift.js';
import type { Events, FlowEvent } from './events.js';
import type { Metrics } from './metrics.js';
import type { StoredModel } from '../store/model-store.js';
import { CLASS_IDS, type RuleBook } from '../rules/rule-book.js';
import type { Removal } from '../rules/rule-writer.js';
import type { VerdictLog } from './verdict-log.js';

const QUIET_AFTER_WARNING_MS = 10_000;

/** Where the daemon reports, for all of its switches. */
export interface Outlets {
  metrics: Metrics;
  events: Events;
  log: Logger;
  verdictLog?: VerdictLog;
}

export interface TrafficTotal {
  /** Empty for packets without a class. */
  class: string;
  path: PathName;
  packets: number;
  bytes: number;
}

type Drop = 'queue_full' | 'table_full' | 'write_failed';

/** Reports what happens to one switch's flows. The hot path only adds to tallies; `publish` moves them to the metrics. */
export class Recorder {
  /** By class id. */
  labels: string[] = [];
  readonly traffic = new Map<string, TrafficTotal>();
  /** When `traffic` was last read from the switch, in milliseconds since 1970. */
  countedAtMs = Date.now();
  drift?: Drift;
  private readonly own;
  private readonly verdicts = new Float64Array(CLASS_IDS);
  private readonly drops = { queue_full: 0, table_full: 0, write_failed: 0 };
  private readonly removals = { idle: 0, evicted: 0, deleted: 0 };
  private digests = 0;
  private frees = 0;
  private model?: StoredModel;
  private warnedAtMs = -Infinity;
  private readonly key = new FlowKey();

  constructor(
    private readonly id: string,
    private readonly outlets: Outlets,
  ) {
    this.own = { switch: id };
    outlets.metrics.introduce(id);
  }

  follow(classes: TrafficClass[], active: StoredModel | undefined): void {
    const { modelInfo, flowsClassified } = this.outlets.metrics;
    this.publish();
    this.labels = Array<string>(CLASS_IDS).fill('');
    for (const { id, label } of classes) this.labels[id] = label;
    if (active === this.model) return;
    const info = ({ name, digest, model }: StoredModel) => ({ ...this.own, model: name, digest, mode: model.mode });
    if (this.model) modelInfo.remove(info(this.model));
    if (active) modelInfo.set(info(active), 1);
    for (const label of active?.model.labels ?? []) flowsClassified.inc({ ...this.own, class: label }, 0);
    this.model = active;
    this.drift = active && new Drift(active.model);
  }

  publish(): void {
    const { metrics } = this.outlets;
    for (const [classId, count] of this.verdicts.entries()) {
      if (count === 0) continue;
      metrics.flowsClassified.inc({ ...this.own, class: this.labels[classId] }, count);
      this.drift?.add(this.labels[classId], count);
    }
    this.verdicts.fill(0);
    for (const [counter, tally] of [
      [metrics.verdictsDropped, this.drops],
      [metrics.rulesRemoved, this.removals],
    ] as const) {
      for (const [reason, count] of Object.entries(tally)) {
        counter.inc({ ...this.own, reason }, count);
        Object.assign(tally, { [reason]: 0 });
      }
    }
    metrics.digests.inc(this.own, this.digests);
    metrics.slotsFreed.inc(this.own, this.frees);
    this.digests = this.frees = 0;
    const distance = this.drift?.distance();
    if (distance === undefined) metrics.drift.remove(this.own);
    else metrics.drift.set(this.own, distance);
  }

  verdict(book: RuleBook, rule: number): void {
    this.verdicts[book.classIds[rule]]++;
    const announces = this.outlets.events.admitsFlow();
    if (announces || this.outlets.verdictLog)
      this.announce(book.index.keyOf(rule, this.key), book.classIds[rule], PATH.flow, announces);
  }

  trace(key: FlowKey, classId: number, path: number): void {
    const announces = this.outlets.events.admitsFlow();
    if (announces || this.outlets.verdictLog) this.announce(key, classId, path, announces);
  }

  received(digests: number): void {
    this.digests += digests;
  }

  freed(slots: number): void {
    this.frees += slots;
  }

  dropped(reason: Drop): void {
    this.drops[reason]++;
  }

  removed(reason: Removal): void {
    this.removals[reason]++;
  }

  acknowledged(latencyMs: number): void {
    this.outlets.metrics.latency.observe(this.own, latencyMs / 1000);
  }

  refused(failures: Failure[]): void {
    this.outlets.metrics.writeErrors.inc(this.own, failures.length);
    if (performance.now() - this.warnedAtMs < QUIET_AFTER_WARNING_MS) return;
    this.warnedAtMs = performance.now();
    this.outlets.log.warn(
      { ...this.own, count: failures.length },
      `the switch refused updates of flow rules: ${failures[0].message}`,
    );
  }

  counted(classId: number, path: PathName, packets: number, bytes: number): void {
    const labels = { ...this.own, class: this.labels[classId], path };
    const total = this.traffic.get(`${path} ${labels.class}`) ?? { class: labels.class, path, packets: 0, bytes: 0 };
    total.packets += packets;
    total.bytes += bytes;
    this.traffic.set(`${path} ${labels.class}`, total);
    this.outlets.metrics.packets.inc(labels, packets);
    this.outlets.metrics.bytes.inc(labels, bytes);
    // A packet model has no verdicts to go by.
    if (this.model?.model.mode === 'packet' && path === 'early') this.drift?.add(labels.class, packets);
  }

  tookOver(slots: number): void {
    this.outlets.metrics.takeovers.inc(this.own, slots);
  }

  private announce(key: FlowKey, classId: number, path: number, toSubscribers: boolean): void {
    const { events, verdictLog, metrics } = this.outlets;
    const isVerdict = path === PATH.flow;
    const event: FlowEvent = {
      type: isVerdict ? 'verdict' : 'trace',
      ...this.own,
      ...key.toFlow(),
      class: this.labels[classId],
      path: PATHS[path],
    };
    if (toSubscribers) events.publish(event);
    if (verdictLog?.write(event, (isVerdict && this.model?.model.n) || '') === false) metrics.logDropped.inc(this.own);
  }
}
