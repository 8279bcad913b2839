import { withRoom } from '../traffic/flow-index.js';
import { sampleArrays } from './sample-orders.js';

/** Rounding leaves about this share of a sum of weights where there is nothing. */
export const NOISE = 1e-9;

const growing = sampleArrays();
/** An array that is a constant compiles to a faster loop. */
const sums = new Float64Array(256);

/** The weight of each class in each node of a tree. A node knows its own by their place. */
export class ClassWeights {
  private all = new Float64Array(0);
  private used = 0;
  private classCount = 0;

  /** Forgets all nodes. */
  start(classCount: number): void {
    this.classCount = classCount;
    this.used = 0;
  }

  /** For the samples in a stretch of the orders. */
  add(start: number, end: number): number {
    const { orders, label, weight } = growing;
    const place = this.reserve();
    const { all, classCount } = this;
    for (let own = 0; own < classCount; own++) sums[own] = 0;
    for (let at = start; at < end; at++) sums[label[orders[at]]] += weight[orders[at]];
    for (let own = 0; own < classCount; own++) all[place + own] = sums[own];
    return place;
  }

  /** For the samples of one node that are not in another. */
  addRemainder(whole: number, part: number): number {
    const place = this.reserve();
    const { all, classCount } = this;
    for (let own = 0; own < classCount; own++) {
      const rest = all[whole + own] - all[part + own];
      all[place + own] = rest > NOISE * all[whole + own] ? rest : 0;
    }
    return place;
  }

  copy(place: number, target: Float64Array): void {
    const { all, classCount } = this;
    for (let own = 0; own < classCount; own++) target[own] = all[place + own];
  }

  private reserve(): number {
    const place = this.used;
    this.all = withRoom(this.all, (this.used += this.classCount));
    return place;
  }
}
