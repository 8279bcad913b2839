import { randomInt } from 'node:crypto';
import {
  type ChannelCredentials,
  Client,
  credentials,
  type MethodDefinition,
  type ServiceError,
  status,
} from '@grpc/grpc-js';
import type { Entry } from './entries.js';
import { BfrtError, decodeFailures, type Failure, RefusedError } from './errors.js';
import type { SetForwardingPipelineConfigRequest } from './generated/bfrt_proto/SetForwardingPipelineConfigRequest.js';
import type { Program } from './program.js';
import { encodeReads, entriesIn } from './reads.js';
import { Schema, type Table } from './schema.js';
import { Subscription, type SubscriptionHandlers } from './subscription.js';
import { decodeUpdate, describeUpdate, encodeUpdates, type Update, updateBounds } from './updates.js';
import { asIs, codec, NO_PROGRAM, service, target } from './wire.js';
import { WriteQueue } from './write-queue.js';

const DEFAULT_DEADLINE_MS = 5000;
/** For whole tables and programs. */
const BULK_DEADLINE_MS = 60_000;
const RAW_WRITE = { path: service.Write.path, requestSerialize: asIs, responseDeserialize: asIs };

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
  private readonly writes = new WriteQueue((updates) => this.send(updates));
  private readonly calls = new Set<{ cancel(): void }>();
  /** Each write uses it in turn. New ones would pile up, as Node keeps finished calls until a full collection. */
  private request = Buffer.alloc(0);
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
  writeUrgent(encode: () => Buffer): Promise<Failure[]> {
    return this.writes.writeUrgent(encode);
  }

  /** Applies updates in order, and throws at the first batch with a failure that is not `tolerated`. */
  write(updates: Update[], tolerated?: status): Promise<void> {
    const encode = (start: number, end: number) => encodeUpdates(updates.slice(start, end), this.deviceId);
    return this.inBatches(updates.length, encode, (index) => updates[index], tolerated);
  }

  /** The same for updates of one table's entries that are encoded already. */
  writeEncoded(table: Table, updates: Buffer): Promise<void> {
    const bounds = updateBounds(updates);
    const slice = (start: number, end: number) => updates.subarray(bounds[start], bounds[end]);
    return this.inBatches(bounds.length - 1, slice, (index) => decodeUpdate(table, slice(index, index + 1)));
  }

  /** The encoded ReadResponse, for tables too large to turn into objects. */
  async readEncoded(table: Table, { fromHardware = false, only }: ReadOptions = {}): Promise<Buffer> {
    const header = codec('ReadRequest').serialize(this.addressing());
    const request = Buffer.concat([header, encodeReads(table, only, fromHardware)]);
    const deadline = Date.now() + (only ? this.deadlineMs : BULK_DEADLINE_MS);
    const call = this.track(() =>
      this.grpc.makeServerStreamRequest(service.Read.path, asIs, asIs, request, { deadline }),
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
    const entries = await entriesIn(await this.readEncoded(table, options), table);
    return options.only ? entries : entries.filter(({ key }) => key);
  }

  async readDefault(table: Table, fromHardware = false): Promise<Entry> {
    const [entry] = await this.read(table, { only: [{}], fromHardware });
    return entry;
  }

  private async inBatches(
    count: number,
    encode: (start: number, end: number) => Buffer,
    updateAt: (index: number) => Update,
    tolerated?: status,
  ): Promise<void> {
    for (let start = 0, end; start < count; start = end) {
      end = Math.min(count, start + this.writes.batchSize);
      const failure = (await this.writes.write(encode(start, end))).find(({ code }) => code !== tolerated);
      if (failure)
        throw new RefusedError(failure.code, `${describeUpdate(updateAt(start + failure.index))}: ${failure.message}`);
    }
  }

  private async send(updates: Buffer): Promise<Failure[]> {
    if (updates.length === 0) return [];
    const header = codec('WriteRequest').serialize(this.addressing());
    const length = header.length + updates.length;
    if (length > this.request.length) this.request = Buffer.allocUnsafeSlow(2 * length);
    this.request.set(header);
    this.request.set(updates, header.length);
    return this.call(RAW_WRITE, this.request.subarray(0, length), this.deadlineMs).then(() => [], decodeFailures);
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
