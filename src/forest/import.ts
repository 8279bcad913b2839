import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { validate } from '../common/documents.js';
import { InputError } from '../common/errors.js';
import { MEBIBYTE, readBytes } from '../common/files.js';
import {
  divisor,
  type Feature,
  FEATURE_NAMES,
  type FeatureName,
  findFeature,
  isFlowFeature,
  isTimeFeature,
  shiftWindow,
  storedAs,
  TIME_SHIFTS,
  type TimeWindow,
} from '../traffic/features.js';
import { type Mode, type Model, MODEL_LIMITS, modelSchema, type TreeNode } from './model.js';
import { readPickledForest } from './pickle.js';

const MAX_SOURCE_BYTES = 64 * MEBIBYTE;

export const NANOSECONDS_PER_UNIT = { ns: 1, us: 1e3, ms: 1e6, s: 1e9 };
export type TimeUnit = keyof typeof NANOSECONDS_PER_UNIT;

/** A forest as another library stored it. */
export interface SourceForest {
  library: string;
  classes: string[];
  featureNames?: string[];
  featureCount: number;
  /** `scores` has each node's share for each class, which the source averages over its trees. */
  trees: { nodes: TreeNode[]; scores: number[][] }[];
}

export interface ImportOptions {
  mode?: Mode;
  n?: number;
  features?: string[];
  classes?: string[];
  tieTree?: number;
  /** Time features that were trained on a window of bits of nanoseconds. */
  windows?: Partial<Record<FeatureName, TimeWindow>>;
  /** The unit of the other time features. */
  timeUnit?: TimeUnit;
}

function featureNames(source: SourceForest, options: ImportOptions): FeatureName[] {
  const names = options.features ?? source.featureNames;
  if (!names) throw new InputError(`holds no feature names; give its ${source.featureCount} with --features`);
  if (names.length !== source.featureCount) {
    throw new InputError(`has ${source.featureCount} features, but --features names ${names.length}`);
  }
  return names.map((name) => {
    const known = findFeature(name);
    if (known) return known;
    throw new InputError(
      `the switch has no feature "${name}"; name them with --features, from ${FEATURE_NAMES.join(', ')}`,
    );
  });
}

/** Neither mode nor n is in the file, and a wrong guess would classify badly without a sign. */
function modeOf(names: FeatureName[], { mode, n }: ImportOptions): Mode {
  if (!mode && (n !== undefined || names.some(isFlowFeature))) {
    throw new InputError(
      'say with --mode whether it was trained on early packets too (joint) or on packet n alone (flow)',
    );
  }
  if (mode && mode !== 'packet' && n === undefined) throw new InputError(`a ${mode} model needs --n`);
  return mode ?? 'packet';
}

/** Gives a time feature its window, and says what to multiply its thresholds by. */
function timeFeature(name: FeatureName, names: FeatureName[], source: SourceForest, options: ImportOptions) {
  const window = options.windows?.[name];
  if (window) return { feature: { name, window }, scale: 1 };
  if (!options.timeUnit) {
    throw new InputError(
      `give the unit of ${name}: --time-unit ns|us|ms|s, or --window ${name}=HIGH:LOW for bits of nanoseconds`,
    );
  }
  const unit = NANOSECONDS_PER_UNIT[options.timeUnit];
  let longest = 0;
  for (const node of source.trees.flatMap((tree) => tree.nodes)) {
    if ('label' in node || storedAs(names[node.feature] ?? 'ttl') !== storedAs(name)) continue;
    longest = Math.max(longest, node.threshold * unit * divisor(names[node.feature], options.n ?? 2));
  }
  const shift = TIME_SHIFTS.find((candidate) => longest / 2 ** candidate < 0xffff);
  if (!shift)
    throw new InputError(`${name} has a threshold of ${longest / 1e9} s, which is too long; is --time-unit right?`);
  return { feature: { name, window: shiftWindow(shift) }, scale: unit / 2 ** shift };
}

function toModel(source: SourceForest, options: ImportOptions, origin: Model['origin']): unknown {
  if (source.trees.length > MODEL_LIMITS.trees) {
    throw new InputError(`has ${source.trees.length} trees; a switch takes at most ${MODEL_LIMITS.trees}`);
  }
  const labels = options.classes ?? source.classes;
  if (labels.length !== source.classes.length) {
    throw new InputError(`has ${source.classes.length} classes, but --classes names ${labels.length}`);
  }
  const names = featureNames(source, options);
  const stray = Object.keys(options.windows ?? {}).find(
    (name) => !names.filter(isTimeFeature).includes(name as FeatureName),
  );
  if (stray) throw new InputError(`--window names ${stray}, which is none of its time features`);
  const columns = names.map((name): { feature: Feature; scale: number } =>
    isTimeFeature(name) ? timeFeature(name, names, source, options) : { feature: { name }, scale: 1 },
  );
  // A negative threshold parts "absent" from every real value, in any unit.
  const rescale = (node: TreeNode) =>
    'label' in node || node.threshold < 0
      ? node
      : { ...node, threshold: node.threshold * columns[node.feature]?.scale };
  return {
    format: 'jewel-model',
    version: 1,
    mode: modeOf(names, options),
    n: options.n,
    labels,
    features: columns.map(({ feature }) => feature),
    tieTree: options.tieTree,
    trees: source.trees.map(({ nodes }) => ({ nodes: nodes.map(rescale) })),
    origin,
  };
}

export async function importForest(
  path: string,
  options: ImportOptions,
): Promise<{ model: Model; source: SourceForest }> {
  const bytes = await readBytes(path, MAX_SOURCE_BYTES);
  let source: SourceForest, candidate: unknown;
  try {
    source = readPickledForest(bytes);
    const sha256 = createHash('sha256').update(bytes).digest('hex');
    candidate = toModel(source, options, { kind: 'imported', file: basename(path), library: source.library, sha256 });
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${path}: ${error.message}`) : error;
  }
  return { model: validate(modelSchema, candidate, path), source };
}
