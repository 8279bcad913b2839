// Plays a recording through the switch's own slot tracker, without frames or tables, which makes it fast.
import { NO_CLASS, PATH } from '../pipeline/names.js';
import { msToTicks } from '../traffic/clock.js';
import { Slots } from '../traffic/slots.js';
import { MISSED } from '../training/scores.js';
import type { Classifier } from './classifier.js';
import { type ControlledSwitch, SimulatedController, type Timing } from './controller.js';
import { PlayedPacket, type Recording, type Reel } from './recording.js';
import { Tally } from './tally.js';

const GENERATION = 0;

/** One reel's way through a switch whose rule table never fills. */
class Playback implements ControlledSwitch {
  private readonly packet = new PlayedPacket();
  private readonly controller: SimulatedController;
  /** The class id of each flow's rule. */
  private readonly rules: Uint8Array;

  constructor(
    private readonly reel: Reel,
    private readonly flows: Classifier['flows'],
    private readonly slots: Slots,
    private readonly tally: Tally,
    timing: Timing,
  ) {
    this.controller = new SimulatedController(this, timing);
    this.rules = new Uint8Array(reel.flowCount);
  }

  play(guesses: Int16Array): void {
    const { reel, slots, tally } = this;
    for (let at = 0; at < reel.packetCount; at++) this.process(at, guesses[at]);
    this.controller.drain();
    tally.evictions += slots.takeovers;
    tally.endTrace(reel.flowCount);
    slots.clear();
  }

  insertRule(flow: number, classId: number): boolean {
    this.rules[flow] = classId;
    this.tally.addRule(this.reel.family[flow], 1);
    return true;
  }

  deleteRule(flow: number): void {
    this.rules[flow] = NO_CLASS;
    this.tally.addRule(this.reel.family[flow], -1);
  }

  freeSlot(slot: number): void {
    this.slots.free(slot);
  }

  private process(at: number, guess: number): void {
    const { reel, flows, slots, controller } = this;
    const flow = reel.flow[at];
    const ticks = reel.ticks[at];
    const slot = reel.slotHash[flow] & (slots.count - 1);
    let path = PATH.early;
    let predicted = guess;
    controller.advance(ticks);
    if (this.rules[flow] !== NO_CLASS) {
      slots.pass(slot, ticks >>> 0);
      controller.onRuleHit(flow, ticks);
      path = PATH.rule;
      predicted = this.rules[flow] - 1;
    } else if (flows) {
      const packet = this.packet.load(reel, at);
      const tracked = !flows.admits || slots.owners[slot] === packet.id() || flows.admits(packet);
      const standing = tracked ? slots.track(slot, packet, flows.n - 1, GENERATION) : undefined;
      if (standing === 'mature') {
        const classId = slots.verdicts[slot] || slots.keepFirst(slot, flows.verdict(packet, slots, slot) + 1);
        controller.onDigest(flow, slot, classId, ticks);
        path = PATH.flow;
        predicted = classId - 1;
      } else if (standing === 'early') {
        const interim = flows.interim?.(packet, slots, slot) ?? MISSED;
        if (interim !== MISSED) predicted = interim;
      } else if (standing === 'collided') {
        path = PATH.collided;
      } else {
        slots.pass(slot, packet.now);
      }
    }
    this.tally.addPacket(flow, ticks, path, reel.truth[at], predicted);
  }
}

export class Simulator {
  /** No setting changes what the headers say. */
  private readonly guesses: Int16Array[];

  constructor(
    private readonly recording: Recording,
    private readonly classifier: Classifier,
  ) {
    const packet = new PlayedPacket();
    this.guesses = recording.reels.map((reel) =>
      new Int16Array(reel.packetCount).map((_, at) => classifier.guess(packet.load(reel, at))),
    );
  }

  run(slotCount: number, timing: Timing): Tally {
    const { flows } = this.classifier;
    const tally = new Tally(this.recording.labels.length, flows?.n);
    const slots = new Slots(slotCount, flows?.features ?? []);
    slots.timeoutTicks = msToTicks(timing.slotTimeoutMs);
    this.recording.reels.forEach((reel, at) => new Playback(reel, flows, slots, tally, timing).play(this.guesses[at]));
    return tally;
  }
}
