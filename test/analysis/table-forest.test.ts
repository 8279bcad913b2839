import fc from 'fast-check';
import { expect, test } from 'vitest';
import { TableForest } from '../../src/analysis/table-forest.js';
import { MODES } from '../../src/forest/model.js';
import { predict, treeVote } from '../../src/forest/predict.js';
import { storedValue } from '../../src/forest/rows.js';
import { fitProblems, fitProfile } from '../../src/pipeline/fit.js';
import { codeForest } from '../../src/pipeline/forest-code.js';
import { FEATURE_NAMES, HEADER_FEATURES, isTimeFeature, shiftWindow } from '../../src/traffic/features.js';
import { edgeRows, randomModel } from '../support/forests.js';

const WINDOWS = [
  shiftWindow(16),
  shiftWindow(24),
  { high: 31, low: 27, saturate: false },
  { high: 33, low: 22, saturate: false },
];

const shapes = fc.constantFrom(...MODES).chain((mode) =>
  fc.record({
    seed: fc.nat(),
    mode: fc.constant(mode),
    n: fc.integer({ min: 2, max: 9 }),
    labels: fc.constantFrom(1, 2, 3, 6, 250),
    depth: fc.integer({ min: 0, max: 7 }),
    names: fc.shuffledSubarray(mode === 'packet' ? HEADER_FEATURES : FEATURE_NAMES, { minLength: 1, maxLength: 8 }),
    window: fc.constantFrom(...WINDOWS),
  }),
);

/** A profile with room to spare, and with trees that the model does not use. */
function widened(profile, trees) {
  const padded = (codeBits) => Array.from({ length: trees }, (_, tree) => codeBits[tree] ?? 8);
  return {
    ...profile,
    trees,
    features: profile.features.map((held) => ({ ...held, codeBits: padded(held.codeBits) })),
  };
}

test.each([1, 2, 3, 4, 5])('a random forest of %i trees votes through table entries as it does alone', (trees) => {
  const places = fc.record({
    tables: fc.integer({ min: trees, max: 5 }),
    banks: fc.constantFrom(1, 2),
    headroom: fc.constantFrom(0, 0.5),
  });
  const property = fc.property(shapes, places, ({ seed, names, window, ...shape }, { tables, ...fit }) => {
    const features = names.map((name) => (isTimeFeature(name) ? { name, window } : name));
    const model = randomModel(seed, { ...shape, trees, features });
    const code = codeForest(model);
    const profile = widened(fitProfile(code, fit), tables);
    expect(fitProblems(code, profile)).toEqual([]);
    const forest = new TableForest(model, profile, fit.banks - 1);
    for (const row of edgeRows(seed, model, 200)) {
      const found = forest.classify(row.map((value, at) => storedValue(value, model.features[at], model, 'row')));
      const plain = { label: predict(model, row), votes: model.trees.map((tree) => treeVote(tree, row)) };
      if (JSON.stringify(found) !== JSON.stringify(plain)) expect(found, `row ${row}`).toEqual(plain);
    }
  });
  fc.assert(property, { numRuns: 60 });
});
