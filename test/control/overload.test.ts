import { setImmediate } from 'node:timers/promises';
import { status } from '@grpc/grpc-js';
import { expect, test } from 'vitest';
import { BfrtError } from '../../src/bfrt/errors.js';
import { DROPPED } from '../../src/softswitch/data-plane.js';
import { compiledProgram, flow, intercept, startRig } from '../support/rig.js';

const DROP = { action: 'drop', appliesTo: 'verdicts' };
const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
const small = (size) => compiledProgram('standard', { sizes: { rules4: size } });

async function classify(rig, numbers, length) {
  const handled = async () =>
    (await rig.daemon.metric('jewel_flows_classified_total')) +
    (await rig.daemon.metric('jewel_verdicts_dropped_total'));
  const before = await handled();
  for (const number of numbers) rig.sendMany(flow(number), 3, length);
  await expect.poll(handled).toBe(before + numbers.length);
}

test('a full table evicts the oldest passing rules, and a flood lifts no drop rule', async () => {
  const rig = await startRig({ program: small(50), settings: { policy: { large: DROP } } });
  await classify(rig, range(0, 10), 600);
  for (let first = 100; first < 500; first += 20) await classify(rig, range(first, first + 20), 100);
  await rig.untilRules(50);
  const listed = async (label) =>
    (await rig.api('GET', `switches/s/flows?class=${label}`)).body.flows.map(({ src }) => src).sort();
  const sources = (numbers) => numbers.map((number) => flow(number).src).sort();
  expect([await listed('large'), await listed('small')]).toEqual([sources(range(0, 10)), sources(range(460, 500))]);
  expect(await rig.daemon.metric('jewel_flow_rules_removed_total', { reason: 'evicted' })).toBe(360);
});

test('when drop rules fill the table, further flows are dropped from their slots', async () => {
  const rig = await startRig({ program: small(20), settings: { policy: { large: DROP } } });
  await classify(rig, range(0, 30), 600);
  expect(await rig.daemon.metric('jewel_verdicts_dropped_total', { reason: 'table_full' })).toBe(10);
  expect([rig.send(flow(0)), rig.send(flow(29))]).toMatchObject([
    { path: 'rule', port: DROPPED },
    { path: 'flow', port: DROPPED },
  ]);
});

test('a hash table that fills before its size still takes new flows', async () => {
  const rig = await startRig();
  rig.node.table('rules4').capacity = 10;
  await classify(rig, range(0, 15), 100);
  await expect.poll(() => rig.send(flow(14)).path).toBe('rule');
  await rig.untilRules(10);
});

test('a write in which every update fails is still understood', async () => {
  const rig = await startRig();
  intercept(rig.node.table('rules4'), () => {
    throw new BfrtError(status.UNKNOWN, 'x'.repeat(100));
  });
  await classify(rig, range(0, 1000), 100);
  expect([
    await rig.daemon.metric('jewel_write_errors_total'),
    await rig.daemon.metric('jewel_switch_connects_total'),
  ]).toEqual([1000, 1]);
});

test('failures that overflow the trailer of a large write cost a connection, but no state', async () => {
  const rig = await startRig({ settings: { timeouts: { answer: '3s' } } });
  for (let number = 0; number < 20; number++) await classify(rig, [number], 100);
  const mend = intercept(rig.node.table('rules4'), () => {
    throw new BfrtError(status.UNKNOWN, 'x'.repeat(200));
  });
  for (const number of range(100, 1600)) rig.sendMany(flow(number), 3);
  await expect.poll(() => rig.daemon.metric('jewel_switch_connects_total')).toBeGreaterThan(1);
  mend();
  await rig.daemon.until('ready');
  await rig.untilRules(20);
  await expect.poll(() => rig.send(flow(100)).path).toBe('rule');
});

test('verdicts beyond the queue’s bound are dropped and counted', async () => {
  const rig = await startRig();
  const { session } = rig.daemon.daemon.get('s').reconciler;
  // The switch takes no more writes.
  session.link.client.send = () => new Promise(() => {});
  for (let number = 0; number < 36_000; number++) {
    rig.node.clockMs += 2000;
    rig.sendMany(flow(number), 3);
    while (number % 2000 === 0 && (await rig.daemon.metric('jewel_digests_total')) <= number) await setImmediate();
  }
  await expect.poll(() => rig.daemon.metric('jewel_digests_total')).toBe(36_000);
  expect([
    await rig.daemon.metric('jewel_verdict_queue_length'),
    await rig.daemon.metric('jewel_verdicts_dropped_total', { reason: 'queue_full' }),
  ]).toEqual([32_768, 36_000 - 32_768 - 1]);
});
