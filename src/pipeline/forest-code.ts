import type { Ternary } from '../bfrt/entries.js';
import type { Model } from '../forest/model.js';
import { treePrecedence } from '../forest/predict.js';
import {
  ABSENT,
  type Feature,
  type FeatureName,
  FLAG_MASKS,
  isFlag,
  isFlowFeature,
  storedAs,
} from '../traffic/features.js';
import { buildCodeBook, type CodeBook, type SideTest } from './code-book.js';
import { domainOf, type LoweredNode, lowerTree, type Split, splitsOf } from './lower.js';

/** The tree tables match the flags byte itself, so flags need no table and no code bits. */
export const TCP_FLAGS = 'tcp_flags';

export type TreeKey = FeatureName | typeof TCP_FLAGS;

export interface LeafRow {
  label: number;
  tests: Partial<Record<TreeKey, Ternary>>;
}

export interface TreeCode {
  /** The first row that matches is the right leaf. */
  rows: LeafRow[];
  books: Map<FeatureName, CodeBook>;
  readsFlags: boolean;
}

/** A model as code bits and rows. It does not depend on any profile. */
export interface ForestCode {
  model: Model;
  /** In the order in which they break ties. */
  trees: TreeCode[];
  /** The stored features that need a table. */
  features: Feature[];
}

function storedFeatures(model: Model): Feature[] {
  const byName = new Map(model.features.map((feature) => [storedAs(feature.name), feature]));
  return [...byName].map(([name, feature]) => ({ ...feature, name }));
}

function leafRows(root: LoweredNode, sideTests: Map<Split, SideTest>): LeafRow[] {
  const rows: LeafRow[] = [];
  const walk = (node: LoweredNode, tests: LeafRow['tests']) => {
    if ('label' in node) return void rows.push({ label: node.label, tests });
    const key = isFlag(node.feature) ? TCP_FLAGS : node.feature;
    const { side, value, mask } = sideTests.get(node)!;
    const before = tests[key] ?? { value: 0n, mask: 0n };
    walk(node[side], { ...tests, [key]: { value: before.value | value, mask: before.mask | mask } });
    // Whatever passed the test has matched an earlier row.
    walk(side === 'left' ? node.right : node.left, tests);
  };
  walk(root, {});
  return rows;
}

export function codeTree(model: Model, tree: number): TreeCode {
  const root = lowerTree(model.trees[tree], model);
  const splits = splitsOf(root);
  const books = new Map<FeatureName, CodeBook>();
  const sideTests = new Map<Split, SideTest>();
  for (const feature of storedFeatures(model)) {
    const { name } = feature;
    const own = splits.filter((split) => split.feature === name);
    if (isFlag(name)) {
      for (const split of own) sideTests.set(split, { side: 'left', value: 0n, mask: BigInt(FLAG_MASKS[name]) });
    } else if (own.length > 0) {
      // A miss gives code 0. That stands for "absent", or else for the highest values.
      const book = buildCodeBook(own, isFlowFeature(name) ? ABSENT : domainOf(feature, model.mode).high);
      own.forEach((split, index) => sideTests.set(split, book.tests[index]));
      books.set(name, book);
    }
  }
  return { rows: leafRows(root, sideTests), books, readsFlags: splits.some(({ feature }) => isFlag(feature)) };
}

export function codeForest(model: Model): ForestCode {
  const trees = treePrecedence(model).map((tree) => codeTree(model, tree));
  const features = storedFeatures(model).filter(({ name }) => trees.some(({ books }) => books.has(name)));
  return { model, trees, features };
}
