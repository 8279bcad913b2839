import { CLASS_BITS } from '../../pipeline/names.js';
import { FlowIndex, NOT_FOUND, withRoom } from '../../traffic/flow-index.js';
import type { Family, FlowKey } from '../../traffic/flow-key.js';

export const CLASS_IDS = 2 ** CLASS_BITS;

/** Where a flow's rule stands. */
export const STAGE = { none: 0, queued: 1, installed: 2, leaving: 3 } as const;
type Stage = (typeof STAGE)[keyof typeof STAGE];

/** What has yet to be done for a rule, at leisure. */
export const CHORE = { checkSlot: 1, renewTtl: 2 } as const;
type Chore = (typeof CHORE)[keyof typeof CHORE];

/** The daemon's record of a switch's flow rules. A rule is a number that indexes its columns. */
export class RuleBook {
  readonly index = new FlowIndex();
  stages = new Uint8Array(64);
  families = new Uint8Array(64);
  classIds = new Uint8Array(64);
  pipes = new Uint8Array(64);
  slots = new Uint16Array(64);
  /** When its digest came or its rule went in, on the clock of `performance.now()`. */
  sinceMs = new Float64Array(64);
  /** The rules in the switch, by family. */
  readonly held = { 4: 0, 6: 0 };
  private chores = new Uint8Array(64);
  /** By family, then class. */
  private readonly installed = { 4: new Int32Array(CLASS_IDS), 6: new Int32Array(CLASS_IDS) };
  private readonly recorded = new Int32Array(CLASS_IDS);
  private readonly evictionHands = { 4: 0, 6: 0 };
  private readonly choreCursors = { [CHORE.checkSlot]: Infinity, [CHORE.renewTtl]: Infinity };

  /** One past the highest rule number there can be. */
  get end(): number {
    return this.stages.length;
  }

  add(key: FlowKey, classId: number, stage: Stage, nowMs: number): number {
    const rule = this.index.add(key);
    if (rule >= this.end) this.grow(rule);
    this.families[rule] = key.family;
    this.classIds[rule] = classId;
    this.sinceMs[rule] = nowMs;
    this.chores[rule] = 0;
    this.recorded[classId]++;
    this.move(rule, stage);
    return rule;
  }

  move(rule: number, stage: Stage): void {
    const before = this.stages[rule];
    const family = this.families[rule] as Family;
    this.held[family] += Number(stage >= STAGE.installed) - Number(before >= STAGE.installed);
    this.installed[family][this.classIds[rule]] +=
      Number(stage === STAGE.installed) - Number(before === STAGE.installed);
    this.stages[rule] = stage;
  }

  remove(rule: number): void {
    this.move(rule, STAGE.none);
    this.recorded[this.classIds[rule]]--;
    this.index.remove(rule);
  }

  refersTo(classId: number): boolean {
    return this.recorded[classId] > 0;
  }

  countEvictable(family: Family, isProtected: boolean[]): number {
    return this.installed[family].reduce((sum, count, classId) => (isProtected[classId] ? sum : sum + count), 0);
  }

  /** Takes the rules in turn; as the newcomer gets the number just freed, that is oldest first. There must be one. */
  nextToEvict(family: Family, isProtected: boolean[]): number {
    for (;;) {
      const rule = (this.evictionHands[family] = (this.evictionHands[family] + 1) % this.end);
      if (this.stages[rule] === STAGE.installed && this.families[rule] === family && !isProtected[this.classIds[rule]])
        return rule;
    }
  }

  find(key: FlowKey): number | undefined {
    const rule = this.index.find(key);
    return rule === NOT_FOUND ? undefined : rule;
  }

  *installedRules(): Generator<number> {
    for (let rule = 0; rule < this.end; rule++) if (this.stages[rule] === STAGE.installed) yield rule;
  }

  assign(rule: number, chore: Chore): void {
    this.chores[rule] |= chore;
    this.choreCursors[chore] = Math.min(this.choreCursors[chore], rule);
  }

  /** Up to `limit` installed rules that have this chore, which then counts as done. */
  takeChores(chore: Chore, limit: number): number[] {
    const rules: number[] = [];
    let rule = this.choreCursors[chore];
    for (; rule < this.end && rules.length < limit; rule++) {
      if (!(this.chores[rule] & chore) || this.stages[rule] !== STAGE.installed) continue;
      this.chores[rule] &= ~chore;
      rules.push(rule);
    }
    this.choreCursors[chore] = rule < this.end ? rule : Infinity;
    return rules;
  }

  private grow(rule: number): void {
    this.stages = withRoom(this.stages, rule);
    this.families = withRoom(this.families, rule);
    this.classIds = withRoom(this.classIds, rule);
    this.pipes = withRoom(this.pipes, rule);
    this.slots = withRoom(this.slots, rule);
    this.sinceMs = withRoom(this.sinceMs, rule);
    this.chores = withRoom(this.chores, rule);
  }
}
