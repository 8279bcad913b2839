import { BufferReader, Parser } from 'pickleparser';
import { InputError, messageOf } from '../common/errors.js';
import type { TreeNode } from './model.js';
import { bestClass, checkCount, type SourceForest, type SourceTree } from './source.js';

/** The only globals that a forest's pickle refers to. None of them is run: each becomes an inert record. */
const KNOWN_GLOBALS = [
  /^sklearn\.ensemble\._?forest\.(RandomForest|ExtraTrees)Classifier$/,
  /^sklearn\.tree\.(_classes|tree)\.(DecisionTree|ExtraTree)Classifier$/,
  /^sklearn\.tree\._tree\.Tree$/,
  /^numpy\._?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer)$/,
  /^numpy\.(ndarray|dtype)$/,
  /^numpy\.random\.(_pickle\.__\w+_ctor|_mt19937\.MT19937|bit_generator\.\w+)$/,
  /^_codecs\.encode$/,
];

/** A Python object as its pickle describes it. */
class Pickled {
  state: unknown;

  constructor(
    readonly name: string,
    readonly args: unknown[],
  ) {}

  __setstate__(state: unknown): void {
    this.state = state;
  }
}

/** Thousands of trees take fewer. */
const MAX_OPCODES = 2_000_000;
/** DICT and LONG4. No forest's pickle has them, and the parser can take unbounded time over them. */
const REFUSED_OPCODES = [0x64, 0x8b];

/** Keeps the parser's work in proportion to the file. */
class GuardedReader extends BufferReader {
  private opcodes = 0;

  constructor(private readonly source: Uint8Array) {
    super(source);
  }

  /** The parser asks this before each opcode. */
  override hasNext(): boolean {
    if (++this.opcodes > MAX_OPCODES) throw new Error('it has too many parts');
    if (REFUSED_OPCODES.includes(this.source[this.position])) throw new Error('it has an unexpected opcode');
    return super.hasNext();
  }

  /** The parser's own writes to the console about a damaged length. */
  override uint64(): number {
    return this.uint32() + 2 ** 32 * this.uint32();
  }

  /** The parser takes some lengths as signed, and would go round in circles on a negative one. */
  override skip(offset: number): void {
    if (offset < 0) throw new Error('a length is negative');
    super.skip(offset);
  }
}

function whole(value: unknown): number {
  if (!Number.isInteger(value)) throw new Error('a count is not a whole number');
  return value as number;
}

function text(value: unknown): string {
  if (typeof value !== 'string') throw new Error('a name is not text');
  return value;
}

function resolve(module: string, name: string) {
  if (module.startsWith('joblib')) {
    throw new InputError('written by joblib; load it in Python and save it with pickle.dump');
  }
  if (!KNOWN_GLOBALS.some((known) => known.test(`${module}.${text(name)}`))) {
    throw new InputError(`refers to ${module}.${name}; expected only a scikit-learn forest or tree classifier`);
  }
  // Not an arrow: the parser both calls and constructs it.
  return function (...args: unknown[]) {
    return new Pickled(name, args);
  };
}

function attribute(object: unknown, name: string): unknown {
  return ((object as Pickled).state as Map<string, unknown>).get(name);
}

interface NumpyArray {
  dtype: Pickled;
  /** Raw bytes, or a list for an array of objects. */
  data: unknown;
}

function asArray(value: unknown): NumpyArray {
  const { name, args, state } = value as Pickled;
  if (name === '_frombuffer') return { dtype: args[1] as Pickled, data: args[0] };
  const [, , dtype, , data] = state as unknown[];
  return { dtype: dtype as Pickled, data };
}

/** Protocol 2 has no bytes type, and writes them as Latin-1 text. */
function bytesOf({ data }: NumpyArray): Buffer {
  if (data instanceof Pickled) return Buffer.from(text(data.args[0]), 'latin1');
  if (!(data instanceof Uint8Array)) throw new Error('an array has no data');
  return Buffer.from(data.buffer, data.byteOffset, data.length);
}

function itemsOf(value: unknown): (string | number)[] {
  const array = asArray(value);
  if (Array.isArray(array.data)) return array.data.map((item) => (typeof item === 'number' ? item : text(item)));
  if ((array.dtype.state as unknown[])[1] === '>') throw new InputError('written on a big-endian machine');
  const [, kind, digits] = /^([biufU])([1-9]\d*)$/.exec(text(array.dtype.args[0])) ?? [];
  if (!kind) throw new Error('an array holds neither numbers nor text');
  const size = Number(digits) * (kind === 'U' ? 4 : 1);
  const bytes = bytesOf(array);
  const read = (at: number): string | number => {
    if (kind === 'f') return size === 8 ? bytes.readDoubleLE(at) : bytes.readFloatLE(at);
    if (kind === 'b') return bytes[at] ? 'True' : 'False';
    if (kind === 'U') {
      const codePoints = Array.from({ length: size / 4 }, (_, index) => bytes.readUInt32LE(at + 4 * index));
      return String.fromCodePoint(...codePoints.filter(Boolean));
    }
    if (size === 8) return Number(bytes.readBigInt64LE(at));
    return kind === 'u' ? bytes.readUIntLE(at, size) : bytes.readIntLE(at, size);
  };
  return Array.from({ length: bytes.length / size }, (_, index) => read(index * size));
}

/** Every version starts a node's record with these; later ones append fields. */
const NODE_FIELDS = { left: 0, right: 8, feature: 16, threshold: 24 };
const NO_CHILD = -1;

function readTree(estimator: unknown, classCount: number): SourceTree {
  const tree = attribute(estimator, 'tree_');
  const count = whole(attribute(tree, 'node_count'));
  checkCount((count + 1) / 2, 'leaves in a tree');
  const records = bytesOf(asArray(attribute(tree, 'nodes')));
  const values = itemsOf(attribute(tree, 'values')) as number[];
  if (values.length !== count * classCount) throw new Error('a tree has the wrong number of values');
  const scores = Array.from({ length: count }, (_, node) => {
    const weights = values.slice(node * classCount, (node + 1) * classCount);
    const total = weights.reduce((sum, weight) => sum + weight, 0);
    return weights.map((weight) => weight / total);
  });
  const nodes = scores.map((shares, node): TreeNode => {
    const at = (node * records.length) / count;
    const integer = (field: number) => Number(records.readBigInt64LE(at + field));
    if (integer(NODE_FIELDS.left) === NO_CHILD) return { label: bestClass(shares) };
    return {
      feature: integer(NODE_FIELDS.feature),
      threshold: records.readDoubleLE(at + NODE_FIELDS.threshold),
      left: integer(NODE_FIELDS.left),
      right: integer(NODE_FIELDS.right),
    };
  });
  return { nodes, scores };
}

/** Reads a pickled scikit-learn forest or tree without running any of it. */
export function readPickledForest(bytes: Uint8Array): SourceForest {
  try {
    const parser = new Parser({ nameResolver: { resolve }, unpicklingTypeOfDictionary: 'Map' });
    const forest = parser.read<unknown>(new GuardedReader(bytes));
    if (!(forest instanceof Pickled) || !forest.name.endsWith('Classifier')) throw new Error('it holds something else');
    if (!attribute(forest, 'classes_')) throw new InputError('the classifier has not been fitted');
    if (attribute(forest, 'n_outputs_') !== 1) throw new InputError('expected a classifier with one output');
    const classes = itemsOf(attribute(forest, 'classes_')).map(String);
    const names = attribute(forest, 'feature_names_in_');
    const estimators = (attribute(forest, 'estimators_') ?? [forest]) as unknown[];
    checkCount(classes.length, 'classes');
    checkCount(estimators.length, 'trees');
    return {
      library: `scikit-learn ${text(attribute(forest, '_sklearn_version'))}`,
      classes,
      featureNames: names ? itemsOf(names).map(String) : undefined,
      featureCount: whole(attribute(forest, 'n_features_in_') ?? attribute(forest, 'n_features_')),
      trees: estimators.map((estimator) => readTree(estimator, classes.length)),
    };
  } catch (error) {
    if (error instanceof InputError) throw error;
    // The casts above trust the file; whatever breaks them is the file's fault.
    throw new InputError(`expected a pickled scikit-learn forest (${messageOf(error)})`);
  }
}
