import { PRIORITY } from '../bfrt/schema.js';
import type { Update } from '../bfrt/updates.js';
import { freeLease, ruleEntry } from '../pipeline/flow-entries.js';
import type { ForestCode } from '../pipeline/forest-code.js';
import { inferenceSettings, modelEntries, settingsEntry } from '../pipeline/model-entries.js';
import { NO_CLASS, PATH } from '../pipeline/names.js';
import type { Envelope } from '../pipeline/profile.js';
import { type ClassifyingDevice, SoftDevice } from '../softswitch/device.js';
import { msToTicks } from '../traffic/clock.js';
import { FlowIndex } from '../traffic/flow-index.js';
import { FlowKey } from '../traffic/flow-key.js';
import type { Frame } from '../traffic/frame.js';
import { MISSED } from '../training/scores.js';
import { type ControlledSwitch, SimulatedController, type Timing } from './controller.js';
import { classIdsOf } from './table-forest.js';
import type { Tally } from './tally.js';

/** All traffic enters by one port, and so shares one pipe's slots. */
const [PORT, PIPE] = [0, 0];
/** The simulated controller ages the rules itself, on the capture's clock. */
const NO_TTL = 0;

function loadedDevice(code: ForestCode, envelope: Envelope, { slotTimeoutMs }: Timing): ClassifyingDevice {
  const device = SoftDevice.forProfile(envelope);
  const { classifier } = device;
  for (const [name, entries] of modelEntries(code, { envelope, bank: 0, classIds: classIdsOf(code.model) })) {
    device.write(entries.map((entry) => ({ type: 'INSERT', table: classifier.table(name), entry })));
  }
  const settings = { bank: 0, traces: 0, generation: 0, ...inferenceSettings(code.model) };
  const timeout = { data: { value: BigInt(msToTicks(slotTimeoutMs)) } };
  device.write([
    { type: 'MODIFY', table: classifier.settings, entry: settingsEntry(settings, envelope) },
    { type: 'MODIFY', table: classifier.table('slots.timeout'), entry: timeout },
    ...classifier.families.flatMap((family): Update[] => [
      { type: 'INSERT', table: classifier.targets(family), entry: { key: { [PRIORITY]: 0n }, action: 'inspect' } },
      { type: 'NOTIFY_IDLE', table: classifier.rules(family), intervalMs: 1000 },
    ]),
  ]);
  return device;
}

/** The software switch with a model in its tables and a simulated controller beside it. */
export class SwitchReplay implements ControlledSwitch {
  /** Verdicts that found the rule table full. */
  failedInserts = 0;
  private readonly device: ClassifyingDevice;
  private readonly controller: SimulatedController;
  private flows = new FlowIndex();
  private readonly key = new FlowKey();

  /** The model must fit the envelope. */
  constructor(
    code: ForestCode,
    envelope: Envelope,
    timing: Timing,
    private readonly tally: Tally,
  ) {
    this.device = loadedDevice(code, envelope, timing);
    this.controller = new SimulatedController(this, timing);
  }

  /** Sends a frame through the switch, tallies it, and returns its predicted label. `key` is its 5-tuple. */
  process(frame: Frame, key: FlowKey, truth: number): number {
    const { ticks } = frame;
    const flow = this.flows.numberOf(key);
    this.controller.advance(ticks);
    const { path, slot, classId, sendsDigest } = this.device.plane.process(frame, PORT);
    if (sendsDigest) this.controller.onDigest(flow, slot, classId, ticks);
    else if (path === PATH.rule) this.controller.onRuleHit(flow, ticks);
    const predicted = classId === NO_CLASS ? MISSED : classId - 1;
    this.tally.addPacket(flow, ticks, path, truth, predicted);
    return predicted;
  }

  endTrace(): void {
    const slots = this.device.plane.pipes[PIPE];
    this.controller.drain();
    this.tally.evictions += slots.takeovers;
    this.tally.endTrace(this.flows.size);
    slots.clear();
    this.flows = new FlowIndex();
  }

  insertRule(flow: number, classId: number): boolean {
    const { stored, spec } = this.device.matchTable(this.ruleTable(flow).name);
    const hasRoom = stored.size < spec.size;
    if (hasRoom) this.writeRule('INSERT', flow, classId);
    else this.failedInserts++;
    return hasRoom;
  }

  deleteRule(flow: number): void {
    this.writeRule('DELETE', flow);
  }

  freeSlot(slot: number): void {
    const table = this.device.classifier.table('slots.leases');
    this.device.write([{ type: 'MODIFY', table, entry: freeLease(slot), pipe: PIPE }]);
  }

  private ruleTable(flow: number) {
    return this.device.classifier.rules(this.flows.keyOf(flow, this.key).family);
  }

  private writeRule(type: 'INSERT' | 'DELETE', flow: number, classId = 0): void {
    const key = this.flows.keyOf(flow, this.key);
    this.device.write([{ type, table: this.ruleTable(flow), entry: ruleEntry(key, classId, NO_TTL) }]);
    this.tally.addRule(key.family, type === 'INSERT' ? 1 : -1);
  }
}
