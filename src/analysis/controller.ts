import { msToTicks } from '../traffic/clock.js';
import { withRoom } from '../traffic/flow-index.js';
import { DEFAULT_TIMEOUTS } from '../traffic/slots.js';

export interface Timing {
  slotTimeoutMs: number;
  ruleTimeoutMs: number;
  /** From a verdict's digest to its rule. */
  controllerDelayMs: number;
}

/** The daemon's timeouts, and the delay that the Flowrest paper assumes. */
export const DEFAULT_TIMING: Timing = {
  slotTimeoutMs: DEFAULT_TIMEOUTS.slotMs,
  ruleTimeoutMs: DEFAULT_TIMEOUTS.ruleMs,
  controllerDelayMs: 10,
};

/** What the daemon writes to a switch. Flows go by the numbers that the caller gave them. */
export interface ControlledSwitch {
  /** False if the table is full. */
  insertRule(flow: number, classId: number): boolean;
  deleteRule(flow: number): void;
  freeSlot(slot: number): void;
}

interface Verdict {
  dueTicks: number;
  flow: number;
  slot: number;
  classId: number;
}

const NO_FLOW = -1;

/** Flows in the order of their last packets, so that the idlest is always at hand. */
class IdleOrder {
  idlest = NO_FLOW;
  lastSeen = new Float64Array(64);
  private latest = NO_FLOW;
  private before = new Int32Array(64);
  private after = new Int32Array(64);

  append(flow: number, ticks: number): void {
    if (flow >= this.lastSeen.length) {
      this.lastSeen = withRoom(this.lastSeen, flow);
      this.before = withRoom(this.before, flow);
      this.after = withRoom(this.after, flow);
    }
    this.lastSeen[flow] = ticks;
    this.join(this.latest, flow);
    this.join(flow, NO_FLOW);
  }

  remove(flow: number): void {
    this.join(this.before[flow], this.after[flow]);
  }

  private join(first: number, second: number): void {
    if (first === NO_FLOW) this.idlest = second;
    else this.after[first] = second;
    if (second === NO_FLOW) this.latest = first;
    else this.before[second] = first;
  }
}

/** The daemon on a capture's clock: a verdict becomes a rule after a delay, frees its slot, and ages out. */
export class SimulatedController {
  private readonly rules = new IdleOrder();
  private readonly waiting: Verdict[] = [];
  private nextWaiting = 0;
  /** By flow: 1 from its first digest until its rule is gone. Further digests are then duplicates. */
  private known = new Uint8Array(64);
  private readonly delayTicks: number;
  private readonly ruleTicks: number;

  constructor(
    private readonly target: ControlledSwitch,
    { controllerDelayMs, ruleTimeoutMs }: Timing,
  ) {
    this.delayTicks = msToTicks(controllerDelayMs);
    this.ruleTicks = msToTicks(ruleTimeoutMs);
  }

  /** Does all that is due by then. Call it before each packet. */
  advance(ticks: number): void {
    const { waiting } = this;
    for (; this.nextWaiting < waiting.length && waiting[this.nextWaiting].dueTicks <= ticks; this.nextWaiting++) {
      this.install(waiting[this.nextWaiting]);
    }
    if (2 * this.nextWaiting > waiting.length) {
      waiting.splice(0, this.nextWaiting);
      this.nextWaiting = 0;
    }
    this.age(ticks);
  }

  onDigest(flow: number, slot: number, classId: number, ticks: number): void {
    this.known = withRoom(this.known, flow);
    if (this.known[flow]) return;
    this.known[flow] = 1;
    this.waiting.push({ dueTicks: ticks + this.delayTicks, flow, slot, classId });
  }

  onRuleHit(flow: number, ticks: number): void {
    this.rules.remove(flow);
    this.rules.append(flow, ticks);
  }

  /** Lets time run on until no verdict waits and no rule is left. */
  drain(): void {
    this.advance(Infinity);
  }

  private install({ dueTicks, flow, slot, classId }: Verdict): void {
    this.age(dueTicks);
    if (this.target.insertRule(flow, classId)) {
      this.rules.append(flow, dueTicks);
      this.target.freeSlot(slot);
    } else {
      this.known[flow] = 0;
    }
  }

  private age(ticks: number): void {
    const { rules } = this;
    for (
      let flow = rules.idlest;
      flow !== NO_FLOW && rules.lastSeen[flow] + this.ruleTicks <= ticks;
      flow = rules.idlest
    ) {
      rules.remove(flow);
      this.known[flow] = 0;
      this.target.deleteRule(flow);
    }
  }
}
