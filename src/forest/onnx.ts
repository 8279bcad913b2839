import protobuf from 'protobufjs';
import { InputError, messageOf } from '../common/errors.js';
import { packagePath } from '../common/files.js';
import { MODEL_LIMITS } from './model.js';
import { bestClass, checkCount, type SourceForest, type SourceTree } from './source.js';

interface Attribute {
  name: string;
  s: string;
  t: { rawData: Buffer; doubleData: number[] } | null;
  floats: number[];
  ints: number[];
  strings: string[];
}

interface Operator {
  input: string[];
  output: string[];
  opType: string;
  attribute: Attribute[];
}

interface Graph {
  node: Operator[];
  input: { name: string; type: { tensorType: { shape: { dim: { dimValue: number }[] } | null } | null } | null }[];
}

const ENSEMBLE = 'TreeEnsembleClassifier';
/** Operators that hand their inputs on as they are. After any other, the thresholds would not be in the features' units. */
const PASSING = ['Cast', 'Concat', 'Identity'];
const MAX_INPUT_STEPS = 1000;
/** Weights are single-precision, so an even split of two classes may lie this far from a half. */
const WEIGHT_ERROR = 1e-6;

function decode(bytes: Uint8Array) {
  const type = protobuf.loadSync(packagePath('protos/onnx.proto')).lookupType('onnx.Model');
  try {
    const model = type.toObject(type.decode(bytes), { longs: Number, defaults: true });
    return model as { producerName: string; producerVersion: string; graph: Graph | null };
  } catch (error) {
    throw new InputError(`expected an ONNX model (${messageOf(error)})`);
  }
}

/** The graph's inputs that make up the ensemble's columns, in order. */
function inputsOf(graph: Graph, ensemble: Operator): Pick<SourceForest, 'featureNames' | 'featureCount'> {
  const inputs: Graph['input'] = [];
  for (let pending = ensemble.input.slice(0, 1), steps = 0; pending.length > 0; steps++) {
    const name = pending.shift()!;
    const input = graph.input.find((candidate) => candidate.name === name);
    const producer = graph.node.find(({ output }) => output.includes(name));
    if (input) inputs.push(input);
    else if (!producer || steps > MAX_INPUT_STEPS) throw new InputError(`no input of the graph leads to "${name}"`);
    else if (PASSING.includes(producer.opType)) pending = [...producer.input, ...pending];
    else throw new InputError(`its features pass through ${producer.opType}; expected a forest on the raw features`);
  }
  const widths = inputs.map(({ type }) => type?.tensorType?.shape?.dim.at(-1)?.dimValue ?? 0);
  return {
    featureNames: widths.every((width) => width === 1) ? inputs.map(({ name }) => name) : undefined,
    featureCount: widths.includes(0) ? undefined : widths.reduce((sum, width) => sum + width, 0),
  };
}

class Attributes {
  private readonly byName: Map<string, Attribute>;

  constructor({ attribute }: Operator) {
    this.byName = new Map(attribute.map((entry) => [entry.name, entry]));
  }

  text(name: string): string | undefined {
    return this.byName.get(name)?.s;
  }

  strings(name: string): string[] {
    return this.byName.get(name)?.strings ?? [];
  }

  ints(name: string): number[] {
    return this.byName.get(name)?.ints ?? [];
  }

  reals(name: string): number[] {
    const tensor = this.byName.get(`${name}_as_tensor`)?.t;
    if (!tensor) return this.byName.get(name)?.floats ?? [];
    const { rawData, doubleData } = tensor;
    if (doubleData.length > 0) return doubleData;
    return Array.from({ length: rawData.length >> 3 }, (_, index) => rawData.readDoubleLE(8 * index));
  }
}

/** Turns parallel lists into one record for each position. */
function records<Row>(prefix: string, lists: { [Field in keyof Row]: Row[Field][] }): Row[] {
  const fields = Object.entries<unknown[]>(lists);
  const { length } = fields[0][1];
  if (fields.some(([, list]) => list.length !== length)) {
    throw new InputError(`expected the ${prefix}_* attributes to be equally long`);
  }
  return Array.from({ length }, (_, at) => Object.fromEntries(fields.map(([name, list]) => [name, list[at]])) as Row);
}

interface OnnxNode {
  tree: number;
  id: number;
  mode: string;
  feature: number;
  value: number;
  ifTrue: number;
  ifFalse: number;
}

/** Each leaf's class shares, by "tree/node". */
function leafScores(attributes: Attributes, classCount: number, treeCount: number): Map<string, number[]> {
  const votes = records('class', {
    tree: attributes.ints('class_treeids'),
    node: attributes.ints('class_nodeids'),
    label: attributes.ints('class_ids'),
    weight: attributes.reals('class_weights'),
  });
  const transformed = (attributes.text('post_transform') ?? 'NONE') !== 'NONE';
  if (transformed || attributes.reals('base_values').some(Boolean) || votes.some(({ weight }) => !(weight >= 0))) {
    throw new InputError('its trees add up scores, as boosted ones do; expected a forest whose trees vote');
  }
  // With two classes a leaf may hold one weight: the second class's share, over the number of trees.
  const binary = classCount === 2 && votes.every(({ label }) => label === votes[0].label);
  const scores = new Map<string, number[]>();
  for (const { tree, node, label, weight } of votes) {
    if (label < 0 || label >= classCount) throw new InputError(`class_ids: expected a class below ${classCount}`);
    const shares = scores.get(`${tree}/${node}`) ?? Array<number>(classCount).fill(0);
    shares[binary ? 1 : label] += weight * treeCount;
    if (binary) shares[0] = 1 - shares[1] + WEIGHT_ERROR;
    scores.set(`${tree}/${node}`, shares);
    if (scores.size > treeCount * MODEL_LIMITS.leaves)
      checkCount(Math.ceil(scores.size / treeCount), 'leaves in a tree');
  }
  return scores;
}

/** `x < value` is `x <= justBelow(value)`, for any feature that a switch can hold. */
const justBelow = (value: number) => value - Math.max(Math.abs(value), 1) * 2 ** -40;

function buildTree(source: OnnxNode[], scoresOf: (leaf: OnnxNode) => number[]): SourceTree {
  const byId = new Map(source.map((node) => [node.id, node]));
  const tree: SourceTree = { nodes: [], scores: [] };
  const refuse = (problem: string) => new InputError(`tree ${source[0].tree}: ${problem}`);

  const split = (feature: number, threshold: number, left: () => number, right: () => number) => {
    const at = tree.nodes.push({ label: 0 }) - 1;
    tree.nodes[at] = { feature, threshold, left: left(), right: right() };
    return at;
  };
  const build = (id: number, depth: number): number => {
    const node = byId.get(id);
    if (!node) throw refuse(`has no node ${id}`);
    if (depth > MODEL_LIMITS.depth) throw refuse(`loops, or is deeper than the limit of ${MODEL_LIMITS.depth}`);
    if (tree.nodes.length >= 2 * MODEL_LIMITS.leaves) throw refuse(`needs over ${MODEL_LIMITS.leaves} leaves`);
    const { mode, feature, value } = node;
    if (mode === 'LEAF') {
      const shares = (tree.scores[tree.nodes.length] = scoresOf(node));
      return tree.nodes.push({ label: bestClass(shares) }) - 1;
    }
    const [yes, no] = [node.ifTrue, node.ifFalse].map((child) => () => build(child, depth + 1));
    const below = justBelow(value);
    if (mode === 'BRANCH_LEQ') return split(feature, value, yes, no);
    if (mode === 'BRANCH_GT') return split(feature, value, no, yes);
    if (mode === 'BRANCH_LT') return split(feature, below, yes, no);
    if (mode === 'BRANCH_GTE') return split(feature, below, no, yes);
    if (mode === 'BRANCH_EQ') return split(feature, below, no, () => split(feature, value, yes, no));
    if (mode === 'BRANCH_NEQ') return split(feature, below, yes, () => split(feature, value, no, yes));
    throw refuse(`node ${id} has the unknown mode "${mode}"`);
  };

  const children = new Set(source.flatMap((node) => (node.mode === 'LEAF' ? [] : [node.ifTrue, node.ifFalse])));
  const roots = source.filter(({ id }) => !children.has(id));
  if (roots.length !== 1 || byId.size !== source.length) throw refuse('expected one root, and each node once');
  build(roots[0].id, 0);
  return tree;
}

/** Reads the `ai.onnx.ml` TreeEnsembleClassifier of a model. */
export function readOnnxForest(bytes: Uint8Array): SourceForest {
  const { producerName, producerVersion, graph } = decode(bytes);
  const ensembles = graph?.node.filter(({ opType }) => opType === ENSEMBLE) ?? [];
  if (!graph || ensembles.length !== 1) {
    throw new InputError(`expected an ONNX model with one ${ENSEMBLE}, found ${ensembles.length}`);
  }
  const attributes = new Attributes(ensembles[0]);
  const classes = [...attributes.strings('classlabels_strings'), ...attributes.ints('classlabels_int64s').map(String)];
  const treeIds = [...new Set(attributes.ints('nodes_treeids'))];
  checkCount(classes.length, 'classes');
  checkCount(treeIds.length, 'trees');
  const nodes = records<OnnxNode>('nodes', {
    tree: attributes.ints('nodes_treeids'),
    id: attributes.ints('nodes_nodeids'),
    mode: attributes.strings('nodes_modes'),
    feature: attributes.ints('nodes_featureids'),
    value: attributes.reals('nodes_values'),
    ifTrue: attributes.ints('nodes_truenodeids'),
    ifFalse: attributes.ints('nodes_falsenodeids'),
  });
  const scores = leafScores(attributes, classes.length, treeIds.length);
  // A leaf without a weight adds nothing, which of two classes favours the first.
  const scoresOf = ({ tree, id }: OnnxNode) =>
    scores.get(`${tree}/${id}`) ?? classes.map((_, label) => Number(classes.length === 2 && label === 0));
  const nodesOf = (id: number) => nodes.filter(({ tree }) => tree === id);
  return {
    library: `${producerName || 'ONNX'} ${producerVersion}`.trim(),
    classes,
    ...inputsOf(graph, ensembles[0]),
    trees: treeIds.map((id) => buildTree(nodesOf(id), scoresOf)),
  };
}
