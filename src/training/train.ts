// From a dataset to a model: search, then grow the pick on all of the flows.
import { createHash } from 'node:crypto';
import { InputError } from '../common/errors.js';
import type { Mode, Model } from '../forest/model.js';
import { fitProfile } from '../pipeline/fit.js';
import { codeForest } from '../pipeline/forest-code.js';
import type { Profile } from '../pipeline/profile.js';
import { tcamBlocks } from '../pipeline/resources.js';
import {
  type Feature,
  type FeatureName,
  isFlag,
  isFlowFeature,
  isTimeFeature,
  storedAs,
  TIME_SHIFTS,
} from '../traffic/features.js';
import { withCrew } from './crew.js';
import type { Dataset } from './dataset.js';
import { FOLDS } from './folds.js';
import { PAPER_GRID, paperSearch } from './paper-search.js';
import type { Keeping } from './read-flows.js';
import type { Room } from './recipe.js';
import { allFeatures, withFeatures } from './rows.js';
import type { Choices, Found, Progress, SearchSpace } from './search-space.js';
import { DEFAULT_NS, type Scrutiny, search } from './search.js';
import { subsample } from './subsample.js';
import type { Finished } from './workshop.js';

export const METHODS = ['best', 'paper'] as const;

export interface TrainingOptions extends Choices, Room {
  method?: (typeof METHODS)[number];
  /** Joint, unless a table of features has rows for another. */
  mode?: Mode;
  seed?: number;
  /** Only these. */
  features?: FeatureName[];
  /** Without a profile, the time shifts to search. */
  shift?: number[];
  threads?: number;
}

export interface Trained extends Found, Finished {
  tcamBlocks: number;
  /** The pick's, on validation flows: by true class, then by predicted class, then misses. */
  confusion: number[][];
}

/** A search needs only to rank candidates, for which so many flows are enough. */
const SEARCH_FLOWS = 24_000;
/** A small dataset is validated on further deals of the folds, until so many flows have been scored. */
const SCORED_FLOWS = 8000;
const MAX_DEALS = 3;
const PACKET_MODE_HEAD = 32;

/** What `readFlows` must keep for this training. */
export function keepingFor({ mode, n, method, profile }: TrainingOptions): Keeping {
  const ipv4Only = profile?.rules.ipv6 === 0;
  if (mode === 'packet') return { head: PACKET_MODE_HEAD, tail: true, ipv4Only };
  return { head: Math.max(...(n ?? (method === 'paper' ? PAPER_GRID.n : DEFAULT_NS))), ipv4Only };
}

function profileFeatures({ features, tcpFlags }: Profile): Feature[] {
  const flags = allFeatures().filter(({ name }) => tcpFlags && isFlag(name));
  return [...features.map(({ name, window }) => (window ? { name, window } : { name })), ...flags];
}

/** The features that training may use, once for each time shift. */
export function featureSets({ profile, features: only, shift, mode, method }: TrainingOptions): Feature[][] {
  if (profile && shift)
    throw new InputError('--shift: the profile fixes the time shifts; use --max-tcam without a profile');
  const sets = profile ? [profileFeatures(profile)] : (shift ?? TIME_SHIFTS.slice(0, 3)).map(allFeatures);
  const wanted = only?.map(storedAs);
  const lacking = wanted?.find((name) => !sets[0].some((feature) => feature.name === name));
  if (lacking) throw new InputError(`--features: the profile does not have ${lacking}`);
  // A UDP length repeats the IP length, and would only take a block and a share of its importance.
  const worthwhile = (name: FeatureName) => Boolean(profile) || method === 'paper' || !name.startsWith('udp_len');
  return sets.map((set) =>
    set.filter(
      ({ name }) => (wanted?.includes(name) ?? worthwhile(name)) && (mode !== 'packet' || !isFlowFeature(name)),
    ),
  );
}

function spaceFor({ source }: Dataset, options: TrainingOptions): SearchSpace {
  const { profile, maxTcam, trees, depth, leaves, maxFeatures, alpha } = options;
  const { mode = 'joint', n } = 'task' in source ? { mode: source.task.mode, n: [source.task.n ?? 0] } : options;
  const mostTrees = Math.min(profile?.trees ?? Infinity, maxTcam ?? Infinity);
  if (trees?.some((count) => count > mostTrees)) throw new InputError(`--trees: there is room for only ${mostTrees}`);
  const sets = featureSets({ ...options, mode })
    .map((set) => ('ready' in source ? withFeatures(source.ready, set).features : set))
    .filter((set, at) => at === 0 || set.some(({ name }) => isTimeFeature(name)));
  if (sets[0].length === 0) throw new InputError(`none of the features is one that a ${mode} model here can use`);
  return { mode, n, trees, depth, leaves, maxFeatures, alpha, room: { profile, maxTcam }, featureSets: sets };
}

function scrutinyOf({ flows }: Dataset): Scrutiny {
  const sum = (power: number) =>
    flows.weight.reduce((all, weight, flow) => all + (weight * flows.packets[flow]) ** power, 0);
  const deals = Math.min(MAX_DEALS, Math.ceil(SCORED_FLOWS / flows.label.length));
  return { folds: FOLDS * deals, effectiveFlows: sum(1) ** 2 / sum(2) };
}

/** Of what training sees, so that it does not change with the files' names or format. */
function hashOf({ labels, flows, source }: Dataset): string {
  const hash = createHash('sha256').update(JSON.stringify(labels));
  const rows = 'log' in source ? [source.log.flow, source.log.now, source.log.headers] : source.ready.columns;
  for (const column of [flows.label, flows.packets, ...rows]) hash.update(column);
  return hash.digest('hex');
}

function originOf(dataset: Dataset, options: TrainingOptions, { pick }: Found): Model['origin'] {
  const {
    method = 'best',
    seed = 1,
    mode,
    maxTcam,
    features,
    shift,
    n,
    trees,
    depth,
    leaves,
    maxFeatures,
    alpha,
  } = options;
  const { flows } = dataset;
  const total = (of: (flow: number) => number) =>
    flows.weight.reduce((sum, weight, flow) => sum + weight * of(flow), 0);
  return {
    trainer: 'jewel train',
    seed,
    settings: { method, mode, maxTcam, features, shift, n, trees, depth, leaves, maxFeatures, alpha },
    picked: { ...pick.recipe, features: undefined },
    validationF1: Number(pick.f1.toFixed(4)),
    data: { sha256: hashOf(dataset), flows: total(() => 1), packets: total((flow) => flows.packets[flow]) },
  };
}

/** With neither a profile nor `maxTcam`, nothing limits the model but the choices. */
export async function train(
  dataset: Dataset,
  options: TrainingOptions,
  progress: Progress = () => {},
): Promise<Trained> {
  const { method, seed = 1, threads = 1 } = options;
  const space = spaceFor(dataset, options);
  const sample = subsample(dataset, SEARCH_FLOWS);
  const scrutiny = scrutinyOf(sample);
  const folds = method === 'paper' ? 1 : scrutiny.folds;
  const setup = { dataset: sample, room: space.room, seed };
  return withCrew(setup, threads, async (run) => {
    const searching: Progress = (share) => progress(0.95 * share);
    const found = await (method === 'paper'
      ? paperSearch(run, space, searching)
      : search(run, space, scrutiny, searching));
    const { confusion, features } =
      found.pick.validation ?? (await run('validate', { recipe: found.pick.recipe, folds }));
    const recipe = { ...found.pick.recipe, features, wideFeatures: undefined };
    const { model, importances } = await (sample === dataset
      ? run('finish', { recipe })
      : withCrew({ ...setup, dataset }, 1, (own) => own('finish', { recipe })));
    progress(1);
    return {
      ...found,
      model: { ...model, origin: originOf(dataset, options, found) },
      importances,
      confusion: confusion.map((row) => row.map((packets) => Math.round((packets * FOLDS) / Math.max(folds, FOLDS)))),
      tcamBlocks: tcamBlocks(fitProfile(codeForest(model))),
    };
  });
}
