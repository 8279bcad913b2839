import { promisify } from 'node:util';
import {
  type handleUnaryCall,
  type Metadata,
  Server,
  ServerCredentials,
  type ServerWritableStream,
  status,
} from '@grpc/grpc-js';
import { BfrtError, encodeFailures, failureList } from '../bfrt/errors.js';
import type { GetForwardingPipelineConfigResponse } from '../bfrt/generated/bfrt_proto/GetForwardingPipelineConfigResponse.js';
import type { SetForwardingPipelineConfigRequest__Output as ConfigRequest } from '../bfrt/generated/bfrt_proto/SetForwardingPipelineConfigRequest.js';
import type { WriteResponse } from '../bfrt/generated/bfrt_proto/WriteResponse.js';
import type { Program } from '../bfrt/program.js';
import { type Digest, Schema } from '../bfrt/schema.js';
import { asIs, codec, NO_PROGRAM, service } from '../bfrt/wire.js';
import { InputError } from '../common/errors.js';
import type { Chip } from '../pipeline/profile.js';
import type { Frame } from '../traffic/frame.js';
import { decodeRead, decodeWrite, type ReadCall, type WriteCall } from './calls.js';
import { Clients, type Stream } from './clients.js';
import type { Outcome } from './data-plane.js';
import { formatInfo } from './describe.js';
import { SoftDevice } from './device.js';
import { describeFixedTables, fixedTables } from './fixed-tables.js';
import { Notifier } from './notifier.js';
import { applyRead, applyWrite, type RequestContext } from './requests.js';
import { invalid, notFound, type SoftTable, unsupported } from './table.js';

const isSet = (metadata: Metadata, flag: string) => metadata.get(flag)[0] === '1';

function unary<Request, Response>(
  handle: (request: Request, metadata: Metadata) => Response,
): handleUnaryCall<Request, Response> {
  return ({ request, metadata }, reply) => {
    let response: Response;
    try {
      response = handle(request, metadata);
    } catch (error) {
      return reply(error as BfrtError);
    }
    reply(null, response);
  };
}

/** A Tofino in software: BF Runtime in front, and a data plane that packets are handed to. */
export class SoftSwitch {
  readonly clients = new Clients();
  program?: Program;
  device?: SoftDevice;
  /** The ports and the device's configuration. */
  fixed: SoftTable[] = [];
  private readonly fixedInfo: Buffer;
  private readonly notifier = new Notifier(this.clients);
  private readonly server = new Server({
    'grpc.max_receive_message_length': 2 ** 31 - 1,
    'grpc-node.flow_control_window': 4 * 2 ** 20,
  });
  private digests: Digest[] = [];
  private warmInitOpen = false;

  constructor(program?: Program, chip: Chip = 'tofino') {
    this.fixedInfo = formatInfo(describeFixedTables(chip));
    this.load(program);
    this.server.addService(
      {
        ...service,
        Write: { ...service.Write, requestDeserialize: decodeWrite },
        Read: { ...service.Read, requestDeserialize: decodeRead, responseSerialize: asIs },
        StreamChannel: { ...service.StreamChannel, responseSerialize: asIs },
      },
      {
        StreamChannel: (stream: Stream) => this.clients.serve(stream),
        GetForwardingPipelineConfig: unary(() => this.describe()),
        SetForwardingPipelineConfig: unary((request: ConfigRequest) => (this.configure(request), {})),
        Write: unary((request: WriteCall, metadata) => this.write(request, metadata)),
        Read: (call: ServerWritableStream<ReadCall, Buffer>) => this.read(call),
      },
    );
  }

  /** Returns the port, which is chosen freely if the address has port 0. */
  listen(address: string): Promise<number> {
    return promisify(this.server.bindAsync.bind(this.server))(address, ServerCredentials.createInsecure());
  }

  stop(): void {
    this.notifier.reset();
    this.server.forceShutdown();
  }

  /** Undefined if the program has no classifier, and so no data plane here. */
  receive(frame: Frame, port: number): Outcome | undefined {
    const plane = this.device?.plane;
    const outcome = plane?.process(frame, port);
    if (outcome?.sendsDigest) this.notifier.learn(this.digests[plane!.packet.family], plane!.packet.key, outcome);
    return outcome;
  }

  /** Recreates the device: entries, attributes and ports are lost. */
  private load(program: Program | undefined): void {
    const device = program && new SoftDevice(Schema.parse(program.info, `the bf-rt.json of ${program.name}`));
    const classifier = device?.classifier;
    this.digests = [];
    for (const family of classifier?.families ?? []) this.digests[family] = classifier!.digest(family);
    this.program = program;
    this.device = device;
    this.fixed = fixedTables(Schema.parse(this.fixedInfo, 'the fixed tables'));
    this.notifier.reset();
    this.clients.cancelUnlessBoundTo(program?.name);
  }

  private describe(): GetForwardingPipelineConfigResponse {
    const { name = NO_PROGRAM, info = formatInfo({ tables: [], learn_filters: [] }), pipelines } = this.program ?? {};
    return {
      config: [{ p4Name: name, bfruntimeInfo: info, profiles: pipelines }],
      nonP4Config: { bfruntimeInfo: this.fixedInfo },
    };
  }

  private configure({ action, clientId, config }: ConfigRequest): void {
    if (action === 'RECONCILE_AND_WARM_INIT_END') throw unsupported(action);
    if (action === 'WARM_INIT_END') {
      if (config.length > 0) throw invalid('WARM_INIT_END takes no configuration');
      if (!this.warmInitOpen) throw new BfrtError(status.UNAVAILABLE, 'no warm init has begun');
      return this.announce(false);
    }
    if (config.length !== 1) throw invalid('expected exactly one program');
    const [{ p4Name: name, bfruntimeInfo: info, profiles: pipelines }] = config;
    if (action === 'BIND') return this.clients.bind(clientId, name, this.program?.name);
    if (pipelines.length !== 1) throw invalid('expected exactly one pipeline profile');
    if (action === 'VERIFY') return;
    try {
      if (pipelines[0].binary.length === 0 || pipelines[0].context.length === 0)
        throw new InputError('a file is empty');
      this.load({ name, info, pipelines });
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // The worst that the real server does: the old program is gone, and the call still returns OK.
      return this.load(undefined);
    }
    this.announce(true);
    if (action === 'VERIFY_AND_WARM_INIT_BEGIN_AND_END') this.announce(false);
  }

  private announce(begins: boolean): void {
    this.warmInitOpen = begins;
    const setForwardingPipelineConfigResponseType = begins ? 'WARM_INIT_STARTED' : 'WARM_INIT_FINISHED';
    this.clients.broadcast({ setForwardingPipelineConfigResponse: { setForwardingPipelineConfigResponseType } });
  }

  private write(request: WriteCall, metadata: Metadata): WriteResponse {
    const listsEach = isSet(metadata, 'error_in_resp');
    const failures = applyWrite(
      this.contextFor(request.header),
      request,
      listsEach && isSet(metadata, 'ignore_not_found'),
    );
    if (failures.length > 0) throw Object.assign(new Error(), encodeFailures(failures, 'some updates failed'));
    return { status: listsEach ? failureList([], request.items.length) : [] };
  }

  private read(call: ServerWritableStream<ReadCall, Buffer>): void {
    try {
      const { parts, failures } = applyRead(this.contextFor(call.request.header), call.request);
      const listsEach = isSet(call.metadata, 'error_in_resp');
      if (listsEach)
        parts.push(codec('ReadResponse').serialize({ status: failureList(failures, call.request.items.length) }));
      call.write(Buffer.concat(parts));
      if (failures.length > 0 && !listsEach) call.emit('error', encodeFailures(failures, 'some reads failed'));
      else call.end();
    } catch (error) {
      call.emit('error', error);
    }
  }

  private contextFor({ clientId, p4Name }: { clientId: number; p4Name: string }): RequestContext {
    const { clients, notifier, device, fixed } = this;
    if (p4Name && p4Name !== (this.program?.name ?? NO_PROGRAM)) throw notFound(`no program is named ${p4Name}`);
    if (!p4Name && !clients.get(clientId)) throw notFound(`client ${clientId} has not subscribed`);
    if (!p4Name && !clients.get(clientId)?.boundTo)
      throw new BfrtError(status.UNKNOWN, `client ${clientId} is not bound`);
    const table = (id: number) => {
      const found = device?.tableWithId(id) ?? fixed.find((candidate) => candidate.spec.id === id);
      if (!found) throw notFound(`no table has id ${id}`);
      return found;
    };
    return { table, clients, notifier };
  }
}
