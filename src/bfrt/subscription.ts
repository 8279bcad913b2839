import { type ClientDuplexStream, status, type StatusObject } from '@grpc/grpc-js';
import { messageOf } from '../common/errors.js';
import { BfrtError } from './errors.js';
import type { StreamMessageRequest } from './generated/bfrt_proto/StreamMessageRequest.js';
import { eachMessage, numberReader, route } from './raw.js';
import { codec } from './wire.js';

const DIGEST_LIST = route('StreamMessageResponse.digest');
const IDLE_ENTRY = route('StreamMessageResponse.idleTimeoutNotification', 'IdleTimeoutNotification.tableEntry');
export const DIGEST_RECORDS = [...DIGEST_LIST, ...route('DigestList.data')];

const digestIdOf = numberReader(DIGEST_LIST, 'DigestList.digestId');
const pipeOf = numberReader([...DIGEST_LIST, ...route('DigestList.target')], 'TargetDevice.pipeId');
const idleTableOf = numberReader(IDLE_ENTRY, 'TableEntry.tableId');

/** The frequent messages stay encoded: see raw.ts. */
export interface SubscriptionHandlers {
  /** The records lie along DIGEST_RECORDS. Never acknowledge them: that ends the stream and keeps the id taken. */
  onDigests?: (message: Buffer, digestId: number, pipe: number) => void;
  /** The notification's `type` is ignored, as servers before SDE 9.11 leave it out. */
  onIdle?: (message: Buffer, tableId: number, entryStart: number, entryEnd: number) => void;
  /** Any client's push. */
  onWarmInit?: (finished: boolean) => void;
}

/** A client's stream from the server. While it is open, the client holds its id and its binding. */
export class Subscription {
  /** Says why the stream ended. */
  readonly ended: Promise<BfrtError>;
  private end!: (reason: BfrtError) => void;
  private onAccepted = () => {};

  constructor(
    private readonly stream: ClientDuplexStream<StreamMessageRequest, Buffer>,
    private readonly handlers: SubscriptionHandlers,
  ) {
    this.ended = new Promise((resolve) => (this.end = resolve));
    stream.on('data', (message: Buffer) => {
      try {
        this.dispatch(message);
      } catch (error) {
        this.abort(new BfrtError(status.INTERNAL, `could not handle a message from the switch: ${messageOf(error)}`));
      }
    });
    // The status that follows says the same.
    stream.on('error', () => {});
    stream.on('status', ({ code, details }: StatusObject) =>
      this.end(new BfrtError(code, details || 'the stream ended')),
    );
  }

  async subscribe(clientId: number, deviceId: number, deadlineMs: number): Promise<void> {
    const accepted = new Promise<undefined>((resolve) => (this.onAccepted = () => resolve(undefined)));
    const notifications = {
      enableLearnNotifications: Boolean(this.handlers.onDigests),
      enableIdletimeoutNotifications: Boolean(this.handlers.onIdle),
    };
    this.stream.write({ clientId, subscribe: { deviceId, notifications } });
    const refusal = await this.within(deadlineMs, Promise.race([accepted, this.ended]));
    if (refusal) throw refusal;
  }

  /** A closing stream frees the id that its last message named. */
  async closeAs(clientId: number, deadlineMs: number): Promise<void> {
    this.stream.end({ clientId });
    await this.within(deadlineMs, this.ended);
  }

  private within<T>(deadlineMs: number, outcome: Promise<T>): Promise<T> {
    const timer = setTimeout(
      () => this.abort(new BfrtError(status.DEADLINE_EXCEEDED, 'the switch did not answer')),
      deadlineMs,
    );
    return outcome.finally(() => clearTimeout(timer));
  }

  private abort(reason: BfrtError): void {
    this.end(reason);
    this.stream.cancel();
  }

  private dispatch(message: Buffer): void {
    const digestId = digestIdOf(message);
    if (digestId) return this.handlers.onDigests?.(message, digestId, pipeOf(message));
    const idleTable = idleTableOf(message);
    if (idleTable)
      return eachMessage(message, IDLE_ENTRY, (start, end) => this.handlers.onIdle?.(message, idleTable, start, end));

    const { subscribe, setForwardingPipelineConfigResponse: push } =
      codec('StreamMessageResponse').deserialize(message);
    if (subscribe?.status?.code) this.abort(new BfrtError(subscribe.status.code, subscribe.status.message));
    else if (subscribe) this.onAccepted();
    if (push) this.handlers.onWarmInit?.(push.setForwardingPipelineConfigResponseType === 'WARM_INIT_FINISHED');
  }
}
