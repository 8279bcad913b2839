import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { InputError } from '../../src/common/errors.js';
import { formatModel, modelDigest, readModel, writeModel } from '../../src/forest/model.js';
import { predict } from '../../src/forest/predict.js';
import { scratchFolder } from '../support/cli.js';
import { damaged } from '../support/damage.js';
import { edgeRows, randomModel } from '../support/forests.js';

const model = randomModel(1, { depth: 2 });

function readBack(content, folder = scratchFolder()) {
  const path = join(folder, 'model.json');
  writeFileSync(path, content);
  return readModel(path);
}

test('a model comes back as it was written, and its digest ignores its origin', async () => {
  const path = join(scratchFolder(), 'model.json');
  await writeModel(path, { ...model, origin: { note: 'mine' } });
  const read = await readModel(path);
  expect(read).toEqual({ ...model, origin: { note: 'mine' } });
  expect(modelDigest(read)).toBe(modelDigest(model));
  expect(modelDigest({ ...model, n: 4 })).not.toBe(modelDigest(model));
});

test('the majority wins, and a tie goes to the tie tree and then by order', () => {
  const voted = (votes, tieTree) => predict({ tieTree, trees: votes.map((label) => ({ nodes: [{ label }] })) }, []);
  expect([voted([0, 1, 1], 0), voted([0, 1, 2], 2), voted([3, 0, 1, 1, 0], 0), voted([3, 0, 1, 1, 0], 3)]).toEqual([
    1, 2, 0, 1,
  ]);
});

const split = (left, right, feature = 0) => ({ feature, threshold: 1, left, right });
const withTree = (...nodes) => ({ tieTree: 0, trees: [{ nodes }] });
const leaf = { label: 0 };
const chain = Array.from({ length: 600 }, (_, at) => [split(2 * at + 1, 2 * at + 2), leaf]).flat();

test.each([
  ['version: expected 1; a later version needs a later Jewel', { version: 2 }],
  ['Unrecognized key: "tress"', { tress: [] }],
  ['n: expected a number in a joint model', { n: undefined }],
  ['labels[0]: expected text without control characters', { labels: ['a\nb', 'b', 'c', 'd'] }],
  ['labels: é is listed twice', { labels: ['é', 'e\u0301', 'c', 'd'] }],
  ['features[6]: expected a window for iat_max', { features: model.features.with(6, { name: 'iat_max' }) }],
  ['tieTree: expected a tree below 3', { tieTree: 3 }],
  ['trees[0].nodes[0]: expected two later nodes', withTree(split(0, 1), leaf)],
  ['trees[0].nodes[0]: expected two later nodes', withTree(split(1, 1), leaf)],
  ['trees[0].nodes[0]: expected two later nodes', withTree(split(1, 2), leaf)],
  ['trees[0].nodes[1]: no earlier split leads to this node', withTree(leaf, leaf)],
  ['trees[0].nodes[0]: expected a label below 4', withTree({ label: 4 })],
  ['trees[0].nodes[0]: expected a feature below 7', withTree(split(1, 2, 7), leaf, leaf)],
  ['trees[0].nodes[1025]: deeper than the limit of 512', withTree(...chain, leaf)],
])('a model is refused with "%s"', async (message, change) => {
  await expect(readBack(JSON.stringify({ ...model, ...change }))).rejects.toThrow(`model.json: ${message}`);
});

test('a model’s origin cannot reach a prototype', async () => {
  const read = await readBack(
    formatModel(model).replace('"origin": {}', '"origin": {"a": 1, "__proto__": {"polluted": 1}}'),
  );
  expect([read.origin.a, read.origin.polluted, {}.polluted]).toEqual([1, undefined, undefined]);
});

test('a damaged model gives an input error, or else a model that runs', async () => {
  const folder = scratchFolder();
  const text = formatModel(model);
  const digits = [...text.matchAll(/\d/g)].map(({ index }) => index);
  const otherDigit = fc
    .tuple(fc.constantFrom(...digits), fc.nat(9))
    .map(([at, digit]) => `${text.slice(0, at)}${digit}${text.slice(at + 1)}`);
  const property = fc.asyncProperty(fc.oneof(damaged(Buffer.from(text)), otherDigit), async (content) => {
    const result = await readBack(content, folder).catch((error) => error);
    if (result instanceof Error) return void expect(result).toBeInstanceOf(InputError);
    for (const row of edgeRows(1, result, 5)) expect(result.labels[predict(result, row)]).toBeDefined();
  });
  await fc.assert(property, { numRuns: 500 });
});
