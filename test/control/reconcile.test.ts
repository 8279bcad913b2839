import { cpSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { status } from '@grpc/grpc-js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BfrtClient } from '../../src/bfrt/client.js';
import { BfrtError } from '../../src/bfrt/errors.js';
import { formatModel } from '../../src/forest/model.js';
import { DROPPED } from '../../src/softswitch/data-plane.js';
import { scratchFolder } from '../support/cli.js';
import { randomModel } from '../support/forests.js';
import { startProxy } from '../support/proxy.js';
import {
  compiledProgram,
  flow,
  intercept,
  recordWrites,
  sizeModel,
  startDaemon,
  startRig,
  startSwitch,
  writeProgramFolder,
} from '../support/rig.js';

const DROP = { action: 'drop', appliesTo: 'verdicts' };
const PORTS = [
  { name: '1/0', speed: '100G', fec: 'rs' },
  { name: '2/0', speed: '25G', fec: 'fc', autoNegotiation: 'off' },
];

function withPipeline(program = compiledProgram()) {
  const folder = scratchFolder();
  writeProgramFolder(join(folder, 'build'), program);
  return { folder, settings: { pipeline: 'build', ports: PORTS, policy: { large: DROP } } };
}

describe('restarts', () => {
  test('a restarted daemon writes nothing, and keeps the rules and their labels', async () => {
    const rig = await startRig({ ...withPipeline(), program: null });
    await rig.swapTo('second', sizeModel({ labels: ['guess', 'large', 'tiny'] }));
    rig.sendMany(flow(1), 3, 600);
    await expect.poll(() => rig.node.ownerOf(flow(1))).toBe(0);
    const { device } = rig.node.soft;
    await rig.daemon.stop();
    const writes = recordWrites(rig.node);
    await rig.restart();
    expect(writes).toEqual([]);
    expect(rig.node.soft.device).toBe(device);
    expect((await rig.api('GET', 'switches/s/flows')).body.flows).toEqual([{ ...flow(1), class: 'tiny' }]);
  });

  test('a restarted switch gets its program, ports, policy and model back', async () => {
    const rig = await startRig(withPipeline());
    await rig.swapTo('second', sizeModel({ labels: ['guess', 'large', 'tiny'] }));
    rig.node.soft.stop();
    await rig.daemon.until('down');
    expect([(await rig.api('GET', '/readyz')).status, await rig.daemon.metric('jewel_switch_up')]).toEqual([503, 0]);
    rig.node = await startSwitch(null, rig.node.port);
    await rig.daemon.until('ready');
    expect(rig.node.soft.fixed[0].read({}).map(({ data }) => [data.$PORT_NAME, data.$PORT_UP])).toEqual([
      ['1/0', true],
      ['2/0', true],
    ]);
    expect([1, 2, 3].map(() => rig.send(flow(1)).port)).toEqual([8, 8, DROPPED]);
  });

  test('changing one port flaps no other', async () => {
    const rig = await startRig({ settings: { ports: PORTS } });
    const writes = recordWrites(rig.node);
    await rig.daemon.reload(rig.documentWith({ ports: [PORTS[0], { ...PORTS[1], fec: 'rs' }] }));
    expect(writes).toMatchObject([{ table: '$PORT', type: 'MODIFY' }]);
    expect(rig.node.soft.fixed[0].flaps).toBe(0);
  });

  test('rules that expired, and slots left held, while the daemon was away are cleaned up', async () => {
    const rig = await startRig();
    const mend = intercept(rig.node.table('leases'), () => {
      throw new BfrtError(status.UNKNOWN, 'keeps slots held');
    });
    for (const number of [1, 2]) rig.sendMany(flow(number), 3);
    await rig.untilRules(2);
    await rig.daemon.stop();
    mend();
    const rules = rig.node.table('rules4');
    rules.sweep(0);
    rig.send(flow(2));
    expect(rules.sweep(3_600_000)).toHaveLength(1);
    await rig.restart();
    await rig.untilRules(1);
    await expect.poll(() => rig.node.ownerOf(flow(2))).toBe(0);
    expect(rig.send(flow(2)).seen).toBe('rule small');
  });

  test('a daemon that lost its state does not mistake old rules for its own classes', async () => {
    const rig = await startRig();
    rig.sendMany(flow(1), 3);
    await rig.untilRules(1);
    await rig.daemon.stop();
    rmSync(join(rig.folder, 'state'), { recursive: true });
    writeFileSync(join(rig.folder, 'first.json'), formatModel(sizeModel({ labels: ['x', 'y', 'z'] })));
    await rig.restart();
    expect([rig.node.ruleCount(), rig.send(flow(1)).seen]).toEqual([0, 'early x']);
  });

  test('a state folder of format version 1 opens whole', async () => {
    const folder = scratchFolder();
    cpSync(new URL('../fixtures/state-v1', import.meta.url), join(folder, 'state'), { recursive: true });
    const rig = await startRig({ folder, settings: { model: undefined } });
    expect(await rig.daemon.view()).toMatchObject({ model: 'tuesday', previousModel: 'monday' });
    expect((await rig.api('GET', 'switches/s/targets')).body).toEqual([{ src: '10.0.0.0/8', action: 'inspect' }]);
    expect([1, 2, 3, 4].map(() => rig.send(flow(1), 600)).at(-1)).toMatchObject({
      label: 'large',
      classId: 3,
      port: DROPPED,
    });
  });

  test('settings that another writer changed are put right', async () => {
    const rig = await startRig();
    rig.node.table('jewel_settings').clear();
    rig.node.table('pairs').clear();
    await expect.poll(() => rig.send(flow(1))).toMatchObject({ label: 'guess', port: 8 });
  });
});

describe('the file and the API', () => {
  test('a change through the API survives restarts until the file’s value is edited', async () => {
    const rig = await startRig({ settings: { policy: { small: DROP } } });
    await rig.swapTo('second', sizeModel({ n: 4 }));
    await rig.api('PUT', 'switches/s/policy', { large: DROP });
    const settings = async () => [(await rig.daemon.view()).model, (await rig.api('GET', 'switches/s/policy')).body];
    await rig.restart({ trace: true });
    expect(await settings()).toEqual(['second', { large: DROP }]);
    await rig.restart({ policy: { guess: DROP } });
    expect(await settings()).toEqual(['second', { guess: DROP }]);
    writeFileSync(join(rig.folder, 'first.json'), formatModel(sizeModel({ n: 5 })));
    await rig.daemon.reload(rig.documentWith({ policy: undefined }));
    expect(await settings()).toEqual([expect.stringMatching(/^first-[0-9a-f]{12}$/), {}]);
    expect((await rig.api('GET', 'models/first')).body.n).toBe(3);
  });

  test('the log says who changed what', async () => {
    const rig = await startRig();
    await rig.swapTo('second', sizeModel({ n: 4 }));
    expect(rig.daemon.logs.filter(({ setting }) => setting === 'model')).toMatchObject([
      { by: 'the configuration', to: 'first' },
      { by: 'token admin from 127.0.0.1', from: 'first', to: 'second' },
    ]);
  });

  test('a bad reload keeps the settings and sets a metric', async () => {
    const rig = await startRig();
    const writes = recordWrites(rig.node);
    await rig.daemon.reload(rig.documentWith({ trace: true, policy: { lrage: DROP } }));
    expect([writes, await rig.daemon.metric('jewel_config_last_reload_successful')]).toEqual([[], 0]);
    expect(rig.daemon.logs.at(-1).msg).toContain('no model has a class "lrage"');
    await rig.daemon.reload(rig.documentWith());
    expect(await rig.daemon.metric('jewel_config_last_reload_successful')).toBe(1);
  });

  test('a configured model that does not fit leaves the running one, and the API can settle it', async () => {
    const rig = await startRig({ program: compiledProgram('compact') });
    writeFileSync(join(rig.folder, 'big.json'), formatModel(randomModel(1)));
    await rig.restart({ model: 'big.json' }, 'degraded');
    expect(await rig.daemon.view()).toMatchObject({
      model: 'first',
      problems: [expect.stringContaining('big does not fit')],
    });
    expect((await rig.api('GET', 'models')).body).toHaveLength(1);
    expect((await rig.swapTo('second', sizeModel({ n: 4 }))).body.state).toBe('ready');
  });

  test('a port that the switch refuses does not keep the rest from loading', async () => {
    const rig = await startRig({ settings: { ports: [{ name: '1/0', speed: '100G', fec: 'fc' }] }, state: 'degraded' });
    expect((await rig.daemon.view()).problems).toEqual([expect.stringMatching(/^ports: .*1\/0.*100G.*fc/)]);
    expect(rig.send(flow(1)).seen).toBe('early guess');
  });

  test('a change that cannot be stored is refused and touches nothing', async () => {
    const rig = await startRig();
    await rig.api('PUT', 'models/second', sizeModel({ n: 4 }));
    const switches = join(rig.folder, 'state/switches');
    const stored = readFileSync(join(switches, 's.json'));
    renameSync(switches, `${switches}.away`);
    writeFileSync(switches, '');
    const writes = recordWrites(rig.node);
    expect((await rig.api('PUT', 'switches/s/model', { name: 'second' })).status).toBe(507);
    expect([writes, (await rig.daemon.view()).model]).toEqual([[], 'first']);
    expect(readFileSync(join(`${switches}.away`, 's.json'))).toEqual(stored);
  });

  test('one daemon at a time has a state folder, however long its path', async () => {
    const top = { stateFolder: 'long-'.repeat(40) };
    const rig = await startRig({ top });
    await expect(startDaemon(rig.documentWith(), rig.folder)).rejects.toThrow('another jewel daemon');
  });
});

describe('connections', () => {
  test('the daemon writes nothing while another client is bound, and names it', async () => {
    const node = await startSwitch();
    const other = new BfrtClient({ address: node.address });
    onTestFinished(() => other.close());
    await other.subscribe({});
    await other.bind('jewel');
    const writes = recordWrites(node);
    const { folder, settings } = withPipeline(compiledProgram('compact'));
    writeFileSync(join(folder, 'first.json'), formatModel(sizeModel()));
    const daemon = await startDaemon(
      { switches: [{ id: 's', address: node.address, model: 'first.json', ...settings }] },
      folder,
    );
    await daemon.until('down');
    expect((await daemon.view()).problems).toEqual([expect.stringContaining(`client ${other.id} holds`)]);
    expect([writes, node.soft.device.classifier.envelope.trees]).toEqual([[], 3]);
    other.close();
    await daemon.until('ready');
  });

  test('a black hole is noticed, and the binding is taken back from the dead connection', async () => {
    const rig = await startRig();
    const proxy = await startProxy(rig.node.port);
    await rig.restart({ address: proxy.address, timeouts: { answer: '1s' } });
    const stale = rig.node.soft.clients.bound;
    proxy.blackHole();
    await rig.daemon.until('down');
    expect(rig.node.soft.clients.bound).toBe(stale);
    proxy.swallows = false;
    await rig.daemon.until('ready');
    rig.sendMany(flow(1), 3);
    await rig.untilRules(1);
  });
});

describe('programs', () => {
  const foreign = { ...compiledProgram(), name: 'router', info: Buffer.from('{"tables":[]}') };

  test('a program that is not ours is replaced only when the configuration says so', async () => {
    const rig = await startRig({ ...withPipeline(), program: foreign, state: 'down' });
    expect([(await rig.daemon.view()).problems[0], rig.node.soft.program.name]).toEqual([
      expect.stringContaining('replaceOtherProgram'),
      'router',
    ]);
    await rig.daemon.reload(rig.documentWith({ replaceOtherProgram: true }));
    await rig.daemon.until('ready');
    expect(rig.node.soft.program.name).toBe('jewel');
  });

  test('in a user’s own program, the daemon touches only the classifier', async () => {
    const { info, ...rest } = compiledProgram();
    const program = {
      ...rest,
      name: 'mine',
      info: Buffer.from(info.toString().replaceAll('Ingress.classifier.', 'Edge.security.inspect.')),
    };
    const rig = await startRig({ program, settings: { forwarding: undefined } });
    rig.node
      .table('pairs')
      .write({ type: 'INSERT', entry: { key: { port: 0n }, action: 'send', data: { port: 24n } } });
    await rig.restart();
    expect(rig.send(flow(1))).toMatchObject({ seen: 'early guess', port: 24 });
  });

  test('another pipeline is deployed only by an explicit request, and is what restarts restore', async () => {
    const rig = await startRig({ ...withPipeline(compiledProgram('compact')), program: null });
    await rig.api('PUT', 'models/big', randomModel(1));
    const request = {
      folder: writeProgramFolder(scratchFolder(), compiledProgram('standard', { name: 'larger' })),
      model: 'big',
    };
    expect((await rig.api('PUT', 'switches/s/pipeline', request)).status).toBe(400);
    const { body } = await rig.api('PUT', 'switches/s/pipeline', { ...request, disruptive: true });
    expect(body).toMatchObject({ state: 'ready', model: 'big', program: { name: 'larger', trees: 3 } });
    rmSync(request.folder, { recursive: true });
    rig.node.soft.stop();
    rig.node = await startSwitch(compiledProgram('compact'), rig.node.port);
    await rig.restart();
    expect(await rig.daemon.view()).toMatchObject({ model: 'big', program: { name: 'larger' } });
  });

  test('a push that fails behind an OK is detected, and the previous pipeline restored', async () => {
    const rig = await startRig();
    await rig.api('PUT', 'models/second', sizeModel({ n: 4 }));
    const folder = writeProgramFolder(scratchFolder(), compiledProgram('compact', { binary: '' }));
    const { status, body } = await rig.api('PUT', 'switches/s/pipeline', { folder, model: 'second', disruptive: true });
    expect([status, body.detail]).toEqual([
      503,
      expect.stringMatching(/did not finish loading.*previous program is back/),
    ]);
    await expect.poll(() => rig.daemon.view()).toMatchObject({ problems: [], model: 'first', program: { trees: 3 } });
    expect(rig.send(flow(1))).toMatchObject({ seen: 'early guess', port: 8 });
  });

  test('a configured pipeline that fails is not pushed again and again', async () => {
    const rig = await startRig({ ...withPipeline(compiledProgram('compact', { binary: '' })), state: 'degraded' });
    expect(await rig.daemon.view()).toMatchObject({
      problems: [expect.stringContaining('pushing jewel failed')],
      program: { trees: 3 },
    });
    expect(rig.daemon.logs.filter(({ msg }) => msg === 'pushing the pipeline')).toHaveLength(1);
  });
});
