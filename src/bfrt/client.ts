import { randomInt } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import {
  type ChannelCredentials,
  Client,
  credentials,
  type MethodDefinition,
  type ServiceError,
  status,
} from '@grpc/grpc-js';
import { chunks, forEachGently } from '../common/breathe.js';
import { TaskQueue } from '../common/queue.js';
import { decodeEntry, encodeEntry, type Entry } from './entries.js';
import { BfrtError, decodeFailures, type Failure, RefusedError } from './errors.js';
import type { SetForwardingPipelineConfigRequest } from './generated/bfrt_proto/SetForwardingPipelineConfigRequest.js';
import type { TableEntry } from './generated/bfrt_proto/TableEntry.js';
import type { Program } from './program.js';
import { eachMessage, route, ValueFinder } from './raw.js';
import { named, Schema, type Table } from './schema.js';
import { Subscription, type SubscriptionHandlers } from './subscription.js';
import { describeUpdate, encodeUpdates, type Update } from './updates.js';
import { asIs, codec, NO_PROGRAM, service, target } from './wire.js';

/** Short, so that the list of failures fits its trailer and urgent writes need not wait long. */
const UPDATES_PER_WRITE = 64;
const DEFAULT_DEADLINE_MS = 5000;
/** For whole tables and programs. */
const BULK_DEADLINE_MS = 60_000;

export const READ_ENTRIES = route('ReadResponse.entities', 'Entity.tableEntry');

export interface ClientOptions {
  /** HOST:PORT */
  address: string;
  deviceId?: number;
  credentials?: ChannelCredentials;
  /** The name on the certificate, if it is not the address's. */
  serverName?: string;
  deadlineMs?: number;
}

export interface ReadOptions {
  /** Past the driver's cache. */
  fromHardware?: boolean;
  /** Only these entries; one without a key stands for the default entry. */
  only?: Entry[];
  /** Leaves out, before decoding them, the entries whose one-byte exact key field has another value. */
  where?: [field: string, value: number];
}

/** One connection to a BF Runtime server, under one client id. It does not reconnect: make another. */
export class BfrtClient {
  /** Callbacks keep 24 bits of it, and id 0 is evicted by any stream that closes unused. */
  readonly id = randomInt(1, 2 ** 24);
  readonly deviceId: number;
  /** Set it to read and write without a binding. Left unset, the server refuses a client that lost its binding. */
  programName?: string;
  private readonly grpc: Client;
  private readonly deadlineMs: number;
  // The server gives concurrent writes of one id a single batch.
  private readonly writes = new TaskQueue();
  private readonly calls = new Set<{ cancel(): void }>();
  private closed = false;

  constructor(readonly options: ClientOptions) {
    this.deviceId = options.deviceId ?? 0;
    this.deadlineMs = options.deadlineMs ?? DEFAULT_DEADLINE_MS;
    // No keepalive pings: the server answers frequent ones with GOAWAY.
    this.grpc = new Client(options.address, options.credentials ?? credentials.createInsecure(), {
      ...(options.serverName && { 'grpc.ssl_target_name_override': options.serverName }),
      'grpc.max_receive_message_length': -1,
      'grpc.use_local_subchannel_pool': 1,
      'grpc.enable_http_proxy': 0,
      'grpc.enable_retries': 0,
      'grpc.enable_channelz': 0,
      'grpc.service_config_disable_resolution': 1,
      'grpc-node.flow_control_window': 4 * 2 ** 20,
    });
  }

  /** Ends every call and the subscription, which frees the id and the binding. */
  close(): void {
    this.closed = true;
    for (const call of this.calls) call.cancel();
    this.grpc.close();
  }

  async subscribe(handlers: SubscriptionHandlers): Promise<Subscription> {
    const subscription = this.openStream(handlers);
    await subscription.subscribe(this.id, this.deviceId, this.deadlineMs);
    return subscription;
  }

  /** Frees an id, and its binding, that a dead connection of ours still holds. Read from the server's source; unverified. */
  async release(clientId: number): Promise<void> {
    await this.openStream({}).closeAs(clientId, this.deadlineMs);
  }

  async describe(): Promise<{ programs: Program[]; device: Schema }> {
    const request = { deviceId: this.deviceId, clientId: this.id };
    const { config, nonP4Config } = await this.call(
      service.GetForwardingPipelineConfig,
      request,
      BULK_DEADLINE_MS,
    ).catch(wholeCall);
    const programs = config
      .filter(({ p4Name }) => p4Name !== NO_PROGRAM)
      .map(({ p4Name, bfruntimeInfo, profiles }) => ({ name: p4Name, info: bfruntimeInfo, pipelines: profiles }));
    const device = nonP4Config ? Schema.parse(nonP4Config.bfruntimeInfo, 'the switch’s fixed tables') : new Schema([]);
    return { programs, device };
  }

  async bind(programName: string): Promise<void> {
    await this.configure({ action: 'BIND', config: [{ p4Name: programName }] }, this.deadlineMs);
  }

  async configure(request: SetForwardingPipelineConfigRequest, deadlineMs: number): Promise<void> {
    const addressed = { ...request, deviceId: this.deviceId, clientId: this.id };
    await this.call(service.SetForwardingPipelineConfig, addressed, deadlineMs).catch(wholeCall);
  }

  /** Sends encoded updates in one call, and returns those that failed. The others took effect. */
  writeEncoded(updates: Buffer): Promise<Failure[]> {
    const header = codec('WriteRequest').serialize(this.addressing());
    const request = Buffer.concat([header, updates]);
    const write = { ...service.Write, requestSerialize: asIs };
    return this.writes.run(() => this.call(write, request, this.deadlineMs).then(() => [], decodeFailures));
  }

  /** Applies updates in order, and throws at the first batch with a failure that is not `tolerated`. */
  async write(updates: Update[], tolerated?: status): Promise<void> {
    const batches = [...chunks(updates, UPDATES_PER_WRITE)];
    const encode = (index: number) => encodeUpdates(batches[index] ?? [], this.deviceId);
    for (let index = 0, encoded = encode(0); index < batches.length; index++) {
      // The next batch is encoded once this one has left, while the switch works on it.
      const [failures, next] = await Promise.all([this.writeEncoded(encoded), setImmediate(index + 1).then(encode)]);
      encoded = next;
      const failure = failures.find(({ code }) => code !== tolerated);
      if (failure)
        throw new RefusedError(failure.code, `${describeUpdate(batches[index][failure.index])}: ${failure.message}`);
    }
  }

  /** The encoded ReadResponse, for tables too large to turn into objects. */
  async readEncoded(table: Table, { fromHardware = false, only }: ReadOptions = {}): Promise<Buffer> {
    const entries: TableEntry[] = only?.map(({ key }) => encodeEntry(table, { key })) ?? [{ tableId: table.id }];
    const entities = entries.map((entry) => ({ tableEntry: { ...entry, tableFlags: { fromHw: fromHardware } } }));
    const deadline = Date.now() + (only ? this.deadlineMs : BULK_DEADLINE_MS);
    const { path, requestSerialize } = service.Read;
    const call = this.track(() =>
      this.grpc.makeServerStreamRequest(path, requestSerialize, asIs, { ...this.addressing(), entities }, { deadline }),
    );
    try {
      return Buffer.concat((await call.toArray()) as Buffer[]);
    } catch (error) {
      const [{ code, message }] = decodeFailures(error as ServiceError);
      throw new RefusedError(code, `READ ${table.name}: ${message}`);
    }
  }

  /** A table's entries; its default entry only if asked for. */
  async read(table: Table, options: ReadOptions = {}): Promise<Entry[]> {
    const response = await this.readEncoded(table, options);
    const encoded: Buffer[] = [];
    const [field, value] = options.where ?? [];
    const finder = field && new ValueFinder([named(table.keys, field, table.name)], []);
    eachMessage(response, READ_ENTRIES, (start, end) => {
      if (finder && !(finder.inEntry(response, start, end) && response[finder.offsets[0]] === value)) return;
      encoded.push(response.subarray(start, end));
    });
    const { deserialize } = codec('TableEntry');
    const entries: Entry[] = [];
    await forEachGently(encoded, (bytes) => entries.push(decodeEntry(table, deserialize(bytes))));
    return options.only ? entries : entries.filter(({ key }) => key);
  }

  async readDefault(table: Table, fromHardware = false): Promise<Entry> {
    const [entry] = await this.read(table, { only: [{}], fromHardware });
    return entry;
  }

  private addressing() {
    return { target: target(this.deviceId), clientId: this.id, p4Name: this.programName };
  }

  private openStream(handlers: SubscriptionHandlers): Subscription {
    const { path, requestSerialize } = service.StreamChannel;
    return new Subscription(
      this.track(() => this.grpc.makeBidiStreamRequest(path, requestSerialize, asIs)),
      handlers,
    );
  }

  private call<Request, Response>(
    method: Pick<MethodDefinition<Request, Response>, 'path' | 'requestSerialize' | 'responseDeserialize'>,
    request: Request,
    deadlineMs: number,
  ) {
    return new Promise<Response>((resolve, reject) => {
      const { path, requestSerialize, responseDeserialize } = method;
      const done = (error: ServiceError | null, response?: Response) => (error ? reject(error) : resolve(response!));
      this.track(() =>
        this.grpc.makeUnaryRequest(
          path,
          requestSerialize,
          responseDeserialize,
          request,
          { deadline: Date.now() + deadlineMs },
          done,
        ),
      );
    });
  }

  private track<Call extends { cancel(): void; once(event: 'status', listener: () => void): unknown }>(
    start: () => Call,
  ): Call {
    if (this.closed) throw new BfrtError(status.CANCELLED, 'the connection is closed');
    const call = start();
    this.calls.add(call);
    call.once('status', () => this.calls.delete(call));
    return call;
  }
}

function wholeCall({ code, details }: ServiceError): never {
  throw new BfrtError(code, details);
}
