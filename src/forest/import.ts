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
import { type Mode, type Model, modelSchema, type TreeNode } from './model.js';
import { readOnnxForest } from './onnx.js';
import { readPickledForest } from './pickle.js';
import { predict } from './predict.js';
import { NANOSECONDS_PER_UNIT, readFeatureRows, type TimeUnit } from './rows.js';
import { averagedClass, type SourceForest } from './source.js';

const MAX_SOURCE_BYTES = 64 * MEBIBYTE;

/** A pickle opens with its protocol's opcode, and an ONNX model with the tag of its version. */
const FIRST_BYTE = { pickle: 0x80, onnx: 0x08 };

export interface Imported {
  model: Model;
  source: SourceForest;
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
  if (!names) throw new InputError('holds no feature names; give them in order with --features');
  if (names.length !== (source.featureCount ?? names.length)) {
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
  if (mode === 'packet' && n !== undefined) throw new InputError('a packet model takes no --n');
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
  const labels = options.classes ?? source.classes;
  if (labels.length !== source.classes.length) {
    throw new InputError(`has ${source.classes.length} classes, but --classes names ${labels.length}`);
  }
  if ((options.tieTree ?? 0) >= source.trees.length) {
    throw new InputError(`has ${source.trees.length} trees; expected --tie-tree to be below that`);
  }
  const names = featureNames(source, options);
  const mode = modeOf(names, options);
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
    mode,
    n: options.n,
    labels,
    features: columns.map(({ feature }) => feature),
    tieTree: options.tieTree,
    trees: source.trees.map(({ nodes }) => ({ nodes: nodes.map(rescale) })),
    origin,
  };
}

function readSource(bytes: Buffer): SourceForest {
  if (bytes[0] === FIRST_BYTE.pickle) return readPickledForest(bytes);
  if (bytes[0] === FIRST_BYTE.onnx) return readOnnxForest(bytes);
  throw new InputError('expected an ONNX model, or an uncompressed scikit-learn pickle of protocol 2 or later');
}

export async function importForest(path: string, options: ImportOptions): Promise<Imported> {
  const bytes = await readBytes(path, MAX_SOURCE_BYTES);
  let source: SourceForest, candidate: unknown;
  try {
    source = readSource(bytes);
    const sha256 = createHash('sha256').update(bytes).digest('hex');
    candidate = toModel(source, options, { kind: 'imported', file: basename(path), library: source.library, sha256 });
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${path}: ${error.message}`) : error;
  }
  return { model: validate(modelSchema, candidate, path), source };
}

/** How often the switch's majority and the source's averaging disagree, on rows in the source's own units. */
export async function compareVoting({ model, source }: Imported, path: string) {
  const voters = { ...model, trees: source.trees };
  const columns = { names: model.features.map(({ name }) => name), ownNames: source.featureNames };
  let [rows, differing] = [0, 0];
  await readFeatureRows(path, columns, (row) => {
    rows++;
    if (predict(voters, row) !== averagedClass(source, row)) differing++;
  });
  if (rows === 0) throw new InputError(`${path}: expected rows below the header`);
  return { rows, differing, share: differing / rows };
}
