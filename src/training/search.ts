// The default search. It settles n, then changes one thing at a time, then joins the changes that helped.
import { MODEL_LIMITS } from '../forest/model.js';
import { isRangeFeature } from '../pipeline/feature-rows.js';
import { isTimeFeature } from '../traffic/features.js';
import { BLOCKS_PER_TREE, leavesWithin } from './budget.js';
import type { Run } from './crew.js';
import { DEFAULT_STYLE, type Recipe, type Style } from './recipe.js';
import { type Candidate, type Found, type Progress, type SearchSpace, tracked } from './search-space.js';

export const DEFAULT_NS = [4, 2, 3, 5, 6, 8];
/** Without a room to fill. */
const FREE_SIZE = { trees: 3, leaves: 500 };
/** Of a TCAM budget, the share that the features' tables start with. */
const FEATURE_SHARE = 0.35;
const DEPTHS = [12];
const STYLE_CHANGES: Partial<Style>[] = [
  { tryShare: 0.7 },
  { inheritance: 0.25 },
  { inheritance: 0.75 },
  { balance: 0.1 },
  { balance: 0.7 },
  { trust: 0.1 },
  { trust: 1 },
  { coarsePorts: false },
];
/** A change must gain this share of the score's standard error, or else save TCAM at almost no loss. */
const MARGIN = { errors: 0.4, loss: 0.0005 };

export interface Scrutiny {
  /** How many folds to validate each candidate on. */
  folds: number;
  /** How many flows of equal length would give scores as steady as the dataset's. */
  effectiveFlows: number;
}

type Change = Partial<Omit<Recipe, 'style'>> & { style?: Partial<Style> };
type Draft = Omit<Recipe, 'style'> & { style: Style };

const changed = (recipe: Draft, change: Change): Draft => ({
  ...recipe,
  ...change,
  style: { ...recipe.style, ...change.style },
});
const subjectOf = ({ style, ...rest }: Change) => Object.keys(style ?? rest)[0];

function startingRecipe({ mode, room: { profile, maxTcam }, featureSets: [features], ...choices }: SearchSpace): Draft {
  const recipe: Draft = {
    mode,
    features,
    style: DEFAULT_STYLE,
    ...FREE_SIZE,
    ...(profile && { trees: profile.trees, leaves: profile.leaves }),
  };
  if (maxTcam !== undefined) {
    const wide = Math.min(features.filter(isRangeFeature).length, Math.max(1, Math.round(FEATURE_SHARE * maxTcam)));
    const trees = Math.round((maxTcam - wide) / BLOCKS_PER_TREE);
    recipe.trees = Math.max(1, Math.min(trees, profile?.trees ?? MODEL_LIMITS.trees));
    recipe.leaves = profile?.leaves ?? MODEL_LIMITS.leaves;
    recipe.wideFeatures = Math.min(wide, maxTcam - (choices.trees?.[0] ?? 1));
  }
  // The first of two trees always wins the vote.
  recipe.trees = choices.trees?.[0] ?? (recipe.trees === 2 ? 1 : recipe.trees);
  return { ...recipe, leaves: choices.leaves?.[0] ?? recipe.leaves, depth: choices.depth?.[0] };
}

function changesTo(recipe: Draft, { room: { profile, maxTcam }, featureSets, ...choices }: SearchSpace): Change[] {
  const available = recipe.features.filter(isRangeFeature).length;
  const { trees, wideFeatures = available } = recipe;
  const leaves = Math.min(recipe.leaves, maxTcam ? leavesWithin(maxTcam, trees, wideFeatures) : Infinity);
  const treeCounts = [1, 3, 4, 5].filter((count) => count <= (profile?.trees ?? (maxTcam ? count : trees)));
  const wideCounts = [Math.round(0.75 * wideFeatures), Math.min(available, Math.ceil(1.25 * wideFeatures))];
  const timeless = recipe.features.filter(({ name }) => !isTimeFeature(name));
  return [
    ...(choices.trees ?? treeCounts).map((count) => ({ trees: count })),
    ...(choices.leaves ?? [2, 8].map((part) => Math.ceil(leaves / part))).map((count) => ({ leaves: count })),
    ...(choices.depth ?? DEPTHS).map((depth) => ({ depth })),
    ...wideCounts.filter((count) => count !== wideFeatures).map((count) => ({ wideFeatures: count })),
    ...[...featureSets, timeless].filter(({ length }) => length > 0).map((features) => ({ features })),
    ...STYLE_CHANGES.filter(
      (style) => !(trees === 1 && style.tryShare) && !(recipe.mode === 'packet' && style.inheritance),
    ).map((style) => ({ style })),
  ];
}

function challengers(holder: Candidate, others: Candidate[], { effectiveFlows }: Scrutiny): Candidate[] {
  const margin = MARGIN.errors * Math.sqrt((holder.f1 * (1 - holder.f1)) / effectiveFlows);
  const beats = ({ f1, tcamBlocks }: Candidate) =>
    f1 > holder.f1 + margin || (f1 >= holder.f1 - MARGIN.loss && tcamBlocks < holder.tcamBlocks);
  return others.filter(beats).sort((a, b) => b.f1 - a.f1);
}

/** The holder, unless others beat it: then the most accurate of those, or one as good that is smaller. */
function winner(holder: Candidate, others: Candidate[], scrutiny: Scrutiny): Candidate {
  const better = challengers(holder, others, scrutiny);
  const close = better.filter(({ f1 }) => f1 >= better[0].f1 - MARGIN.loss);
  return close.sort((a, b) => a.tcamBlocks - b.tcamBlocks).at(0) ?? holder;
}

export async function search(run: Run, space: SearchSpace, scrutiny: Scrutiny, progress: Progress): Promise<Found> {
  const { folds } = scrutiny;
  const known = new Map<string, Promise<Candidate>>();
  const validate = (recipe: Recipe) => {
    const key = JSON.stringify(Object.entries(recipe).sort());
    if (!known.has(key))
      known.set(
        key,
        run('validate', { recipe, folds }).then((validation) => ({
          recipe,
          f1: validation.f1,
          tcamBlocks: validation.tcamBlocks,
          validation,
        })),
      );
    return known.get(key)!;
  };
  const affordable = ({ trees, wideFeatures = 0 }: Recipe) => trees + wideFeatures <= (space.room.maxTcam ?? Infinity);

  const start = startingRecipe(space);
  const starts = space.mode === 'packet' ? [start] : (space.n ?? DEFAULT_NS).map((n) => ({ ...start, n }));
  const [first, ...otherNs] = await tracked(starts.map(validate), progress, 0, 0.25);
  const holder = winner(first, otherNs, scrutiny);
  const base = holder.recipe as Draft;

  const changes = changesTo(base, space).filter((change) => affordable(changed(base, change)));
  const singles = await tracked(
    changes.map((change) => validate(changed(base, change))),
    progress,
    0.25,
    0.85,
  );
  const helpful = challengers(holder, singles, scrutiny)
    .map((candidate) => changes[singles.indexOf(candidate)])
    .filter((change, at, all) => all.findIndex((other) => subjectOf(other) === subjectOf(change)) === at);
  const joined = [2, 3, 4, helpful.length]
    .map((count) => helpful.slice(0, count).reduce(changed, base))
    .filter(affordable);
  const combined = await tracked(joined.map(validate), progress, 0.85, 1);
  return { candidates: await Promise.all(known.values()), pick: winner(holder, [...singles, ...combined], scrutiny) };
}
