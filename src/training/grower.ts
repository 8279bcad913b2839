// CART with Gini impurity and weights, grown best first.
import { mix32 } from '../common/random.js';
import type { SortedSamples } from './samples.js';
import type { Fork, GrownNode, GrownTree } from './tree.js';

export interface GrowerOptions {
  seed: number;
  /** How many columns, picked at random, each split tries. All by default. */
  tries?: number;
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
  key: number;
  /** The columns that may still vary. */
  live: number[];
  /** Undefined until searched; null if nothing parts the samples. */
  best?: Candidate | null;
  fork?: Fork & { left: Node; right: Node };
}

interface Candidate {
  column: number;
  gain: number;
  /** Where the right side starts in the column's order. */
  middle: number;
}

/** Rounding leaves gains of about this share of a node's weight where there is none. */
const NOISE = 1e-9;

/** The cut between two neighbouring values that ends the roundest range, which takes the fewest TCAM rows. */
export function roundestCut(below: number, above: number): number {
  if (below < 0) return below;
  const differing = 31 - Math.clz32(below ^ above);
  return ((above >> differing) << differing) - 1;
}

/** Moves the samples that go left to the front of a stretch, keeping their order. */
function partition(order: Uint32Array, start: number, end: number, goesLeft: Uint8Array, spare: Uint32Array): void {
  let left = start;
  let right = 0;
  for (let at = start; at < end; at++) {
    const sample = order[at];
    const side = goesLeft[sample];
    // Writing to both sides is faster than a branch that cannot be predicted.
    order[left] = spare[right] = sample;
    left += side;
    right += 1 - side;
  }
  for (let at = 0; at < right; at++) order[left + at] = spare[at];
}

/**
 * Remembers every split that it has worked out, and a node's random choices depend only on its path.
 * So trees of other depths and sizes cost little more than the first.
 */
export class Grower {
  private readonly orders: Uint32Array[];
  private readonly goesLeft: Uint8Array;
  private readonly spare: Uint32Array;
  private readonly totals: Float64Array;
  private readonly lefts: Float64Array;
  private readonly quotas: number[];
  private readonly root: Node;

  constructor(
    private readonly samples: SortedSamples,
    private readonly options: GrowerOptions,
  ) {
    const { classCount, columns, label, orders } = samples;
    this.orders = orders.map((order) => order.slice());
    this.goesLeft = new Uint8Array(label.length);
    this.spare = new Uint32Array(label.length);
    this.totals = new Float64Array(classCount);
    this.lefts = new Float64Array(classCount);
    this.quotas = columns.map((_, column) => options.quotas?.[column] ?? Infinity);
    this.root = this.node(this.orders[0], 0, label.length, 0, mix32(options.seed), [...columns.keys()]);
  }

  /** The tree's forks are in the order of their making, so each start of that list is a smaller tree. */
  grow({ leaves, depth = Infinity }: Limits): GrownTree {
    const forks: GrownNode[] = [];
    /** By rising gain. */
    const open: Node[] = [];
    const offer = (node: Node) => {
      if (node.depth >= depth) return;
      if (node.best === undefined) node.best = this.search(node);
      if (!node.best) return;
      let at = open.length;
      for (; at > 0 && open[at - 1].best!.gain >= node.best.gain; at--) open[at] = open[at - 1];
      open[at] = node;
    };
    offer(this.root);
    while (open.length > 0 && forks.length + 1 < leaves) {
      const node = open.pop()!;
      if (this.quotas[node.best!.column]-- <= 0) {
        node.best = undefined;
        offer(node);
        continue;
      }
      const { left, right } = (node.fork ??= this.split(node, node.best!));
      forks.push(node);
      offer(left);
      offer(right);
    }
    return { root: this.root, forks };
  }

  private node(order: Uint32Array, start: number, end: number, depth: number, key: number, live: number[]): Node {
    const totals = this.count(order, start, end);
    let [label, weight] = [0, 0];
    for (let other = 0; other < totals.length; other++) {
      weight += totals[other];
      if (totals[other] > totals[label]) label = other;
    }
    const error = weight - totals[label];
    return { label, weight, error, start, end, depth, key, live, place: 0, best: undefined, fork: undefined };
  }

  private count(order: Uint32Array, start: number, end: number): Float64Array {
    const { totals } = this;
    const { label, weight } = this.samples;
    for (let other = 0; other < totals.length; other++) totals[other] = 0;
    for (let at = start; at < end; at++) totals[label[order[at]]] += weight[order[at]];
    return totals;
  }

  private search(node: Node): Candidate | null {
    const { start, end, weight } = node;
    if (node.error <= NOISE * weight) return null;
    const { orders, quotas } = this;
    const { columns } = this.samples;
    const live: number[] = (node.live = node.live.filter(
      (column) =>
        quotas[column] > 0 && columns[column][orders[column][start]] !== columns[column][orders[column][end - 1]],
    ));
    if (live.length === 0) return null;
    const totals = this.count(orders[live[0]], start, end);
    let squares = 0;
    for (let label = 0; label < totals.length; label++) squares += totals[label] * totals[label];

    const best = { column: -1, gain: NOISE * weight, middle: 0 };
    const tries = Math.min(this.options.tries ?? Infinity, live.length);
    for (let tried = 0; tried < tries; tried++) {
      const at = tried + (mix32(node.key + tried) % (live.length - tried));
      const column = live[at];
      live[at] = live[tried];
      live[tried] = column;
      this.scan(node, column, squares, best);
    }
    return best.column < 0 ? null : best;
  }

  /** Improves `best` if a cut of this column does. A side's purity is its squared class weights over its weight. */
  private scan({ start, end, weight: total }: Node, column: number, squares: number, best: Candidate): void {
    const { totals, lefts } = this;
    const { label, weight } = this.samples;
    const values = this.samples.columns[column];
    const order = this.orders[column];
    for (let other = 0; other < lefts.length; other++) lefts[other] = 0;
    const before = squares / total;
    const scale = this.options.trust?.[column] ?? 1;
    let bar = before + best.gain / scale + NOISE * total;
    let leftWeight = 0;
    let leftSquares = 0;
    let rightSquares = squares;
    let previous = values[order[start]];
    const last = values[order[end - 1]];
    for (let at = start; ; at++) {
      const sample = order[at];
      const value = values[sample];
      if (value !== previous) {
        const purity = leftSquares / leftWeight + rightSquares / (total - leftWeight);
        if (purity > bar) {
          bar = purity;
          best.column = column;
          best.gain = (purity - before) * scale;
          best.middle = at;
        }
        if (value === last) return;
        previous = value;
      }
      const own = label[sample];
      const moved = weight[sample];
      const left = lefts[own];
      leftSquares += moved * (2 * left + moved);
      rightSquares -= moved * (2 * (totals[own] - left) - moved);
      lefts[own] = left + moved;
      leftWeight += moved;
    }
  }

  private split({ start, end, depth, key, live }: Node, { column, gain, middle }: Candidate): Node['fork'] & object {
    const { goesLeft, orders } = this;
    const order = orders[column];
    for (let at = start; at < end; at++) goesLeft[order[at]] = at < middle ? 1 : 0;
    for (const other of live) if (other !== column) partition(orders[other], start, end, goesLeft, this.spare);
    const values = this.samples.columns[column];
    return {
      column,
      cut: roundestCut(values[order[middle - 1]], values[order[middle]]),
      gain,
      left: this.node(order, start, middle, depth + 1, mix32(key ^ 0x5bd1e995), live),
      right: this.node(order, middle, end, depth + 1, mix32(key ^ 0x27d4eb2f), live),
    };
  }
}
