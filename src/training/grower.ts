// CART with Gini impurity and weights, grown best first.
import { mix32 } from '../common/random.js';
import { MODEL_LIMITS } from '../forest/model.js';
import type { Samples, SortedSamples } from './samples.js';
import type { Fork, GrownNode, GrownTree } from './tree.js';

export interface GrowerOptions {
  seed: number;
  /** How many columns, picked at random, each split tries. All by default. */
  tries?: number;
  /** As in scikit-learn, a column that is constant in a node uses up a try, though one that varies is always found. */
  triesConstants?: boolean;
  /** For each column, a factor on its gains. Below 1, a split uses it only where it is clearly better. */
  trust?: readonly number[];
  /** For each column, the most splits that may use it. A grower with quotas gives only one tree. */
  quotas?: readonly number[];
}

export interface Limits {
  leaves: number;
  depth?: number;
}

interface Node extends GrownNode {
  /** Its samples lie here in the order of each live column. */
  start: number;
  end: number;
  depth: number;
  /** Seeds its random choices. */
  key: number;
  /** The columns that may still vary. */
  live: number[];
  /** Its best split: the column, or -1 for none, and where the right side starts in that column's order. */
  column: number;
  middle: number;
  gain: number;
  fork?: Fork & { left: Node; right: Node };
}

/** Rounding leaves gains of about this share of a node's weight where there is none. */
const NOISE = 1e-9;
/** Below this length, a loop copies faster than a call does. */
const SHORT_STRETCH = 32;

/** Several times what the largest dataset gives. */
const MAX_SAMPLES = 2 ** 25;

// Scratch space for all growers. Arrays that are constants compile to faster loops, and take memory only as they are used.
const goesLeft = new Uint8Array(MAX_SAMPLES);
/** Weights by class: of the node being searched, and of the part of it that a scan has passed. */
const totals = new Float64Array(256);
const passed = new Float64Array(256);

/** The cut between two neighbouring values that ends the roundest range, which takes the fewest TCAM rows. */
export function roundestCut(below: number, above: number): number {
  if (below < 0) return below;
  const differing = 31 - Math.clz32(below ^ above);
  return ((above >> differing) << differing) - 1;
}

/** Keeps a stretch's samples that go left at its front, in their order, and lays the others out from `spare` on. */
function sieve(orders: Int32Array, start: number, end: number, spare: number): void {
  const odd = (end - start) & 1;
  orders[spare] = orders[start];
  let left = start + (odd & goesLeft[orders[start]]);
  let right = spare + odd - (left - start);
  // Two at a time, and writing to both sides, is much faster than a branch that cannot be predicted.
  for (let at = start + odd; at < end; at += 2) {
    const first = orders[at];
    const second = orders[at + 1];
    const firstSide = goesLeft[first];
    const secondSide = goesLeft[second];
    orders[left] = orders[right] = first;
    left = (left + firstSide) | 0;
    right = (right + 1 - firstSide) | 0;
    orders[left] = orders[right] = second;
    left = (left + secondSide) | 0;
    right = (right + 1 - secondSide) | 0;
  }
}

/** Keeps `open` in the order of rising gain, with the older of two equals further on. */
function offer(open: Node[], node: Node, depth: number): void {
  if (node.column < 0 || node.depth >= depth) return;
  let at = open.length;
  for (; at > 0 && open[at - 1].gain >= node.gain; at--) open[at] = open[at - 1];
  open[at] = node;
}

/**
 * Remembers every split that it has worked out, and a node's random choices depend only on its path.
 * So trees of other depths and sizes cost little more than the first.
 */
export class Grower {
  /** Each column's order, one after another, then spare space for one more. */
  private readonly orders: Int32Array;
  private readonly samples: Samples;
  private readonly size: number;
  private readonly tries: number;
  private readonly triesConstants: boolean;
  private readonly trust: Float64Array;
  private readonly quotas: Float64Array;
  private readonly root: Node;

  constructor(
    { classCount, columns, label, weight, orders }: SortedSamples,
    { seed, tries, triesConstants = false, trust, quotas }: GrowerOptions,
  ) {
    // One shape of its own, whatever object the samples came in, keeps the loops below compiled.
    this.samples = { classCount, columns: [...columns], label, weight };
    if (label.length > MAX_SAMPLES) throw new RangeError(`more than ${MAX_SAMPLES} samples`);
    this.size = label.length;
    this.orders = new Int32Array((columns.length + 1) * this.size);
    orders.forEach((order, column) => this.orders.set(order, column * this.size));
    this.tries = tries ?? columns.length;
    this.triesConstants = triesConstants;
    this.trust = Float64Array.from(columns, (_, column) => trust?.[column] ?? 1);
    this.quotas = Float64Array.from(columns, (_, column) => quotas?.[column] ?? Infinity);
    this.root = this.node(0, 0, this.size, 0, seed, [...columns.keys()]);
  }

  /** The tree's forks are in the order of their making, so each start of that list is a smaller tree. */
  grow({ leaves, depth = MODEL_LIMITS.depth }: Limits): GrownTree {
    const forks: GrownNode[] = [];
    const open: Node[] = [];
    offer(open, this.root, depth);
    while (open.length > 0 && forks.length + 1 < leaves) {
      const node = open.pop()!;
      if (this.quotas[node.column]-- <= 0) {
        offer(open, this.search(node, node.column), depth);
        continue;
      }
      const { left, right } = (node.fork ??= this.split(node));
      forks.push(node);
      offer(open, left, depth);
      offer(open, right, depth);
    }
    return { root: this.root, forks };
  }

  private node(sortedBy: number, start: number, end: number, depth: number, seed: number, live: number[]): Node {
    const key = mix32(seed) >> 2;
    // Fields that start as NaN keep one layout when fractions come.
    const node = {
      label: 0,
      weight: NaN,
      error: NaN,
      place: 0,
      fork: undefined,
      start,
      end,
      depth,
      key,
      live,
      column: -1,
      middle: 0,
      gain: NaN,
    };
    return this.search(node, sortedBy);
  }

  /** Fills in the node's label and best split. `sortedBy` is any column whose order holds its samples. */
  private search(node: Node, sortedBy: number): Node {
    const { orders, size, quotas } = this;
    const { classCount, columns, label, weight } = this.samples;
    const { start, end } = node;
    for (let other = 0; other < classCount; other++) totals[other] = 0;
    for (let at = sortedBy * size + start, stop = sortedBy * size + end; at < stop; at++) {
      const sample = orders[at];
      totals[label[sample]] += weight[sample];
    }
    let total = 0;
    let squares = 0;
    for (let other = 0; other < classCount; other++) {
      total += totals[other];
      squares += totals[other] * totals[other];
      if (totals[other] > totals[node.label]) node.label = other;
    }
    node.weight = total;
    node.error = total - totals[node.label];
    node.column = -1;
    node.gain = 0;
    if (node.error <= NOISE * total) return node;

    const live: number[] = [];
    for (const column of node.live) {
      const varies =
        columns[column][orders[column * size + start]] !== columns[column][orders[column * size + end - 1]];
      if (varies && quotas[column] > 0) live.push(column);
    }
    node.live = live;
    const choices = this.triesConstants ? columns.length : live.length;
    for (let drawn = 0, tried = 0; tried < live.length && (drawn < this.tries || tried === 0); drawn++) {
      const at = tried + ((mix32(node.key + drawn) >>> 2) % (choices - drawn));
      if (at >= live.length) continue;
      const column = live[at];
      live[at] = live[tried];
      live[tried++] = column;
      this.scan(node, column, squares);
    }
    return node;
  }

  /** Improves the node's split if a cut of this column does. A side's purity is its squared class weights over its weight. */
  private scan(node: Node, column: number, squares: number): void {
    const { orders } = this;
    const { classCount, label, weight } = this.samples;
    const values = this.samples.columns[column];
    const first = column * this.size + node.start;
    const last = column * this.size + node.end - 1;
    const lowest = values[orders[first]];
    const highest = values[orders[last]];
    // A scan ends on reaching the far end's value. That is best the commoner one, such as "absent".
    const step =
      values[orders[last - ((last - first) >> 2)]] === highest && values[orders[(first + last) >> 1]] !== lowest
        ? 1
        : -1;
    const farValue = step > 0 ? highest : lowest;
    for (let other = 0; other < classCount; other++) passed[other] = 0;

    const total = node.weight;
    const before = squares / total;
    let bar = before + node.gain / this.trust[column] + NOISE * total;
    let best = -1;
    let nearWeight = 0;
    let nearSquares = 0;
    let farSquares = squares;
    let previous = step > 0 ? lowest : highest;
    for (let at = step > 0 ? first : last; ; at = (at + step) | 0) {
      const sample = orders[at];
      const value = values[sample];
      if (value !== previous) {
        const purity = nearSquares / nearWeight + farSquares / (total - nearWeight);
        if (purity > bar) {
          bar = purity;
          best = at;
        }
        if (value === farValue) break;
        previous = value;
      }
      const own = label[sample];
      const moved = weight[sample];
      const near = passed[own];
      const change = moved * (near + near + moved);
      nearSquares += change;
      farSquares += change - 2 * moved * totals[own];
      passed[own] = near + moved;
      nearWeight += moved;
    }
    if (best < 0) return;
    node.column = column;
    node.gain = (bar - before) * this.trust[column];
    node.middle = best - column * this.size + (step > 0 ? 0 : 1);
  }

  private split({ start, end, depth, key, live, column, middle, gain }: Node): NonNullable<Node['fork']> {
    const { orders, size } = this;
    const base = column * size;
    for (let at = base + start; at < base + middle; at++) goesLeft[orders[at]] = 1;
    for (let at = base + middle; at < base + end; at++) goesLeft[orders[at]] = 0;
    const spare = orders.length - size;
    for (const other of live) {
      if (other === column) continue;
      const offset = other * size;
      sieve(orders, offset + start, offset + end, spare);
      if (end - middle > SHORT_STRETCH) orders.copyWithin(offset + middle, spare, spare + end - middle);
      else for (let at = 0; at < end - middle; at++) orders[offset + middle + at] = orders[spare + at];
    }
    const values = this.samples.columns[column];
    return {
      column,
      cut: roundestCut(values[orders[base + middle - 1]], values[orders[base + middle]]),
      gain,
      left: this.node(column, start, middle, depth + 1, key ^ 0x1bd1e995, live),
      right: this.node(column, middle, end, depth + 1, key ^ 0x27d4eb2f, live),
    };
  }
}
