// Which features deserve a table.
import { isRangeFeature } from '../pipeline/feature-rows.js';
import { type Feature, isFlag } from '../traffic/features.js';
import { DEFAULT_STYLE } from './recipe.js';

/** It trusts ports and times more than a model does, or they would never get the chance to prove themselves. */
export const RANKING_FOREST = { trees: 3, leaves: 400, style: { ...DEFAULT_STYLE, trust: 0.7 } };

const WIDE = { keptShare: 0.8, fewest: 3 };
/** They take no block of their own, but a byte of each tree's key. */
const NARROW = { most: 3, leastImportance: 0.015 };

/**
 * The flags, the narrow features that matter, then all wide ones from best to worst. `weigh` gives importances.
 * Features that say the same thing share their importance, so the worst go a few at a time.
 */
export function rankFeatures(features: Feature[], weigh: (features: Feature[]) => number[]): Feature[] {
  const shares = weigh(features);
  const ranked = [...features.keys()].sort((a, b) => shares[b] - shares[a]);
  const wide = ranked.map((at) => features[at]).filter(isRangeFeature);
  const narrow = ranked
    .filter((at) => shares[at] >= NARROW.leastImportance)
    .map((at) => features[at])
    .filter((feature) => !isRangeFeature(feature) && !isFlag(feature.name));
  const left = Math.max(WIDE.fewest, Math.floor(wide.length * WIDE.keptShare));
  const kept = [
    ...features.filter(({ name }) => isFlag(name)),
    ...narrow.slice(0, NARROW.most),
    ...wide.slice(0, left),
  ];
  return [...(left > WIDE.fewest ? rankFeatures(kept, weigh) : kept), ...wide.slice(left)];
}
