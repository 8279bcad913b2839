// CART with Gini impurity and weights, grown best first.
import { mix32 } from '../common/random.js';
import { MODEL_LIMITS } from '../forest/model.js';
import { ClassWeights, NOISE } from './class-weights.js';
import { divide, loadSamples, orderOf, sampleArrays, type Stretch } from './sample-orders.js';
import type { SortedSamples } from './samples.js';
import type { Fork, GrownNode, GrownTree } from './tree.js';

export interface GrowerOptions {
  seed: number;
  /** How many columns, picked at random, each split tries. All by default. */
  tries?: number;
  /** As in scikit-learn, a column that is constant in a node uses up a try, though one that varies is always found. */
  triesConstants?: boolean;
  /** For each column, a factor on its gains. Below 1, a split uses it only where it is clearly better. */
  trust?: readonly number[];
  /** For each column, the most splits that may use it. */
  quotas?: readonly number[];
}

export interface Limits {
  leaves: number;
  depth?: number;
}

/** Its `column` and `middle` are those of its best split; the column is -1 if it has none. */
interface Node extends GrownNode, Stretch {
  /** Its place in `classWeights`. */
  weightsAt: number;
  /** Seeds its random choices. */
  key: number;
  gain: number;
  fork?: Fork & { left: Node; right: Node };
}

// Scratch space for one grower after another.
const growing = sampleArrays();
/** Weights by class: of the node being searched, and of the part of it that a scan has passed. */
const totals = new Float64Array(256);
const passed = new Float64Array(256);
const classWeights = new ClassWeights();

/** The cut between two neighbouring values that ends the roundest range, which takes the fewest TCAM rows. */
export function roundestCut(below: number, above: number): number {
  if (below < 0) return below;
  const differing = 31 - Math.clz32(below ^ above);
  return ((above >> differing) << differing) - 1;
}

/** Keeps `open` in the order of rising gain, with the older of two equals further on. */
function offer(open: Node[], node: Node, depth: number): void {
  if (node.column < 0 || node.depth >= depth) return;
  let at = open.length;
  for (; at > 0 && open[at - 1].gain >= node.gain; at--) open[at] = open[at - 1];
  open[at] = node;
}

/** Remembers every split that it has worked out. It holds the scratch space until the next grower is made. */
class Grower {
  private readonly classCount: number;
  private readonly columns: Int32Array[];
  private readonly tries: number;
  private readonly triesConstants: boolean;
  private readonly trust: Float64Array;
  private readonly quotas: Float64Array;
  private readonly root: Node;

  constructor(samples: SortedSamples, { seed, tries, triesConstants = false, trust, quotas }: GrowerOptions) {
    const { classCount, columns, label } = samples;
    this.classCount = classCount;
    this.columns = columns;
    this.tries = tries ?? columns.length;
    this.triesConstants = triesConstants;
    this.trust = Float64Array.from(columns, (_, column) => trust?.[column] ?? 1);
    this.quotas = Float64Array.from(columns, (_, column) => quotas?.[column] ?? Infinity);
    loadSamples(samples);
    classWeights.start(classCount);
    const live: number[] = [];
    for (const column of columns.keys()) live.push(column);
    this.root = this.node(classWeights.add(0, label.length), 0, label.length, 0, seed, live);
  }

  /** The tree's forks are in the order of their making, so each start of that list is a smaller tree. */
  grow({ leaves, depth = MODEL_LIMITS.depth }: Limits): GrownTree {
    const forks: GrownNode[] = [];
    const open: Node[] = [];
    offer(open, this.root, depth);
    while (open.length > 0 && forks.length + 1 < leaves) {
      const node = open.pop()!;
      if (this.quotas[node.column]-- <= 0) {
        offer(open, this.search(node), depth);
        continue;
      }
      const { left, right } = (node.fork ??= this.split(node));
      forks.push(node);
      offer(open, left, depth);
      offer(open, right, depth);
    }
    return { root: this.root, forks };
  }

  private node(weightsAt: number, start: number, end: number, depth: number, seed: number, live: number[]): Node {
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
      weightsAt,
      key,
      live,
      column: -1,
      middle: 0,
      gain: NaN,
    };
    return this.search(node);
  }

  /** Fills in the node's label and best split. */
  private search(node: Node): Node {
    const { orders } = growing;
    const { classCount, columns, quotas } = this;
    const { start, end, depth, weightsAt } = node;
    classWeights.copy(weightsAt, totals);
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
      const order = orderOf(column, depth);
      const varies = columns[column][orders[order + start]] !== columns[column][orders[order + end - 1]];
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
    const { orders, label, weight } = growing;
    const { classCount } = this;
    const values = this.columns[column];
    const base = orderOf(column, node.depth);
    const first = base + node.start;
    const last = base + node.end - 1;
    const lowest = values[orders[first]];
    const highest = values[orders[last]];
    // A scan ends on reaching the far end's value. That is best the commoner one, such as "absent".
    const median = values[orders[(first + last) >> 1]];
    const upperQuartile = values[orders[last - ((last - first) >> 2)]];
    const step = median !== lowest && upperQuartile === highest ? 1 : -1;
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
    node.middle = best - base + (step > 0 ? 0 : 1);
  }

  private split(node: Node): NonNullable<Node['fork']> {
    const { start, middle, end, depth, weightsAt, key, live, column, gain } = node;
    const { orders } = growing;
    const base = orderOf(column, depth);
    const values = this.columns[column];
    // The larger side weighs what the smaller leaves.
    const isLeftSmall = middle - start < end - middle;
    const smallAt = classWeights.add(base + (isLeftSmall ? start : middle), base + (isLeftSmall ? middle : end));
    const largeAt = classWeights.addRemainder(weightsAt, smallAt);
    divide(node);
    return {
      column,
      cut: roundestCut(values[orders[base + middle - 1]], values[orders[base + middle]]),
      gain,
      left: this.node(isLeftSmall ? smallAt : largeAt, start, middle, depth + 1, key ^ 0x1bd1e995, live),
      right: this.node(isLeftSmall ? largeAt : smallAt, middle, end, depth + 1, key ^ 0x27d4eb2f, live),
    };
  }
}

/**
 * One tree for each of the limits. A node's random choices depend only on its path, so the trees share their splits,
 * and those of other depths and sizes cost little more than the first. With quotas, ask for only one.
 */
export function growTrees(samples: SortedSamples, options: GrowerOptions, limits: readonly Limits[]): GrownTree[] {
  const grower = new Grower(samples, options);
  return limits.map((limit) => grower.grow(limit));
}
