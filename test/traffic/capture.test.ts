import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../src/common/errors.js';
import { openCapture } from '../../src/traffic/capture.js';
import { timestampToTicks } from '../../src/traffic/clock.js';
import { ethernetFrame } from '../../src/traffic/frame.js';
import { Packet } from '../../src/traffic/packet.js';
import { scratchFolder } from '../support/cli.js';
import { damaged } from '../support/damage.js';
import { hasProgram } from '../support/programs.js';
import { LINK_FORMS, pcap, pcapng, readPackets, samplePackets } from './capture-forms.js';

// More than one chunk of the reader's, so that records lie across their ends.
const packets = samplePackets(4000);
const few = packets.slice(0, 12);
const parser = new Packet();
const expected = packets.map(({ bytes, nanoseconds }) => {
  parser.parse(ethernetFrame(bytes, 0));
  return `${nanoseconds >> 16n} ${parser.key.id()} ${parser.header}`;
});

function saved(bytes, folder = scratchFolder()) {
  const path = join(folder, 'capture');
  writeFileSync(path, bytes);
  return path;
}

const withBytes = (change) => packets.map((packet) => ({ ...packet, bytes: change(packet.bytes) }));

describe('a capture gives the same packets', () => {
  const interfaces = [
    { resolution: 9 },
    { resolution: 0x80 | 20, ...LINK_FORMS['raw IP'] },
    { resolution: 12, offset: 1_699_999_000, ...LINK_FORMS['Linux cooked headers'] },
  ];
  const forms = {
    pcap: () => pcap(packets),
    'big-endian pcap': () => pcap(packets, { little: false }),
    'nanosecond pcap': () => pcap(packets, { nano: true }),
    'big-endian nanosecond pcap': () => pcap(packets, { little: false, nano: true }),
    pcapng: () => pcapng(packets),
    'big-endian pcapng': () => pcapng(packets, { little: false }),
    'pcapng with interfaces of other links, resolutions and offsets': () => pcapng(packets, { interfaces }),
    'pcapng of obsolete packet blocks': () => pcapng(packets, { interfaces, blockType: 2 }),
    'two pcapng sections of unlike byte order': () =>
      Buffer.concat([pcapng(packets.slice(0, 99), { interfaces }), pcapng(packets.slice(99), { little: false })]),
    'gzipped pcap': () => gzipSync(pcap(packets)),
    'gzipped pcapng': () => gzipSync(pcapng(packets)),
    'pcap with payloads': () => pcap(withBytes((bytes) => Buffer.concat([bytes, Buffer.alloc(200, 0xee)]))),
  };
  test.each(Object.keys(forms))('as %s', async (form) => {
    expect(await readPackets(saved(forms[form]()))).toEqual(expected);
  });

  test.each(Object.keys(LINK_FORMS))('with %s', async (form) => {
    const { link, wrap } = LINK_FORMS[form];
    expect(await readPackets(saved(pcap(withBytes(wrap), { link })))).toEqual(expected);
  });

  test('in simple packet blocks, except for their times', async () => {
    const untimed = expected.map((line) => line.replace(/^\d+/, '0'));
    expect(await readPackets(saved(pcapng(packets, { blockType: 3 })))).toEqual(untimed);
  });
});

describe.skipIf(!hasProgram('editcap'))('what Wireshark’s tools write gives the same packets', () => {
  test.each([
    '-F pcap',
    '-F nsecpcap',
    '-F modpcap',
    '-F pcapng',
    '-F pcapng -a 3:odd --capture-comment note',
    '-F pcapng -T rawip -C 14',
    '-F pcap -s 70',
  ])('editcap %s', async (flags) => {
    const source = saved(pcap(packets, { nano: true }));
    execFileSync('editcap', [...flags.split(' '), source, `${source}.out`]);
    expect(await readPackets(`${source}.out`)).toEqual(expected);
  });

  test('mergecap, from interfaces of unlike links and resolutions', async () => {
    const { link, wrap } = LINK_FORMS['Linux cooked headers'];
    const even = saved(
      pcap(
        packets.filter((_, at) => at % 2 === 0),
        { nano: true },
      ),
    );
    const odd = saved(
      pcap(
        withBytes(wrap).filter((_, at) => at % 2 === 1),
        { link },
      ),
    );
    execFileSync('mergecap', ['-F', 'pcapng', '-I', 'none', '-w', `${even}.out`, even, odd]);
    expect((await readPackets(`${even}.out`)).sort()).toEqual(expected.toSorted());
  });
});

test('a record longer than a chunk is read whole', async () => {
  const long = { ...few[1], bytes: Buffer.concat([few[1].bytes], 1_500_000) };
  expect(await readPackets(saved(pcap(few.with(1, long))))).toEqual(expected.slice(0, few.length));
});

test('captures that are open together keep their own frames, and progress counts the files’ own bytes', async () => {
  const files = [pcap(packets), gzipSync(pcapng(packets.toReversed()), { level: 0 })];
  const bytesRead = [0, 0];
  const readers = files.map((bytes, at) => openCapture(saved(bytes), expect.fail, (more) => (bytesRead[at] += more)));
  const ids = [[], []];
  for (let chunks; !chunks?.every(({ done }) => done);) {
    chunks = [await readers[0].next(), await readers[1].next()];
    chunks.forEach(({ value: cursor }, at) => {
      while (cursor?.next()) ids[at].push(parser.parse(cursor.frame) && String(parser.key.id()));
    });
  }
  const wanted = expected.map((line) => line.split(' ')[1]);
  expect(ids).toEqual([wanted, wanted.toReversed()]);
  expect(bytesRead).toEqual(files.map(({ length }) => length));
});

describe('time', () => {
  test('becomes ticks exactly', () => {
    const property = fc.property(fc.nat(2 ** 32 - 1), fc.nat(1e9 - 1), (seconds, nanoseconds) => {
      const exact = (BigInt(seconds) * 1_000_000_000n + BigInt(nanoseconds)) >> 16n;
      expect(timestampToTicks(seconds, nanoseconds)).toBe(Number(exact));
    });
    fc.assert(property, { numRuns: 1000 });
  });

  test('waits for a packet that is out of order, and carries on where another recording is joined on', async () => {
    const timed = [90_000, 90_010, 90_005, 90_020, 100, 130].map((ticks) => ({
      ...packets[0],
      nanoseconds: BigInt(ticks) << 16n,
    }));
    const lines = await readPackets(saved(pcap(timed, { nano: true })));
    expect(lines.map((line) => parseInt(line))).toEqual([90_000, 90_010, 90_010, 90_020, 90_020, 90_050]);
  });
});

describe('a damaged capture', () => {
  test.each([
    ['pcap', () => pcap(few).subarray(0, -5)],
    ['pcapng', () => pcapng(few).subarray(0, -5)],
    ['gzip', () => gzipSync(pcap(few), { level: 0 }).subarray(0, -20)],
  ])('is used with a warning if its %s ends within the last packet', async (_, bytes) => {
    const warnings = [];
    expect(await readPackets(saved(bytes()), (line) => warnings.push(line))).toEqual(expected.slice(0, 11));
    expect(warnings).toEqual([expect.stringMatching(/capture: cut off in its last packet; using the 11/)]);
  });

  test.each([
    ['expected a pcap or pcapng capture, found no bytes', Buffer.alloc(0)],
    ['expected a pcap or pcapng capture', Buffer.from('file,label\nfirst.pcap,camera\n')],
    ['cut off before its first packet', pcap(few).subarray(0, 50)],
    ['link type 127 is not supported', pcap(few, { link: 127 })],
    ['damaged: a packet claims 4294967295 bytes (after packet 12)', Buffer.concat([pcap(few), Buffer.alloc(16, 0xff)])],
    ['damaged: a block claims 0 bytes', Buffer.concat([pcapng(few), Buffer.alloc(12)])],
    ['damaged gzip data', gzipSync(pcap(few)).fill(0xff, 10, 20)],
  ])('is refused with "%s"', async (message, bytes) => {
    const path = saved(bytes);
    await expect(readPackets(path)).rejects.toThrow(InputError);
    await expect(readPackets(path)).rejects.toThrow(`${path}: ${message}`);
  });

  test('is refused by name if it is missing or a folder', async () => {
    const folder = scratchFolder();
    await expect(readPackets(join(folder, 'none'))).rejects.toThrow('none: no such file or folder');
    await expect(readPackets(folder)).rejects.toThrow('expected a file, found a folder');
  });

  test('either gives packets at rising times or an input error', async () => {
    const folder = scratchFolder();
    const files = fc.oneof(...[pcap(few), pcapng(few), gzipSync(pcapng(few))].map(damaged));
    const property = fc.asyncProperty(files, async (bytes) => {
      const result = await readPackets(saved(bytes, folder), () => {}).catch((error) => error);
      if (result instanceof Error) return void expect(result).toBeInstanceOf(InputError);
      const times = result.filter((line) => line.includes(' ')).map((line) => Number(line.split(' ')[0]));
      expect(times.every((ticks, at) => Number.isSafeInteger(ticks) && ticks >= (times[at - 1] ?? 0))).toBe(true);
    });
    await fc.assert(property, { numRuns: 1500 });
  });
});
