import { createHash } from 'node:crypto';
import { z } from 'zod';
import { parseJson, validate } from '../common/documents.js';
import { MEBIBYTE, readText, writeOutput } from '../common/files.js';
import { TICK_SHIFT } from '../traffic/clock.js';
import { FEATURE_NAMES, isFlowFeature, isTimeFeature, storedAs } from '../traffic/features.js';

export const MODES = ['joint', 'flow', 'packet'] as const;
export type Mode = (typeof MODES)[number];

export const MODEL_LIMITS = { bytes: 8 * MEBIBYTE, trees: 5, leaves: 8192, depth: 512, labels: 250, n: 255 };

export const labelSchema = z
  .string()
  .min(1)
  .max(128)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, 'expected text without control characters')
  .normalize('NFC');

export const windowSchema = z
  .strictObject({ high: z.int().max(47), low: z.int().min(TICK_SHIFT), saturate: z.boolean() })
  .refine(({ high, low }) => high >= low && high - (low - (low % 4)) < 16, {
    error: 'expected high >= low, within four nibbles',
  })
  .refine(({ high, saturate }) => !saturate || high <= 43, 'expected high <= 43 in a window that saturates');

const index = z.int().nonnegative();
const splitSchema = z.strictObject({ feature: index, threshold: z.number(), left: index, right: index });
const leafSchema = z.strictObject({ label: index });
const nodeSchema = z.union([splitSchema, leafSchema], {
  error: 'expected a split {feature, threshold, left, right} or a leaf {label}',
});

const shape = z.strictObject({
  format: z.literal('jewel-model'),
  version: z.literal(1, 'expected 1; a later version needs a later Jewel'),
  mode: z.enum(MODES),
  /** The packet at which a flow gets its verdict. A packet model has none. */
  n: z.int().min(2).max(MODEL_LIMITS.n).optional(),
  labels: z.array(labelSchema).min(1).max(MODEL_LIMITS.labels),
  features: z.array(z.strictObject({ name: z.enum(FEATURE_NAMES), window: windowSchema.optional() })),
  /** The tree that is asked first in a tie; the others follow in order. */
  tieTree: index.default(0),
  /** The first node is the root. A value at or below the threshold goes left. */
  trees: z
    .array(
      z.strictObject({
        nodes: z
          .array(nodeSchema)
          .min(1)
          .max(2 * MODEL_LIMITS.leaves - 1),
      }),
    )
    .min(1)
    .max(MODEL_LIMITS.trees),
  /** Each label's share of the verdicts on the training data; of its packets, for a packet model. */
  classMix: z.array(z.number().min(0).max(1)).optional(),
  /** Where the model came from. Jewel reads none of it. */
  origin: z.record(z.string(), z.unknown()).default({}),
});

export type Model = z.output<typeof shape>;
export type Tree = Model['trees'][number];
export type TreeNode = Tree['nodes'][number];

type Problem = [path: (string | number)[], message: string];

function* featureProblems({ features, mode }: Model): Generator<Problem, void, void> {
  for (const [at, { name, window }] of features.entries()) {
    const path = ['features', at];
    const twin = features.slice(0, at).find((other) => storedAs(other.name) === storedAs(name));
    if (twin?.name === name) yield [path, `${name} is listed twice`];
    else if (twin && JSON.stringify(twin.window) !== JSON.stringify(window)) {
      yield [path, `expected ${name} to have the window of ${twin.name}`];
    }
    if (isTimeFeature(name) !== Boolean(window)) yield [path, `expected ${window ? 'no' : 'a'} window for ${name}`];
    if (mode === 'packet' && isFlowFeature(name)) yield [path, `a packet model cannot use the flow feature ${name}`];
  }
}

function* treeProblems(model: Model, tree: number): Generator<Problem, void, void> {
  const { nodes } = model.trees[tree];
  const depths = new Map([[0, 0]]);
  for (const [at, node] of nodes.entries()) {
    const path = ['trees', tree, 'nodes', at];
    const depth = depths.get(at);
    if (depth === undefined) return yield [path, 'no earlier split leads to this node'];
    if (depth > MODEL_LIMITS.depth) return yield [path, `deeper than the limit of ${MODEL_LIMITS.depth}`];
    if ('label' in node) {
      if (node.label >= model.labels.length) return yield [path, `expected a label below ${model.labels.length}`];
      continue;
    }
    if (node.feature >= model.features.length) return yield [path, `expected a feature below ${model.features.length}`];
    for (const child of [node.left, node.right]) {
      if (child >= nodes.length || depths.has(child))
        return yield [path, 'expected two later nodes that have no other parent'];
      depths.set(child, depth + 1);
    }
  }
}

function* problems(model: Model): Generator<Problem, void, void> {
  const { mode, n, labels, trees, classMix } = model;
  if ((mode === 'packet') !== (n === undefined))
    yield [['n'], `expected ${n ? 'none' : 'a number'} in a ${mode} model`];
  const repeated = labels.find((label, at) => labels.indexOf(label) !== at);
  if (repeated) yield [['labels'], `${repeated} is listed twice`];
  if (model.tieTree >= trees.length) yield [['tieTree'], `expected a tree below ${trees.length}`];
  if (classMix && classMix.length !== labels.length) yield [['classMix'], 'expected one share for each label'];
  yield* featureProblems(model);
  for (const tree of trees.keys()) yield* treeProblems(model, tree);
}

export const modelSchema = shape.superRefine((model, context) => {
  for (const [path, message] of problems(model)) context.addIssue({ code: 'custom', path, message });
});

export async function readModel(path: string): Promise<Model> {
  return validate(modelSchema, parseJson(await readText(path, MODEL_LIMITS.bytes), path), path);
}

/** One line for each field and each tree. */
export function formatModel({ trees, ...rest }: Model): string {
  const fields = Object.entries(rest).filter(([, value]) => value !== undefined);
  const lines = fields.map(([name, value]) => ` "${name}": ${JSON.stringify(value)},`);
  return `{\n${lines.join('\n')}\n "trees": [\n  ${trees.map((tree) => JSON.stringify(tree)).join(',\n  ')}\n ]\n}\n`;
}

export function writeModel(path: string, model: Model): Promise<void> {
  return writeOutput(path, formatModel(model));
}

/** The same for two valid models exactly if they are written to classify alike. */
export function modelDigest({ mode, n, labels, features, tieTree, trees }: Model): string {
  const content = JSON.stringify([mode, n, labels, features, tieTree, trees]);
  return createHash('sha256').update(content).digest('hex').slice(0, 12);
}

export function leafCount(tree: Tree): number {
  return (tree.nodes.length + 1) / 2;
}
