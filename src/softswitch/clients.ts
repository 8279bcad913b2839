import { type ServerDuplexStream, status } from '@grpc/grpc-js';
import { BfrtError } from '../bfrt/errors.js';
import type { StreamMessageRequest__Output } from '../bfrt/generated/bfrt_proto/StreamMessageRequest.js';
import type { StreamMessageResponse } from '../bfrt/generated/bfrt_proto/StreamMessageResponse.js';
import { codec } from '../bfrt/wire.js';
import { invalid } from './table.js';

const DRIVER_CLIENT_SLOTS = 20;
const { serialize } = codec('StreamMessageResponse');

export type Stream = ServerDuplexStream<StreamMessageRequest__Output, Buffer>;

export interface Subscriber {
  stream: Stream;
  wantsDigests: boolean;
  wantsIdle: boolean;
  boundTo?: string;
}

function endWith(stream: Stream, { code, details }: BfrtError): void {
  stream.emit('error', { code, details });
}

/** The subscribed clients, and which of them holds the binding. */
export class Clients {
  private readonly byId = new Map<number, Subscriber>();

  get(id: number): Subscriber | undefined {
    return this.byId.get(id);
  }

  get bound(): Subscriber | undefined {
    for (const subscriber of this.byId.values()) if (subscriber.boundTo) return subscriber;
    return undefined;
  }

  serve(stream: Stream): void {
    let lastId = 0;
    let subscribed = false;
    // The real server skips its clean-up when it refuses a message.
    let cleansUp = true;
    stream.on('data', ({ clientId, subscribe, digestAck }: StreamMessageRequest__Output) => {
      if (!cleansUp) return;
      lastId = clientId;
      try {
        if (digestAck) throw new BfrtError(status.UNIMPLEMENTED, 'digests take no acknowledgement');
        if (!subscribe || subscribed) return;
        if (this.byId.has(clientId)) throw invalid(`client ${clientId} is already subscribed`);
        if (this.byId.size >= DRIVER_CLIENT_SLOTS)
          throw new BfrtError(status.RESOURCE_EXHAUSTED, 'no client slot is free');
        const wants = subscribe.notifications;
        this.byId.set(clientId, {
          stream,
          wantsDigests: !!wants?.enableLearnNotifications,
          wantsIdle: !!wants?.enableIdletimeoutNotifications,
        });
        subscribed = true;
        send(stream, serialize({ subscribe: { status: { code: status.OK } } }));
      } catch (error) {
        cleansUp = false;
        endWith(stream, error as BfrtError);
      }
    });
    const close = () => {
      // Whoever holds that id now, as on the real server.
      if (cleansUp) this.byId.delete(lastId);
      cleansUp = false;
      stream.end();
    };
    stream.on('end', close).on('cancelled', close);
  }

  bind(id: number, program: string, loaded: string | undefined): void {
    const subscriber = this.byId.get(id);
    if (!subscriber) throw new BfrtError(status.UNAVAILABLE, `client ${id} has not subscribed`);
    if (program !== loaded) throw new BfrtError(status.NOT_FOUND, `no program is named ${program}`);
    const holder = [...this.byId].find(([, other]) => other.boundTo);
    if (holder) throw new BfrtError(status.ALREADY_EXISTS, `client ${holder[0]} holds the binding to ${program}`);
    subscriber.boundTo = program;
  }

  /** After a push, a binding survives only if its name did. */
  cancelUnlessBoundTo(program: string | undefined): void {
    for (const [id, { boundTo, stream }] of this.byId) {
      if (!boundTo || boundTo === program) continue;
      this.byId.delete(id);
      endWith(stream, new BfrtError(status.CANCELLED, `${boundTo} is no longer loaded`));
    }
  }

  broadcast(message: StreamMessageResponse): void {
    for (const { stream } of this.byId.values()) send(stream, serialize(message));
  }
}

export function send(stream: Stream, message: Buffer): void {
  if (stream.writable) stream.write(message);
}
