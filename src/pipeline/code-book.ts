// Chooses the code bits that one feature's table hands to one tree's table.
//
// A split needs a ternary pattern that matches every value on one of its sides and none on the other;
// row order takes care of that other side. Values that cannot reach the split do not matter, nor do those
// that bits already laid down rule out. So most splits fit into the unused stretches of existing bits.
import type { Ternary } from '../bfrt/entries.js';
import { CellSet, emptyPlane, hasCell, type Plane } from './cell-set.js';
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

/** Where a code bit must be 0 and where it must be 1. It is free elsewhere. */
type Bit = [zeros: Plane, ones: Plane];

interface Sides {
  left: CellSet;
  right: CellSet;
  leftCount: number;
  rightCount: number;
}

interface Placement {
  side: SideTest['side'];
  /** The bits that the test compares, each with its value on the tested side. */
  terms: [bit: number, value: number][];
  /** The cells that the last term has yet to rule out. */
  rest: CellSet;
  cost: number;
}

const NEW_BIT_COST = 1e6;

/** `blank` is the bit that would be added. */
function placeSide(bits: Bit[], blank: Bit, side: SideTest['side'], tested: CellSet, other: CellSet): Placement {
  const terms: Placement['terms'] = [];
  const usable: Placement['terms'] = [];
  let rest = other;
  for (let bit = 0; bit < bits.length; bit++) {
    for (let value = 0; value < 2; value++) {
      if (tested.overlaps(bits[bit][1 - value])) continue;
      usable.push([bit, value]);
      if (!tested.isWithin(bits[bit][value]) || !rest.overlaps(bits[bit][1 - value])) continue;
      terms.push([bit, value]);
      rest = rest.without(bits[bit][1 - value]);
    }
  }
  if (rest.isEmpty) return { side, terms, rest, cost: 0 };
  const freeCells = (bit: Bit) => tested.countOutside(bit) + rest.countOutside(bit);
  let best: [number, number] = [bits.length, 1];
  let cost = NEW_BIT_COST + freeCells(blank);
  for (const [bit, value] of usable) {
    if (rest.overlaps(bits[bit][value])) continue;
    const newlyFixed = freeCells(bits[bit]);
    if (newlyFixed < cost) [best, cost] = [[bit, value], newlyFixed];
  }
  return { side, terms: [...terms, best], rest, cost };
}

function place(bits: Bit[], blank: Bit, { left, right }: Sides): Placement {
  const [byLeft, byRight] = [placeSide(bits, blank, 'left', left, right), placeSide(bits, blank, 'right', right, left)];
  const placement = byLeft.cost <= byRight.cost ? byLeft : byRight;
  if (!placement.rest.isEmpty) {
    const [bit, value] = placement.terms[placement.terms.length - 1];
    bits[bit] ??= [blank[0].slice(), blank[1].slice()];
    (placement.side === 'left' ? left : right).addTo(bits[bit][value]);
    placement.rest.addTo(bits[bit][1 - value]);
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
      left: CellSet.span(first, middle),
      right: CellSet.span(middle + 1, last),
      leftCount: middle - first + 1,
      rightCount: last - middle,
    };
  });

  // Wide, even splits go first: they rule out the most for those that follow.
  const weight = sides.map(({ leftCount, rightCount }) => 2 * Math.min(leftCount, rightCount) + leftCount + rightCount);
  const bits: Bit[] = [];
  const blank: Bit = [emptyPlane(cuts.length + 1), emptyPlane(cuts.length + 1)];
  const placements: Placement[] = [];
  for (const split of [...splits.keys()].sort((a, b) => weight[b] - weight[a]))
    placements[split] = place(bits, blank, sides[split]);

  const codeOf = (cell: number) => BigInt(bits.reduceRight((digits, [, ones]) => digits + hasCell(ones, cell), '0b0'));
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
