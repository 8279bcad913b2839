// Writes packets in each form of capture, straight from the formats' specifications.
import { TICK_SHIFT } from '../../src/traffic/clock.js';
import { Packet } from '../../src/traffic/packet.js';
import { syntheticTraffic } from '../../src/traffic/synthetic.js';
import { readCapture } from '../support/captures.js';

const BILLION = 1_000_000_000n;

/** Synthetic packets at whole microseconds in the middle of their ticks, so that every resolution keeps the tick. */
export function samplePackets(count) {
  const traffic = syntheticTraffic(7);
  return Array.from({ length: count }, () => {
    const { bytes, wireLength, ticks } = traffic.next().value;
    return { bytes, wireLength, nanoseconds: (((BigInt(ticks) << BigInt(TICK_SHIFT)) + 32_768n) / 1000n) * 1000n };
  });
}

/** Fields of `[bytes, value]`. */
function pack(little, ...fields) {
  const parts = fields.map(([size, value]) => {
    const bytes = Buffer.from(
      BigInt.asUintN(8 * size, BigInt(value))
        .toString(16)
        .padStart(2 * size, '0'),
      'hex',
    );
    return little ? bytes.reverse() : bytes;
  });
  return Buffer.concat(parts);
}

export function pcap(packets, { little = true, nano = false, link = 1 } = {}) {
  const words = (...values) => pack(little, ...values.map((value) => [4, value]));
  const records = packets.flatMap(({ bytes, wireLength, nanoseconds }) => [
    words(nanoseconds / BILLION, (nanoseconds % BILLION) / (nano ? 1n : 1000n), bytes.length, wireLength),
    bytes,
  ]);
  const version = pack(little, [2, 2], [2, 4]);
  return Buffer.concat([words(nano ? 0xa1b23c4d : 0xa1b2c3d4), version, words(0, 0, 0xffff, link), ...records]);
}

const padded = (bytes) => Buffer.concat([bytes, Buffer.alloc(-bytes.length & 3)]);

/** One section. Packets go to its interfaces in turn; `resolution` is the byte of if_tsresol. */
export function pcapng(packets, { little = true, interfaces = [{}], blockType = 6 } = {}) {
  const fields = (...list) => pack(little, ...list);
  const block = (type, ...parts) => {
    const body = Buffer.concat(parts.map(padded));
    return Buffer.concat([fields([4, type], [4, body.length + 12]), body, fields([4, body.length + 12])]);
  };
  const option = (code, value) => Buffer.concat([fields([2, code], [2, value.length]), padded(value)]);
  const descriptions = interfaces.map(({ link = 1, resolution = 6, offset = 0 }) =>
    block(
      1,
      fields([2, link], [2, 0], [4, 0]),
      option(2, Buffer.from('eth10')),
      option(9, Buffer.of(resolution)),
      option(14, fields([8, offset])),
      fields([4, 0]),
    ),
  );
  const blocks = packets.map(({ bytes, wireLength, nanoseconds }, index) => {
    if (blockType === 3) return block(3, fields([4, wireLength]), bytes);
    const id = index % interfaces.length;
    const { resolution = 6, offset = 0, wrap = (same) => same } = interfaces[id];
    const perSecond = resolution & 0x80 ? 2n ** BigInt(resolution & 0x7f) : 10n ** BigInt(resolution);
    const time = ((nanoseconds - BigInt(offset) * BILLION) * perSecond) / BILLION;
    const source = blockType === 2 ? fields([2, id], [2, 0]) : fields([4, id]);
    const frame = wrap(bytes);
    return block(blockType, source, fields([4, time >> 32n], [4, time], [4, frame.length], [4, wireLength]), frame);
  });
  const unknown = block(0x0bad, Buffer.from('for another reader'));
  return Buffer.concat([
    block(0x0a0d0d0a, fields([4, 0x1a2b3c4d], [2, 1], [2, 0], [8, -1])),
    ...descriptions,
    unknown,
    ...blocks,
  ]);
}

const before = (hex, bytes) => Buffer.concat([Buffer.from(hex, 'hex'), bytes]);
const etherType = (frame) => frame.toString('hex', 12, 14);

/** Each link layer's type, and how an Ethernet frame looks in it. */
export const LINK_FORMS = {
  'a VLAN tag': { link: 1, wrap: (frame) => before(`${frame.toString('hex', 0, 12)}81000005`, frame.subarray(12)) },
  'two VLAN tags': {
    link: 1,
    wrap: (frame) => before(`${frame.toString('hex', 0, 12)}88a8000781000005`, frame.subarray(12)),
  },
  'Linux cooked headers': { link: 113, wrap: (frame) => before('0000000100060200000000010000', frame.subarray(12)) },
  'Linux cooked headers of version 2': {
    link: 276,
    wrap: (frame) => before(`${etherType(frame)}000000000002000100060200000000010000`, frame.subarray(14)),
  },
  'raw IP': { link: 101, wrap: (frame) => frame.subarray(14) },
  'loopback headers': {
    link: 0,
    wrap: (frame) => before(etherType(frame) === '0800' ? '02000000' : '1e000000', frame.subarray(14)),
  },
};

/** All that the features are made from, as a line for each packet. */
export async function readPackets(path, warn = expectNoWarning) {
  const [packet, lines] = [new Packet(), []];
  await readCapture(path, warn, (frame) => {
    const kind = packet.parse(frame);
    lines.push(kind === 'flow' ? `${frame.ticks} ${packet.key.id()} ${packet.header}` : kind);
  });
  return lines;
}

function expectNoWarning(message) {
  throw new Error(`unexpected warning: ${message}`);
}
