import type { Logger } from 'pino';
import { InputError, messageOf } from '../common/errors.js';
import { TaskQueue } from '../common/queue.js';
import type { Config, SwitchConfig, Token } from './settings/config.js';
import { checkSwitches, comingModel } from './configured.js';
import { NotFoundError } from './errors.js';
import { Events } from './reporting/events.js';
import { lockFolder } from './store/folder-lock.js';
import { ManagedSwitch } from './managed-switch.js';
import { createMetrics, formatMetrics } from './reporting/metrics.js';
import { ModelStore } from './store/model-store.js';
import { StateFolder } from './store/state-folder.js';
import { type Services, SwitchRecord } from './switch-record.js';
import { VerdictLog } from './reporting/verdict-log.js';

/** The switches of one configuration, and what they share. */
export class Daemon {
  readonly switches = new Map<string, ManagedSwitch>();
  tokens: Token[] = [];
  private readonly reloads = new TaskQueue();
  private isStarted = false;

  private constructor(
    public config: Config,
    readonly services: Services,
    private readonly unlock: () => Promise<void>,
  ) {}

  /** Takes the state folder. No switch is contacted before `start`. */
  static async open(config: Config, log: Logger): Promise<Daemon> {
    const folder = new StateFolder(config.stateFolder);
    // Before the folder is made, so that a bad configuration leaves nothing behind.
    await ModelStore.using(folder, (models) => checkSwitches(config, folder, models));
    await folder.create();
    const unlock = await lockFolder(folder.path);
    const services = {
      folder,
      log,
      models: await ModelStore.open(folder),
      metrics: createMetrics(),
      events: new Events(),
    };
    services.events.setMaxListeners(0);
    const daemon = new Daemon(config, services, unlock);
    try {
      await folder.removeLeftovers();
      await daemon.apply(config);
    } catch (error) {
      await daemon.stop();
      throw error;
    }
    return daemon;
  }

  start(): void {
    this.isStarted = true;
    for (const target of this.switches.values()) target.start();
  }

  /** The switches keep their model, rules and ports. */
  stop(): Promise<void> {
    return this.reloads.run(async () => {
      await Promise.all([...this.switches.values()].map((target) => target.stop()));
      await this.services.verdictLog?.close();
      await this.services.models.close();
      await this.unlock();
    });
  }

  get(id: string): ManagedSwitch {
    const target = this.switches.get(id);
    if (!target) throw new NotFoundError(`no switch has the id ${id}`);
    return target;
  }

  /** A configuration that cannot be read or used changes nothing. Returns whether this one could. */
  reload(read: () => Promise<Config>): Promise<boolean> {
    const { log, metrics, folder, models } = this.services;
    const fixed = ({ stateFolder, api }: Config) => JSON.stringify([stateFolder, api.listen, Boolean(api.tls)]);
    return this.reloads.run(async () => {
      try {
        const config = await read();
        if (fixed(config) !== fixed(this.config))
          throw new InputError('stateFolder, api.listen and turning api.tls on or off need a restart');
        await checkSwitches(config, folder, models);
        await this.apply(config);
        log.info('reloaded the configuration');
        return true;
      } catch (error) {
        metrics.reloadOk.set(0);
        log.error(`kept the running configuration: ${messageOf(error)}`);
        return false;
      }
    });
  }

  /** The metrics in Prometheus's text format. */
  scrape(): Promise<string> {
    const { metrics } = this.services;
    for (const { id, condition, reconciler, record } of this.switches.values()) {
      const own = { switch: id };
      record.recorder.publish();
      metrics.up.set(own, Number(Boolean(reconciler)));
      metrics.ready.set(own, Number(condition.state === 'ready'));
      if (!reconciler) {
        // Unknown while the switch is away.
        for (const gauge of [metrics.rules, metrics.ruleCapacity, metrics.queued]) gauge.remove(own);
        for (const family of ['ipv4', 'ipv6']) metrics.ruleUse.remove({ ...own, family });
        continue;
      }
      const { rules, classifier } = reconciler.session;
      const sizes = classifier.envelope.rules;
      metrics.rules.set(own, rules.book.held[4] + rules.book.held[6]);
      metrics.ruleCapacity.set(own, sizes.ipv4 + sizes.ipv6);
      metrics.queued.set(own, rules.writer.backlog);
      for (const family of classifier.families)
        metrics.ruleUse.set({ ...own, family: `ipv${family}` }, rules.book.held[family] / sizes[`ipv${family}`]);
    }
    return formatMetrics(metrics);
  }

  private async apply(config: Config): Promise<void> {
    const { services } = this;
    const { folder, log, metrics } = services;
    const tokens = [...config.api.tokens];
    if (!tokens.some(({ role }) => role === 'admin'))
      tokens.push({ name: 'admin', role: 'admin', secret: await folder.ownToken() });
    // Opening it anew is also how the log is rotated.
    const verdictLog = config.verdictLog && (await VerdictLog.open(config.verdictLog, log));

    const oldLog = services.verdictLog;
    services.verdictLog = verdictLog;
    this.config = config;
    this.tokens = tokens;
    log.level = config.logLevel;
    metrics.reloadOk.set(1);
    await oldLog?.close();
    const gone = [...this.switches.values()].filter(({ id }) => !config.switches.some((kept) => kept.id === id));
    await Promise.all(gone.map((target) => this.remove(target)));
    const added = config.switches.filter(({ id }) => !this.switches.has(id));
    const changes = config.switches.flatMap((one) => this.switches.get(one.id)?.reconfigure(one) ?? []);
    for (const one of added) await this.add(one);
    await Promise.all(changes);
  }

  private async add(config: SwitchConfig): Promise<void> {
    const target = new ManagedSwitch(
      new SwitchRecord(config, await this.services.folder.readSwitch(config.id), this.services),
    );
    this.switches.set(config.id, target);
    // While the API starts and the switch is contacted.
    const model = comingModel(target.record, this.services.models);
    if (model) this.services.models.planner.prepare(model);
    if (this.isStarted) target.start();
  }

  private async remove(target: ManagedSwitch): Promise<void> {
    this.switches.delete(target.id);
    await target.stop();
    await this.services.metrics.forget(target.id);
  }
}
