// Captures read once into memory, so that they can be played under many settings.
import { InputError } from '../common/errors.js';
import type { Warn } from '../traffic/capture.js';
import { type Feature, HEADER_FEATURES } from '../traffic/features.js';
import { headerFieldsOf } from '../traffic/flow-features.js';
import { FlowIndex, withRoom } from '../traffic/flow-index.js';
import type { Packet, TrackedPacket } from '../traffic/packet.js';
import type { LabelledCaptures } from '../training/labels.js';
import { Coverage, type CoverageReport, readTrace } from '../training/traces.js';
import { shareLabels } from './shared-labels.js';
import { count } from './text.js';

/** A packet takes 14 bytes, and two for each header field. */
const MAX_PACKETS = 50_000_000;

export function checkPacketCount(packets: number, remedy: string): void {
  if (packets > MAX_PACKETS) throw new InputError(`more than the limit of ${count(MAX_PACKETS)} packets; ${remedy}`);
}

/** The TCP and UDP packets of one trace, in the order of their times. */
export class Reel {
  packetCount = 0;
  flow = new Uint32Array(64);
  ticks = new Float64Array(64);
  truth = new Int16Array(64);
  /** The kept header fields of one packet after another. */
  headers = new Uint16Array(64);

  flowCount = 0;
  slotHash = new Uint16Array(16);
  id = new Uint32Array(16);
  family = new Uint8Array(16);

  /** `fields` are the indexes into `Packet.header` to keep. */
  constructor(readonly fields: readonly number[]) {}

  addFlow(slotHash: number, id: number, family: number): void {
    const flow = this.flowCount++;
    if (flow === this.id.length) {
      this.slotHash = withRoom(this.slotHash, flow);
      this.id = withRoom(this.id, flow);
      this.family = withRoom(this.family, flow);
    }
    this.slotHash[flow] = slotHash;
    this.id[flow] = id;
    this.family[flow] = family;
  }

  addPacket(flow: number, ticks: number, truth: number, header: Uint16Array): void {
    const { fields } = this;
    const at = this.packetCount++;
    if (at === this.flow.length) {
      this.flow = withRoom(this.flow, at);
      this.ticks = withRoom(this.ticks, at);
      this.truth = withRoom(this.truth, at);
    }
    if ((at + 1) * fields.length > this.headers.length) this.headers = withRoom(this.headers, (at + 1) * fields.length);
    this.flow[at] = flow;
    this.ticks[at] = ticks;
    this.truth[at] = truth;
    for (let field = 0; field < fields.length; field++)
      this.headers[at * fields.length + field] = header[fields[field]];
  }
}

/** One recorded packet at a time. It serves as its own key, as its hashes were worked out once for each flow. */
export class PlayedPacket implements TrackedPacket {
  readonly key = this;
  readonly header = new Uint16Array(HEADER_FEATURES.length);
  now = 0;
  private hashOfSlot = 0;
  private owner = 0;

  load(reel: Reel, at: number): this {
    const { fields, headers } = reel;
    for (let field = 0; field < fields.length; field++)
      this.header[fields[field]] = headers[at * fields.length + field];
    this.now = reel.ticks[at] >>> 0;
    this.hashOfSlot = reel.slotHash[reel.flow[at]];
    this.owner = reel.id[reel.flow[at]];
    return this;
  }

  slotHash(): number {
    return this.hashOfSlot;
  }

  id(): number {
    return this.owner;
  }
}

export interface Recording {
  /** The model's, then any others of the captures. */
  labels: string[];
  sharesLabels: boolean;
  reels: Reel[];
  coverage: CoverageReport;
}

/** Keeps of each packet what a model with these features and labels needs. */
export async function record(
  captures: LabelledCaptures,
  model: { features: readonly Feature[]; labels: string[] },
  warn: Warn,
): Promise<Recording> {
  const { labels, truthOf } = shareLabels(model.labels, captures.labels, warn);
  const fields = headerFieldsOf(model.features);
  const coverage = new Coverage(captures.labels);
  const reels: Reel[] = [];
  let packets = 0;
  for (const trace of captures.traces) {
    const [reel, flows] = [new Reel(fields), new FlowIndex()];
    const add = (ticks: number, { key, header }: Packet, label: number) => {
      checkPacketCount(++packets, 'use the captures of the busiest minutes');
      const flow = flows.numberOf(key);
      if (flow === reel.flowCount) reel.addFlow(key.slotHash(), key.id(), key.family);
      reel.addPacket(flow, ticks, truthOf(label), header);
    };
    await readTrace(trace, coverage, warn, (frame, packet, label) => packet && add(frame.ticks, packet, label));
    if (reel.packetCount > 0) reels.push(reel);
  }
  if (packets === 0) throw new InputError('the captures hold no TCP or UDP packet');
  const sharesLabels = captures.labels.some((label) => model.labels.includes(label));
  return { labels, sharesLabels, reels, coverage: coverage.report() };
}
