import { execSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { configSchema } from '../../src/control/settings/config-schema.js';
import { readYaml } from '../../src/common/documents.js';
import { formatModel } from '../../src/forest/model.js';
import { predict } from '../../src/forest/predict.js';
import { HEADER_FEATURES } from '../../src/traffic/features.js';
import { Packet } from '../../src/traffic/packet.js';
import { readCapture } from '../support/captures.js';
import { jewel, ROOT, scratchFolder } from '../support/cli.js';
import { publishedModel } from '../support/compiled.js';
import { apiClient, metricIn } from '../support/http.js';
import { addressOfSwitch, startJewel, urlOfDaemon } from '../support/processes.js';
import { hasProgram } from '../support/programs.js';
import { compiledProgram, recordWrites, sizeModel, startSwitch, writeProgramFolder } from '../support/rig.js';
import { randomModel } from '../support/forests.js';
import { hasShared, shared } from '../support/shared.js';

function start(args, options?) {
  const running = startJewel(args, options);
  onTestFinished(() => running.stop('SIGKILL'));
  return running;
}

function configure(yaml, folder = scratchFolder()) {
  writeFileSync(join(folder, 'model.json'), formatModel(sizeModel()));
  writeFileSync(join(folder, 'jewel.yaml'), yaml);
  return { folder, path: join(folder, 'jewel.yaml') };
}

test('every command has help with an example, and wrong usage exits with 2', async () => {
  const commands = [...(await jewel(['--help'])).stdout.matchAll(/^ {2}([a-z][a-z4]+) {2,}/gm)]
    .map(([, name]) => name)
    .filter((name) => name !== 'jewel');
  expect(commands).toHaveLength(13);
  for (const name of commands)
    expect(await jewel([name, '--help'])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(`\n  jewel ${name}`),
    });
  for (const args of [
    ['nonsense'],
    ['serve'],
    ['switch', '--listen', 'nowhere'],
    ['switch', '--listen', '0.0.0.0:0'],
    ['demo', '--replay', 'README.md'],
  ]) {
    expect({ args, ...(await jewel(args, { cwd: ROOT })) }).toMatchObject({ args, status: 2, stdout: '' });
  }
});

describe('jewel demo', () => {
  test.skipIf(!hasProgram('curl'))('classifies synthetic traffic, and its curl lines work as printed', async () => {
    const demo = start(['demo', '--listen', '127.0.0.1:0']);
    await demo.printed(/synthetic traffic[^]*Ctrl-C/);
    const [list, swap] = demo.output
      .match(/curl .*/g)
      .map((line) => () => JSON.parse(execSync(line, { stdio: 'pipe' })));
    await expect.poll(() => new Set(list().flows.map((flow) => flow.class)).size).toBeGreaterThan(2);
    expect(swap()).toMatchObject({ id: 'demo', state: 'ready', model: 'second', previousModel: 'first' });
    expect(await demo.stop('SIGINT')).toBe(0);
  });

  test.skipIf(!hasShared)(
    'gives real captures the labels of the plain published forest, and their rules age out',
    async () => {
      const model = await publishedModel('jewel-unsw');
      const folder = scratchFolder();
      writeFileSync(join(folder, 'unsw.json'), formatModel(model));
      const devices = shared('traffic/iot-sentinel/test');
      const captures = readdirSync(devices).map((device) =>
        join(devices, device, readdirSync(join(devices, device))[0]),
      );

      // Each flow's third packet, by the plain forest. Slots and rules carry on from one file to the next.
      const thirds = new Map();
      const packet = new Packet();
      for (const capture of captures) {
        await readCapture(
          capture,
          () => {},
          (frame) => {
            packet.parse(frame);
            const id = JSON.stringify(packet.key.toFlow());
            const seen = thirds.get(id) ?? thirds.set(id, { count: 0 }).get(id);
            if (++seen.count === 3)
              seen.label =
                model.labels[
                  predict(
                    model,
                    model.features.map(({ name }) => packet.header[HEADER_FEATURES.indexOf(name)]),
                  )
                ];
          },
        );
      }
      const expected = [...thirds.values()].filter(({ label }) => label).length;

      const demo = start(
        [
          'demo',
          '--listen',
          '127.0.0.1:0',
          '--model',
          join(folder, 'unsw.json'),
          '--verdict-log',
          join(folder, 'log'),
          '--replay',
          ...captures,
        ],
        { env: { JEWEL_TOKEN: 'secret' } },
      );
      const api = apiClient((await demo.printed(/Metrics +(\S+)\/metrics/))[1], 'secret');
      const metric = async (name, labels?) => metricIn((await api('GET', '/metrics')).body, name, labels);
      await demo.printed(/Replayed/);
      await expect.poll(() => metric('jewel_flow_rules'), { timeout: 60_000, interval: 500 }).toBe(0);
      const verdicts = readFileSync(join(folder, 'log'), 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
      const differing = verdicts.filter(
        ({ src, dst, srcPort, dstPort, protocol, ...rest }) =>
          thirds.get(JSON.stringify({ src, dst, srcPort, dstPort, protocol })).label !== rest.class,
      );
      expect(differing).toEqual([]);
      expect(verdicts.length).toBeGreaterThan(0.9 * expected);
      expect(await metric('jewel_slots_freed_total')).toBeGreaterThan(0.9 * verdicts.length);
      expect(await metric('jewel_flow_rules_removed_total', { reason: 'idle' })).toBe(verdicts.length);
      expect(demo.output).not.toContain('secret');
    },
  );
});

test('jewel serve reloads on SIGHUP, keeps its settings if the file is bad, and leaves the switch running on SIGTERM', async () => {
  const address = await addressOfSwitch(start(['switch', '--listen', '127.0.0.1:0', '--synthetic']));
  const text = (policy) =>
    `api: { listen: '127.0.0.1:0' }\nswitches:\n  - { id: s, address: '${address}', model: model.json, policy: ${policy} }\n`;
  const { path, folder } = configure(text('{}'));
  const daemon = start(['serve', '--config', path]);
  const api = apiClient(await urlOfDaemon(daemon), readFileSync(join(folder, 'jewel-state/token'), 'utf8').trim());
  await expect.poll(async () => (await api('GET', 'switches/s/flows')).body.total).toBeGreaterThan(0);
  for (const [policy, message] of [
    ['{ large: { action: mark, dscp: 8 } }', /reloaded/],
    ['{ large: [', /kept the running configuration/],
  ]) {
    writeFileSync(path, text(policy));
    daemon.child.kill('SIGHUP');
    await daemon.printed(message);
    expect((await api('GET', 'switches/s/policy')).body.large.dscp).toBe(8);
  }
  expect(daemon.output.match(/reloaded/g)).toHaveLength(1);
  expect([await daemon.stop('SIGTERM'), existsSync(join(folder, 'jewel-state/lock'))]).toEqual([0, false]);
  expect(daemon.output).toContain('the switches keep their models and rules');
});

describe('configuration', () => {
  test.each(readdirSync(join(ROOT, 'config')).filter((file) => file.endsWith('.yaml')))(
    'the example %s has the right form',
    async (file) => {
      expect(configSchema.safeParse(await readYaml(join(ROOT, 'config', file))).error).toBeUndefined();
    },
  );

  test.each([
    ['switches: [{ id: s, modle: model.json }]', /jewel\.yaml: switches\[0\]: Unrecognized key: "modle"/],
    ['switches: [{ id: s, model: none.json }]', /switches\[0\]\.model: .*none\.json: no such file/],
    ['switches: [{ id: s, address: "192.0.2.1:50052" }]', /switches\[0\]\.address: is not a loopback address; set tls/],
    ['api: { listen: "0.0.0.0:8470" }\nswitches: [{ id: s }]', /api\.listen: is not a loopback address/],
    ['switches: [{ id: s, timeouts: { rule: 300 } }]', /timeouts\.rule: expected a time with its unit/],
    ['switches: [{ id: s, model: model.json, policy: { lrage: { action: pass } } }]', /no model has a class "lrage"/],
    ['switches: [{ id: s }, { id: S, address: "127.0.0.1:1" }]', /switches: expected each id once/],
    ['switches: [{ id: s, pipeline: . }]', /switches\[0\]\.pipeline: .*expected the compiler's output/],
    ['switches:\n\t- id: s', /jewel\.yaml: expected YAML: Tabs .* line 2/],
    ['', /jewel\.yaml: .*empty/],
  ])('%j is refused with its cause, and leaves nothing on disk', async (yaml, message) => {
    const { path, folder } = configure(yaml);
    expect(await jewel(['serve', '--config', path])).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(message),
    });
    expect(readdirSync(folder).sort()).toEqual(['jewel.yaml', 'model.json']);
  });

  test.each(['\r\n', '\r'])('a byte-order mark and %j line ends change nothing', async (end) => {
    const lines = ['# lab', 'switches:', '  - id: s', '    model: model.json', ''];
    const read = (text) => readYaml(configure(text).path);
    expect(await read(`\uFEFF${lines.join(end)}`)).toEqual(await read(lines.join('\n')));
  });

  test('jewel check --connect says what the daemon would do, and changes nothing', async () => {
    const node = await startSwitch(compiledProgram('compact'));
    const writes = recordWrites(node);
    const folder = scratchFolder();
    writeProgramFolder(join(folder, 'build'), compiledProgram());
    writeFileSync(join(folder, 'big.json'), formatModel(randomModel(1)));
    const check = (rest) =>
      jewel([
        'check',
        '--connect',
        '--config',
        configure(`switches: [{ id: s, address: "${node.address}", ${rest} }]`, folder).path,
      ]);
    expect(await check('model: model.json')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('the switch runs jewel; the model model fits'),
    });
    expect(await check('model: big.json')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('the model has 3 trees; the pipeline has 1'),
    });
    expect(await check('model: big.json, pipeline: build')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('would push jewel'),
    });
    expect(await check('ports: [{ name: 77/0, speed: 10G, fec: none }]')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('no port 77/0'),
    });
    expect([writes, existsSync(join(folder, 'jewel-state'))]).toEqual([[], false]);
  });
});
