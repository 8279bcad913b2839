import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import protobuf from 'protobufjs';
import { describe, expect, test } from 'vitest';
import { TableForest } from '../../src/analysis/table-forest.js';
import { InputError } from '../../src/common/errors.js';
import { packagePath } from '../../src/common/files.js';
import { compareVoting, importForest } from '../../src/forest/import.js';
import { predict } from '../../src/forest/predict.js';
import { averagedClass } from '../../src/forest/source.js';
import { scratchFolder } from '../support/cli.js';
import { damaged } from '../support/damage.js';
import { hasShared, PUBLISHED_FORESTS, shared } from '../support/shared.js';
import { expectVotesThroughTables, fixture, FIXTURE_FEATURES, FIXTURE_OPTIONS, readVectors } from './vectors.js';

const OPTIONS = { ...FIXTURE_OPTIONS, features: FIXTURE_FEATURES };

function importBytes(bytes, options = OPTIONS, folder = scratchFolder()) {
  const path = join(folder, 'forest');
  writeFileSync(path, bytes);
  return importForest(path, options);
}

describe.skipIf(!hasShared)('the published forest', () => {
  test.each(Object.keys(PUBLISHED_FORESTS))('%s agrees with its vectors through table entries', async (name) => {
    const { model } = await importForest(shared(`models/${name}.sav`), PUBLISHED_FORESTS[name]);
    const vectors = readVectors(shared(`models/${name}.vectors.csv`));
    expect(vectors).toHaveLength(3000);
    expectVotesThroughTables(model, vectors);
    const forest = new TableForest(model);
    expect(vectors.map(({ row }) => model.labels[forest.classify(row).label])).toEqual(
      vectors.map(({ votes, last }) => last || votes[model.tieTree]),
    );
  });
});

test.each([
  ['joint.2.sav', 'joint', FIXTURE_OPTIONS],
  ['joint.4.sav', 'joint', FIXTURE_OPTIONS],
  ['joint.5.sav', 'joint', FIXTURE_OPTIONS],
  ['classes.onnx', 'classes', OPTIONS],
  ['binary.onnx', 'binary', OPTIONS],
])('%s votes through table entries, and averages, as scikit-learn does', async (file, name, options) => {
  const imported = await importForest(fixture(file), options);
  const { model, source } = imported;
  const vectors = readVectors(fixture(`${name}.vectors.csv`));
  expectVotesThroughTables(model, vectors);
  expect(vectors.map(({ row }) => source.classes[averagedClass(source, row)])).toEqual(vectors.map(({ last }) => last));

  const differing = vectors.filter(({ votes: [a, b, c], last }) => (b === c ? b : a) !== last).length;
  expect(differing).toBeGreaterThan(0);
  expect(await compareVoting(imported, fixture(`${name}.vectors.csv`))).toMatchObject({ rows: 300, differing });
});

describe('what the file does not say is asked for, never guessed', () => {
  test.each([
    [{ mode: undefined }, 'say with --mode'],
    [{ n: undefined }, 'a joint model needs --n'],
    [{ mode: 'packet' }, 'a packet model takes no --n'],
    [{ mode: 'packet', n: undefined }, 'a packet model cannot use the flow feature len_max'],
    [{ windows: undefined }, 'give the unit of iat_max'],
    [{ windows: { duration: {} } }, '--window names duration, which is none of its time features'],
    [{ features: undefined }, 'holds no feature names'],
    [{ features: ['ttl'] }, 'has 7 features, but --features names 1'],
    [{ features: FIXTURE_FEATURES.with(0, 'ip.src') }, 'the switch has no feature "ip.src"'],
    [{ classes: ['a', 'b'] }, 'has 4 classes, but --classes names 2'],
    [{ classes: ['a', 'b', 'c', 'a'] }, 'a is listed twice'],
    [{ tieTree: 3 }, 'has 3 trees; expected --tie-tree to be below that'],
  ])('%j', async (change, message) => {
    await expect(importForest(fixture('classes.onnx'), { ...OPTIONS, ...change })).rejects.toThrow(message);
  });

  test.each([
    ['us', 1e3, 16],
    ['ms', 1e6, 20],
    ['s', 1e9, 28],
  ])('times in %s get the finest window that holds their thresholds', async (timeUnit, nanoseconds, low) => {
    const { model, source } = await importForest(fixture('joint.4.sav'), { mode: 'joint', n: 3, timeUnit });
    const thresholds = ({ trees }) =>
      trees.flatMap(({ nodes }) => nodes.filter(({ feature }) => feature === 6).map(({ threshold }) => threshold));
    expect(model.features[6].window).toEqual({ high: low + 15, low, saturate: true });
    expect(thresholds(model)).toEqual(thresholds(source).map((at) => (at < 0 ? at : at * (nanoseconds / 2 ** low))));
  });
});

const OnnxModel = protobuf.loadSync(packagePath('protos/onnx.proto')).lookupType('onnx.Model');

/** One split on the first of two inputs: "yes" if its comparison with 100 holds. Its root comes last. */
function onnx(changes = {}, before = { opType: 'Concat', input: ['ip_len', 'ttl'] }) {
  const attributes = {
    classlabels_strings: { strings: ['no', 'yes', 'never'] },
    nodes_treeids: { ints: [4, 4, 4] },
    nodes_nodeids: { ints: [20, 30, 10] },
    nodes_modes: { strings: ['LEAF', 'LEAF', 'BRANCH_LEQ'] },
    nodes_featureids: { ints: [0, 0, 0] },
    nodes_values: { floats: [0, 0, 100] },
    nodes_truenodeids: { ints: [0, 0, 20] },
    nodes_falsenodeids: { ints: [0, 0, 30] },
    class_treeids: { ints: [4, 4] },
    class_nodeids: { ints: [20, 30] },
    class_ids: { ints: [1, 0] },
    class_weights: { floats: [1, 1] },
    ...changes,
  };
  const attribute = Object.entries(attributes).map(([name, value]) => ({ name, ...value }));
  const type = { tensorType: { shape: { dim: [{}, { dimValue: 1 }] } } };
  const graph = {
    input: ['ttl', 'ip_len'].map((name) => ({ name, type })),
    node: [
      { ...before, output: ['X'] },
      { opType: 'TreeEnsembleClassifier', input: ['X'], attribute },
    ],
  };
  const irVersion = Buffer.of(0x08, 8);
  return Buffer.concat([irVersion, OnnxModel.encode({ graph }).finish()]);
}

describe('an ONNX ensemble', () => {
  async function answers(changes) {
    const { model } = await importBytes(onnx(changes), {});
    const [rows, forest] = [[99, 100, 101].map((length) => [length, 0]), new TableForest(model)];
    expect(model.features).toEqual([{ name: 'ip_len' }, { name: 'ttl' }]);
    expect(rows.map((row) => forest.classify(row).label)).toEqual(rows.map((row) => predict(model, row)));
    return rows.map((row) => model.labels[predict(model, row)]).join(' ');
  }

  test.each([
    ['BRANCH_LEQ', 'yes yes no'],
    ['BRANCH_LT', 'yes no no'],
    ['BRANCH_GTE', 'no yes yes'],
    ['BRANCH_GT', 'no no yes'],
    ['BRANCH_EQ', 'no yes no'],
    ['BRANCH_NEQ', 'yes no yes'],
  ])('may compare by %s', async (mode, expected) => {
    expect(await answers({ nodes_modes: { strings: ['LEAF', 'LEAF', mode] } })).toBe(expected);
  });

  test('may hold its thresholds as doubles', async () => {
    const values = [0, 0, 99.9999999];
    for (const t of [{ doubleData: values }, { rawData: Buffer.from(Float64Array.from(values).buffer) }]) {
      expect(await answers({ nodes_values: {}, nodes_values_as_tensor: { t } })).toBe('yes no no');
    }
  });

  test('of two classes gives an even leaf to the first', async () => {
    const binary = { classlabels_strings: { strings: ['no', 'yes'] }, class_ids: { ints: [0, 0] } };
    expect(await answers({ ...binary, class_weights: { floats: [0.51, 0.5] } })).toBe('yes yes no');
  });

  test.each([
    ['as boosted ones do', onnx({ post_transform: { s: 'SOFTMAX' } })],
    ['as boosted ones do', onnx({ class_weights: { floats: [1, -1] } })],
    ['pass through Scaler', onnx({}, { opType: 'Scaler', input: ['ttl'] })],
    ['no input of the graph leads to "X"', onnx({}, { opType: 'Identity', input: ['X'] })],
    ['equally long', onnx({ nodes_values: { floats: [1] } })],
    ['expected a class below 3', onnx({ class_ids: { ints: [1, 3] } })],
    ['has 6 trees; a switch takes from 1 to 5', onnx({ nodes_treeids: { ints: [0, 1, 2, 3, 4, 5] } })],
    [
      'tree 4: loops',
      onnx({ nodes_modes: { strings: Array(3).fill('BRANCH_LT') }, nodes_truenodeids: { ints: [30, 20, 20] } }),
    ],
  ])('is refused with "%s"', async (message, bytes) => {
    await expect(importBytes(bytes, {})).rejects.toThrow(message);
  });
});

describe('a file that is no forest', () => {
  const pickle = (body) => Buffer.from(`\x80\x02${body}.`, 'latin1');
  const name = (text) => `X${String.fromCharCode(text.length)}\0\0\0${text}`;

  test.each([
    ['refers to os.system', pickle(`cos\nsystem\n${name('true')}\x85R`)],
    ['written by joblib', pickle('cjoblib.numpy_pickle\nNumpyArrayWrapper\n')],
    ['has not been fitted', pickle('csklearn.tree._classes\nDecisionTreeClassifier\n)\x81}b')],
    ['it holds something else', pickle(']')],
    ['it has too many parts', pickle('N0'.repeat(1_000_001))],
    ['it has an unexpected opcode', pickle('(]Nd')],
    ['a length is negative', pickle('B\xfb\xff\xff\xff')],
    ['expected an ONNX model, or an uncompressed', Buffer.alloc(0)],
    ['with one TreeEnsembleClassifier, found 0', Buffer.of(0x08, 8)],
  ])('is refused with "%s"', async (message, bytes) => {
    await expect(importBytes(bytes)).rejects.toThrow(message);
  });

  test('cannot reach a prototype', async () => {
    const polluting = `}${name('__proto__')}}${name('polluted')}K\x01ss`;
    for (const body of [polluting, `]${polluting}b`, `cnumpy\ndtype\n}${name('prototype')}${polluting}sb`]) {
      await expect(importBytes(pickle(body))).rejects.toThrow(InputError);
    }
    for (const value of [{}, [], new Map(), () => {}]) expect('polluted' in value).toBe(false);
  });

  test.each(['joint.2.sav', 'joint.5.sav', 'classes.onnx', 'binary.onnx'])(
    'such as a damaged %s gives an input error, or else a model that runs',
    async (file) => {
      const folder = scratchFolder();
      const property = fc.asyncProperty(damaged(readFileSync(fixture(file))), async (bytes) => {
        const result = await importBytes(bytes, OPTIONS, folder).catch((error) => error);
        if (result instanceof Error) return void expect(result).toBeInstanceOf(InputError);
        const row = [500, 80, 1, 900, 600, 2, 3000];
        expect(new TableForest(result.model).classify(row.with(4, 1800)).label).toBe(predict(result.model, row));
      });
      await fc.assert(property, { numRuns: 250 });
    },
  );
});
