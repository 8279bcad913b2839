// Captures to a dataset, in bounded memory: only some packets of a flow are kept, and only some of very many flows.
import { statSync } from 'node:fs';
import { mix32 } from '../common/random.js';
import type { Warn } from '../traffic/capture.js';
import { HEADER_FEATURES } from '../traffic/features.js';
import { FlowIndex, NOT_FOUND, withRoom } from '../traffic/flow-index.js';
import { type FlowKey, KEY_LAYOUT } from '../traffic/flow-key.js';
import type { Packet } from '../traffic/packet.js';
import type { Dataset } from './dataset.js';
import { type LabelledCaptures, UNLABELLED } from './labels.js';
import type { Progress } from './search-space.js';
import { Coverage, type CoverageReport, type PacketHandler, readTrace } from './traces.js';

export interface Keeping {
  /** So many packets from the start of each flow: at least the largest n. */
  head: number;
  /** Also ever fewer of the later ones, which a packet model needs. */
  tail?: boolean;
  /** Above so many kept packets, flows of the commonest classes are sampled. */
  maxPackets?: number;
  /** For a pipeline that was built without IPv6, and so never classifies it. */
  ipv4Only?: boolean;
}

const MAX_KEPT_PACKETS = 1_000_000;
/** Memory is not touched until it is used, so a large start is free. */
const FIRST_ROOM = 2 ** 16;
const WIDTH = HEADER_FEATURES.length;

/** The same for both directions. */
export function connectionHash({ bytes, family }: FlowKey): number {
  const { src, dst, src_port, dst_port, protocol } = KEY_LAYOUT[family];
  let from = (bytes[src_port.offset] << 8) | bytes[src_port.offset + 1];
  let to = (bytes[dst_port.offset] << 8) | bytes[dst_port.offset + 1];
  for (let index = 0; index < src.length; index++) {
    from = Math.imul(from ^ (from >>> 15), 0x9e3779b1) + bytes[src.offset + index];
    to = Math.imul(to ^ (to >>> 15), 0x9e3779b1) + bytes[dst.offset + index];
  }
  return mix32((mix32(from) + mix32(to) + bytes[protocol.offset]) | 0);
}

/** Past the head, the step between kept packets doubles each time the flow's length does. */
function inTail(position: number, head: number): boolean {
  return position % 2 ** (32 - Math.clz32((position - 1) / head)) === 0;
}

class FlowCollector {
  private flowCount = 0;
  private label = new Uint8Array(FIRST_ROOM);
  private packets = new Uint32Array(FIRST_ROOM);
  private trace = new Uint32Array(FIRST_ROOM);
  private connection = new Uint32Array(FIRST_ROOM);
  private logged = 0;
  private flow = new Uint32Array(FIRST_ROOM);
  private position = new Uint32Array(FIRST_ROOM);
  private now = new Uint32Array(FIRST_ROOM);
  private headers = new Uint16Array(FIRST_ROOM * WIDTH);
  /** A class keeps one connection in 2^halvings. */
  private readonly halvings: Uint8Array;
  private limit: number;
  private traceCount = 0;
  private readonly index = new FlowIndex();
  /** From the numbers that `index` gives to those of all traces. */
  private flowAt = new Int32Array(FIRST_ROOM);

  constructor(
    private readonly labels: string[],
    private readonly keeping: Keeping,
    private readonly onFlow: Listeners['onFlow'],
  ) {
    this.halvings = new Uint8Array(labels.length);
    this.limit = keeping.maxPackets ?? MAX_KEPT_PACKETS;
  }

  endTrace(): void {
    this.traceCount++;
    this.index.clear();
  }

  /** A flow has the label of its first packet. */
  add(packet: Packet, label: number): void {
    const known = this.index.find(packet.key);
    const flow = known === NOT_FOUND ? this.start(packet.key, label) : this.flowAt[known];
    if (flow === NOT_FOUND) return;
    const position = ++this.packets[flow];
    const { head, tail } = this.keeping;
    if (position > head && !(tail && inTail(position, head))) return;
    const at = this.logged++;
    if (at === this.flow.length) {
      this.flow = withRoom(this.flow, at);
      this.position = withRoom(this.position, at);
      this.now = withRoom(this.now, at);
      this.headers = withRoom(this.headers, at * WIDTH);
    }
    this.flow[at] = flow;
    this.position[at] = position;
    this.now[at] = packet.now;
    this.headers.set(packet.header, at * WIDTH);
    if (this.logged > this.limit) this.thin();
  }

  dataset(): Dataset {
    const { labels, flowCount, logged } = this;
    const label = this.label.slice(0, flowCount);
    const flows = {
      label,
      packets: this.packets.slice(0, flowCount),
      trace: this.trace.slice(0, flowCount),
      connection: this.connection.slice(0, flowCount),
      weight: new Float64Array(label).map((own) => 2 ** this.halvings[own]),
    };
    const log = {
      flow: this.flow.slice(0, logged),
      position: this.position.slice(0, logged),
      now: this.now.slice(0, logged),
      headers: this.headers.slice(0, logged * WIDTH),
    };
    return { labels, flows, source: { log } };
  }

  private samples(connection: number, label: number): boolean {
    return Math.clz32(connection) >= this.halvings[label];
  }

  private start(key: FlowKey, label: number): number {
    const connection = connectionHash(key);
    if (!this.samples(connection, label)) return NOT_FOUND;
    const flow = this.flowCount++;
    this.onFlow?.(key);
    if (flow === this.label.length) {
      this.label = withRoom(this.label, flow);
      this.packets = withRoom(this.packets, flow);
      this.trace = withRoom(this.trace, flow);
      this.connection = withRoom(this.connection, flow);
    }
    this.label[flow] = label;
    this.packets[flow] = 0;
    this.trace[flow] = this.traceCount;
    this.connection[flow] = connection;
    const known = this.index.add(key);
    this.flowAt = withRoom(this.flowAt, known);
    return (this.flowAt[known] = flow);
  }

  /** Drops half of the connections of each class that holds more than its share. */
  private thin(): void {
    const held = new Float64Array(this.labels.length);
    for (let at = 0; at < this.logged; at++) held[this.label[this.flow[at]]]++;
    const share = this.limit / (2 * held.filter(Boolean).length);
    held.forEach((packets, label) => (this.halvings[label] += Number(packets > share)));

    const moved = new Int32Array(this.flowCount).fill(NOT_FOUND);
    this.flowCount = 0;
    for (let flow = 0; flow < moved.length; flow++) {
      if (!this.samples(this.connection[flow], this.label[flow])) continue;
      moved[flow] = this.flowCount++;
      for (const column of [this.label, this.packets, this.trace, this.connection]) column[moved[flow]] = column[flow];
    }
    this.flowAt.subarray(0, this.index.end).forEach((flow, known) => {
      if (flow !== NOT_FOUND && (this.flowAt[known] = moved[flow]) === NOT_FOUND) this.index.remove(known);
    });
    let kept = 0;
    for (let at = 0; at < this.logged; at++) {
      if (moved[this.flow[at]] === NOT_FOUND) continue;
      this.flow[kept] = moved[this.flow[at]];
      this.position[kept] = this.position[at];
      this.now[kept] = this.now[at];
      this.headers.copyWithin(kept++ * WIDTH, at * WIDTH, (at + 1) * WIDTH);
    }
    this.logged = kept;
    // If a few connections hold everything, halving frees nothing, and must not repeat for each packet.
    this.limit = Math.max(this.limit, 1.1 * kept);
  }
}

export interface Listeners {
  /** Told the share of the captures' bytes that has been read. */
  progress?: Progress;
  /** Told each flow's key as the flow gets its number. Sampling changes those numbers. */
  onFlow?: (key: FlowKey) => void;
}

export async function readFlows(
  { labels, traces }: LabelledCaptures,
  keeping: Keeping,
  warn: Warn,
  { progress, onFlow }: Listeners = {},
): Promise<{ dataset: Dataset; coverage: CoverageReport }> {
  const [collector, coverage] = [new FlowCollector(labels, keeping, onFlow), new Coverage(labels)];
  const allBytes = progress ? traces.flat().reduce((sum, { path }) => sum + statSync(path).size, 0) : 0;
  const { ipv4Only } = keeping;
  let [bytes, leftOut] = [0, 0];
  const onBytes = progress && ((read: number) => progress(Math.min(1, (bytes += read) / allBytes)));
  const onPacket: PacketHandler = (_frame, packet, label) => {
    if (!packet || label === UNLABELLED) return;
    if (ipv4Only && packet.family === 6) leftOut++;
    else collector.add(packet, label);
  };
  for (const trace of traces) {
    await readTrace(trace, coverage, warn, onPacket, onBytes);
    collector.endTrace();
  }
  if (leftOut > 0) warn(`the profile has no IPv6, so ${leftOut.toLocaleString('en')} IPv6 packets are left out`);
  return { dataset: collector.dataset(), coverage: coverage.report() };
}
