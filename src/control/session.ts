import type { Entry } from '../bfrt/entries.js';
import { Ports } from '../bfrt/ports.js';
import type { Schema, Table } from '../bfrt/schema.js';
import { difference, type Update } from '../bfrt/updates.js';
import type { ClassifierTables } from '../pipeline/classifier-tables.js';
import { RESERVED_TCAM_ENTRIES } from '../pipeline/names.js';
import type { Envelope } from '../pipeline/profile.js';
import { msToTicks } from '../traffic/clock.js';
import { classIdsOf } from './settings/class-ids.js';
import type { SwitchConfig } from './settings/config.js';
import { ConflictError } from './errors.js';
import { forwardingEntries } from './settings/forwarding.js';
import type { Link } from './link.js';
import { ModelLoader } from './model-loader.js';
import type { ModelStore, StoredModel } from './store/model-store.js';
import { policyEntries, treatmentOf } from './settings/policy.js';
import type { Recorder } from './reporting/recorder.js';
import { CLASS_IDS } from './rules/rule-book.js';
import { RuleKeeper } from './rules/rule-keeper.js';
import type { SwitchState } from './store/state-folder.js';
import { targetEntries } from './settings/targets.js';

/** In the order in which they are written: a model goes live only after its policy is in. */
export const PARTS = ['ports', 'forwarding', 'timeouts', 'targets', 'policy', 'model'] as const;
export type Part = (typeof PARTS)[number];

const MAX_SWEEP_INTERVAL_MS = 1000;

/** All that a switch should hold. */
export interface Wanted {
  config: SwitchConfig;
  state: SwitchState;
}

/** Makes the switch as wanted. */
type Step = () => Promise<void>;

export async function checkFit(stored: StoredModel, envelope: Envelope, models: ModelStore): Promise<void> {
  const problems = await models.planner.fitProblems(stored, envelope);
  if (problems.length > 0) throw new ConflictError(`${stored.name} does not fit the pipeline`, problems);
}

/** A bound connection to a program with the classifier. It reads what the switch has, and writes only the difference. */
export class Session {
  readonly rules: RuleKeeper;
  readonly ports: Ports;
  readonly loader: ModelLoader;
  private sweepIntervalMs = Infinity;
  /** The model that this session put in or found there. */
  private loadedDigest?: string;

  constructor(
    readonly link: Link,
    readonly program: { name: string; digest: string },
    readonly classifier: ClassifierTables,
    device: Schema,
    private readonly models: ModelStore,
    recorder: Recorder,
  ) {
    const rules = (this.rules = new RuleKeeper(link.client, classifier, recorder, (error) => link.end(error)));
    this.ports = new Ports(link.client, device);
    this.loader = new ModelLoader(link.client, classifier, models.planner);
    link.handlers = { onDigests: (...args) => rules.onDigests(...args), onIdle: (...args) => rules.onIdle(...args) };
  }

  /** Rules and verdicts from before this state folder use class ids that mean something else. */
  async forgetOtherDaemons(): Promise<void> {
    await this.loader.pause();
    const tables = [...this.ruleTables(), this.classifier.table('slots.leases')];
    await this.link.client.write(tables.map((table) => ({ type: 'CLEAR', table })));
  }

  async takeOverRules(wanted: Wanted): Promise<void> {
    await this.requestIdleNotices(wanted.config);
    this.setRuleTerms(wanted);
    await this.rules.load();
  }

  /** Checks that a part can be made as wanted, without writing. */
  async plan(part: Part, { config, state }: Wanted): Promise<Step> {
    const { classifier, ports } = this;
    const { families } = classifier;
    switch (part) {
      case 'ports':
        return () => ports.bringUp(config.ports);
      case 'forwarding':
        return this.filling(
          config.forwarding ? await forwardingEntries(config.forwarding, classifier.schema, ports) : [],
        );
      case 'timeouts':
        return () => this.applyTimeouts({ config, state });
      case 'targets':
        return this.filling(
          families.map((family) => [classifier.targets(family), targetEntries(state.targets, family, families)]),
        );
      case 'policy':
        return this.filling([
          [classifier.table('policy.treatments'), await policyEntries(state.policy, state.classes, families, ports)],
        ]);
      case 'model': {
        if (!state.active)
          throw new ConflictError('no model is active: name one in the configuration, or deploy one through the API');
        const stored = this.models.get(state.active);
        await checkFit(stored, classifier.envelope, this.models);
        const model = { stored, classIds: classIdsOf(stored, state.classes) };
        return async () => {
          await this.loader.load(model, config.trace, (this.loadedDigest ?? stored.digest) === stored.digest);
          this.loadedDigest = stored.digest;
        };
      }
    }
  }

  setRuleTerms({ config: { timeouts }, state: { classes, policy } }: Wanted): void {
    const ttlMs = Array<number>(CLASS_IDS).fill(0);
    const isProtected = Array<boolean>(CLASS_IDS).fill(false);
    for (const { id, key } of classes) {
      const { action } = treatmentOf(policy, key);
      ttlMs[id] = action === 'drop' ? timeouts.droppedRule : timeouts.rule;
      isProtected[id] = action === 'drop' || action === 'redirect';
    }
    this.rules.setTerms({ ttlMs, isProtected, slotTimeoutMs: timeouts.slot });
  }

  private ruleTables(): Table[] {
    return this.classifier.families.map((family) => this.classifier.rules(family));
  }

  /** The notices go to the client id that last asked, so each connection asks anew. */
  private async requestIdleNotices({ timeouts }: SwitchConfig): Promise<void> {
    const intervalMs = Math.min(MAX_SWEEP_INTERVAL_MS, Math.floor(Math.min(timeouts.rule, timeouts.droppedRule) / 4));
    if (intervalMs === this.sweepIntervalMs) return;
    await this.link.client.write(this.ruleTables().map((table) => ({ type: 'NOTIFY_IDLE', table, intervalMs })));
    this.sweepIntervalMs = intervalMs;
  }

  private async applyTimeouts({ config, state }: Wanted): Promise<void> {
    // First, as the switch refuses a TTL below its sweep interval.
    await this.requestIdleNotices(config);
    this.setRuleTerms({ config, state });
    const table = this.classifier.table('slots.timeout');
    const value = BigInt(msToTicks(config.timeouts.slot));
    const { data } = await this.link.client.readDefault(table);
    if (data?.value !== value) await this.link.client.write([{ type: 'MODIFY', table, entry: { data: { value } } }]);
  }

  /** New entries go in before old ones go out, so that traffic sees no gap, unless both would not fit. */
  private filling(contents: [Table, Entry[]][]): Step {
    return async () => {
      for (const [table, entries] of contents) {
        const current = await this.link.client.read(table);
        const { writes, deletes } = await difference(table, current, entries);
        const bothFit = entries.length + deletes.length <= table.size - RESERVED_TCAM_ENTRIES;
        const updates: Update[] = bothFit ? [...writes, ...deletes] : [...deletes, ...writes];
        await this.link.client.write(updates);
      }
    };
  }
}
