// Traffic made to reach the corners: shared slots, odd headers, extreme lengths, and a clock that wraps.
import { between, pick } from '../../src/common/random.js';
import { buildPacket } from '../../src/traffic/build-packet.js';
import { FlowKey, KEY_LAYOUT } from '../../src/traffic/flow-key.js';
import { PORTS } from './operator.js';

const CLOCK_PERIOD = 2 ** 32;
const LIVE_FLOWS = 6;
const SHARED_SLOTS = 4;

/** A flow whose source port is chosen to give it this slot, counted back from the last. */
function flowInSlot(random, slot, port) {
  const byte = () => between(random, 1, 254);
  const [src, dst] =
    random() < 0.3 ? [`2001:db8:${byte()}::1`, `2001:db8:2::${byte()}`] : [`198.18.0.${byte()}`, `203.0.113.${byte()}`];
  const dstPort = pick(random, [9, 53, 443, 65535, between(random, 0, 65535), between(random, 0, 65535)]);
  const flow = { src, dst, srcPort: 0, dstPort, protocol: pick(random, [6, 6, 17]) };
  const key = FlowKey.of(flow);
  // Each of the 65,536 ports gives another CRC-16.
  while (key.slotHash() !== 0xffff - slot) key.bytes.writeUInt16BE(++flow.srcPort, KEY_LAYOUT[4].src_port.offset);
  return { flow, key, slot, port };
}

function crowdedFlow(random) {
  const port = pick(random, [PORTS[0], PORTS[0], PORTS[1], pick(random, PORTS)]);
  return flowInSlot(random, between(random, 1, SHARED_SLOTS), port);
}

function packetOf(random, { flow, key }) {
  const sometimes = (share, value) => (random() < share ? value : undefined);
  const any = (bits) => between(random, 0, 2 ** bits - 1);
  const spec = {
    ...flow,
    protocol: sometimes(0.04, pick(random, [1, 44, 0])) ?? flow.protocol,
    length: pick(random, [0, any(8), any(10), between(random, 40, 1500), sometimes(0.5, any(16))]),
    ttl: any(8),
    tcpFlags: any(8),
    tcpWindow: any(16),
    tcpHeaderLength: between(random, 5, 15),
    ipOptionWords: sometimes(0.3, between(random, 1, 10)),
    fragment: sometimes(0.08, pick(random, [0x2000, 0x0001, 0x4000, 0x8000])),
    vlans: sometimes(0.3, pick(random, [[7], [7], [7, 8], [7, 8], [7, 8, 9]])),
  };
  const { bytes, wireLength } = buildPacket(spec, key);
  const ip = 14 + 4 * (spec.vlans?.length ?? 0);
  if (spec.vlans && random() < 0.3) bytes.writeUInt16BE(0x88a8, pick(random, [12, 12, ip - 6]));
  // The traffic class, and in IPv6 a length that overflows once the header is added.
  if (random() < 0.3) bytes[ip + 1] = any(8);
  if (key.family === 6 && random() < 0.05) bytes.writeUInt16BE(0xfff0, ip + 4);
  if (random() < 0.05) bytes[pick(random, [ip, between(random, 12, bytes.length - 1)])] = any(8);
  return { bytes: bytes.subarray(0, sometimes(0.05, between(random, ip, bytes.length))), wireLength };
}

/** Endless pairs of a frame and its input port. `timeout` is the slots', in ticks. */
export function* awkwardTraffic(random, timeout) {
  const flows = Array.from({ length: LIVE_FLOWS }, () => crowdedFlow(random));
  const spread = (bits) => Math.floor(2 ** (random() * bits));
  for (let ticks = 0, flow = flows[0]; ;) {
    if (random() < 0.05) flows[between(random, 0, LIVE_FLOWS - 1)] = crowdedFlow(random);
    if (random() < 0.6) flow = pick(random, flows);
    const untilWrap = CLOCK_PERIOD - (ticks % CLOCK_PERIOD);
    const jumps = [timeout, spread(18), spread(22), spread(32), Math.max(0, untilWrap - spread(16))];
    ticks += random() < 0.15 ? pick(random, jumps) : spread(11) - 1;
    yield [{ ...packetOf(random, flow), ticks }, flow.port];
    // A rival arrives on the last tick of that packet's lease, or on the first after it.
    if (random() < 0.04) {
      ticks += timeout - between(random, 0, 1);
      yield [{ ...packetOf(random, flowInSlot(random, flow.slot, flow.port)), ticks }, flow.port];
    }
  }
}
