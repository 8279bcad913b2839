import type { Model, Tree } from '../forest/model.js';
import {
  ABSENT,
  divisor,
  type Feature,
  featureBits,
  type FeatureName,
  isFlowFeature,
  storedAs,
} from '../traffic/features.js';

export interface Interval {
  low: number;
  high: number;
}

/** A split as the switch sees it: whole numbers of a stored feature. Only values from `low` to `high` reach it. */
export interface Split extends Interval {
  feature: FeatureName;
  /** The last value that goes left. Both sides are reachable. */
  cut: number;
  left: LoweredNode;
  right: LoweredNode;
}

export type LoweredNode = Split | { label: number };

/** The values that a feature takes in packets whose class counts. */
export function domainOf(feature: Feature, mode: Model['mode']): Interval {
  return { low: mode === 'joint' && isFlowFeature(feature.name) ? ABSENT : 0, high: 2 ** featureBits(feature) - 1 };
}

/** The largest stored value whose feature is at or below the threshold. */
function lastBelow(threshold: number, by: number): number {
  if (threshold < 0) return Math.floor(threshold);
  const near = Math.round(threshold * by);
  return near / by <= threshold ? near : near - 1;
}

/** Drops the splits that decide nothing: those with an unreachable side, or with one label on both. */
export function lowerTree({ nodes }: Tree, { features, mode, n = 0 }: Model): LoweredNode {
  const reach = new Map(features.map((feature) => [storedAs(feature.name), domainOf(feature, mode)]));
  const lower = (index: number): LoweredNode => {
    const node = nodes[index];
    if ('label' in node) return node;
    const { name } = features[node.feature];
    const feature = storedAs(name);
    const cut = lastBelow(node.threshold, divisor(name, n));
    const { low, high } = reach.get(feature)!;
    if (cut < low || cut >= high) return lower(cut < low ? node.right : node.left);
    reach.set(feature, { low, high: cut });
    const left = lower(node.left);
    reach.set(feature, { low: cut + 1, high });
    const right = lower(node.right);
    reach.set(feature, { low, high });
    const oneLabel = 'label' in left && 'label' in right && left.label === right.label;
    return oneLabel ? left : { feature, low, high, cut, left, right };
  };
  return lower(0);
}

export function splitsOf(node: LoweredNode, splits: Split[] = []): Split[] {
  if ('label' in node) return splits;
  splits.push(node);
  return splitsOf(node.right, splitsOf(node.left, splits));
}
