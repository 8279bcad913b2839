import { RefusedError } from '../bfrt/errors.js';
import { InputError, messageOf } from '../common/errors.js';
import { classesToRetire, classKeys, type TrafficClass, withClassesOf } from './settings/class-ids.js';
import { configuredPolicy, isEdited } from './configured.js';
import { SwitchError } from './errors.js';
import type { StoredModel } from './store/model-store.js';
import type { Policy } from './settings/policy.js';
import { checkFit, type Part, PARTS, type Session } from './session.js';
import { freeSlotsWithVerdicts } from './rules/slot-cleaner.js';
import { StorageError, type SwitchState } from './store/state-folder.js';
import type { SwitchRecord } from './switch-record.js';
import type { Targets } from './settings/targets.js';

const CONFIGURATION = 'the configuration';

/** After any other error, it is unknown what the switch did or may yet do. */
const leavesLinkSound = (error: unknown) =>
  [InputError, RefusedError, SwitchError, StorageError].some((kind) => error instanceof kind);

/** Changes what is wanted of a connected switch, and brings the switch to it. Call it from the record's queue. */
export class Reconciler {
  /** The parts that may differ from what is wanted, each with the reason if an attempt has failed. */
  private readonly unsettled = new Map<Part, string | undefined>(PARTS.map((part) => [part, undefined]));
  /** Edits of the configuration that could not be applied. The setting keeps its value. */
  private readonly refusedEdits = new Map<Part, string>();

  constructor(
    private readonly record: SwitchRecord,
    readonly session: Session,
  ) {}

  get problems(): string[] {
    return [...this.refusedEdits.values(), ...this.unsettled.values()].filter((problem) => problem !== undefined);
  }

  get isSettled(): boolean {
    return this.unsettled.size + this.refusedEdits.size === 0;
  }

  /** Has the next `settle` compare these parts again. */
  doubt(parts: readonly Part[] = PARTS): void {
    for (const part of parts) if (!this.unsettled.has(part)) this.unsettled.set(part, undefined);
  }

  /** One part's failure does not keep the others from their turn. */
  async settle(): Promise<void> {
    for (const part of PARTS) {
      const refusal = await this.attempt(() => this.applyEdit(part));
      if (refusal) this.refusedEdits.set(part, `${CONFIGURATION}'s ${part}: ${refusal}`);
      else this.refusedEdits.delete(part);
      if (!this.unsettled.has(part)) continue;
      const problem = await this.attempt(async () => (await this.session.plan(part, this.record))());
      if (problem) this.unsettled.set(part, `${part}: ${problem}`);
      else this.unsettled.delete(part);
    }
  }

  async setTargets(targets: Targets, by: string): Promise<void> {
    await this.commit('targets', ['targets'], { targets });
    this.record.announce('targets', by, { targets });
  }

  async setPolicy(policy: Policy, by: string): Promise<void> {
    await this.commit('policy', ['policy'], { policy });
    this.record.announce('policy', by, { policy });
  }

  /** Throws what `setModel` would throw before its first write. */
  async checkModel(stored: StoredModel): Promise<TrafficClass[]> {
    const { state, activeModel, services } = this.record;
    await checkFit(stored, this.session.classifier.envelope, services.models);
    const held = new Set([...(activeModel ? classKeys(activeModel) : []), ...Object.keys(state.policy)]);
    return classesToRetire(
      state.classes,
      stored,
      ({ id, key }) => held.has(key) || this.session.rules.book.refersTo(id),
    );
  }

  /** `previous` is what a rollback would then return to. */
  async setModel(stored: StoredModel, by: string, previous?: string): Promise<void> {
    const { record } = this;
    const { active } = record.state;
    await this.retire(await this.checkModel(stored));
    previous ??= stored.name === active ? record.state.previous : active;
    await this.commit('model', ['policy', 'model'], {
      active: stored.name,
      previous,
      classes: withClassesOf(record.state.classes, stored),
    });
    record.announce('model', by, { from: active, to: stored.name, digest: stored.digest });
  }

  /** Stored before it is written, so that the switch never holds what a restart would not know of. */
  private async commit(
    setting: 'model' | 'policy' | 'targets',
    parts: Part[],
    changes: Partial<SwitchState>,
  ): Promise<void> {
    const { record, session } = this;
    const before = record.state;
    const state = { ...before, ...changes, ...record.superseding(setting) };
    const steps = [];
    for (const part of parts) steps.push(await session.plan(part, { config: record.config, state }));
    await record.replace(state);
    try {
      session.setRuleTerms(record);
      for (const step of steps) await step();
    } catch (error) {
      this.doubt(parts);
      if (!leavesLinkSound(error)) session.link.end(error);
      // New class ids stay: rules may have been made with them.
      const undone = await record.replace({ ...before, classes: state.classes }).then(
        () => true,
        () => false,
      );
      session.setRuleTerms(record);
      throw new SwitchError(
        `${messageOf(error)}. The ${setting} ${undone ? 'stays as it was' : 'will change once the switch takes it'}`,
      );
    }
    for (const part of parts) this.unsettled.delete(part);
    this.refusedEdits.delete(setting);
  }

  private async retire(classes: TrafficClass[]): Promise<void> {
    if (classes.length === 0) return;
    const { record, session } = this;
    const state = { ...record.state, classes: record.state.classes.filter((known) => !classes.includes(known)) };
    // At once, so that no verdict still in a slot makes a rule with one of these ids.
    session.setRuleTerms({ config: record.config, state });
    await freeSlotsWithVerdicts(
      session.link.client,
      session.classifier,
      classes.map(({ id }) => id),
    );
    await record.replace(state);
  }

  private async applyEdit(part: Part): Promise<void> {
    const { record } = this;
    const { models } = record.services;
    if ((part !== 'targets' && part !== 'policy' && part !== 'model') || !isEdited(part, record)) return;
    if (part === 'targets') return this.setTargets(record.config.targets, CONFIGURATION);
    if (part === 'policy') return this.setPolicy(configuredPolicy(record, models), CONFIGURATION);
    const { model } = record.config;
    if (!model) return record.save(record.superseding('model'));
    await this.checkModel(model);
    await models.holding(await models.keep(model), (stored) => this.setModel(stored, CONFIGURATION));
  }

  /** Returns the problem, if any. */
  private async attempt(work: () => Promise<void>): Promise<string | undefined> {
    try {
      await work();
      return undefined;
    } catch (error) {
      if (!leavesLinkSound(error) || !this.session.link.isOpen) throw error;
      return messageOf(error);
    }
  }
}
