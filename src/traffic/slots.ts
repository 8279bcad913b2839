import { msToTicks } from './clock.js';
import type { Feature } from './features.js';
import { FlowFeatures } from './flow-features.js';
import type { TrackedPacket } from './packet.js';

/** The daemon's defaults, which evaluation shares. */
export const DEFAULT_TIMEOUTS = { slotMs: 1000, ruleMs: 5 * 60_000, droppedRuleMs: 60 * 60_000 };

/** Where a packet's flow stands: without a slot, before packet n, or at or past it. */
export type Standing = 'collided' | 'early' | 'mature';

/** One pipe's flow slots. Each array is a register of p4/classifier/slots.p4, and behaves as it does. */
export class Slots {
  readonly visits: Uint16Array;
  readonly owners: Uint32Array;
  readonly expiries: Uint32Array;
  readonly remaining: Uint8Array;
  readonly generations: Uint8Array;
  readonly verdicts: Uint8Array;
  readonly features: FlowFeatures;
  timeoutTicks = msToTicks(DEFAULT_TIMEOUTS.slotMs);
  /** Slots taken from a flow that had no verdict yet. */
  takeovers = 0;

  /** `count` is a power of two. */
  constructor(
    readonly count: number,
    flowFeatures: readonly Feature[],
  ) {
    this.visits = new Uint16Array(count);
    this.owners = new Uint32Array(count);
    this.expiries = new Uint32Array(count);
    this.remaining = new Uint8Array(count);
    this.generations = new Uint8Array(count);
    this.verdicts = new Uint8Array(count);
    this.features = new FlowFeatures(flowFeatures, count);
  }

  slotOf(packet: TrackedPacket): number {
    return packet.key.slotHash() & (this.count - 1);
  }

  /** Claims or renews the slot and adds the packet to its flow. `countdown` is n - 1. */
  track(slot: number, packet: TrackedPacket, countdown: number, generation: number): Standing {
    const { now } = packet;
    const id = packet.key.id();
    const clockWrapped = this.visit(slot, now);
    const mine = this.owners[slot] === id;
    if (!mine && !clockWrapped && now < this.expiries[slot]) return 'collided';
    this.owners[slot] = id;
    this.expiries[slot] = now + this.timeoutTicks;

    const before = this.remaining[slot];
    const starts = !mine || (before !== 0 && this.generations[slot] !== generation);
    const remaining = (this.remaining[slot] = starts ? countdown : Math.max(before - 1, 0));
    this.generations[slot] = generation;
    if (!mine) {
      this.verdicts[slot] = 0;
      if (before !== 0) this.takeovers++;
    }
    if (remaining === countdown) this.features.start(slot, packet);
    else this.features.update(slot, packet);
    return remaining === 0 ? 'mature' : 'early';
  }

  /** For a packet that claims nothing: ends a lease from before the clock wrapped. */
  pass(slot: number, now: number): void {
    if (this.visit(slot, now)) this.expiries[slot] = 0;
  }

  holdsVerdict(slot: number, packet: TrackedPacket): boolean {
    return this.remaining[slot] === 0 && this.owners[slot] === packet.key.id();
  }

  /** Stores the class unless the slot has one, and returns the slot's. */
  keepFirst(slot: number, classId: number): number {
    return (this.verdicts[slot] ||= classId);
  }

  free(slot: number): void {
    this.owners[slot] = this.expiries[slot] = 0;
  }

  /** Forgets every flow. The other registers are set when a slot is claimed. */
  clear(): void {
    for (const register of [this.visits, this.owners, this.expiries, this.remaining]) register.fill(0);
    this.takeovers = 0;
  }

  private visit(slot: number, now: number): boolean {
    const wentBack = this.visits[slot] > now >>> 16;
    this.visits[slot] = now >>> 16;
    return wentBack;
  }
}
