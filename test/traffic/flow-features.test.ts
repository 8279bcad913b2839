import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { buildPacket } from '../../src/traffic/build-packet.js';
import { FLOW_FEATURES, HEADER_FEATURES, isTimeFeature, shiftWindow, storedAs } from '../../src/traffic/features.js';
import { FlowFeatures } from '../../src/traffic/flow-features.js';
import { FlowIndex } from '../../src/traffic/flow-index.js';
import { ethernetFrame } from '../../src/traffic/frame.js';
import { Packet } from '../../src/traffic/packet.js';
import { readCapture } from '../support/captures.js';
import { scratchFolder } from '../support/cli.js';
import { hasProgram } from '../support/programs.js';
import { hasShared, shared } from '../support/shared.js';

const run = promisify(execFile);
const FLAGS = { syn: 1, ack: 4, psh: 3, fin: 0, rst: 2, ece: 6 };
const WINDOWS = [shiftWindow(16), shiftWindow(20), shiftWindow(28), { high: 31, low: 27, saturate: false }];
const FEATURES = FLOW_FEATURES.filter((name) => storedAs(name) === name).flatMap((name) =>
  isTimeFeature(name) ? WINDOWS.map((window) => ({ name, window })) : { name },
);

/** The flow features by their definitions: at full width, and only then cut to size. */
class PlainFlow {
  values = { len_min: Infinity, udp_len_min: Infinity, iat_min: Infinity, iat_max: 0, duration: 0 };

  add({ ticks, length, udpLength, flags }) {
    const { values } = this;
    const take = (name, combine, value) => (values[name] = combine(values[name] ?? 0, value));
    const plus = (a, b) => a + b;
    take('len_min', Math.min, length);
    take('len_max', Math.max, length);
    take('len_total', plus, length);
    take('udp_len_min', Math.min, udpLength);
    take('udp_len_max', Math.max, udpLength);
    for (const [flag, bit] of Object.entries(FLAGS)) take(`${flag}_count`, plus, (flags >> bit) & 1);
    if (this.last !== undefined) {
      take('iat_min', Math.min, ticks - this.last);
      take('iat_max', Math.max, ticks - this.last);
      take('duration', plus, ticks - this.last);
    }
    this.last = ticks;
    return this;
  }

  features() {
    return FEATURES.map(({ name, window }) => {
      if (!window) return Math.min(this.values[name], name.endsWith('_count') ? 255 : 65_535);
      const [units, span] = [
        Math.floor(this.values[name] / 2 ** (window.low - 16)),
        2 ** (window.high - window.low + 1),
      ];
      return window.saturate ? Math.min(units, span - 1) : units === Infinity ? span - 1 : units % span;
    });
  }
}

/** Returns a function that gives a frame's header and flow features, as Jewel works them out. */
function tracker() {
  const [packet, flows, state] = [new Packet(), new FlowIndex(), new FlowFeatures(FEATURES, 1)];
  return (frame) => {
    packet.parse(frame);
    const known = flows.size;
    const flow = flows.numberOf(packet.key);
    if (flow === known) state.start(flow, packet);
    else state.update(flow, packet);
    return [...packet.header, ...FEATURES.map((_, at) => state.value(flow, at))];
  };
}

test('flow features saturate or wrap as their definitions say, even as the clock wraps', () => {
  const gap = fc.oneof(fc.nat(50), fc.nat(70_000), fc.nat(2 ** 23));
  const step = fc.record({ gap, length: fc.integer({ min: 40, max: 65_535 }), tcpFlags: fc.nat(255) });
  const steps = fc.oneof(fc.array(step, { minLength: 1 }), fc.array(step, { minLength: 500, maxLength: 500 }));
  const property = fc.property(steps, fc.constantFrom(6, 17), (list, protocol) => {
    const [track, plain] = [tracker(), new PlainFlow()];
    const flow = { src: '192.0.2.1', dst: '192.0.2.2', srcPort: 1, dstPort: 2, protocol };
    let ticks = 2 ** 32 - 40;
    return list.every(({ gap, length, tcpFlags }) => {
      ticks += gap;
      const found = track(ethernetFrame(buildPacket({ ...flow, length, tcpFlags }).bytes, ticks));
      plain.add({ ticks, length, udpLength: protocol === 6 ? 0 : length - 20, flags: protocol === 6 ? tcpFlags : 0 });
      return found.slice(HEADER_FEATURES.length).join() === plain.features().join();
    });
  });
  fc.assert(property, { numRuns: 40 });
});

const FIELDS = `frame.time_epoch ip.src ip.dst ip.len ip.ttl ip.proto ip.hdr_len tcp.srcport tcp.dstport udp.srcport
  udp.dstport tcp.window_size_value tcp.hdr_len udp.length tcp.flags`.split(/\s+/);

/** One run for all files, as tshark is slow to start. */
async function tsharkRows(files) {
  const joined = join(scratchFolder(), 'joined.pcap');
  await run('mergecap', ['-a', '-F', 'pcap', '-w', joined, ...files]);
  const quick = ['-n', '-o', 'tcp.analyze_sequence_numbers:FALSE', '-o', 'tcp.desegment_tcp_streams:FALSE'];
  const output = ['-T', 'fields', '-E', 'occurrence=f', ...FIELDS.flatMap((field) => ['-e', field])];
  const { stdout } = await run('tshark', ['-r', joined, ...quick, ...output], { maxBuffer: 2 ** 28 });
  return stdout.split('\n').slice(0, -1);
}

function featuresFromFields(line, flows) {
  const [time, src, dst, ...numbers] = line.split('\t');
  const [length, ttl, protocol, ipHeader, ...transport] = numbers.map(Number);
  const [tcpSrc, tcpDst, udpSrc, udpDst, window, tcpHeader, udpLength, flags] = transport;
  const ports = [tcpSrc + udpSrc, tcpDst + udpDst];
  const name = [src, dst, protocol, ports].join();
  const ticks = Number(BigInt(time.replace('.', '')) >> 16n);
  const flow = (flows.get(name) ?? new PlainFlow()).add({ ticks, length, udpLength, flags });
  flows.set(name, flow);
  const flagBits = Object.values(FLAGS).map((bit) => (flags >> bit) & 1);
  return [length, ttl, protocol, ipHeader, ...ports, window, tcpHeader / 4, udpLength, ...flagBits, ...flow.features()];
}

describe.skipIf(!hasShared || !hasProgram('tshark'))('features equal those derived from tshark’s fields', () => {
  test.each([
    ['android-apps', 50_678],
    ['iot-sentinel', 182_256],
  ])('on every packet of %s', async (task, packets) => {
    const folder = shared(`traffic/${task}`);
    const names = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.pcap'));
    const files = names.map((name) => join(folder, name));
    const rows = await tsharkRows(files);
    let compared = 0;
    for (const file of files) {
      const [track, flows] = [tracker(), new Map()];
      await readCapture(file, expect.fail, (frame) => {
        const [ours, theirs] = [track(frame).join(), featuresFromFields(rows[compared++], flows).join()];
        if (ours !== theirs) expect(ours, file).toBe(theirs);
      });
    }
    expect([compared, rows.length]).toEqual([packets, packets]);
  });
});
