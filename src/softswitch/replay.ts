import { setImmediate, setTimeout } from 'node:timers/promises';
import { type FrameCursor, openCapture, type Warn } from '../traffic/capture.js';
import { msToTicks } from '../traffic/clock.js';
import { syntheticTraffic } from '../traffic/synthetic.js';
import type { SoftSwitch } from './soft-switch.js';

/** Front-panel port 1/0. */
export const REPLAY_PORT = 0;
/** On the switch's clock, so that one file's slots have expired when the next begins. */
const GAP_BETWEEN_FILES_TICKS = msToTicks(60_000);
const MAX_BURST_PACKETS = 1024;
const PAUSE_MS = 5;

/** One recording, on a clock of its own. */
export type Recording = () => AsyncIterable<FrameCursor> | Iterable<FrameCursor>;

export const captureRecording =
  (path: string, warn: Warn): Recording =>
  () =>
    openCapture(path, warn);

/** It never ends. */
export function syntheticRecording(seed: number): Recording {
  return () => {
    const frames = syntheticTraffic(seed);
    const cursor = { frame: frames.next().value, next: () => Boolean((cursor.frame = frames.next().value)) };
    return [cursor];
  };
}

export interface ReplayOptions {
  /** 0 for as fast as they go. */
  packetsPerSecond: number;
  loop?: boolean;
  signal: AbortSignal;
}

/** Resolves once a client has switched inference on, so that no packet is replayed in vain. */
export async function untilInferring(target: SoftSwitch, signal: AbortSignal): Promise<void> {
  const settings = () => target.device?.plane?.settings;
  while (!signal.aborted && !settings()?.tracks && !settings()?.guesses) await setTimeout(4 * PAUSE_MS);
}

/**
 * Hands recordings to the switch at a steady rate, and returns the number of packets.
 * The switch's clock follows the recordings' own times, so features and slot timeouts do not depend on the rate.
 */
export async function replay(target: SoftSwitch, recordings: Recording[], options: ReplayOptions): Promise<number> {
  const { packetsPerSecond, loop, signal } = options;
  const startMs = performance.now();
  const burst = packetsPerSecond
    ? Math.min(MAX_BURST_PACKETS, Math.ceil((packetsPerSecond * PAUSE_MS) / 1000))
    : MAX_BURST_PACKETS;
  let packets = 0;
  let clock = 0;
  do {
    for (const recording of recordings) {
      let offset: number | undefined;
      for await (const cursor of recording()) {
        while (cursor.next()) {
          const { frame } = cursor;
          offset ??= clock + GAP_BETWEEN_FILES_TICKS - frame.ticks;
          clock = frame.ticks += offset;
          target.receive(frame, REPLAY_PORT);
          if (++packets % burst) continue;
          const aheadMs = packetsPerSecond ? startMs + (1000 * packets) / packetsPerSecond - performance.now() : 0;
          await (aheadMs > 0 ? setTimeout(aheadMs) : setImmediate());
          if (signal.aborted) return packets;
        }
      }
    }
  } while (loop && packets > 0);
  return packets;
}
