import { EventEmitter } from 'node:events';
import type { Flow } from '../../traffic/flow-key.js';

/** More than anyone can watch. The verdict log has them all. */
const MAX_FLOW_EVENTS_PER_SECOND = 2000;

export interface FlowEvent extends Flow {
  /** A trace is one classified packet. */
  type: 'verdict' | 'trace';
  switch: string;
  class: string;
  path: string;
}

export type DaemonEvent =
  | FlowEvent
  | { type: 'state'; switch: string; state: string; problems: string[] }
  | { type: 'change'; switch: string; setting: string; by: string }
  | { type: 'skipped'; count: number };

/** What `GET /api/v1/events` streams. */
export class Events extends EventEmitter<{ event: [DaemonEvent] }> {
  private allowance = MAX_FLOW_EVENTS_PER_SECOND;
  private refill?: NodeJS.Timeout;

  publish(event: DaemonEvent): void {
    this.emit('event', event);
  }

  /** Ask before building a flow's event: mostly nobody listens, and a storm must not reach those who do. */
  admitsFlow(): boolean {
    if (this.listenerCount('event') === 0) return false;
    this.refill ??= setTimeout(() => {
      if (this.allowance < 0) this.publish({ type: 'skipped', count: -this.allowance });
      this.allowance = MAX_FLOW_EVENTS_PER_SECOND;
      this.refill = undefined;
    }, 1000).unref();
    return --this.allowance >= 0;
  }
}
