// The samples of the tree being grown, kept in the order of each column within each node.
import type { SortedSamples } from './samples.js';

const FIRST_ROOM = { samples: 2 ** 20, orders: 2 ** 24 };

/**
 * Arrays that are never replaced compile to faster loops, so these start large; they take memory only as they are used.
 * `orders` has each column's order twice: a node's stretch is in one, and its children's in the other.
 */
const growing = {
  label: new Uint8Array(FIRST_ROOM.samples),
  weight: new Float64Array(FIRST_ROOM.samples),
  /** All zeros between splits. */
  isMarked: new Uint8Array(FIRST_ROOM.samples),
  orders: new Int32Array(FIRST_ROOM.orders),
};
let size = 0;

/** Keep the result in a constant of your module's own: the compiler does not take an import for one. */
export const sampleArrays = () => growing;

/** Where `orders` has a column's order for the nodes of this depth. */
export function orderOf(column: number, depth: number): number {
  return (2 * column + (depth & 1)) * size;
}

/** Puts all of these samples into a root. */
export function loadSamples({ label, weight, orders }: SortedSamples): void {
  size = label.length;
  if (size > growing.label.length)
    Object.assign(growing, {
      label: new Uint8Array(size),
      weight: new Float64Array(size),
      isMarked: new Uint8Array(size),
    });
  if (orderOf(orders.length, 0) > growing.orders.length) growing.orders = new Int32Array(orderOf(orders.length, 0));
  growing.label.set(label);
  growing.weight.set(weight);
  orders.forEach((order, column) => growing.orders.set(order, orderOf(column, 0)));
}

function mark(start: number, end: number, value: number): void {
  for (let at = start; at < end; at++) growing.isMarked[growing.orders[at]] = value;
}

/** Copies a stretch's samples, in their order, to `marked` and on or to `other` and on. */
function sieve(start: number, end: number, marked: number, other: number): void {
  const { orders, isMarked } = growing;
  // Four at a time, with arithmetic in place of a branch that cannot be predicted.
  let at = start;
  for (; at + 3 < end; at = (at + 4) | 0) {
    const a = orders[at];
    const b = orders[(at + 1) | 0];
    const c = orders[(at + 2) | 0];
    const d = orders[(at + 3) | 0];
    const sideA = isMarked[a];
    const sideB = isMarked[b];
    const sideC = isMarked[c];
    const sideD = isMarked[d];
    const upToB = sideA + sideB;
    const upToC = upToB + sideC;
    orders[either(sideA, marked, other)] = a;
    orders[either(sideB, marked + sideA, other + 1 - sideA)] = b;
    orders[either(sideC, marked + upToB, other + 2 - upToB)] = c;
    orders[either(sideD, marked + upToC, other + 3 - upToC)] = d;
    marked = (marked + upToC + sideD) | 0;
    other = (other + 4 - upToC - sideD) | 0;
  }
  for (; at < end; at++) orders[isMarked[orders[at]] ? marked++ : other++] = orders[at];
}

const either = (bit: number, ifOne: number, ifZero: number) => (ifZero + ((ifOne - ifZero) & -bit)) | 0;

/** A node's samples lie from `start` to `end` in the order of each live column. Those before `middle` in `column`'s go left. */
export interface Stretch {
  start: number;
  middle: number;
  end: number;
  depth: number;
  column: number;
  /** The columns that may still vary. */
  live: number[];
}

/** Gives each of a node's children its part of the stretch. Most splits are uneven, so only the smaller side is marked. */
export function divide({ start, middle, end, depth, column, live }: Stretch): void {
  const isLeftSmall = middle - start < end - middle;
  const small = isLeftSmall ? start : middle;
  const smallEnd = isLeftSmall ? middle : end;
  const base = orderOf(column, depth);
  mark(base + small, base + smallEnd, 1);
  for (const other of live) {
    const from = orderOf(other, depth);
    const to = orderOf(other, depth + 1);
    if (other === column) growing.orders.copyWithin(to + start, from + start, from + end);
    else sieve(from + start, from + end, to + small, to + (isLeftSmall ? middle : start));
  }
  mark(base + small, base + smallEnd, 0);
}
