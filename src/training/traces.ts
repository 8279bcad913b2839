// Reads labelled captures packet by packet, and keeps count of what had no label.
import { type FrameCursor, type OnBytes, openCapture, type Warn } from '../traffic/capture.js';
import { FlowIndex, NOT_FOUND } from '../traffic/flow-index.js';
import { FlowKey, KEY_LAYOUT } from '../traffic/flow-key.js';
import type { Frame } from '../traffic/frame.js';
import { Packet } from '../traffic/packet.js';
import type { LabelOf } from './labels/form.js';
import { type Trace, UNLABELLED } from './labels.js';

const SENDERS = { counted: 4096, shown: 5 };

export interface CoverageReport {
  /** The TCP and UDP packets that have a label. */
  labelledPackets: number;
  unlabelledPackets: number;
  /** Fragments and other protocols, which the switch does not classify. */
  otherPackets: number;
  /** Who sent the most unlabelled packets. */
  unlabelledSenders: { address: string; packets: number }[];
  labelsWithoutPackets: string[];
}

export class Coverage {
  private readonly packets: Float64Array;
  private unlabelledPackets = 0;
  private otherPackets = 0;
  private readonly senders = new FlowIndex();
  private readonly sent: number[] = [];
  private readonly sender = new FlowKey();

  constructor(private readonly labels: string[]) {
    this.packets = new Float64Array(labels.length);
  }

  /** `packet` is undefined for a frame that belongs to no flow. */
  count(packet: Packet | undefined, label: number): void {
    if (!packet) this.otherPackets++;
    else if (label === UNLABELLED) this.countSender(packet.key);
    else this.packets[label]++;
  }

  report(): CoverageReport {
    const { packets, unlabelledPackets, otherPackets, sent } = this;
    const busiest = [...sent.keys()].sort((a, b) => sent[b] - sent[a]).slice(0, SENDERS.shown);
    return {
      labelledPackets: packets.reduce((total, count) => total + count, 0),
      unlabelledPackets,
      otherPackets,
      unlabelledSenders: busiest.map((index) => ({
        address: this.senders.keyOf(index, this.sender).toFlow().src,
        packets: sent[index],
      })),
      labelsWithoutPackets: this.labels.filter((_, label) => packets[label] === 0),
    };
  }

  private countSender(key: FlowKey): void {
    const { sender, senders, sent } = this;
    const { offset, length } = KEY_LAYOUT[key.family].src;
    this.unlabelledPackets++;
    sender.words.fill(0);
    sender.family = key.family;
    for (let at = offset; at < offset + length; at++) sender.bytes[at] = key.bytes[at];
    const index = senders.find(sender);
    if (index !== NOT_FOUND) sent[index]++;
    else if (senders.size < SENDERS.counted) sent[senders.add(sender)] = 1;
  }
}

/** A line for each thing that the user should know; none if every packet had a label. */
export function describeCoverage(report: CoverageReport): string[] {
  const { labelledPackets, unlabelledPackets, otherPackets, unlabelledSenders, labelsWithoutPackets } = report;
  const count = (packets: number) => packets.toLocaleString('en');
  const senders = unlabelledSenders.map(({ address, packets }) => `${address} (${count(packets)})`).join(', ');
  const all = count(labelledPackets + unlabelledPackets);
  return [
    unlabelledPackets > 0 && `${count(unlabelledPackets)} of ${all} packets have no label; most came from ${senders}`,
    otherPackets > 0 && `packets that get no class, as fragments or neither TCP nor UDP: ${count(otherPackets)}`,
    labelsWithoutPackets.length > 0 && `no packet has the label ${labelsWithoutPackets.join(', ')}`,
  ].filter((line) => line !== false);
}

/**
 * `packet` is undefined for a frame that belongs to no flow; its label is then UNLABELLED.
 * Both it and `frame` are overwritten after the call.
 */
export type PacketHandler = (frame: Frame, packet: Packet | undefined, label: number) => void;

/** Each use ends before the next starts, so all traces share it. */
const parser = new Packet();

/** Reads at least one frame, which the cursor has already. */
function readFrames(
  cursor: FrameCursor,
  offsetTicks: number,
  labelOf: LabelOf,
  coverage: Coverage,
  onPacket: PacketHandler,
): void {
  const { frame } = cursor;
  do {
    frame.ticks += offsetTicks;
    const packet = parser.parse(frame) === 'flow' ? parser : undefined;
    const label = packet ? labelOf(frame, packet) : UNLABELLED;
    coverage.count(packet, label);
    onPacket(frame, packet, label);
  } while (cursor.next());
}

/** Time keeps rising from one of the trace's captures to the next. */
export async function readTrace(
  trace: Trace,
  coverage: Coverage,
  warn: Warn,
  onPacket: PacketHandler,
  onBytes?: OnBytes,
): Promise<void> {
  let lastTicks = 0;
  for (const { path, labelOf } of trace) {
    let offsetTicks: number | undefined;
    for await (const cursor of openCapture(path, warn, onBytes)) {
      if (!cursor.next()) continue;
      offsetTicks ??= Math.max(0, lastTicks - cursor.frame.ticks);
      readFrames(cursor, offsetTicks, labelOf, coverage, onPacket);
      lastTicks = cursor.frame.ticks;
    }
    if (offsetTicks === undefined) warn(`${path}: holds no packets`);
  }
}
