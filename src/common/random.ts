/** Numbers in [0, 1). */
export type Random = () => number;

/** Scatters the bits of a 32-bit number. */
export function mix32(value: number): number {
  value = Math.imul(value ^ (value >>> 16), 0x7feb352d);
  value = Math.imul(value ^ (value >>> 15), 0x846ca68b);
  return (value ^ (value >>> 16)) >>> 0;
}

/** The same numbers for the same seed on every machine. Not for secrets. */
export function seededRandom(seed: number): Random {
  let state = mix32(seed);
  return () => mix32((state = (state + 0x9e3779b9) | 0)) / 2 ** 32;
}

/** A whole number from `low` to `high`, both included. */
export function between(random: Random, low: number, high: number): number {
  return low + Math.floor(random() * (high - low + 1));
}

export function pick<T>(random: Random, choices: readonly T[]): T {
  return choices[Math.floor(random() * choices.length)];
}
