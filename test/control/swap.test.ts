import { setImmediate } from 'node:timers/promises';
import { status } from '@grpc/grpc-js';
import { expect, test } from 'vitest';
import { BfrtError } from '../../src/bfrt/errors.js';
import { between, pick, seededRandom } from '../../src/common/random.js';
import { fitProfile } from '../../src/pipeline/fit.js';
import { codeForest } from '../../src/pipeline/forest-code.js';
import { DROPPED } from '../../src/softswitch/data-plane.js';
import { softwareProgram } from '../../src/softswitch/device.js';
import { randomModel } from '../support/forests.js';
import { plainLabel } from '../support/referee.js';
import { compiledProgram, flow, intercept, recordWrites, sizeModel, startRig } from '../support/rig.js';

const DROP = { action: 'drop', appliesTo: 'verdicts' };

test('100 swaps under traffic: each packet sees one whole model, and classified flows keep their label', async () => {
  const random = seededRandom(7);
  const labels = ['a', 'b', 'c', 'd', 'e', 'f'];
  const models = Array.from({ length: 101 }, (_, seed) => {
    const order = labels
      .map((label) => [random(), label])
      .sort()
      .map(([, label]) => label);
    return randomModel(seed, {
      n: between(random, 2, 5),
      trees: between(random, 1, 3),
      labels: order.slice(0, between(random, 3, 6)),
    });
  });
  const rig = await startRig({ model: models[0] });
  const { plane } = rig.node.soft.device;
  // The model that each bank was filled for: the one in the active bank must explain every packet.
  let swap = 0;
  const inBank = { [plane.settings.bank]: 0 };
  const verdicts = new Map();
  const counts = { early: 0, collided: 0, flow: 0, rule: 0, midSwap: 0 };
  const faults = [];
  let newest = 0;

  const sendOne = () => {
    newest += 0.2;
    const number = Math.max(0, Math.floor(newest) - between(random, 0, random() < 0.1 ? 3000 : 30));
    const packet = flow(number, {
      dstPort: (number * 7919) % 65536,
      ttl: number % 256,
      tcpFlags: pick(random, [0x10, 0x18]),
    });
    rig.node.clockMs += random();
    const outcome = rig.send(packet, between(random, 40, 1500));
    const expected = verdicts.get(number) ?? plainLabel(models[inBank[plane.settings.bank]], plane, outcome);
    if (outcome.label !== expected || outcome.port === DROPPED) faults.push({ swap, number, expected, outcome });
    if (verdicts.has(number) && outcome.path !== 'flow' && outcome.path !== 'rule')
      faults.push({ swap, number, lost: outcome });
    if (outcome.path === 'flow') verdicts.set(number, outcome.label);
    counts[outcome.path]++;
  };
  // A packet between every two writes of the model's tables and the settings, and more whenever the daemon pauses.
  for (const { name } of rig.node.soft.device.schema.tables.filter((table) =>
    /forest\.|jewel_settings/.test(table.name),
  )) {
    intercept(rig.node.soft.device.table(name), () => (counts.midSwap++, sendOne()));
  }
  for (swap = 1; swap <= 100; swap++) {
    const idleBank = 1 - plane.settings.bank;
    inBank[idleBank] = swap;
    let response;
    void rig.swapTo(`m${swap}`, models[swap]).then((result) => (response = result));
    for (let sent = 0; !response || sent < 50; sent++) {
      if (sent < 150) sendOne();
      await setImmediate();
    }
    expect([response.status, response.body.model, plane.settings.bank, plane.settings.countdown]).toEqual([
      200,
      `m${swap}`,
      idleBank,
      models[swap].n - 1,
    ]);
  }
  expect(faults).toEqual([]);
  expect(Math.min(counts.early, counts.flow, counts.rule, counts.midSwap)).toBeGreaterThan(500);
});

test('a stored verdict outlives a change of n or mode, and an unfinished flow starts again', async () => {
  const rig = await startRig();
  intercept(rig.node.table('rules4'), () => {
    throw new BfrtError(status.UNKNOWN, 'keeps verdicts in their slots');
  });
  rig.sendMany(flow(1), 3, 600);
  rig.sendMany(flow(2), 2, 600);
  await rig.swapTo('longer', sizeModel({ n: 4, labels: ['guess', 'large', 'small'] }));
  expect(rig.send(flow(1)).seen).toBe('flow large');
  // The order of the labels is swapped, so a small total is now "large".
  expect(rig.sendMany(flow(2), 4)).toEqual(['early guess', 'early guess', 'early guess', 'flow large']);
  await rig.swapTo('packets', sizeModel({ mode: 'packet' }));
  expect([rig.send(flow(1)).seen, rig.send(flow(3)).seen]).toEqual(['flow large', 'early small']);
});

test('an unfinished flow carries on through a swap that keeps n', async () => {
  const rig = await startRig();
  rig.sendMany(flow(1), 2, 600);
  await rig.swapTo('renamed', sizeModel({ labels: ['guess', 'short', 'long'] }));
  expect(rig.send(flow(1)).seen).toBe('flow long');
});

test('with one bank, a swap pauses inference but neither forwarding nor rules', async () => {
  const rig = await startRig({ program: softwareProgram(fitProfile(codeForest({ ...sizeModel(), tieTree: 0 }))) });
  rig.sendMany(flow(1), 3);
  await rig.untilRules(1);
  const during = [];
  intercept(rig.node.table('tree0'), () => during.push(rig.send(flow(1)), rig.send(flow(2))));
  expect((await rig.swapTo('other', sizeModel({ labels: ['x', 'y', 'z'] }))).status).toBe(200);
  expect(new Set(during.map(({ seen, port }) => `${seen} ${port}`))).toEqual(new Set(['rule small 8', 'early 8']));
  expect(rig.sendMany(flow(2), 3)).toEqual(['early x', 'early x', 'flow y']);
});

test('a model that does not fit gets a 409 that says why, and a dry run writes nothing', async () => {
  const rig = await startRig({ program: compiledProgram('compact') });
  const writes = recordWrites(rig.node);
  const { status, body } = await rig.swapTo('big', randomModel(1, { trees: 2, features: ['iat_min', 'ip_len'] }));
  expect([status, body.problems]).toEqual([
    409,
    ['the model has 2 trees; the pipeline has 1', 'iat_min: the pipeline does not have this feature'],
  ]);
  await rig.api('PUT', 'models/fine', sizeModel({ n: 5 }));
  expect(await rig.api('PUT', 'switches/s/model?dryRun=true', { name: 'fine' })).toMatchObject({
    status: 200,
    body: { model: 'first' },
  });
  expect(writes).toEqual([]);
});

test('a rollback returns to the previous model, which cannot be deleted or changed meanwhile', async () => {
  const rig = await startRig();
  expect((await rig.api('POST', 'switches/s/rollback')).status).toBe(409);
  await rig.swapTo('second', sizeModel({ labels: ['x', 'y', 'z'] }));
  expect((await rig.api('DELETE', 'models/first')).status).toBe(409);
  expect((await rig.api('PUT', 'models/first', sizeModel({ n: 9 }))).status).toBe(409);
  expect((await rig.api('POST', 'switches/s/rollback')).body).toMatchObject({
    model: 'first',
    previousModel: 'second',
  });
  expect(rig.send(flow(1)).seen).toBe('early guess');
});

test('an entry that does not reach the hardware fails the swap before the flip', async () => {
  const rig = await startRig();
  const tree = rig.node.table('tree0');
  const read = tree.read.bind(tree);
  tree.read = (request) => read(request).slice(0, request.fromHardware ? -2 : undefined);
  const { status, body } = await rig.swapTo('second', sizeModel({ labels: ['x', 'y', 'z'] }));
  expect([status, body.detail]).toEqual([503, expect.stringContaining('did not reach the hardware')]);
  expect([rig.send(flow(1)).seen, (await rig.daemon.view()).model]).toEqual(['early guess', 'first']);
});

test('a label keeps its policy across models, and a new class passes', async () => {
  const rig = await startRig({ settings: { policy: { large: DROP } } });
  await rig.swapTo('second', sizeModel({ labels: ['guess', 'large', 'new'] }));
  rig.sendMany(flow(1), 2, 100);
  rig.sendMany(flow(2), 2, 600);
  expect([rig.send(flow(1)), rig.send(flow(2))]).toMatchObject([
    { label: 'large', port: DROPPED },
    { label: 'new', port: 8 },
  ]);
});

test('a bare number inherits no policy from another model’s', async () => {
  const rig = await startRig({ model: sizeModel({ labels: ['0', '1', '2'] }), settings: { policy: { 1: DROP } } });
  const verdictPort = (number) => (rig.sendMany(flow(number), 3), rig.send(flow(number)).port);
  expect([verdictPort(1), (await rig.api('GET', 'switches/s/policy')).body]).toEqual([DROPPED, { 1: DROP }]);
  await rig.untilRules(1);
  await rig.swapTo('second', sizeModel({ labels: ['0', '1', '2'], n: 4 }));
  const policy = (await rig.api('GET', 'switches/s/policy')).body;
  expect(Object.keys(policy)).toEqual([expect.stringMatching(/^1@[0-9a-f]{12}$/)]);
  expect((await rig.api('PUT', 'switches/s/policy', policy)).body).toEqual(policy);
  expect([verdictPort(1), verdictPort(2)]).toEqual([DROPPED, 8]);
});

test('class ids that nothing refers to are used again, and running out is a 409', async () => {
  const many = (prefix, count = 120) =>
    sizeModel({ labels: Array.from({ length: count }, (_, index) => `${prefix}${index}`) });
  const rig = await startRig({ model: many('a') });
  rig.sendMany(flow(1), 3);
  await rig.untilRules(1);
  const mend = intercept(rig.node.table('rules4'), () => {
    throw new BfrtError(status.UNKNOWN, 'keeps a verdict in its slot');
  });
  rig.sendMany(flow(2), 3, 600);
  await expect.poll(() => rig.daemon.metric('jewel_verdicts_dropped_total')).toBe(1);
  mend();
  for (const prefix of ['b', 'c', 'd']) expect((await rig.swapTo(prefix, many(prefix))).status).toBe(200);
  expect([rig.send(flow(1)).seen, rig.send(flow(2)).seen]).toEqual(['rule a1', 'early d0']);
  const { status: code, body } = await rig.swapTo('e', many('e', 130));
  expect([code, body.detail]).toEqual([409, expect.stringContaining('needs 130 class ids and 129 are free')]);
});
