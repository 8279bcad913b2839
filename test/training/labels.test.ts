import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { buildPacket } from '../../src/traffic/build-packet.js';
import { ethernetFrame } from '../../src/traffic/frame.js';
import { readLabels } from '../../src/training/labels.js';
import { parseMac } from '../../src/training/labels/addresses.js';
import { readFlows } from '../../src/training/read-flows.js';
import { Coverage, describeCoverage, readTrace } from '../../src/training/traces.js';
import { writePcap } from '../support/captures.js';
import { scratchFolder } from '../support/cli.js';

const QUERY = { src: '10.0.0.1', dst: '192.0.2.9', srcPort: 40000, dstPort: 53, protocol: 17 };
const REPLY = { src: '192.0.2.9', dst: '10.0.0.1', srcPort: 53, dstPort: 40000, protocol: 17 };

function frameOf({ macs, ...spec }, ticks) {
  const { bytes } = buildPacket({ ...QUERY, ...spec });
  if (macs) bytes.write(macs.to + macs.from, 'hex');
  return ethernetFrame(bytes, ticks);
}

/** Each file is a text, or the packets of a capture. */
function folderWith(files) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content === 'string') writeFileSync(path, content);
    else writePcap(path, content.map(frameOf));
  }
  return folder;
}

async function labelsOf(list, options = {}) {
  const [found, warnings] = [[], []];
  const warn = (message) => warnings.push(message);
  const { labels, traces } = await readLabels(list, options, warn);
  const coverage = new Coverage(labels);
  for (const trace of traces) await readTrace(trace, coverage, warn, (_frame, _packet, at) => found.push(labels[at]));
  return { found, warnings, coverage: coverage.report() };
}

function byTable(table, packets, options = {}) {
  const folder = folderWith({ 'labels.csv': table, 'all.pcap': packets });
  return labelsOf(join(folder, 'labels.csv'), { captures: [folder], ...options });
}

describe('labels for whole captures', () => {
  test('come from a list as a spreadsheet saves it, with accents, spaces and backslashes', async () => {
    const folder = folderWith({
      'list.csv': '\uFEFFLab runs\r\n\r\nLabel;File\r\nCafe\u0301 TV;"runs\\cafe\u0301 1.pcap"\r\nphone; b.pcap\r\n',
      'runs/café 1.pcap': [{}],
      'b.pcap': [{}, {}],
    });
    expect((await labelsOf(join(folder, 'list.csv'))).found).toEqual(['Café TV', 'phone', 'phone']);
  });

  test('come from a folder for each class, past notes and hidden files', async () => {
    const folder = folderWith({
      'a/x/1.pcap': [{}],
      'a/._1.pcap': 'x',
      'a/notes.txt': 'x',
      'b c/1.PCAP': [{}],
      README: 'x',
    });
    expect((await labelsOf(folder)).found).toEqual(['a', 'b c']);
  });

  test('warn of two spellings of one name, and of a label to ignore that is not there', async () => {
    const folder = folderWith({ 'l.csv': 'file,label\na.pcap,Camera\nb.pcap,camera', 'a.pcap': [{}], 'b.pcap': [] });
    const { warnings } = await labelsOf(join(folder, 'l.csv'), { ignoreLabel: ['router'] });
    expect(warnings.join('\n')).toMatch(/no label "router".*\n.*"Camera" and "camera".*\n.*b.pcap: holds no packets/);
  });

  test('restart flows with each file, unless the files are one trace', async () => {
    const list = join(
      folderWith({ 'l.csv': 'file,label\n1.pcap,a\n2.pcap,a', '1.pcap': [{}, {}], '2.pcap': [{}] }),
      'l.csv',
    );
    const read = async (options) => (await readFlows(await readLabels(list, options, fail), { head: 3 }, fail)).dataset;
    const fail = (message) => expect.fail(message);
    expect([...(await read({})).flows.packets]).toEqual([2, 1]);
    const joined = await read({ oneTrace: true });
    expect([...joined.flows.packets]).toEqual([3]);
    expect([...joined.source.log.now]).toEqual([0, 1, 1]);
  });
});

describe('labels by address', () => {
  test('take a MAC address in any usual spelling', () => {
    const spellings = (bytes) => {
      const pairs = bytes.map((byte) => byte.toString(16).padStart(2, '0'));
      const bare = bytes.map((byte) => byte.toString(16)).join(':');
      return [
        ...[':', '-', ' ', ''].map((mark) => pairs.join(mark)),
        pairs.join('').replace(/(.{4})(?!$)/g, '$1.'),
        bare,
      ];
    };
    fc.assert(
      fc.property(fc.array(fc.nat(255), { minLength: 6, maxLength: 6 }), (bytes) => {
        for (const text of spellings(bytes))
          expect([parseMac(text), parseMac(text.toUpperCase())]).toEqual([bytes, bytes]);
      }),
    );
    expect(['192.168.100.200', 'aa:bb:cc:dd:ee', 'a::b:c:d:e'].map(parseMac)).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  });

  test('give a gateway’s packets to the device behind it, once the gateway is ignored', async () => {
    const [camera, gateway] = ['aabbcc000001', 'aabbcc0000fe'];
    const table = 'List of Devices,MAC ADDRESS\nCamera,AA-BB-CC-00-00-01\nGateway,aabb.cc00.00fe';
    const packets = [{ macs: { from: camera, to: gateway } }, { macs: { from: gateway, to: camera } }];
    expect((await byTable(table, packets)).found).toEqual(['Camera', 'Gateway']);
    expect((await byTable(table, packets, { ignoreLabel: ['Gateway'] })).found).toEqual(['Camera', 'Camera']);
  });

  test('prefer the longest prefix at either end, and report who stayed unlabelled', async () => {
    const table = 'address,label\n10.0.0.0/8,lan\n10.0.0.1,server\n2001:db8::/32,six\n172.16.0.1,silent';
    const stranger = { src: '198.51.100.7' };
    const six = { src: '2001:db8::1', dst: '2001:db9::1' };
    const packets = [
      {},
      REPLY,
      { src: '10.1.1.1' },
      { src: '10.1.1.1', dst: '10.0.0.1' },
      six,
      stranger,
      { protocol: 1 },
    ];
    const { found, coverage } = await byTable(table, packets);
    expect(found).toEqual(['server', 'server', 'lan', 'server', 'six', undefined, undefined]);
    expect(describeCoverage(coverage)).toEqual([
      '1 of 6 packets have no label; most came from 198.51.100.7 (1)',
      'packets that get no class, as fragments or neither TCP nor UDP: 1',
      'no packet has the label silent',
    ]);
  });
});

describe('labels by 5-tuple', () => {
  const packets = [QUERY, REPLY, { srcPort: 1 }];

  test.each([
    [
      'CICFlowMeter',
      'Flow ID, Source IP, Source Port, Destination IP, Destination Port, Protocol, Flow Duration, Label\nx,10.0.0.1,40000,192.0.2.9,53,17,3,Scan\nx,8.6.0.1,0,8.0.6.4,0,0,3,Other',
    ],
    [
      'Zeek',
      '#separator \\x09\n#fields\tts\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\tproto\tlabel\n#types\ttime\taddr\tport\taddr\tport\tenum\tstring\n1.5\t10.0.0.1\t40000\t192.0.2.9\t53\tudp\tScan\n#close\tnow',
    ],
    [
      'IoT-23',
      '#fields\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\tproto\ttunnel_parents   label   detailed-label\n10.0.0.1\t40000\t192.0.2.9\t53\tudp\t-   Scan   PortScan',
    ],
  ])('cover both directions in the style of %s', async (_style, table) => {
    expect((await byTable(table, packets)).found).toEqual(['Scan', 'Scan', undefined]);
  });

  test('leave out a 5-tuple that has two labels, and say so', async () => {
    const rows = [
      '10.0.0.1,192.0.2.9,40000,53,udp,a',
      '10.0.0.1,192.0.2.9,40000,53,udp,b',
      '192.0.2.9,10.0.0.1,53,40000,UDP,c',
    ];
    const { found, warnings } = await byTable(
      `src_ip,dst_ip,src_port,dst_port,protocol,label\n${rows.join('\n')}`,
      packets,
    );
    expect(found).toEqual([undefined, 'c', undefined]);
    expect(warnings[0]).toContain('1 of its 5-tuples');
  });
});

test.each([
  ['file,label\nmissing.pcap,a', /l.csv:2: .*missing.pcap: no such file/],
  ['file,label\na.pcap,', /l.csv:2: expected a label/],
  ['file,label\na.pcap,x\n./a.pcap,y', /l.csv:3: .* is already labelled x/],
  ['file,label\n', /expected at least one labelled row/],
  ['what,ever\n1,2', /expected a header line with the columns file,label/],
  ['ip,label\n10.0.0.1,a', /name their captures with --captures/],
  ['ip,label\n10.0.1,a', /l.csv:2: expected a MAC address, an IP address or a prefix, found "10.0.1"/],
  ['ip,label\n10.0.0.0/33,a', /found "10.0.0.0\/33"/],
  ['src,dst,sport,dport,proto,label\n10.0.0.1,10.0.0.2,1,70000,6,a', /l.csv:2: expected a port/],
  ['ip.len,ip.ttl,srcport,Label\n1,2,3,a', /holds feature rows/],
])('a wrong list is refused with its cause: %j', async (table, message) => {
  await expect(labelsOf(join(folderWith({ 'l.csv': table, 'a.pcap': [{}] }), 'l.csv'))).rejects.toThrow(message);
});
