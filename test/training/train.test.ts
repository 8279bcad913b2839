import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/common/random.js';
import { modelSchema } from '../../src/forest/model.js';
import { fitProblems, fitProfile } from '../../src/pipeline/fit.js';
import { codeForest } from '../../src/pipeline/forest-code.js';
import { parseProfile, readProfile } from '../../src/pipeline/profile.js';
import { chipProblems, tcamBlocks } from '../../src/pipeline/resources.js';
import { loadDataset } from '../../src/training/load.js';
import { DEFAULT_STYLE } from '../../src/training/recipe.js';
import { featureSets, train } from '../../src/training/train.js';
import { Workshop } from '../../src/training/workshop.js';
import { writeSyntheticCaptures } from '../support/captures.js';
import { scratchFolder } from '../support/cli.js';

async function synthetic(options, packets = 12_000) {
  return (await loadDataset(writeSyntheticCaptures(scratchFolder(), { packets }), options, () => {})).dataset;
}

/** Random labels make trees want every leaf, row and bit that they can get. */
async function noise() {
  const dataset = await synthetic({}, 40_000);
  const random = seededRandom(1);
  return { ...dataset, flows: { ...dataset.flows, label: dataset.flows.label.map(() => Math.floor(6 * random())) } };
}

async function grownInto(room, changes) {
  const dataset = await noise();
  const features = featureSets(room)[0];
  const style = { ...DEFAULT_STYLE, trust: 1, coarsePorts: false };
  const recipe = { mode: 'joint', n: 4, features, trees: room.profile?.trees, leaves: 8192, style, ...changes };
  return codeForest(modelSchema.parse(new Workshop({ dataset, room, seed: 1 }).finish({ recipe }).model));
}

const UNEVEN = parseProfile(
  {
    trees: 3,
    leaves: 200,
    slots: 1024,
    rules: { ipv4: 1024 },
    features: {
      src_port: { rows: 12, codeBits: [8, 0, 16] },
      ip_len: { rows: 30, codeBits: [0, 8, 8] },
      duration: { window: { high: 31, low: 27, saturate: false }, codeBits: 8 },
    },
  },
  'uneven',
);

describe('a forest that would overflow', () => {
  test.each(['compact', 'standard', 'tofino2', UNEVEN])('is grown into a profile: %#', async (named) => {
    const profile = typeof named === 'string' ? await readProfile(named) : named;
    const code = await grownInto({ profile });
    expect(fitProblems(code, profile)).toEqual([]);
    expect(Math.max(...code.trees.map(({ rows }) => rows.length))).toBeGreaterThan(profile.leaves / 10);
  });

  test.each([
    [1, 1, 0],
    [5, 3, 2],
    [22, 5, 7],
    [22, 1, 10],
    [480, 5, 11],
  ])('is grown into %i blocks and its chip, with %i trees', async (maxTcam, trees, wideFeatures) => {
    const fitted = fitProfile(await grownInto({ maxTcam }, { trees, wideFeatures }));
    expect(tcamBlocks(fitted)).toBeLessThanOrEqual(maxTcam);
    expect(tcamBlocks(fitted)).toBeGreaterThanOrEqual(Math.min(maxTcam, 40) / 2);
    expect(chipProblems(fitted)).toEqual([]);
  });

  test('is grown into a profile and a budget at once', async () => {
    const profile = await readProfile('standard');
    const code = await grownInto({ profile, maxTcam: 12 }, { wideFeatures: 4 });
    expect(fitProblems(code, profile)).toEqual([]);
    expect(tcamBlocks(fitProfile(code))).toBeLessThanOrEqual(12);
  });
});

test.each([
  [{ maxTcam: 8, n: [3, 4] }, 0.93],
  [{ method: 'paper', n: [3, 4], trees: [1, 3], depth: [9], leaves: [41, 85] }, 0.9],
])('a seed gives one model on any number of threads: %j', async (options, f1) => {
  const dataset = await synthetic(options);
  const { model, pick } = await train(dataset, options);
  expect(pick.f1).toBeGreaterThan(f1);
  expect((await train(dataset, { ...options, threads: 2 })).model).toEqual(model);
  expect((await train(dataset, { ...options, seed: 2 })).model.trees).not.toEqual(model.trees);
});

test('validation finds nothing to learn in random labels', async () => {
  const { pick } = await train(await noise(), { n: [3], trees: [1], leaves: [300], shift: [16] });
  expect(pick.f1).toBeLessThan(0.23);
});

test('the paper method scores its whole grid as separate fits would, and picks by its equation', async () => {
  const grid = { n: [2, 4], trees: [1, 3], depth: [3, 9], leaves: [5, 85], maxFeatures: 3, shift: [16] };
  const options = { method: 'paper', alpha: 0.3, ...grid };
  const dataset = await synthetic(options, 6000);
  const { candidates, pick } = await train(dataset, options);
  const workshop = new Workshop({ dataset, room: {}, seed: 1 });
  expect(candidates).toHaveLength(2 * 2 * 2 * 2 * 3);
  for (const { recipe, f1 } of candidates) expect(workshop.validate({ recipe, folds: 1 }).f1).toBe(f1);
  const objective = ({ f1, recipe: { trees, leaves, features } }) =>
    0.3 * f1 + 0.7 * (1 - (trees * Math.ceil((leaves - 1) / 44) + features.length) / 288);
  expect(objective(pick)).toBe(Math.max(...candidates.map(objective)));
});

test.each(['flow', 'packet'])('a %s model is valid, and has a share for each class', async (mode) => {
  const options = { mode, profile: await readProfile('compact') };
  const { model, confusion } = await train(await synthetic(options, 4000), options);
  expect(modelSchema.parse(model).mode).toBe(mode);
  expect(model.classMix.reduce((sum, share) => sum + share)).toBeCloseTo(1, 3);
  expect(confusion.some((row) => row.at(-1) > 0)).toBe(mode === 'flow');
});
