import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readModel } from '../../src/forest/model.js';
import { fitProblems } from '../../src/pipeline/fit.js';
import { codeForest } from '../../src/pipeline/forest-code.js';
import { readProfile } from '../../src/pipeline/profile.js';
import { buildPacket } from '../../src/traffic/build-packet.js';
import { ethernetFrame } from '../../src/traffic/frame.js';
import { writePcap, writeSyntheticCaptures } from '../support/captures.js';
import { JEWEL, jewel, ROOT, scratchFolder } from '../support/cli.js';

const QUICK = ['--n', '3', '--threads', '1'];

function workspace(files = {}) {
  const cwd = scratchFolder();
  writeSyntheticCaptures(cwd, { packets: 5000 });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const run = (...args) => jewel(args, { cwd });
  return { cwd, run, model: (name = 'm.json') => readModel(join(cwd, name)) };
}

describe('jewel train', () => {
  test('writes a model that loads and classifies other traffic, and a report in which labels stay text', async () => {
    const { cwd, run, model } = workspace();
    const rename = (list) => writeFileSync(list, readFileSync(list, 'utf8').replace(',web', ',<b>wéb</b>'));
    rename(join(cwd, 'list.csv'));
    rename(writeSyntheticCaptures(join(cwd, 'other'), { seed: 2, packets: 5000 }));
    const trained = await run('train', 'list.csv', '-o', 'm.json', '--report', 'r.html', '--seed', '7', '--json');
    expect(trained).toMatchObject({ status: 0, stderr: '' });
    expect(JSON.parse(trained.stdout)).toMatchObject({ profile: 'standard', coverage: { labelledPackets: 5000 } });
    expect((await model()).origin).toMatchObject({ seed: 7, data: { sha256: expect.stringMatching(/^[\da-f]{64}$/) } });
    const scored = await run('evaluate', 'm.json', 'other/list.csv', '--profile', 'standard', '--json');
    expect(JSON.parse(scored.stdout).f1.mean).toBeGreaterThan(0.9);
    const page = readFileSync(join(cwd, 'r.html'), 'utf8');
    expect(page).toContain('picked</text>');
    expect(page).toContain('wéb');
    expect(page).not.toContain('<b>wéb');
  });

  test('learns the same trees from `jewel features` as from the captures', async () => {
    const { cwd, run, model } = workspace();
    writeFileSync(join(cwd, 'rows.csv'), (await run('features', 'list.csv', '--n', '3')).stdout);
    const fixed = ['--method', 'paper', '--trees', '3', '--depth', '9', '--leaves', '41', '--shift', '16', ...QUICK];
    const one = ['--features', 'duration', ...fixed];
    await Promise.all([
      run('train', 'list.csv', '-o', 'm.json', ...one),
      run('train', 'rows.csv', '-o', 'rows.json', ...one),
    ]);
    const { trees, ...rest } = await model('rows.json');
    expect(trees).toEqual((await model()).trees);
    expect(trees[0].nodes.length).toBeGreaterThan(20);
    expect(rest).toMatchObject({ mode: 'joint', n: 3 });
  });

  test('refuses rows whose times were written in another unit, as `jewel predict` does', async () => {
    const { cwd, run } = workspace();
    writeFileSync(join(cwd, 'rows.csv'), (await run('features', 'list.csv', '--shift', '20')).stdout);
    const refusal = {
      status: 2,
      stderr: expect.stringContaining('was written with --shift 20, but is needed with --shift 16'),
    };
    expect(await run('train', 'rows.csv', '-o', 'm.json', ...QUICK)).toMatchObject(refusal);
    expect(await run('predict', join(ROOT, 'config/demo/first.json'), 'rows.csv')).toMatchObject(refusal);
  });

  test('reads the authors’ feature table, with its times in nanoseconds', async () => {
    const flows = Array.from({ length: 40 }, (_, port) => {
      const [id, label] = [`10.0.0.1 10.0.0.2 ${port} 80 6`, port % 2 ? 'slow' : 'fast'];
      return `${id},60,64,-1,-1,${label}\n${id},60,64.0,2,${port % 2 ? '2000000000.0' : '1e6'},${label}\n`;
    });
    const { run, model } = workspace({
      'a.csv': `Flow ID,ip.len,ip.ttl,Packet Count,Flow Duration,Label\n${flows.join('')}`,
    });
    expect(await run('train', 'a.csv', '-o', 'm.json', '--threads', '1')).toMatchObject({ status: 0 });
    const { mode, n, features, trees } = await model();
    expect({ mode, n, features }).toMatchObject({
      mode: 'joint',
      n: 2,
      features: [{ name: 'duration', window: { low: 16 } }],
    });
    // The roundest cut between 1 ms and 2 s, which are 15 and 30,517 units.
    expect(trees[0].nodes).toContainEqual(expect.objectContaining({ threshold: 16_383 }));
  });

  test('learns nothing from IPv6 for a profile that has none', async () => {
    const { cwd, run, model } = workspace({ 'mixed.csv': 'file,label\nweb.pcap,web\ndns.pcap,dns\nsix.pcap,six' });
    const six = (srcPort) => buildPacket({ src: '2001:db8::1', dst: '2001:db8::2', srcPort, dstPort: 7, protocol: 17 });
    writePcap(
      join(cwd, 'six.pcap'),
      Array.from({ length: 500 }, (_, port) => ethernetFrame(six(port).bytes, port)),
    );
    const votesForSix = async (profile) => {
      const { stderr } = await run('train', 'mixed.csv', '-o', 'm.json', '--profile', profile, ...QUICK);
      const { labels, trees } = await model();
      return [
        trees[0].nodes.some(({ label }) => labels[label] === 'six'),
        stderr.includes('IPv6 packets are left out'),
      ];
    };
    expect([await votesForSix('standard'), await votesForSix('compact')]).toEqual([
      [true, false],
      [false, true],
    ]);
  });

  test('uses a capture that is cut off in its last packet, with a warning', async () => {
    const { cwd, run } = workspace();
    writeFileSync(join(cwd, 'web.pcap'), readFileSync(join(cwd, 'web.pcap')).subarray(0, -5));
    const { status, stderr } = await run('train', 'list.csv', '-o', 'm.json', ...QUICK);
    expect([status, stderr]).toEqual([0, expect.stringMatching(/warning: web.pcap: cut off in its last packet/)]);
  });

  test.each([
    ['web.pcap,web', [], /only one class, web/],
    ['web.pcap,web\nfew.pcap,rare', [], /too few flows: rare has 1;/],
    ['web.pcap,web\nempty.pcap,x', [], /empty.pcap: expected a pcap or pcapng capture, found no bytes/],
    ['web.pcap,web\nlist.csv,x', [], /list.csv: expected a pcap or pcapng capture/],
    ['web.pcap,web\ndns.pcap,dns', ['--trees', '5', '--profile', 'compact'], /room for only 1/],
    ['web.pcap,web\ndns.pcap,dns', ['--n', '200'], /no flow of bad.csv has more than 2\d packets/],
    ['web.pcap,web\ndns.pcap,dns', ['--shift', '20'], /--shift: the profile fixes/],
    ['web.pcap,web\ndns.pcap,dns', ['--report', 'bad.csv'], /to be different files/],
  ])('refuses %j %j and writes nothing', async (rows, options, message) => {
    const { cwd, run } = workspace({ 'bad.csv': `file,label\n${rows}`, 'empty.pcap': '' });
    const { bytes } = buildPacket({ src: '10.0.0.1', dst: '10.0.0.2', srcPort: 1, dstPort: 2, protocol: 6 });
    writePcap(join(cwd, 'few.pcap'), [ethernetFrame(bytes, 0)]);
    const { status, stderr } = await run('train', 'bad.csv', '-o', 'm.json', ...options);
    expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
    expect(readdirSync(cwd)).not.toContain('m.json');
  });

  test('leaves the old model, and no other file, when interrupted', async () => {
    const { cwd } = workspace({ 'm.json': 'old' });
    const before = readdirSync(cwd);
    // The warning about the label comes just before a long search starts.
    const args = [JEWEL, 'train', 'list.csv', '-o', 'm.json', '--method', 'paper', '--ignore-label', 'absent'];
    const child = spawn(process.execPath, args, { cwd });
    await once(child.stderr, 'data');
    child.kill('SIGINT');
    expect(await once(child, 'exit')).toEqual([null, 'SIGINT']);
    expect([readdirSync(cwd), readFileSync(join(cwd, 'm.json'), 'utf8')]).toEqual([before, 'old']);
  });
});

test('jewel features writes the rows of a flow worked out by hand', async () => {
  const flow = { src: '10.0.0.1', dst: '10.0.0.2', srcPort: 5000, dstPort: 80, protocol: 6 };
  const frames = [
    [100, 0],
    [300, 10],
    [200, 40],
    [900, 50],
  ].map(([length, ticks]) => ethernetFrame(buildPacket({ ...flow, length, tcpFlags: 0x10 }).bytes, ticks));
  const { stdout } = await jewel([
    'features',
    writePcap(join(scratchFolder(), 'a.pcap'), frames),
    '--n',
    '3',
    '--json',
  ]);
  expect(JSON.parse(stdout)).toMatchObject([
    { flow: '10.0.0.1 10.0.0.2 5000 80 6', packet: 1, covers: 1, ip_len: 100, len_total: -1, iat_mean_shift16: -1 },
    { packet: 2, covers: 1, ip_len: 300, ack: 1, ack_count: -1 },
    {
      packet: 3,
      covers: 2,
      len_max: 300,
      len_mean: 200,
      iat_min_shift16: 10,
      iat_mean_shift16: 20,
      duration_shift16: 40,
      ack_count: 3,
    },
  ]);
});

test('the demo’s models load into the standard profile, and differ in n and trees', async () => {
  const [first, second] = await Promise.all(
    ['first', 'second'].map((name) => readModel(join(ROOT, `config/demo/${name}.json`))),
  );
  const profile = await readProfile('standard');
  expect([first, second].flatMap((model) => fitProblems(codeForest(model), profile))).toEqual([]);
  expect(first.n).not.toBe(second.n);
  expect(first.trees.length).not.toBe(second.trees.length);
});
