// A software switch that only counts the writes of flow rules and slots. It carries out all others, so that models load.
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import protobuf from 'protobufjs';
import { encodeData, encodeEntry } from '../src/bfrt/entries.js';
import { eachMessage, route, ValueFinder } from '../src/bfrt/raw.js';
import { DIGEST_RECORDS } from '../src/bfrt/subscription.js';
import { asIs, codec, service, target } from '../src/bfrt/wire.js';
import { SoftSwitch } from '../src/softswitch/soft-switch.js';

const UPDATED_ENTRY = route('WriteRequest.updates', 'Update.entity', 'Entity.tableEntry');
const STALL_MS = 15_000;

/** Emits `write` after each counted write. */
export class CountingSwitch extends EventEmitter {
  updates = 0;
  /** While unset, all writes go to the software switch. */
  countedTables = new Set();
  /** Delays each answer, as a switch's driver would. */
  updatesPerSecond = Infinity;
  address;

  constructor(program) {
    super();
    this.soft = new SoftSwitch(program);
    this.schema = this.soft.device.schema;
    this.classifier = this.soft.device.classifier;
    const { server } = this.soft;
    const { path } = service.Write;
    const { func, serialize, deserialize } = server.handlers.get(path);
    const write = (call, reply) =>
      this.count(call.request, reply) || func({ request: deserialize(call.request), metadata: call.metadata }, reply);
    server.unregister(path);
    server.register(path, write, serialize, asIs, 'unary');
  }

  /** The bound controller's. */
  get stream() {
    return this.soft.clients.bound?.stream;
  }

  async start() {
    this.address = `127.0.0.1:${await this.soft.listen('127.0.0.1:0')}`;
    return this;
  }

  stop() {
    this.soft.stop();
  }

  /** `updates` becomes the number of updates to the table that a controller writes last for each flow. */
  countWrites(tables, lastTable) {
    this.countedTables = new Set(tables.map(({ id }) => id));
    this.lastTable = lastTable.id;
    this.updates = 0;
  }

  async untilUpdates(count) {
    if (this.updates >= count) return;
    const stalled = setTimeout(
      () => this.emit('error', new Error(`stalled at ${this.updates} of ${count} flows`)),
      STALL_MS,
    );
    while (this.updates < count) await once(this, 'write');
    clearTimeout(stalled);
  }

  count(request, reply) {
    let total = 0;
    let last = 0;
    let counted;
    const reader = protobuf.Reader.create(request);
    eachMessage(request, UPDATED_ENTRY, (start) => {
      // An entry starts with its table's id, after a one-byte tag.
      reader.pos = start + 1;
      const table = reader.uint32();
      counted ??= this.countedTables.has(table);
      total++;
      if (table === this.lastTable) last++;
    });
    if (!counted) return false;
    if (this.updatesPerSecond === Infinity) reply(null, {});
    else void sleep((1000 * total) / this.updatesPerSecond).then(() => reply(null, {}));
    this.updates += last;
    this.emit('write');
    return true;
  }
}

/** Makes digest lists of new flows, numbered by their first field. `values` fills other fields by name. */
export function digestLists(digest, values, size) {
  const data = Object.fromEntries(digest.fields.map(({ name }) => [name, BigInt(values[name] ?? 1)]));
  const record = { fields: encodeData(digest.fields, data, digest.name) };
  const template = codec('StreamMessageResponse').serialize({
    digest: { digestId: digest.id, data: Array(size).fill(record), target: target(0, 0) },
  });
  const finder = new ValueFinder([], [digest.fields[0]]);
  const offsets = [];
  eachMessage(
    template,
    DIGEST_RECORDS,
    (start, end) => finder.inData(template, start, end) && offsets.push(finder.offsets[0]),
  );
  return (firstFlow) => {
    const message = Buffer.from(template);
    offsets.forEach((offset, index) => message.writeUInt32BE((firstFlow + index) >>> 0, offset));
    return message;
  };
}

/** Makes the idle notice for the rule of a flow that `digestLists` numbered. */
export function idleNotices(table) {
  const key = Object.fromEntries(table.keys.map(({ name }, index) => [name, index === 0 ? 0xa5a5a5a5n : 1n]));
  const template = codec('StreamMessageResponse').serialize({
    idleTimeoutNotification: { tableEntry: encodeEntry(table, { key }), target: target(0) },
  });
  const offset = template.indexOf('a5a5a5a5', 'hex');
  return (flow) => {
    const message = Buffer.from(template);
    message.writeUInt32BE(flow >>> 0, offset);
    return message;
  };
}
