import { status } from '@grpc/grpc-js';
import { describe, expect, test } from 'vitest';
import { BfrtError } from '../../src/bfrt/errors.js';
import { DROPPED } from '../../src/softswitch/data-plane.js';
import { FlowKey } from '../../src/traffic/flow-key.js';
import { flow, intercept, recordWrites, rivalOf, sizeModel, slotOf, startRig } from '../support/rig.js';

const idOf = (tuple) => FlowKey.of(tuple).id();
const PORT = { '2/0': 8, '3/0': 16, '9/0': 128 };

describe('a packet’s way through the switch', () => {
  test('a joint model guesses early, decides at packet n, and hands over to a rule', async () => {
    const rig = await startRig();
    expect(rig.sendMany(flow(1), 2, 600)).toEqual(['early guess', 'early guess']);
    expect(rig.node.ownerOf(flow(1))).toBe(idOf(flow(1)));
    const writes = recordWrites(rig.node);
    expect(rig.sendMany(flow(1), 2, 600)).toEqual(['flow large', 'flow large']);
    await expect.poll(() => rig.node.ownerOf(flow(1))).toBe(0);
    expect(rig.send(flow(1))).toMatchObject({ seen: 'rule large', port: PORT['2/0'] });
    expect(writes.map(({ table, type, pipe }) => [table, type, pipe])).toEqual([
      ['rules4', 'INSERT', undefined],
      ['leases', 'MODIFY', 0],
    ]);
    expect((await rig.api('GET', 'switches/s/flows')).body).toEqual({
      flows: [{ ...flow(1), class: 'large' }],
      total: 1,
    });
    expect(await rig.daemon.metric('jewel_flows_classified_total', { class: 'large' })).toBe(1);
    await expect.poll(() => rig.daemon.metric('jewel_packets_total', { path: 'early', class: 'guess' })).toBe(2);
    await expect.poll(() => rig.daemon.metric('jewel_bytes_total', { path: 'flow' })).toBe(2 * (14 + 600 + 4));
  });

  test('a flow model gives early and colliding packets no class', async () => {
    const rig = await startRig({ model: sizeModel({ mode: 'flow' }) });
    expect(rig.sendMany(flow(1), 2)).toEqual(['early', 'early']);
    expect(rig.send(rivalOf(flow(1))).seen).toBe('collided');
    expect(rig.send(flow(1)).seen).toBe('flow small');
  });

  test('a packet model classifies each packet and takes no slot', async () => {
    const rig = await startRig({ model: sizeModel({ mode: 'packet' }) });
    expect([100, 1400, 100, 1400].map((length) => rig.send(flow(1), length).seen)).toEqual([
      'early small',
      'early large',
      'early small',
      'early large',
    ]);
    expect(rig.node.ownerOf(flow(1))).toBe(0);
  });

  test('what is no target, a fragment or another protocol is forwarded and counted', async () => {
    const rig = await startRig({ settings: { targets: [{ dstPort: 22, action: 'ignore' }, { src: '10.0.0.0/24' }] } });
    const packets = [
      flow(1, { dstPort: 22 }),
      flow(300),
      flow(1, { fragment: 0x2000 }),
      flow(1, { protocol: 1 }),
      flow(1),
    ];
    expect(packets.map((packet) => rig.send(packet))).toMatchObject(
      ['ignored', 'ignored', 'fragment', 'other', 'early guess'].map((seen) => ({ seen, port: PORT['2/0'] })),
    );
    await expect.poll(() => rig.daemon.metric('jewel_packets_total', { path: 'ignored' })).toBe(2);
  });

  test('a rule does not outlive its target', async () => {
    const rig = await startRig();
    rig.sendMany(flow(1), 3);
    await rig.untilRules(1);
    await rig.api('PUT', 'switches/s/targets', []);
    expect(rig.send(flow(1)).seen).toBe('ignored');
  });

  test('a colliding flow is guessed at until the holder has been idle past the timeout', async () => {
    const rig = await startRig({ settings: { timeouts: { slot: '2s' } } });
    const rival = rivalOf(flow(1));
    rig.send(flow(1));
    rig.node.clockMs += 1900;
    expect(rig.sendMany(rival, 3, 1400)).toEqual(Array(3).fill('collided guess'));
    rig.node.clockMs += 200;
    expect(rig.sendMany(rival, 3)).toEqual(['early guess', 'early guess', 'flow small']);
    await expect.poll(() => rig.daemon.metric('jewel_slot_takeovers_total')).toBe(1);
  });

  test('a flow that idles past the timeout carries on if nobody took its slot', async () => {
    const rig = await startRig();
    rig.sendMany(flow(1), 2, 600);
    rig.node.clockMs += 60_000;
    expect(rig.send(flow(1)).seen).toBe('flow large');
  });

  test('a flow of over 256 packets keeps its verdict while its rule is not in', async () => {
    const rig = await startRig();
    rig.sendMany(flow(1), 2);
    expect(new Set([rig.send(flow(1)).seen, ...rig.sendMany(flow(1), 700, 1400)])).toEqual(new Set(['flow small']));
  });

  test('a failed insert leaves the slot held, and the next packet heals it', async () => {
    const rig = await startRig();
    const mend = intercept(rig.node.table('rules4'), () => {
      throw new BfrtError(status.UNKNOWN, 'hardware fault');
    });
    rig.sendMany(flow(1), 3);
    await expect.poll(() => rig.daemon.metric('jewel_verdicts_dropped_total', { reason: 'write_failed' })).toBe(1);
    expect([rig.node.ruleCount(), rig.node.ownerOf(flow(1))]).toEqual([0, idOf(flow(1))]);
    mend();
    expect(rig.send(flow(1), 1400).seen).toBe('flow small');
    await expect.poll(() => [rig.node.ruleCount(), rig.node.ownerOf(flow(1))]).toEqual([1, 0]);
  });

  test.each(['the same daemon', 'a restarted daemon'])(
    'a duplicate digest to %s does not free the slot’s new owner',
    async (which) => {
      const rig = await startRig();
      const { stream } = rig.node.soft.clients.bound;
      const sent = [];
      const write = stream.write.bind(stream);
      stream.write = (message) => (sent.push(message), write(message));
      rig.sendMany(flow(1), 3);
      await expect.poll(() => rig.node.ownerOf(flow(1))).toBe(0);
      const rival = rivalOf(flow(1));
      rig.sendMany(rival, 2, 600);
      if (which === 'a restarted daemon') await rig.restart();

      rig.node.soft.clients.bound.stream.write(sent[0]);
      // Digests are handled in order, so this flow's freed slot shows that the duplicate has had its turn.
      rig.sendMany(flow(2), 3);
      await expect.poll(() => rig.node.ownerOf(flow(2))).toBe(0);
      expect(rig.send(rival).seen).toBe('flow large');
    },
  );

  test('only the slot in the digest’s pipe is freed', async () => {
    const rig = await startRig();
    const rival = rivalOf(flow(1));
    rig.send(rival);
    rig.sendMany(flow(1), 3, 100, PORT['9/0']);
    await expect.poll(() => rig.node.ownerOf(flow(1), 1)).toBe(0);
    expect([slotOf(rival), rig.node.ownerOf(rival, 0)]).toEqual([slotOf(flow(1)), idOf(rival)]);
  });

  test('IPv6 flows get rules, and are listed and filtered', async () => {
    const rig = await startRig();
    const six = flow(1, { src: '2001:db8::1', dst: '2001:db8:f::2', protocol: 17 });
    for (const tuple of [six, flow(2)]) rig.sendMany({ ...tuple, vlans: [7] }, 3, 600);
    await rig.untilRules(2);
    expect(rig.send(six).seen).toBe('rule large');
    expect((await rig.api('GET', 'switches/s/flows?dst=2001:db8:f::/48')).body.flows).toEqual([
      { ...six, class: 'large' },
    ]);
  });
});

describe('policy', () => {
  test('drop, redirect and mark apply to verdicts, and to guesses only when asked', async () => {
    const policy = {
      guess: { action: 'drop', appliesTo: 'verdicts' },
      small: { action: 'redirect', port: '3/0', appliesTo: 'verdicts' },
      large: { action: 'mark', dscp: 46 },
    };
    const rig = await startRig({ settings: { policy } });
    expect([1, 2, 3].map(() => rig.send(flow(1)).port)).toEqual([PORT['2/0'], PORT['2/0'], PORT['3/0']]);
    expect([1, 2, 3].map(() => rig.send(flow(2), 600).bytes[15] >> 2)).toEqual([0, 0, 46]);
    await rig.untilRules(2);
    await rig.api('PUT', 'switches/s/policy', {
      guess: { action: 'drop', appliesTo: 'all' },
      large: { action: 'drop', appliesTo: 'verdicts' },
    });
    expect([1, 2, 3].map((number) => rig.send(flow(number)).port)).toEqual([PORT['2/0'], DROPPED, DROPPED]);
  });

  test('a destination prefix wins over a port pair', async () => {
    const prefixes = [
      { prefix: '192.0.0.0/8', port: '9/0' },
      { prefix: '192.0.2.77/24', port: '3/0' },
    ];
    const rig = await startRig({ settings: { forwarding: { pairs: [['1/0', '2/0']], prefixes } } });
    expect(['192.0.2.1', '192.1.1.1', '198.51.100.1'].map((dst) => rig.send(flow(1, { dst })).port)).toEqual([
      PORT['3/0'],
      PORT['9/0'],
      PORT['2/0'],
    ]);
  });
});

describe('rules', () => {
  test('age out when idle, a dropped flow’s later, even if the policy came after the rule', async () => {
    const rig = await startRig({ settings: { timeouts: { rule: '1h', droppedRule: '2h' } } });
    rig.sendMany(flow(1), 3, 100);
    rig.sendMany(flow(2), 3, 600);
    await rig.untilRules(2);
    const policy = { large: { action: 'drop', appliesTo: 'verdicts' } };
    await rig.daemon.reload(rig.documentWith({ policy, timeouts: { rule: '200ms', droppedRule: '2h' } }));
    await rig.untilRules(1);
    expect([...rig.node.table('rules4').stored.values()].map(({ ttlMs }) => ttlMs)).toEqual([2 * 3_600_000]);
    expect([rig.send(flow(1)).seen, rig.send(flow(2)).seen]).toEqual(['early guess', 'rule large']);
    expect(await rig.daemon.metric('jewel_flow_rules_removed_total', { reason: 'idle' })).toBe(1);
  });

  test('a deleted flow is classified afresh, even if its slot was never freed', async () => {
    const rig = await startRig();
    let refusals = Infinity;
    intercept(rig.node.table('leases'), () => {
      if (refusals-- > 0) throw new BfrtError(status.UNKNOWN, 'try again');
    });
    rig.sendMany(flow(1), 3);
    await rig.untilRules(1);
    await expect.poll(() => rig.daemon.metric('jewel_write_errors_total')).toBeGreaterThan(0);
    refusals = 0;
    expect((await rig.api('DELETE', 'switches/s/flows?src=10.0.0.1&srcPort=40000&protocol=tcp')).body).toEqual({
      deleted: 1,
    });
    expect(rig.sendMany(flow(1), 3, 600)).toEqual(['early guess', 'early guess', 'flow large']);
  });

  test('tracing reports each classified packet without making rules of guesses', async () => {
    const rig = await startRig({ settings: { trace: true } });
    const events = [];
    rig.daemon.daemon.services.events.on('event', (event) => events.push(event));
    rig.send(flow(1));
    await expect
      .poll(() => events)
      .toEqual([{ type: 'trace', switch: 's', ...flow(1), class: 'guess', path: 'early' }]);
    expect(rig.node.ruleCount()).toBe(0);
  });
});
