// A BF Runtime server that only counts the writes of flow rules and slots. Everything else goes to a software switch.
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Client, credentials, Server, ServerCredentials } from '@grpc/grpc-js';
import protobuf from 'protobufjs';
import { encodeData, encodeEntry } from '../src/bfrt/entries.js';
import { eachMessage, route, ValueFinder } from '../src/bfrt/raw.js';
import { DIGEST_RECORDS } from '../src/bfrt/subscription.js';
import { asIs, codec, service, target } from '../src/bfrt/wire.js';

const UPDATED_ENTRY = route('WriteRequest.updates', 'Update.entity', 'Entity.tableEntry');
const STALL_MS = 15_000;
const EMPTY = Buffer.alloc(0);
const RAW = { requestSerialize: asIs, requestDeserialize: asIs, responseSerialize: asIs, responseDeserialize: asIs };

/** Emits `write` after each counted write. */
export class CountingSwitch extends EventEmitter {
  updates = 0;
  /** While unset, all writes go to the software switch. */
  countedTables = new Set();
  /** Delays each answer, as a switch's driver would. */
  updatesPerSecond = Infinity;
  address;
  stream;
  server = new Server({ 'grpc.max_receive_message_length': -1, 'grpc-node.flow_control_window': 4 * 2 ** 20 });

  async start(behindAddress) {
    const behind = (this.behind = new Client(behindAddress, credentials.createInsecure(), {
      'grpc.max_receive_message_length': -1,
    }));
    const unary = (path) => (call, reply) => behind.makeUnaryRequest(path, asIs, asIs, call.request, reply);
    const relay = (call, inner) => {
      inner.on('error', (error) => call.emit('error', error)).pipe(call);
      call.on('cancelled', () => inner.cancel());
    };
    const definition = Object.fromEntries(
      Object.entries(service).map(([name, method]) => [name, { ...method, ...RAW }]),
    );
    this.server.addService(definition, {
      GetForwardingPipelineConfig: unary(service.GetForwardingPipelineConfig.path),
      SetForwardingPipelineConfig: unary(service.SetForwardingPipelineConfig.path),
      Read: (call) => relay(call, behind.makeServerStreamRequest(service.Read.path, asIs, asIs, call.request)),
      Write: (call, reply) => this.count(call.request, reply) || unary(service.Write.path)(call, reply),
      StreamChannel: (call) =>
        relay((this.stream = call), call.pipe(behind.makeBidiStreamRequest(service.StreamChannel.path, asIs, asIs))),
    });
    const port = await promisify(this.server.bindAsync.bind(this.server))(
      '127.0.0.1:0',
      ServerCredentials.createInsecure(),
    );
    this.address = `127.0.0.1:${port}`;
    return this;
  }

  stop() {
    this.server.forceShutdown();
    this.behind.close();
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
    if (this.updatesPerSecond === Infinity) reply(null, EMPTY);
    else void sleep((1000 * total) / this.updatesPerSecond).then(() => reply(null, EMPTY));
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
