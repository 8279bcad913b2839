import { setTimeout } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { BfrtError } from '../bfrt/errors.js';
import { messageOf } from '../common/errors.js';
import { Attacher } from './attach.js';
import type { SwitchConfig } from './settings/config.js';
import { configuredDigest } from './configured.js';
import { CounterPoller } from './reporting/counter-poller.js';
import { SwitchError } from './errors.js';
import { Link } from './link.js';
import { Reconciler } from './reconciler.js';
import type { SwitchRecord } from './switch-record.js';

const BACKOFF_MS = { first: 100, longest: 2000 };
/** A connection that lasted this long was a good one, and the next starts with the first backoff. */
const STABLE_MS = 3000;
const PROBE_INTERVAL_MS = 1000;
const CHORE_PAUSE_MS = { busy: 2, idle: 200 };
/** How often everything is compared again, against writers that ignore the binding. */
const AUDIT_INTERVAL_MS = 60_000;

export const SWITCH_STATES = ['connecting', 'ready', 'degraded', 'down'] as const;

export interface Condition {
  state: (typeof SWITCH_STATES)[number];
  problems: string[];
}

/** One switch's life cycle: connect, reconcile, watch, and start over whenever the connection ends. */
export class ManagedSwitch {
  condition: Condition = { state: 'connecting', problems: [] };
  /** Set while the daemon holds the binding. */
  reconciler?: Reconciler;
  private link?: Link;
  private readonly attacher: Attacher;
  private readonly counters: CounterPoller;
  private readonly stopping = new AbortController();
  private running?: Promise<void>;

  constructor(readonly record: SwitchRecord) {
    this.attacher = new Attacher(record);
    this.counters = new CounterPoller(record.recorder);
  }

  get id(): string {
    return this.record.config.id;
  }

  start(): void {
    this.running = this.run();
  }

  /** Lets a change under way finish, and leaves the switch as it is. */
  async stop(): Promise<void> {
    this.stopping.abort();
    const end = () => this.link?.end(new SwitchError('the daemon is stopping'));
    if (this.reconciler) await this.record.queue.run(end);
    else end();
    await this.running;
  }

  reconfigure(config: SwitchConfig): Promise<void> {
    const { record } = this;
    const connectionOf = (of: SwitchConfig) => {
      const { address, deviceId, tls, timeouts, replaceOtherProgram } = of;
      return [address, deviceId, tls, timeouts.answer, replaceOtherProgram, configuredDigest('pipeline', of)];
    };
    const reconnects =
      this.attacher.programProblem !== undefined ||
      !isDeepStrictEqual(connectionOf(config), connectionOf(record.config));
    if (reconnects && !this.reconciler) this.link?.end(new SwitchError('the configuration changed'));
    return record.queue.run(async () => {
      record.config = config;
      this.attacher.forgetFailedPush();
      if (reconnects) return this.link?.end(new SwitchError('the configuration changed'));
      this.reconciler?.doubt();
      if (this.reconciler) await this.settle(this.reconciler).catch((error) => this.link?.end(error));
    });
  }

  /** Runs work that needs the switch, after any that is under way. */
  async withSwitch<Result>(work: (reconciler: Reconciler) => Promise<Result>): Promise<Result> {
    this.connected();
    try {
      return await this.record.queue.run(() => work(this.connected()));
    } catch (error) {
      throw error instanceof BfrtError ? new SwitchError(`switch ${this.id}: ${error.message}`) : error;
    } finally {
      this.assess();
    }
  }

  connected(): Reconciler {
    if (this.reconciler && this.link?.isOpen) return this.reconciler;
    throw new SwitchError([`switch ${this.id} is not connected`, ...this.condition.problems].join(': '));
  }

  private async run(): Promise<void> {
    const { signal } = this.stopping;
    for (let backoffMs = BACKOFF_MS.first; !signal.aborted; backoffMs = Math.min(2 * backoffMs, BACKOFF_MS.longest)) {
      const link = (this.link = new Link(this.record.config.connection));
      const startedAtMs = performance.now();
      const reason = await this.serve(link);
      link.end(reason);
      this.reconciler = undefined;
      if (signal.aborted) return;
      this.report(reason ? { state: 'down', problems: [messageOf(reason)] } : { state: 'connecting', problems: [] });
      if (!reason || performance.now() - startedAtMs > STABLE_MS) backoffMs = BACKOFF_MS.first;
      // With jitter, so that a fleet does not come back in step.
      await setTimeout(backoffMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {});
    }
  }

  /** Uses a link to its end, and returns why it ended: nothing, if that was for a push of our own. */
  private async serve(link: Link): Promise<unknown> {
    try {
      if (await this.record.queue.run(() => this.connect(link))) return undefined;
    } catch (error) {
      // A call that was cancelled says less than what ended the link.
      return link.isOpen || error instanceof SwitchError ? error : link.signal.reason;
    }
    await Promise.all([this.pollCounters(link), this.keepSettled(link), this.doChores(link)]);
    return link.signal.reason;
  }

  /** Returns true if it pushed a program, and so must connect again. */
  private async connect(link: Link): Promise<boolean> {
    const { record } = this;
    const session = await this.attacher.attach(link);
    if (!session) return true;
    record.services.metrics.connects.inc({ switch: this.id });
    const reconciler = new Reconciler(record, session);
    await this.counters.poll(link.client, session.classifier);
    await reconciler.settle();
    this.reconciler = reconciler;
    this.assess();
    return false;
  }

  /** Reading each second is also how a half-open stream shows, as the server forbids frequent pings. */
  private pollCounters(link: Link): Promise<void> {
    const { classifier, rules } = this.reconciler!.session;
    return this.repeat(link, async () => {
      await this.counters.poll(link.client, classifier);
      this.record.recorder.publish();
      rules.writer.trustSizes();
      return PROBE_INTERVAL_MS;
    });
  }

  private keepSettled(link: Link): Promise<void> {
    const reconciler = this.reconciler!;
    const { loader } = reconciler.session;
    let auditedAtMs = performance.now();
    return this.repeat(link, () =>
      this.record.queue.run(async () => {
        if (!(await loader.isUndisturbed()) || performance.now() - auditedAtMs > AUDIT_INTERVAL_MS) {
          auditedAtMs = performance.now();
          reconciler.doubt();
        }
        if (!reconciler.isSettled) await this.settle(reconciler);
        await loader.tidy();
        return PROBE_INTERVAL_MS;
      }),
    );
  }

  private doChores(link: Link): Promise<void> {
    const { rules } = this.reconciler!.session;
    return this.repeat(link, async () => ((await rules.doChores()) ? CHORE_PAUSE_MS.busy : CHORE_PAUSE_MS.idle));
  }

  /** Runs a task until the link ends, which its failure brings about. The task returns the pause that follows it. */
  private async repeat(link: Link, task: () => Promise<number>): Promise<void> {
    try {
      for (;;) await setTimeout(await task(), undefined, { signal: link.signal });
    } catch (error) {
      link.end(error);
    }
  }

  private async settle(reconciler: Reconciler): Promise<void> {
    await reconciler.settle();
    this.assess();
  }

  private assess(): void {
    if (!this.reconciler || !this.link?.isOpen) return;
    const { programProblem } = this.attacher;
    const problems = [...(programProblem ? [programProblem] : []), ...this.reconciler.problems];
    this.report({ state: problems.length > 0 ? 'degraded' : 'ready', problems });
  }

  private report(condition: Condition): void {
    if (isDeepStrictEqual(condition, this.condition)) return;
    const { state, problems } = (this.condition = condition);
    this.record.log[problems.length > 0 ? 'warn' : 'info'](
      { state },
      [`the switch is ${state}`, ...problems].join(': '),
    );
    this.record.services.events.publish({ type: 'state', switch: this.id, ...condition });
  }
}
