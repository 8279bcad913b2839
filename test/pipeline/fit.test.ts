import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { MODES } from '../../src/forest/model.js';
import { fitProblems, fitProfile } from '../../src/pipeline/fit.js';
import { codeForest } from '../../src/pipeline/forest-code.js';
import { CHIPS, parseProfile, profileDocument, readProfile } from '../../src/pipeline/profile.js';
import { treeKeyBytes } from '../../src/pipeline/resources.js';
import { FEATURE_NAMES, isFlowFeature, shiftWindow } from '../../src/traffic/features.js';
import { randomModel } from '../support/forests.js';

const standard = await readProfile('standard');
const codeOf = (options) => codeForest(randomModel(1, options));
const withFeatures = (changes) => ({
  ...standard,
  features: standard.features.map((held) => ({ ...held, ...changes })),
});

describe('a fitted profile', () => {
  test('holds its model, and is a valid profile', () => {
    const shape = fc.record({
      mode: fc.constantFrom(...MODES),
      trees: fc.integer({ min: 1, max: 5 }),
      depth: fc.integer({ min: 0, max: 7 }),
      features: fc.subarray(FEATURE_NAMES),
    });
    const options = fc.record({
      chip: fc.constantFrom(...CHIPS),
      banks: fc.constantFrom(1, 2),
      headroom: fc.constantFrom(0, 0.25, 2),
    });
    fc.assert(
      fc.property(fc.nat(), shape, options, (seed, { features, ...rest }, sizing) => {
        const usable = features.filter((name) => rest.mode !== 'packet' || !isFlowFeature(name));
        const code = codeForest(randomModel(seed, { ...rest, features: [...new Set(['ip_len', ...usable])] }));
        const profile = fitProfile(code, sizing);
        expect(fitProblems(code, profile)).toEqual([]);
        expect(parseProfile(profileDocument(profile), 'fitted')).toEqual(profile);
      }),
    );
  });

  test('with headroom holds a larger model that the tight one does not', () => {
    const [small, large] = [4, 8].map((depth) => codeOf({ features: ['ip_len', 'dst_port'], depth }));
    const [tight, roomy] = [0, 10].map((headroom) => fitProfile(small, { headroom }));
    expect(treeKeyBytes(roomy, 0)).toBeGreaterThan(treeKeyBytes(tight, 0));
    expect(fitProblems(large, tight)).not.toEqual([]);
    expect(fitProblems(large, roomy)).toEqual([]);
  });

  test('widens a window to start on a nibble', () => {
    const code = codeOf({ features: [{ name: 'duration', window: { high: 33, low: 22, saturate: false } }] });
    const profile = fitProfile(code);
    expect(profile.features[0].window).toEqual({ high: 33, low: 20, saturate: false });
    expect(fitProblems(code, profile)).toEqual([]);
  });
});

describe('a model that does not fit is told', () => {
  const byLength = { features: ['ip_len'], trees: 1, depth: 6 };
  test.each([
    ['its trees', { trees: 5 }, standard, /^the model has 5 trees; the pipeline has 3$/],
    ['its leaves', byLength, { ...standard, leaves: 2 }, /^tree 0 needs \d+ leaves; the pipeline has 2$/],
    ['its rows', byLength, withFeatures({ rows: 3 }), /^ip_len: the model needs \d+ rows; the pipeline has 3$/],
    ['its code bits', byLength, withFeatures({ codeBits: [0, 8, 8] }), /^ip_len: tree 0 needs \d+ code bits; .* 0$/],
    ['the missing feature', { features: ['udp_len'] }, standard, /^udp_len: the pipeline does not have this feature$/],
    ['the missing flags', { features: ['syn'] }, { ...standard, tcpFlags: false }, /does not have the TCP flags$/],
    [
      'both windows',
      { features: [{ name: 'duration', window: shiftWindow(20) }] },
      standard,
      /^duration: the model needs bits 35:20 .* keeps bits 31:16/,
    ],
  ])('%s', (_, model, envelope, message) => {
    expect(fitProblems(codeOf(model), envelope)).toEqual([expect.stringMatching(message)]);
  });
});
