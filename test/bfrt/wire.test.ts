import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import protobuf from 'protobufjs';
import { describe, expect, test } from 'vitest';
import { decodeEntry, encodeData, encodeEntry } from '../../src/bfrt/entries.js';
import { eachMessage } from '../../src/bfrt/raw.js';
import { Schema } from '../../src/bfrt/schema.js';
import { Shapes } from '../../src/bfrt/shape.js';
import { DIGEST_RECORDS } from '../../src/bfrt/subscription.js';
import { decodeUpdate, encodeUpdates, toMessage, updateBounds } from '../../src/bfrt/updates.js';
import { codec, target } from '../../src/bfrt/wire.js';
import { InputError } from '../../src/common/errors.js';
import { packagePath } from '../../src/common/files.js';
import { RuleWire, VALUE } from '../../src/control/rules/rule-wire.js';
import { ClassifierTables } from '../../src/pipeline/classifier-tables.js';
import { freeLease, ruleEntry, tupleFields } from '../../src/pipeline/flow-entries.js';
import { SoftDevice } from '../../src/softswitch/device.js';
import { DigestBuffer } from '../../src/softswitch/digest-buffer.js';
import { describeFixedTables } from '../../src/softswitch/fixed-tables.js';
import { FlowKey } from '../../src/traffic/flow-key.js';
import { damaged } from '../support/damage.js';
import { compiledProgram } from '../support/rig.js';
import { hasShared, shared } from '../support/shared.js';

const classifier = ClassifierTables.in(Schema.parse(compiledProgram().info, 'standard'));
const readSchema = (path) => Schema.parse(readFileSync(shared(path)), path);

const keys = fc.tuple(fc.constantFrom(4, 6), fc.uint8Array({ minLength: 40, maxLength: 40 })).map(([family, bytes]) => {
  const key = new FlowKey();
  key.bytes.set(bytes);
  key.family = family;
  return key;
});

describe.skipIf(!hasShared)('against the real service', () => {
  test('every field, enum value and method of protos/ is the real one', () => {
    const root = new protobuf.Root();
    root.resolvePath = (_origin, target) => packagePath(`protos/${target}`);
    root.loadSync('bfruntime.proto', { keepCase: true }).resolveAll();
    const nameOf = (item) => item.fullName.slice(1).replace('google.rpc.Status.Detail', 'google.protobuf.Any');
    const rowsOf = (item) => [
      ...(item.fieldsArray ?? []).map((field) => {
        const label = field.repeated ? 'repeated' : field.partOf ? `oneof ${field.partOf.name}` : '-';
        return [
          'field',
          nameOf(item),
          field.name,
          field.id,
          field.resolvedType ? nameOf(field.resolvedType) : field.type,
          label,
        ];
      }),
      ...Object.entries(item.values ?? {}).map(([name, number]) => ['enum', nameOf(item), name, number, '-', '-']),
      ...(item.methodsArray ?? []).map((method) => {
        const kind = method.requestStream ? 'bidi streaming' : method.responseStream ? 'server streaming' : 'unary';
        return [
          'rpc',
          nameOf(item),
          method.name,
          '-',
          `${nameOf(method.resolvedRequestType)} -> ${nameOf(method.resolvedResponseType)}`,
          kind,
        ];
      }),
      ...(item.nestedArray ?? []).flatMap(rowsOf),
    ];
    const real = readFileSync(shared('bfruntime/wire.tsv'), 'utf8')
      .split('\n')
      .map((line) => line.split('\t').slice(0, 6).join(' '));
    const ours = rowsOf(root).map((row) => row.join(' '));
    expect(ours.length).toBeGreaterThan(100);
    expect(ours.filter((row) => !real.includes(row))).toEqual([]);
  });

  test('the compiler’s description of another program is read by name', () => {
    const schema = readSchema('design/sketch.bf-rt.json');
    expect(schema.find('flows')).toMatchObject({
      size: 65536,
      attributes: ['EntryScope', 'IdleTimeout'],
      actions: [{ name: 'classified' }, { name: 'nop', scope: 'DefaultOnly' }],
    });
    expect(schema.find('slots').data.map(({ name, bytes }) => [name, bytes])).toEqual([
      ['owner', 4],
      ['expires', 4],
    ]);
    expect(schema.digests[0].fields.map(({ bits }) => bits)).toEqual([32, 32, 16, 16, 8, 8, 16]);
    expect(new SoftDevice(schema).plane).toBeUndefined();
  });

  test('the software switch’s port and device tables are a subset of Intel’s', () => {
    const real = [
      ...readSchema('bfruntime/bf_rt_port_tf1.json').tables,
      ...readSchema('bfruntime/bf_rt_dev_tf1.json').tables,
    ];
    const shape = ({ id, name, kind, bits, readOnly }) => ({ id, name, kind, bits, readOnly });
    for (const table of Schema.from(describeFixedTables('tofino'), 'ours').tables) {
      const original = real.find(({ name }) => name === table.name);
      expect([table.id, table.type, table.keys.map(shape)]).toEqual([
        original.id,
        original.type,
        original.keys.map(shape),
      ]);
      expect(original.data.map(shape)).toEqual(expect.arrayContaining(table.data.map(shape)));
      for (const { name, choices = [] } of table.data)
        expect(original.data.find((field) => field.name === name).choices ?? []).toEqual(
          expect.arrayContaining(choices),
        );
    }
  });
});

const value = ({ bits }) => fc.bigInt(0n, 2n ** BigInt(bits) - 1n);
const match = (field) =>
  ({
    Exact: value(field),
    Ternary: fc.tuple(value(field), value(field)).map(([bits, mask]) => ({ value: bits & mask, mask })),
    Range: fc.record({ low: value(field), high: value(field) }),
    LPM: fc.constantFrom(1, field.bits).map((length) => ({ value: 1n << BigInt(field.bits - 1), length })),
  })[field.match];
const each = (fields, arbitrary) =>
  fc.record(Object.fromEntries(fields.map((field) => [field.name, arbitrary(field)])));
const entryOf = ({ keys: fields, actions: [action] }) =>
  fc.record({ key: each(fields, match), action: fc.constant(action.name), data: each(action.params, value) });
const anyTable = fc.constantFrom(
  ...classifier.schema.tables.filter(({ type, keys: fields }) => type === 'MatchAction_Direct' && fields.length > 0),
);

/** Several for one table, with fields left out and in any order, so that shapes both repeat and differ. */
const anyUpdates = anyTable.chain((table) => {
  const names = table.keys.map(({ name }) => name);
  const update = fc.record({
    type: fc.constantFrom('INSERT', 'MODIFY', 'DELETE'),
    entry: fc
      .tuple(entryOf(table), fc.oneof(fc.constant(names), fc.shuffledSubarray(names)))
      .map(([entry, kept]) => ({ ...entry, key: Object.fromEntries(kept.map((name) => [name, entry.key[name]])) })),
    pipe: fc.constantFrom(undefined, 0, 1),
    resetTtl: fc.boolean(),
  });
  return fc.array(update, { minLength: 1, maxLength: 12 }).map((all) => all.map((one) => ({ ...one, table })));
});

const byLibrary = (updates, deviceId) =>
  codec('WriteRequest').serialize({ updates: updates.map((update) => toMessage(update, deviceId)) });

test('an entry of any table comes back from the wire as it was', () => {
  fc.assert(
    fc.property(
      anyTable.chain((table) => fc.tuple(fc.constant(table), entryOf(table))),
      ([table, entry]) => {
        const { serialize, deserialize } = codec('TableEntry');
        expect(decodeEntry(table, deserialize(serialize(encodeEntry(table, entry))))).toEqual(entry);
        const update = { type: 'MODIFY', table, entry };
        expect(decodeUpdate(table, encodeUpdates([update], 0))).toEqual(update);
      },
    ),
  );
});

test('updates of any table are the library’s bytes', () => {
  fc.assert(
    fc.property(anyUpdates, fc.nat(1), (updates, deviceId) => {
      const encoded = encodeUpdates(updates, deviceId);
      expect(encoded.toString('hex')).toBe(byLibrary(updates, deviceId).toString('hex'));
      expect(updateBounds(encoded)).toHaveLength(updates.length + 1);
    }),
    { numRuns: 300 },
  );
});

test('so are updates with texts, switches and a value for each pipe', () => {
  const device = Schema.from(describeFixedTables('tofino'), 'ours');
  const port = ($SPEED, $PORT_ENABLE) => [device.table('$PORT'), { $DEV_PORT: 8n }, { $SPEED, $PORT_ENABLE }];
  const lease = (...owner) => [classifier.table('slots.leases'), { $REGISTER_INDEX: 1n }, { owner, expires: 7n }];
  const updates = [
    ...[port('BF_SPEED_10G', true), port('BF_SPEED_25G', true), port('BF_SPEED_25G', false)],
    ...['1/0', '2/0', '2/0', ''].map(($PORT_NAME) => [
      device.table('$PORT_STR_INFO'),
      { $PORT_NAME },
      { $DEV_PORT: 4n },
    ]),
    ...[lease(1n, 2n), lease(3n, 4n), lease(5n), lease()],
  ].map(([table, key, data]) => ({ type: 'MODIFY', table, entry: { key, data } }));
  expect(encodeUpdates(updates, 0).toString('hex')).toBe(byLibrary(updates, 0).toString('hex'));
});

test('a value that does not fit is refused, also after one that does', () => {
  const table = classifier.schema.find('forwarding.pairs');
  const pair = (port) => ({ type: 'INSERT', table, entry: { key: { port }, action: 'send', data: { port: 1n } } });
  for (const port of [512n, -1n])
    expect(() => encodeUpdates([pair(511n), pair(port)], 0)).toThrow(`${port} does not fit the 9 bits of port`);
});

test('a record decodes by its shape as it does by the library, damaged or not', () => {
  const { serialize, deserialize } = codec('Update');
  const shapes = new Shapes(deserialize);
  const outcome = (decode) => {
    try {
      return JSON.stringify(decode());
    } catch {
      return 'malformed';
    }
  };
  const records = anyUpdates.chain((updates) => {
    const whole = updates.map((update) => serialize(toMessage(update, 0)));
    return fc.tuple(...whole.map(damaged)).map((broken) => [...whole, ...broken, ...whole]);
  });
  fc.assert(
    fc.property(records, (all) => {
      for (const record of all) {
        const padded = Buffer.concat([Buffer.alloc(3), record, Buffer.alloc(3)]);
        expect(outcome(() => shapes.of(padded, 3, 3 + record.length).decode(padded, 3))).toBe(
          outcome(() => deserialize(record)),
        );
      }
    }),
  );
});

test('a list of digests holds what the library would encode, less repeats', () => {
  const outcome = fc.record({ classId: fc.nat(255), path: fc.nat(6), slot: fc.nat(65535) });
  const buffers = { 4: new DigestBuffer(classifier.digest(4), 4, 2), 6: new DigestBuffer(classifier.digest(6), 6, 2) };
  const { serialize, deserialize } = codec('StreamMessageResponse');
  fc.assert(
    fc.property(keys, fc.array(outcome, { minLength: 1, maxLength: 20 }), (key, outcomes) => {
      const [buffer, { id, fields }] = [buffers[key.family], classifier.digest(key.family)];
      const data = outcomes.map((one, index) => {
        key.bytes[4] = index;
        buffer.add(key, one);
        buffer.add(key, one);
        const numbers = { class: BigInt(one.classId), path: BigInt(one.path), slot: BigInt(one.slot) };
        return { fields: encodeData(fields, { ...tupleFields(key), ...numbers }, 'digest') };
      });
      expect(deserialize(buffer.take())).toEqual(
        deserialize(serialize({ digest: { digestId: id, data, target: target(0, 2) } })),
      );
    }),
    { numRuns: 40 },
  );
});

test('updates stamped from templates are the library’s bytes', () => {
  const wire = new RuleWire(classifier, 3);
  const verdict = fc.tuple(keys, fc.nat(255), fc.nat(2 ** 32 - 1), fc.nat(65535), fc.nat(3));
  fc.assert(
    fc.property(fc.array(verdict, { maxLength: 60, size: 'max' }), (verdicts) => {
      const updates = verdicts.flatMap(([key, classId, ttlMs, slot, pipe]) => {
        wire.insert(key, classId, ttlMs);
        wire.delete(key);
        wire.free(slot, pipe);
        const rule = { table: classifier.rules(key.family), entry: ruleEntry(key, classId, ttlMs) };
        return [
          { type: 'INSERT', ...rule },
          { type: 'DELETE', ...rule },
          { type: 'MODIFY', table: classifier.table('slots.leases'), entry: freeLease(slot), pipe },
        ];
      });
      expect(wire.take().toString('hex')).toBe(byLibrary(updates, 3).toString('hex'));
    }),
    { numRuns: 30 },
  );
});

test('a digest is read from its bytes, whatever the order of its fields', () => {
  // One for all cases, so that what it remembers of a layout is tried on the next.
  const { byFamily } = new RuleWire(classifier, 0);
  const inTurn = [...Array(8).keys()];
  const order = fc.oneof(fc.constant(inTurn), fc.shuffledSubarray(inTurn, { minLength: 8 }));
  fc.assert(
    fc.property(keys, fc.nat(255), fc.nat(65535), order, (key, classId, slot, positions) => {
      const digest = classifier.digest(key.family);
      const fields = encodeData(
        digest.fields,
        { ...tupleFields(key), class: BigInt(classId), path: 5n, slot: BigInt(slot) },
        'digest',
      );
      const message = codec('StreamMessageResponse').serialize({
        digest: {
          digestId: digest.id,
          data: [{ fields: positions.map((at) => fields[at]) }, { fields: fields.slice(1) }],
        },
      });
      const wire = byFamily[key.family];
      const found = [];
      eachMessage(message, DIGEST_RECORDS, (start, end) => {
        if (!wire.digest.inData(message, start, end)) return void found.push('incomplete');
        const { offsets } = wire.digest;
        found.push([
          wire.readKey(message, wire.digest, new FlowKey()).toFlow(),
          message[offsets[VALUE.classId]],
          message.readUInt16BE(offsets[VALUE.slot]),
        ]);
      });
      expect(found).toEqual([[key.toFlow(), classId, slot], 'incomplete']);
    }),
    { numRuns: 40 },
  );
});

test('a damaged bf-rt.json is refused with a message, or read', () => {
  const { info } = compiledProgram('compact');
  const text = info.toString();
  const numbers = [...text.matchAll(/\d+|"[\w$.]+"/g)];
  const edited = fc
    .tuple(
      fc.noBias(fc.nat(numbers.length - 1)),
      fc.constantFrom('0', '-1', '1e99', '4294967296', 'null', '"x"', '[]', '{}'),
    )
    .map(([at, value]) =>
      Buffer.from(text.slice(0, numbers[at].index) + value + text.slice(numbers[at].index + numbers[at][0].length)),
    );
  let refused = 0;
  fc.assert(
    fc.property(fc.oneof(damaged(info), edited), (bytes) => {
      try {
        ClassifierTables.in(Schema.parse(bytes, 'bf-rt.json'));
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
        refused++;
      }
    }),
    { numRuns: 300 },
  );
  expect(refused).toBeGreaterThan(100);
});
