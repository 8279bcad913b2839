import { between, pick, type Random, seededRandom } from '../common/random.js';
import { buildPacket } from './build-packet.js';
import { msToTicks } from './clock.js';
import { FLAG_MASKS } from './features.js';
import { type Flow, FlowKey, PROTOCOLS } from './flow-key.js';
import { ethernetFrame, type Frame } from './frame.js';

type Span = [low: number, high: number];

interface Kind {
  label: string;
  share: number;
  protocol: keyof typeof PROTOCOLS;
  ports: number[];
  packets: Span;
  length: Span;
  gapMs: Span;
}

/** Caricatures. Several share a port and differ only in size or pace, so that flow features matter. */
const KINDS: Kind[] = [
  { label: 'web', share: 6, protocol: 'tcp', ports: [443, 80], packets: [4, 24], length: [200, 1100], gapMs: [2, 60] },
  { label: 'video', share: 2, protocol: 'tcp', ports: [443], packets: [30, 120], length: [1000, 1500], gapMs: [1, 12] },
  {
    label: 'voice',
    share: 2,
    protocol: 'udp',
    ports: [3478, 443],
    packets: [30, 90],
    length: [120, 240],
    gapMs: [18, 22],
  },
  { label: 'dns', share: 5, protocol: 'udp', ports: [53], packets: [1, 2], length: [70, 130], gapMs: [5, 200] },
  {
    label: 'sensor',
    share: 3,
    protocol: 'tcp',
    ports: [8883, 443],
    packets: [4, 9],
    length: [90, 300],
    gapMs: [150, 600],
  },
  { label: 'flood', share: 2, protocol: 'udp', ports: [443, 53], packets: [10, 60], length: [90, 700], gapMs: [0, 2] },
];
const KIND_LOTTERY = KINDS.flatMap((kind) => Array<Kind>(kind.share).fill(kind));
const IPV6_SHARE = 0.15;
const START_TICKS = msToTicks(1_700_000_000_000);

export const SYNTHETIC_LABELS = KINDS.map((kind) => kind.label);

export interface LabelledFrame extends Frame {
  label: string;
}

/** Between addresses that are reserved for documentation and benchmarks. */
function newFlow(random: Random, kind: Kind): Flow {
  const byte = () => between(random, 1, 254);
  const [src, dst] =
    random() < IPV6_SHARE
      ? [`2001:db8:1::${byte()}:${byte()}`, `2001:db8:2::${byte()}`]
      : [`198.18.${byte()}.${byte()}`, `203.0.113.${byte()}`];
  const srcPort = between(random, 32768, 60999);
  return { src, dst, srcPort, dstPort: pick(random, kind.ports), protocol: PROTOCOLS[kind.protocol] };
}

function* flowPackets(random: Random, startMs: number): Generator<[ms: number, frame: LabelledFrame]> {
  const kind = pick(random, KIND_LOTTERY);
  const flow = newFlow(random, kind);
  const key = FlowKey.of(flow);
  const host = { ...flow, ttl: pick(random, [63, 64, 127]), tcpWindow: pick(random, [29200, 64240, 65535]) };
  const count = between(random, ...kind.packets);
  const { syn, ack, psh, fin } = FLAG_MASKS;
  for (let index = 0, ms = startMs; index < count; index++) {
    const handshake = kind.protocol === 'tcp' && index < 2;
    const tcpFlags = index === 0 ? syn : handshake ? ack : index === count - 1 ? fin | ack : psh | ack;
    const length = handshake ? 0 : between(random, ...kind.length);
    const { bytes, wireLength } = buildPacket({ ...host, tcpFlags, length }, key);
    yield [ms, { ...ethernetFrame(bytes, START_TICKS + msToTicks(ms), wireLength), label: kind.label }];
    ms += kind.gapMs[0] + random() * (kind.gapMs[1] - kind.gapMs[0]);
  }
}

/** Endless made-up traffic of several kinds, the same for the same seed. */
export function* syntheticTraffic(seed: number, flowsPerSecond = 100): Generator<LabelledFrame, never> {
  const random = seededRandom(seed);
  const byMillisecond = new Map<number, LabelledFrame[]>();
  for (let now = 0, nextFlowMs = 0; ; now++) {
    for (; nextFlowMs < now + 1; nextFlowMs += (random() * 2000) / flowsPerSecond) {
      for (const [ms, frame] of flowPackets(random, nextFlowMs)) {
        const due = byMillisecond.get(Math.floor(ms));
        if (due) due.push(frame);
        else byMillisecond.set(Math.floor(ms), [frame]);
      }
    }
    yield* byMillisecond.get(now)?.sort((a, b) => a.ticks - b.ticks) ?? [];
    byMillisecond.delete(now);
  }
}
