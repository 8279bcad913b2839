// Makes recorded traffic heavier. Each flow keeps its own pace, so that its time features stay true.
import { mix32, seededRandom } from '../common/random.js';
import { checkPacketCount, PlayedPacket, Reel } from './recording.js';
import { PeakRate } from './tally.js';

export interface Load {
  /** So many traces play at once. */
  overlay: number;
  /** Flows begin so many times as often. */
  speed: number;
}

/** A trace's turn: when it starts, and whether it is on other addresses than it was recorded with. */
interface Turn {
  reel: Reel;
  startTicks: number;
  salt?: number;
}

/** Traces that all began in the same instant would make a burst that no network sees. */
const STAGGER_SHARE = 0.1;

const span = ({ ticks, packetCount }: Reel) => ticks[packetCount - 1] - ticks[0];

/** Deals the traces into lanes, each of which plays its own one after another. Too few traces are used again. */
function schedule(reels: Reel[], lanes: number): Turn[] {
  const random = seededRandom(1);
  const shuffled = reels.map((reel) => ({ reel, order: random() })).sort((a, b) => a.order - b.order);
  const typicalSpan = reels.map(span).sort((a, b) => a - b)[reels.length >> 1];
  const ends = Array.from({ length: lanes }, () => Math.floor(random() * STAGGER_SHARE * typicalSpan));
  return Array.from({ length: Math.max(lanes, reels.length) }, (_, turn) => {
    const { reel } = shuffled[turn % reels.length];
    const lane = turn < lanes ? turn : ends.indexOf(Math.min(...ends));
    const startTicks = ends[lane];
    ends[lane] += span(reel);
    return { reel, startTicks, salt: mix32(turn + 1) };
  });
}

function mix(turns: Turn[], speed: number): Reel {
  const total = turns.reduce((sum, { reel }) => sum + reel.packetCount, 0);
  checkPacketCount(total, 'use a smaller --overlay, or --speed');
  const mixed = new Reel(turns[0].reel.fields);
  const [times, turnOf] = [new Float64Array(total), new Uint32Array(total)];
  const firsts: { packet: number; flow: number }[] = [];
  let next = 0;
  for (const [turn, { reel, startTicks, salt }] of turns.entries()) {
    firsts.push({ packet: next, flow: mixed.flowCount });
    const moves: number[] = [];
    for (let at = 0; at < reel.packetCount; at++, next++) {
      const ticks = reel.ticks[at];
      // A flow's first packet decides how far all of them move.
      const move = (moves[reel.flow[at]] ??= Math.floor((startTicks + ticks - reel.ticks[0]) / speed) - ticks);
      times[next] = ticks + move;
      turnOf[next] = turn;
    }
    for (let flow = 0; flow < reel.flowCount; flow++) {
      const id = salt === undefined ? reel.id[flow] : mix32(reel.id[flow] ^ salt);
      mixed.addFlow(salt === undefined ? reel.slotHash[flow] : mix32(id) & 0xffff, id, reel.family[flow]);
    }
  }
  const packet = new PlayedPacket();
  for (const index of turnOf.map((_, at) => at).sort((a, b) => times[a] - times[b] || a - b)) {
    const [{ reel }, first] = [turns[turnOf[index]], firsts[turnOf[index]]];
    const at = index - first.packet;
    mixed.addPacket(first.flow + reel.flow[at], times[index], reel.truth[at], packet.load(reel, at).header);
  }
  return mixed;
}

export function underLoad(reels: Reel[], { overlay, speed }: Load): Reel[] {
  if (overlay > 1) return [mix(schedule(reels, overlay), speed)];
  return speed === 1 ? reels : reels.map((reel) => mix([{ reel, startTicks: 0 }], speed));
}

/** How heavy the traffic is in its busiest seconds. */
export function peakRates(reels: Reel[]): { peakPacketsPerSecond: number; peakFlowsPerSecond: number } {
  const [packets, flows] = [new PeakRate(), new PeakRate()];
  for (const { packetCount, flowCount, flow, ticks } of reels) {
    const seen = new Uint8Array(flowCount);
    for (let at = 0; at < packetCount; at++) {
      packets.add(ticks[at]);
      if (!seen[flow[at]]) flows.add(ticks[at]);
      seen[flow[at]] = 1;
    }
    packets.restart();
    flows.restart();
  }
  return { peakPacketsPerSecond: packets.peak, peakFlowsPerSecond: flows.peak };
}
