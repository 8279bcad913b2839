// Each test holds the software switch to one fact about the real BF Runtime server.
import { once } from 'node:events';
import { credentials, makeClientConstructor, Metadata, status } from '@grpc/grpc-js';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BfrtClient } from '../../src/bfrt/client.js';
import { encodeEntry } from '../../src/bfrt/entries.js';
import { decodeFailures } from '../../src/bfrt/errors.js';
import { pushProgram } from '../../src/bfrt/push.js';
import { encodeUpdates } from '../../src/bfrt/updates.js';
import { asIs, codec, rpcStatus, service, target } from '../../src/bfrt/wire.js';
import { freeLease, ruleEntry } from '../../src/pipeline/flow-entries.js';
import { singleRowRanges } from '../../src/pipeline/feature-rows.js';
import { rangeRuns } from '../../src/softswitch/match-table.js';
import { FlowKey } from '../../src/traffic/flow-key.js';
import { compiledProgram, flow, slotOf, startSwitch } from '../support/rig.js';

async function connect(handlers = {}, profile = 'compact') {
  const node = await startSwitch(compiledProgram(profile));
  const open = () => {
    const client = new BfrtClient({ address: node.address });
    onTestFinished(() => client.close());
    return client;
  };
  const client = open();
  const subscription = await client.subscribe(handlers);
  await client.bind('jewel');
  const raw = new (makeClientConstructor(service, 'BfRuntime'))(node.address, credentials.createInsecure());
  onTestFinished(() => raw.close());
  const spec = (suffix) => node.table(suffix).spec;
  const send = (request, metadata = new Metadata()) =>
    new Promise((done) =>
      raw.Write({ target: target(0), p4Name: 'jewel', ...request }, metadata, (error, response) =>
        done({ error, response }),
      ),
    );
  /** The status of one update, as the test spells it on the wire. */
  const codeOf = async (type, tableEntry, request?) => {
    const { error } = await send({ updates: [{ type, entity: { tableEntry } }], ...request });
    return status[error ? decodeFailures(error)[0].code : 0];
  };
  const write = (type, table, entry, more?) => codeOf(type, { ...encodeEntry(spec(table), entry), ...more });
  const subscribeRaw = (clientId) => {
    const stream = raw.StreamChannel();
    stream.on('error', () => {}).resume();
    stream.write({ clientId, subscribe: {} });
    return stream;
  };
  return { node, client, subscription, open, raw, spec, send, codeOf, write, subscribeRaw };
}

const pair = (from, to = 8n) => ({ key: { port: from }, action: 'send', data: { port: to } });
const rule = (number, ttlMs) => ruleEntry(FlowKey.of(flow(number)), 1, ttlMs);
const lengths = (low, high, priority = 0n) => ({
  key: { bank: 0n, value: { low, high }, $MATCH_PRIORITY: priority },
  action: 'encode_ip_len',
});
const endOf = (stream) => new Promise((done) => stream.on('status', ({ code }) => done(status[code])));

test('a write with a malformed update is refused whole', async () => {
  const { client, raw, spec } = await connect();
  const header = codec('WriteRequest').serialize({ target: target(0), p4Name: 'jewel' });
  const sound = encodeUpdates([{ type: 'INSERT', table: spec('pairs'), entry: pair(1n) }], 0);
  // An update whose entity claims nine bytes, and has none.
  const request = Buffer.concat([header, sound, Buffer.from('1a021209', 'hex')]);
  const error = await new Promise((done) => raw.makeUnaryRequest(service.Write.path, asIs, asIs, request, done));
  expect([error.code, await client.read(spec('pairs'))]).toEqual([status.INTERNAL, []]);
});

test('a refused update is named, in whichever batch it was', async () => {
  const { client, spec } = await connect();
  const inserts = (...ports) =>
    ports.map((port) => ({ type: 'INSERT', table: spec('pairs'), entry: pair(BigInt(port)) }));
  await expect(client.write(inserts(...Array(200).keys(), 77))).rejects.toThrow(/INSERT \S+pairs \[77\]/);
  const encoded = encodeUpdates(inserts(...Array.from({ length: 200 }, (_, index) => 200 + index), 99), 0);
  await expect(client.writeEncoded(spec('pairs'), encoded)).rejects.toThrow(/INSERT \S+pairs \[99\]/);
  expect(await client.read(spec('pairs'))).toHaveLength(400);
});

describe('clients', () => {
  test('a live id cannot subscribe again, and its holder stays', async () => {
    const { client, subscribeRaw, spec } = await connect();
    expect(await endOf(subscribeRaw(client.id))).toBe('INVALID_ARGUMENT');
    expect(await client.read(spec('pairs'))).toEqual([]);
  });

  test('binding needs a subscription and the program’s name, and is exclusive, even against oneself', async () => {
    const { client, open } = await connect();
    const other = open();
    await expect(other.bind('jewel')).rejects.toMatchObject({ code: status.UNAVAILABLE });
    await other.subscribe({});
    await expect(other.bind('other')).rejects.toMatchObject({ code: status.NOT_FOUND });
    for (const one of [other, client])
      await expect(one.bind('jewel')).rejects.toMatchObject({ code: status.ALREADY_EXISTS });
  });

  test('a call that names no program needs the binding; one that names it needs nothing', async () => {
    const { open, spec } = await connect();
    const other = open();
    await expect(other.read(spec('pairs'))).rejects.toMatchObject({ code: status.NOT_FOUND });
    await other.subscribe({});
    await expect(other.read(spec('pairs'))).rejects.toMatchObject({ code: status.UNKNOWN });
    other.programName = 'jewel';
    await other.write([{ type: 'INSERT', table: spec('pairs'), entry: pair(1n) }]);
  });

  test('acknowledging a digest ends the stream and keeps the id taken', async () => {
    const { subscribeRaw } = await connect();
    const stream = subscribeRaw(5);
    await once(stream, 'data');
    stream.write({ clientId: 5, digestAck: {} });
    expect([await endOf(stream), await endOf(subscribeRaw(5))]).toEqual(['UNIMPLEMENTED', 'INVALID_ARGUMENT']);
  });

  test('the driver has 20 client slots', async () => {
    const { subscribeRaw } = await connect();
    for (let id = 1; id < 20; id++) await once(subscribeRaw(id), 'data');
    expect(await endOf(subscribeRaw(20))).toBe('RESOURCE_EXHAUSTED');
  });

  test('a push wipes entries and ports, and a binding survives only with its name', async () => {
    const { node, client, subscription, spec, write } = await connect();
    await write('INSERT', 'pairs', pair(1n));
    await client.write([
      {
        type: 'INSERT',
        table: node.soft.fixed[0].spec,
        entry: { key: { $DEV_PORT: 0n }, data: { $SPEED: 'BF_SPEED_10G', $FEC: 'BF_FEC_TYP_NONE' } },
      },
    ]);
    await pushProgram(client.options, compiledProgram());
    expect([await client.read(spec('pairs')), await client.read(node.soft.fixed[0].spec)]).toEqual([[], []]);
    await pushProgram(client.options, compiledProgram('compact', { name: 'other' }));
    expect((await subscription.ended).code).toBe(status.CANCELLED);
  });
});

describe('writes', () => {
  test('an integer takes exactly its bytes, with no bit above its width', async () => {
    const { spec, codeOf } = await connect();
    const withKey = (hex) => ({
      ...encodeEntry(spec('pairs'), pair(1n)),
      key: { fields: [{ fieldId: 1, exact: { value: Buffer.from(hex, 'hex') } }] },
    });
    const codes = [];
    for (const hex of ['01', '000001', '0200', '01ff']) codes.push(await codeOf('INSERT', withKey(hex)));
    expect(codes).toEqual(['INVALID_ARGUMENT', 'INVALID_ARGUMENT', 'INVALID_ARGUMENT', 'OK']);
  });

  test('each mistake has its code', async () => {
    const { spec, write, codeOf } = await connect();
    const entry = encodeEntry(spec('pairs'), pair(1n));
    expect({
      first: await write('INSERT', 'pairs', pair(1n)),
      duplicate: await write('INSERT', 'pairs', pair(1n)),
      missing: await write('DELETE', 'pairs', pair(2n)),
      unknownTable: await codeOf('INSERT', { ...entry, tableId: 1 }),
      unknownAction: await codeOf('MODIFY', { ...entry, data: { actionId: 1 } }),
      pipeZero: await codeOf('MODIFY', entry, { target: {} }),
      wrongMatch: await write('INSERT', 'pairs', pair({ value: 1n, mask: 1n })),
      backwards: await write('INSERT', 'feature_ip_len', lengths(5n, 4n)),
      defaultOnly: await write('INSERT', 'pairs', { key: { port: 3n }, action: 'NoAction' }),
      constantDefault: await write('MODIFY', 'pairs', { action: 'send' }),
      insertDefault: await write('INSERT', 'jewel_settings', { action: 'configure' }),
      deleteCell: await write('DELETE', 'leases', freeLease(1)),
      pastTheEnd: await write('MODIFY', 'leases', freeLease(16384)),
      ttlInPollMode: await write('INSERT', 'rules4', rule(1, 1000)),
    }).toEqual({
      first: 'OK',
      duplicate: 'ALREADY_EXISTS',
      missing: 'NOT_FOUND',
      unknownTable: 'NOT_FOUND',
      unknownAction: 'NOT_FOUND',
      pipeZero: 'INVALID_ARGUMENT',
      wrongMatch: 'INVALID_ARGUMENT',
      backwards: 'INVALID_ARGUMENT',
      defaultOnly: 'INVALID_ARGUMENT',
      constantDefault: 'INVALID_ARGUMENT',
      insertDefault: 'UNIMPLEMENTED',
      deleteCell: 'UNIMPLEMENTED',
      pastTheEnd: 'INVALID_ARGUMENT',
      ttlInPollMode: 'UNIMPLEMENTED',
    });
  });

  test('failures come as UNKNOWN with a list that stops at the last one, and a transaction is undone', async () => {
    const { client, spec, send } = await connect();
    const inserts = (...ports) =>
      ports.map((port) => ({ type: 'INSERT', entity: { tableEntry: encodeEntry(spec('pairs'), pair(port)) } }));
    const { error } = await send({ updates: inserts(1n, 1n, 2n) });
    const { details } = rpcStatus.deserialize(error.metadata.get('grpc-status-details-bin')[0]);
    expect([
      error.code,
      details.map(({ value }) => codec('Error').deserialize(Buffer.from(value)).canonicalCode),
    ]).toEqual([status.UNKNOWN, [0, status.ALREADY_EXISTS]]);
    await send({ updates: inserts(3n, 1n, 4n), atomicity: 'ROLLBACK_ON_ERROR' });
    expect(await client.read(spec('pairs'))).toEqual([pair(1n), pair(2n)]);
    expect((await send({ updates: inserts(5n), atomicity: 'DATAPLANE_ATOMIC' })).error.code).toBe(status.UNIMPLEMENTED);
  });

  test('a delete without a key clears the table, and a whole read includes the default entry', async () => {
    const { raw, spec, write, codeOf } = await connect();
    await write('INSERT', 'pairs', pair(1n));
    await codeOf('DELETE', { tableId: spec('pairs').id });
    const responses = await raw
      .Read({ target: target(0), p4Name: 'jewel', entities: [{ tableEntry: { tableId: spec('pairs').id } }] })
      .toArray();
    expect(responses).toMatchObject([{ entities: [{ tableEntry: { isDefaultEntry: true } }] }]);
  });

  test('the priority is part of an entry’s identity, and bits outside a mask are not', async () => {
    const { write } = await connect();
    const withPort = (value, priority) =>
      write('INSERT', 'targets4', {
        key: { dst_port: { value, mask: 0xff00n }, $MATCH_PRIORITY: priority },
        action: 'inspect',
      });
    expect([await withPort(0x100n, 1n), await withPort(0x100n, 2n), await withPort(0x1ffn, 1n)]).toEqual([
      'OK',
      'OK',
      'ALREADY_EXISTS',
    ]);
  });

  test('capacity is counted in TCAM rows', async () => {
    const { write } = await connect();
    let taken = 0n;
    while ((await write('INSERT', 'feature_ip_len', lengths(1n, 0xfffen, taken))) === 'OK') taken++;
    // Seven rows each, in a block of 512 less two reserved.
    expect(taken).toBe(72n);
  });

  test('the ranges that the daemon writes take one row each', () => {
    expect(
      [
        [0n, 0xffffn],
        [0x10n, 0x2fn],
        [1n, 0x10n],
        [0x0fffn, 0x2000n],
      ].map(([low, high]) => rangeRuns({ low, high })),
    ).toEqual([1, 1, 2, 3]);
    fc.assert(
      fc.property(fc.integer({ min: -1, max: 0xfffe }), fc.nat(0xffff), (covered, high) => {
        for (const range of singleRowRanges(covered, high))
          expect(rangeRuns({ low: BigInt(range.low), high: BigInt(range.high) })).toBe(1);
      }),
    );
  });

  test('inserting an existing port ignores its speed, and modifying the speed flaps it', async () => {
    const { node, client } = await connect();
    const [ports] = node.soft.fixed;
    const set = (type, $SPEED) =>
      client.write([
        { type, table: ports.spec, entry: { key: { $DEV_PORT: 0n }, data: { $SPEED, $FEC: 'BF_FEC_TYP_NONE' } } },
      ]);
    await set('INSERT', 'BF_SPEED_10G');
    await set('INSERT', 'BF_SPEED_25G');
    expect([(await client.read(ports.spec))[0].data.$SPEED, ports.flaps]).toEqual(['BF_SPEED_10G', 0]);
    await set('MODIFY', 'BF_SPEED_10G');
    expect(ports.flaps).toBe(1);
  });
});

describe('state', () => {
  test('a register is written by pipe and read once for each', async () => {
    const { client, spec } = await connect();
    const cell = { key: { $REGISTER_INDEX: 7n }, data: { owner: 5n } };
    await client.write([{ type: 'MODIFY', table: spec('leases'), entry: cell, pipe: 2 }]);
    expect((await client.read(spec('leases'), { only: [cell] }))[0].data).toEqual({
      owner: [0n, 0n, 5n, 0n],
      expires: [0n, 0n, 0n, 0n],
    });
  });

  test('a counter is summed over pipes, and stale until synced or read from the hardware', async () => {
    const { node, client, spec } = await connect();
    for (const port of [0, 128]) node.receive(flow(1, { protocol: 1 }), port);
    const count = async (fromHardware?) =>
      (await client.read(spec('traffic'), { only: [{ key: { $COUNTER_INDEX: 0n } }], fromHardware }))[0].data
        .$COUNTER_SPEC_PKTS;
    expect([await count(), await count(true)]).toEqual([0n, 2n]);
    await client.write([{ type: 'SYNC', table: spec('traffic') }]);
    expect(await count()).toBe(2n);
  });

  test('digests come in lists by pipe, without duplicates, and repeat in the next list', async () => {
    const lists = [];
    const { node, write } = await connect({
      onDigests: (message) => lists.push(codec('StreamMessageResponse').deserialize(message).digest),
    });
    await write('INSERT', 'targets4', { key: {}, action: 'inspect' });
    await write('INSERT', 'tree0', { key: { bank: 0n }, action: 'vote0', data: { class: 9n } });
    await write('MODIFY', 'jewel_settings', { action: 'configure', data: { tracks: 1n, countdown: 1n } });
    for (const [number, port] of [
      [1, 0],
      [2, 0],
      [1, 128],
    ])
      for (let packet = 0; packet < 5; packet++) node.receive(flow(number), port);
    await expect.poll(() => lists).toHaveLength(2);
    node.receive(flow(1));
    await expect
      .poll(() => lists.map(({ target: { pipeId }, data }) => [pipeId, data.length]))
      .toEqual([
        [0, 2],
        [1, 1],
        [0, 1],
      ]);
    expect(lists[2].data[0].fields.at(-1).stream.readUInt16BE()).toBe(slotOf(flow(1)) % 16384);
  });

  test('an idle entry is reported once and stays, and only a reset restarts its ageing', async () => {
    let notices = 0;
    const { node, client, open, spec, write } = await connect({ onIdle: () => notices++ });
    const notify = (by) => by.write([{ type: 'NOTIFY_IDLE', table: spec('rules4'), intervalMs: 10 }]);
    const unsubscribed = Object.assign(open(), { programName: 'jewel' });
    await expect(notify(unsubscribed)).rejects.toMatchObject({ code: status.INVALID_ARGUMENT });
    await notify(client);
    expect([await write('INSERT', 'rules4', rule(1, 5)), await write('INSERT', 'rules4', rule(1, 20))]).toEqual([
      'INVALID_ARGUMENT',
      'OK',
    ]);
    await expect.poll(() => notices).toBe(1);
    expect(node.table('rules4').sweep(1000)).toEqual([]);
    const left = async () => (await client.read(spec('rules4')))[0].data.$ENTRY_TTL;
    await write('MODIFY', 'rules4', rule(1, 3_600_000));
    expect(await left()).toBe(0n);
    await write('MODIFY', 'rules4', rule(1, 3_600_000), { tableFlags: { resetTtl: true } });
    expect(await left()).toBeGreaterThan(0n);
  });

  test('the idle mode changes only while the table is empty', async () => {
    const { client, spec, write } = await connect({ onIdle: () => {} });
    await write('INSERT', 'rules4', { ...rule(1, 0), data: { class: 1n } });
    await expect(client.write([{ type: 'NOTIFY_IDLE', table: spec('rules4'), intervalMs: 10 }])).rejects.toMatchObject({
      code: status.UNIMPLEMENTED,
    });
  });
});
