// Chooses the code bits that one feature's table hands to one tree's table.
//
// A split needs a ternary pattern that matches every value on one of its sides and none on the other;
// row order takes care of that other side. Values that cannot reach the split do not matter, nor do those
// that bits already laid down rule out. So most splits fit into the unused stretches of existing bits.
import type { Ternary } from '../bfrt/entries.js';
import type { Interval } from './lower.js';

export type Cut = Interval & { cut: number };

export interface SideTest extends Ternary {
  side: 'left' | 'right';
}

export interface CodeBook {
  bits: number;
  /** Rising. They part the values into cells: cell i ends at cuts[i], and the last has no end. */
  cuts: number[];
  /** One for each cell. */
  codes: bigint[];
  /** One for each split. */
  tests: SideTest[];
}

/** A set of cells, as a bit mask. */
type Cells = bigint;

/** Where a code bit must be 0 and where it must be 1. It is free elsewhere. */
type Bit = [zeros: Cells, ones: Cells];

interface Sides {
  left: Cells;
  right: Cells;
  leftCount: number;
  rightCount: number;
}

interface Placement {
  side: SideTest['side'];
  /** The bits that the test compares, each with its value on the tested side. */
  terms: [bit: number, value: number][];
  /** The cells that the last term has yet to rule out. */
  rest: Cells;
  cost: number;
}

const span = (first: number, last: number): Cells => ((1n << BigInt(last - first + 1)) - 1n) << BigInt(first);

function countCells(cells: Cells): number {
  let count = 0;
  for (; cells; cells >>= 32n) for (let word = Number(cells & 0xffffffffn) | 0; word; word &= word - 1) count++;
  return count;
}

const NEW_BIT_COST = 1e6;

function placeSide(bits: Bit[], side: SideTest['side'], tested: Cells, other: Cells): Placement {
  const terms: Placement['terms'] = [];
  const usable: Placement['terms'] = [];
  let rest = other;
  for (let bit = 0; bit < bits.length; bit++) {
    for (let value = 0; value < 2; value++) {
      if (bits[bit][1 - value] & tested) continue;
      usable.push([bit, value]);
      if ((bits[bit][value] & tested) !== tested || !(bits[bit][1 - value] & rest)) continue;
      terms.push([bit, value]);
      rest &= ~bits[bit][1 - value];
    }
  }
  if (!rest) return { side, terms, rest, cost: 0 };
  let best: [number, number] = [bits.length, 1];
  let cost = NEW_BIT_COST + countCells(tested | rest);
  for (const [bit, value] of usable) {
    if (bits[bit][value] & rest) continue;
    const newlyFixed = countCells((tested | rest) & ~(bits[bit][0] | bits[bit][1]));
    if (newlyFixed < cost) [best, cost] = [[bit, value], newlyFixed];
  }
  return { side, terms: [...terms, best], rest, cost };
}

function place(bits: Bit[], { left, right }: Sides): Placement {
  const [byLeft, byRight] = [placeSide(bits, 'left', left, right), placeSide(bits, 'right', right, left)];
  const placement = byLeft.cost <= byRight.cost ? byLeft : byRight;
  if (placement.rest) {
    const [bit, value] = placement.terms[placement.terms.length - 1];
    bits[bit] ??= [0n, 0n];
    bits[bit][value] |= placement.side === 'left' ? left : right;
    bits[bit][1 - value] |= placement.rest;
  }
  return placement;
}

/** `zeroAt` is a value whose code is to be all zeros, so that it needs no table entry. */
export function buildCodeBook(splits: Cut[], zeroAt: number): CodeBook {
  const cuts = [...new Set(splits.map(({ cut }) => cut))].sort((a, b) => a - b);
  const cellOf = (value: number) => cellAt(cuts, value);
  const sides = splits.map(({ low, cut, high }): Sides => {
    const [first, middle, last] = [low, cut, high].map(cellOf);
    return {
      left: span(first, middle),
      right: span(middle + 1, last),
      leftCount: middle - first + 1,
      rightCount: last - middle,
    };
  });

  // Wide, even splits go first: they rule out the most for those that follow.
  const weight = sides.map(({ leftCount, rightCount }) => 2 * Math.min(leftCount, rightCount) + leftCount + rightCount);
  const bits: Bit[] = [];
  const placements: Placement[] = [];
  for (const split of [...splits.keys()].sort((a, b) => weight[b] - weight[a]))
    placements[split] = place(bits, sides[split]);

  const codeOf = (cell: number) => {
    const member = 1n << BigInt(cell);
    return bits.reduceRight((code, [, ones]) => (code << 1n) | (ones & member ? 1n : 0n), 0n);
  };
  const flipped = codeOf(cellOf(zeroAt));
  const tests = placements.map(({ side, terms }) => {
    const mask = terms.reduce((sum, [bit]) => sum | (1n << BigInt(bit)), 0n);
    const value = terms.reduce((sum, [bit, one]) => sum | (BigInt(one) << BigInt(bit)), 0n);
    return { side, mask, value: (value ^ flipped) & mask };
  });
  return {
    bits: bits.length,
    cuts,
    codes: Array.from({ length: cuts.length + 1 }, (_, cell) => codeOf(cell) ^ flipped),
    tests,
  };
}

/** The cell that holds a value. */
export function cellAt(cuts: number[], value: number): number {
  let [first, last] = [0, cuts.length];
  while (first < last) {
    const middle = (first + last) >> 1;
    if (cuts[middle] < value) first = middle + 1;
    else last = middle;
  }
  return first;
}
