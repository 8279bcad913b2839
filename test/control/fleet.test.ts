import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { status } from '@grpc/grpc-js';
import { expect, test } from 'vitest';
import { BfrtError } from '../../src/bfrt/errors.js';
import { formatModel } from '../../src/forest/model.js';
import { scratchFolder } from '../support/cli.js';
import { randomModel } from '../support/forests.js';
import { startProxy } from '../support/proxy.js';
import { compiledProgram, flow, intercept, sizeModel, startDaemon, startSwitch } from '../support/rig.js';

async function startFleet(profiles, others = []) {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'first.json'), formatModel(sizeModel()));
  const nodes = await Promise.all(profiles.map((profile) => startSwitch(compiledProgram(profile))));
  const switches = nodes.map(({ address }, index) => ({ id: `s${index}`, address }));
  const document = {
    defaults: { model: 'first.json', timeouts: { answer: '5m' } },
    switches: [...others, ...switches],
  };
  const daemon = await startDaemon(document, folder);
  for (const { id } of switches) await daemon.until('ready', id);
  await daemon.api('PUT', 'models/second', sizeModel({ n: 5 }));
  const running = () => nodes.map(({ soft }) => soft.device.plane.settings.countdown + 1);
  return { daemon, nodes, document, running };
}

test('one daemon holds 32 switches, and one that hangs delays no other', async () => {
  const hole = await startProxy((await startSwitch()).port);
  hole.blackHole();
  const { daemon, nodes, running } = await startFleet(Array(32).fill('standard'), [
    { id: 'hung', address: hole.address },
  ]);
  for (const node of nodes) for (let packet = 0; packet < 3; packet++) node.receive(flow(1));
  await expect.poll(() => daemon.metric('jewel_flow_rules')).toBe(32);
  expect(
    (await daemon.api('POST', 'rollout', { name: 'second', switches: nodes.map((_, index) => `s${index}`) })).status,
  ).toBe(200);
  expect([running(), (await daemon.view('hung')).state]).toEqual([Array(32).fill(5), 'connecting']);
});

test('a rollout stops at the first failure and takes the others back', async () => {
  const { daemon, nodes, running } = await startFleet(Array(4).fill('standard'));
  const touched = [];
  nodes.forEach((node, index) =>
    intercept(node.table('tree0'), () => {
      touched.push(index);
      if (index === 2) throw new BfrtError(status.UNKNOWN, 'hardware fault');
    }),
  );
  const { status: code, body } = await daemon.api('POST', 'rollout', { name: 'second' });
  expect([code, body.detail]).toEqual([
    503,
    expect.stringMatching(/stopped at s2: .*hardware fault.*s1 is back on first; s0 is back on first/),
  ]);
  expect([running(), new Set(touched)]).toEqual([[3, 3, 3, 3], new Set([0, 1, 2])]);
  expect((await daemon.api('GET', 'switches')).body.map(({ model }) => model)).toEqual(Array(4).fill('first'));
});

test('a rollout that one switch has no room for changes none', async () => {
  const { daemon, running } = await startFleet(['standard', 'compact']);
  await daemon.api('PUT', 'models/big', randomModel(1, { n: 4 }));
  const { status: code, body } = await daemon.api('POST', 'rollout', { name: 'big' });
  expect([code, body.problems, running()]).toEqual([409, [expect.stringMatching(/^s1: big does not fit/)], [3, 3]]);
});

test('a reload adds and removes switches, and their metrics', async () => {
  const { daemon, nodes, document } = await startFleet(['standard', 'compact']);
  await daemon.reload({
    ...document,
    switches: [document.switches[0], { id: 'new', address: (await startSwitch()).address }],
  });
  await daemon.until('ready', 'new');
  await expect.poll(() => nodes[1].soft.clients.bound).toBeUndefined();
  expect((await daemon.api('GET', '/metrics')).body).not.toContain('switch="s1"');
  expect(await daemon.metric('jewel_switch_connects_total')).toBe(2);
});
