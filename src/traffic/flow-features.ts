import { TICK_SHIFT } from './clock.js';
import {
  ceilingTicks,
  type Feature,
  featureBits,
  HEADER_FEATURES,
  type HeaderFeatureName,
  isFlowFeature,
  storedAs,
} from './features.js';
import { withRoom } from './flow-index.js';
import type { TrackedPacket } from './packet.js';

/** A sample that is no header feature: the time since the flow's last packet. */
const GAP = -1;

interface Accumulator {
  combine: 'min' | 'max' | 'sum';
  /** An index into `Packet.header`, or GAP. */
  sample: number;
  /** The value after the first packet, for which there is no gap. */
  initial: number;
  ceiling: number;
  shift: number;
  mask: number;
}

/** The same arithmetic as p4/classifier/flow-features.p4. */
function accumulator(feature: Feature): Accumulator {
  const name = storedAs(feature.name);
  const combine = name.endsWith('_min') ? 'min' : name.endsWith('_max') ? 'max' : 'sum';
  const mask = 2 ** featureBits(feature) - 1;
  if (!feature.window) {
    const source = name.replace(/_[a-z]+$/, '').replace(/^len$/, 'ip_len') as HeaderFeatureName;
    return { combine, sample: HEADER_FEATURES.indexOf(source), initial: 0, ceiling: mask, shift: 0, mask };
  }
  const last = ceilingTicks(feature.window);
  const initial = { min: last, max: 0, sum: ~last >>> 0 }[combine];
  const ceiling = combine === 'sum' ? 0xffffffff : last;
  return { combine, sample: GAP, initial, ceiling, shift: feature.window.low - TICK_SHIFT, mask };
}

/** The indexes into `Packet.header` that these features are made from. */
export function headerFieldsOf(features: readonly Feature[]): number[] {
  const fields = features.map((feature) =>
    isFlowFeature(feature.name)
      ? accumulator(feature).sample
      : HEADER_FEATURES.indexOf(feature.name as HeaderFeatureName),
  );
  return [...new Set(fields)].filter((field) => field !== GAP);
}

/** The running flow features of many flows. The switch keeps them by slot, the trainer by flow. */
export class FlowFeatures {
  /** One register for each feature. */
  readonly registers: Uint32Array[];
  arrivals: Uint32Array;
  private readonly accumulators: Accumulator[];

  constructor(
    readonly features: readonly Feature[],
    capacity: number,
  ) {
    this.accumulators = features.map(accumulator);
    this.registers = features.map(() => new Uint32Array(capacity));
    this.arrivals = new Uint32Array(capacity);
  }

  /** Takes a flow's first packet. */
  start(flow: number, packet: TrackedPacket): void {
    const { accumulators, registers } = this;
    if (flow >= this.arrivals.length) {
      this.arrivals = withRoom(this.arrivals, flow);
      registers.forEach((register, index) => (registers[index] = withRoom(register, flow)));
    }
    this.arrivals[flow] = packet.now;
    for (let index = 0; index < accumulators.length; index++) {
      const { sample, initial } = accumulators[index];
      registers[index][flow] = sample === GAP ? initial : packet.header[sample];
    }
  }

  /** Takes a later packet. */
  update(flow: number, packet: TrackedPacket): void {
    const { accumulators, registers } = this;
    const gap = (packet.now - this.arrivals[flow]) >>> 0;
    this.arrivals[flow] = packet.now;
    for (let index = 0; index < accumulators.length; index++) {
      const { combine, sample, ceiling } = accumulators[index];
      const old = registers[index][flow];
      const value = sample === GAP ? gap : packet.header[sample];
      const combined =
        combine === 'sum' ? old + value : combine === 'min' ? Math.min(old, value) : Math.max(old, value);
      registers[index][flow] = Math.min(combined, ceiling);
    }
  }

  /** What the tables match for `features[index]`. For a mean, that is its total. */
  value(flow: number, index: number): number {
    const { shift, mask } = this.accumulators[index];
    return (this.registers[index][flow] >>> shift) & mask;
  }
}
