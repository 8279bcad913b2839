import type { Switch } from './api.js';

/** The daemon reads the switch's counters once a second, so a much shorter window would make the rates jump. */
const WINDOW_MS = 10_000;
const SHORTEST_WINDOW_MS = 1500;

export type Traffic = Switch['traffic'];

const keyOf = (cell: Traffic[number]) => `${cell.path} ${cell.class}`;

export const total = (traffic: Traffic, unit: 'packets' | 'bytes' = 'packets') =>
  traffic.reduce((sum, cell) => sum + cell[unit], 0);

/** Turns one switch's running totals into packets and bytes per second. */
export class RateMeter {
  private samples: { atMs: number; traffic: Traffic }[] = [];

  add(traffic: Traffic, atMs: number): void {
    // Totals fall only when the daemon has restarted.
    if (total(traffic) < total(this.samples.at(-1)?.traffic ?? [])) this.samples = [];
    this.samples = [...this.samples.filter((sample) => atMs - sample.atMs <= WINDOW_MS), { atMs, traffic }];
  }

  /** Undefined until there is enough to go by. */
  rates(): Traffic | undefined {
    const [first, last] = [this.samples[0], this.samples.at(-1)];
    if (!last || last.atMs - first.atMs < SHORTEST_WINDOW_MS) return undefined;
    const seconds = (last.atMs - first.atMs) / 1000;
    const before = new Map(first.traffic.map((cell) => [keyOf(cell), cell]));
    return last.traffic.map((cell) => {
      const { packets = 0, bytes = 0 } = before.get(keyOf(cell)) ?? {};
      return { ...cell, packets: (cell.packets - packets) / seconds, bytes: (cell.bytes - bytes) / seconds };
    });
  }
}
