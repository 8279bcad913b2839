import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { buildPacket } from '../../src/traffic/build-packet.js';
import { HEADER_FEATURES } from '../../src/traffic/features.js';
import { FlowIndex, NOT_FOUND } from '../../src/traffic/flow-index.js';
import { FlowKey } from '../../src/traffic/flow-key.js';
import { ethernetFrame } from '../../src/traffic/frame.js';
import { Packet } from '../../src/traffic/packet.js';

const TCP = { src: '192.0.2.1', dst: '198.51.100.2', srcPort: 40_000, dstPort: 443, protocol: 6 };
const UDP6 = { src: '2001:db8::1', dst: '2001:db8::2', srcPort: 5353, dstPort: 53, protocol: 17 };

function parsed(spec, packet = new Packet()) {
  const kind = packet.parse(ethernetFrame(buildPacket(spec).bytes, 0));
  const present = HEADER_FEATURES.map((name, at) => [name, packet.header[at]]).filter(([, value]) => value);
  return kind === 'flow' ? { flow: packet.key.toFlow(), ...Object.fromEntries(present) } : kind;
}

describe('the parser', () => {
  test('finds TCP behind IP options', () => {
    const spec = { ...TCP, length: 900, ttl: 61, ipOptionWords: 3, tcpFlags: 0x52, tcpWindow: 501, tcpHeaderLength: 8 };
    expect(parsed(spec)).toEqual({
      ...{ flow: TCP, ip_len: 900, ttl: 61, protocol: 6, ip_header_len: 32, src_port: 40_000, dst_port: 443 },
      ...{ tcp_window: 501, tcp_header_len: 8, syn: 1, ack: 1, ece: 1 },
    });
  });

  test('counts the IPv6 header in the length, and keeps nothing of the packet before', () => {
    const packet = new Packet();
    parsed({ ...TCP, tcpFlags: 0xff, tcpWindow: 9 }, packet);
    expect(parsed({ ...UDP6, length: 140 }, packet)).toEqual({
      ...{ flow: UDP6, ip_len: 140, ttl: 64, protocol: 17, ip_header_len: 40 },
      ...{ src_port: 5353, dst_port: 53, udp_len: 100 },
    });
  });

  test('gives no flow to fragments, to other protocols, or to IPv6 where the pipeline has none', () => {
    expect([0x2000, 0x0001].map((fragment) => parsed({ ...TCP, fragment }))).toEqual(['fragment', 'fragment']);
    expect(parsed({ ...TCP, fragment: 0x4000 })).toMatchObject({ flow: TCP });
    expect(parsed({ ...UDP6, protocol: 44 })).toBe('fragment');
    expect(parsed({ ...TCP, protocol: 1 })).toBe('other');
    expect(parsed(UDP6, new Packet(false))).toBe('other');
  });

  test.each([
    [TCP, 14 + 20 + 16],
    [{ ...UDP6, vlans: [3] }, 18 + 40 + 8],
  ])('reads nothing past the end of a frame that is cut short', (spec, needed) => {
    const frame = ethernetFrame(buildPacket(spec).bytes, 0);
    for (let end = 0; end <= needed; end++)
      expect(new Packet().parse({ ...frame, end })).toBe(end < needed ? 'other' : 'flow');
  });
});

const flows = fc.oneof(
  ...[fc.ipV4(), fc.ipV6().filter((address) => !address.includes('.'))].map((address) =>
    fc.record({ src: address, dst: address, srcPort: fc.nat(65_535), dstPort: fc.nat(65_535), protocol: fc.nat(255) }),
  ),
);

describe('the hashes', () => {
  // The catalogues' check values are for the bytes of "123456789". CRC-16/ARC starts at zero, so leading zeros change nothing.
  test('pick the slot by CRC-16/ARC', () => {
    const flow = { src: '0.0.0.0', dst: '49.50.51.52', srcPort: 0x3536, dstPort: 0x3738, protocol: 0x39 };
    expect(FlowKey.of(flow).slotHash()).toBe(0xbb3d);
    expect(FlowKey.of({ ...flow, src: '::', dst: '::3132:3334' }).slotHash()).toBe(0xbb3d);
  });

  test('name the owner by zlib’s CRC-32 of addresses, ports and protocol', () => {
    expect(FlowKey.of(TCP).id()).toBe(crc32(Buffer.from('c0000201c63364029c4001bb06', 'hex')));
    const address = (last) => `20010db8${last.padStart(24, '0')}`;
    expect(FlowKey.of(UDP6).id()).toBe(crc32(Buffer.from(`${address('1')}${address('2')}14e9003511`, 'hex')));
  });
});

test('a flow index behaves as a map whose numbers are dense', () => {
  const steps = fc.array(fc.tuple(fc.nat(299), fc.integer({ min: 0, max: 2 })), { minLength: 600, maxLength: 900 });
  const pool = fc.sample(flows, 300).map(FlowKey.of);
  const property = fc.property(steps, (list) => {
    const [index, known, reused] = [new FlowIndex(), new Map(), new FlowKey()];
    let most = 0;
    for (const [which, action] of list) {
      // An IPv4 key holds leftovers of the IPv6 one before it.
      reused.words.set(pool[which].words.subarray(0, pool[which].usedWords));
      const name = JSON.stringify(reused.toFlow());
      if (index.find(reused) !== (known.get(name) ?? NOT_FOUND)) return false;
      if (action > 0) known.set(name, index.numberOf(reused));
      else if (known.has(name)) index.remove(known.get(name));
      if (action === 0) known.delete(name);
      most = Math.max(most, known.size);
    }
    expect(index.size).toBe(known.size);
    expect(Math.max(...known.values())).toBeLessThan(most);
    const stored = [...known.values()].map((number) => JSON.stringify(index.keyOf(number, reused).toFlow()));
    expect(stored).toEqual([...known.keys()]);
  });
  fc.assert(property, { numRuns: 20 });
});

test('a cleared flow index knows no flow, and numbers from 0 again', () => {
  const [index, pool] = [new FlowIndex(), fc.sample(flows, 300).map(FlowKey.of)];
  const numbers = pool.map((key) => index.numberOf(key));
  index.remove(numbers[0]);
  index.clear();
  expect(new Set(pool.map((key) => index.find(key)))).toEqual(new Set([NOT_FOUND]));
  expect(pool.map((key) => index.numberOf(key))).toEqual(numbers);
});
