/** The switch counts time in ticks of 2^16 ns (65.5 µs). */
export const TICK_SHIFT = 16;

const TICKS_PER_MS = 1e6 / 2 ** TICK_SHIFT;

export function msToTicks(ms: number): number {
  return Math.round(ms * TICKS_PER_MS);
}

/** Nanoseconds since 1970 exceed 2^53, but these steps do not: a second is 1,953,125 × 2^9 ns. */
const STEP = { nanoseconds: 2 ** 9, perSecond: 1_953_125, perTick: 2 ** (TICK_SHIFT - 9) };

export function timestampToTicks(seconds: number, nanoseconds: number): number {
  return Math.floor((seconds * STEP.perSecond + Math.floor(nanoseconds / STEP.nanoseconds)) / STEP.perTick);
}
