import { status } from '@grpc/grpc-js';
import { BfrtClient, type ClientOptions } from '../bfrt/client.js';
import { BfrtError } from '../bfrt/errors.js';
import type { Program } from '../bfrt/program.js';
import { Schema } from '../bfrt/schema.js';
import type { SubscriptionHandlers } from '../bfrt/subscription.js';
import { ClassifierTables } from '../pipeline/classifier-tables.js';
import { SwitchError } from './errors.js';

export function classifierOf({ info, name }: Program): ClassifierTables | undefined {
  return ClassifierTables.in(Schema.parse(info, `the bf-rt.json of ${name}`));
}

/** A subscription to a switch, from its opening to the first sign that it is over. */
export class Link {
  readonly client: BfrtClient;
  handlers: Pick<SubscriptionHandlers, 'onDigests' | 'onIdle'> = {};
  private readonly ending = new AbortController();
  /** Aborts when the link ends, with the reason. */
  readonly signal = this.ending.signal;

  constructor(options: ClientOptions) {
    this.client = new BfrtClient(options);
  }

  get isOpen(): boolean {
    return !this.signal.aborted;
  }

  async subscribe(): Promise<void> {
    const subscription = await this.client.subscribe({
      onDigests: (...args) => this.handlers.onDigests?.(...args),
      onIdle: (...args) => this.handlers.onIdle?.(...args),
      // A binding can survive a push, but table ids and entries do not.
      onWarmInit: () => this.end(new SwitchError('a pipeline is being pushed')),
    });
    void subscription.ended.then((reason) => this.end(reason));
  }

  /** `ownIds` are those of our earlier connections, which the server may still take for alive. */
  async bind(program: string, ownIds: number[]): Promise<void> {
    try {
      await this.client.bind(program);
    } catch (error) {
      if (!(error instanceof BfrtError) || error.code !== status.ALREADY_EXISTS) throw error;
      // The server's message names the holder.
      const stale = error.details
        .match(/\d+/g)
        ?.map(Number)
        .find((id) => ownIds.includes(id) && id !== this.client.id);
      if (stale === undefined)
        throw new SwitchError(`another client is bound to ${program}, so this daemon writes nothing: ${error.details}`);
      await this.client.release(stale);
      await this.bind(program, []);
    }
  }

  end(reason: unknown): void {
    this.ending.abort(reason);
    this.client.close();
  }
}
