import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { predictRows } from '../../src/analysis/predict-rows.js';
import { modelSchema, readModel, writeModel } from '../../src/forest/model.js';
import { shiftWindow } from '../../src/traffic/features.js';
import { jewel, scratchFolder } from '../support/cli.js';
import { fixture, readVectors } from './vectors.js';

const FLAGS = ['--mode', 'joint', '--n', '3', '--window', 'Flow IAT Max=31:16'];

test('an imported forest predicts by majority, under the labels that it was given', async () => {
  const [model, rows] = [join(scratchFolder(), 'model.json'), fixture('joint.vectors.csv')];
  const more = ['--classes', 'CAMERA,HUB,PLUG,TÉLÉ', '--tie-tree', '2', '--rows', rows, '--json'];
  const imported = await jewel(['import', fixture('joint.4.sav'), '-o', model, ...FLAGS, ...more]);
  expect(JSON.parse(imported.stdout)).toMatchObject({ leaves: [24, 24, 24], voting: { rows: 300 } });
  expect((await readModel(model)).features[6].window).toEqual({ high: 31, low: 16, saturate: false });
  const majorities = readVectors(rows).map(({ votes: [a, b, c] }) => `${(a === b ? a : c).toUpperCase()}\n`);
  expect(await jewel(['predict', model, rows])).toEqual({ status: 0, stdout: majorities.join(''), stderr: '' });
});

test('an import that fails on its rows writes nothing', async () => {
  const model = join(scratchFolder(), 'model.json');
  const result = await jewel(['import', fixture('joint.4.sav'), '-o', model, ...FLAGS, '--rows', fixture('make.py')]);
  expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining('make.py: expected') });
  expect(existsSync(model)).toBe(false);
});

describe('predict', () => {
  const split = (feature, threshold, left) => ({ feature, threshold, left, right: left + 1 });
  const model = modelSchema.parse({
    ...{ format: 'jewel-model', version: 1, mode: 'joint', n: 3, labels: ['small', 'fast', 'slow'] },
    features: [{ name: 'len_total' }, { name: 'iat_max', window: shiftWindow(20) }, { name: 'ttl' }],
    trees: [{ nodes: [split(0, 300, 1), { label: 0 }, split(1, 9.5, 3), { label: 1 }, { label: 2 }] }],
  });
  const saved = (text) => {
    const path = join(scratchFolder(), 'rows.csv');
    writeFileSync(path, text);
    return path;
  };
  const labels = async (text, options = {}, of = model) =>
    (await predictRows(of, saved(text), options)).map(({ label }) => label);

  test('finds columns by either name, in a file as a spreadsheet saves it', async () => {
    const text =
      '\uFEFFDuration\r\n\r\nnote;IP.TTL;Flow IAT Max;Packet Length Total\r\nx;64;9;301\r\n;;;\r\ny;64;10.0;1e5\r\nz;64;;\r\n';
    expect(await labels(text)).toEqual(['fast', 'slow', 'small']);
  });

  test('brings times in another unit into the model’s window', async () => {
    const text = 'len_total,iat_max,ttl\n400,10.48,1\n400,10.49,1\n400,99999999,1\n';
    expect(await labels(text, { timeUnit: 'ms' })).toEqual(['fast', 'slow', 'slow']);
  });

  test('gives a flow model’s early packets no label', async () => {
    expect(await labels('len_total,iat_max,ttl\n-1,-1,1\n9,9,1\n', {}, { ...model, mode: 'flow' })).toEqual([
      null,
      'small',
    ]);
  });

  test.each([
    ['rows.csv: expected a column for ttl', 'len_total,iat_max\n1,1\n'],
    ['rows.csv: expected one column for ttl, found two', 'len_total,iat_max,ttl,ip.ttl\n1,1,1,1\n'],
    ['rows.csv:2: ttl: expected a whole number from 0 to 255, found 256', 'len_total,iat_max,ttl\n1,1,256\n'],
    ['rows.csv:2: ttl: expected a plain number', 'len_total,iat_max,ttl\n1,1\n'],
    ['rows.csv:2: len_total: expected a plain number', 'len_total;iat_max;ttl\n1,500;1;1\n'],
    ['in units of 2^20 ns (or give --time-unit), found 5000000', 'len_total,iat_max,ttl\n1,5000000,1\n'],
  ])('refuses with "%s"', async (message, text) => {
    await expect(labels(text)).rejects.toThrow(message);
  });

  test('explains each tree’s vote', async () => {
    const path = join(scratchFolder(), 'model.json');
    await writeModel(path, model);
    const args = ['predict', path, saved('len_total,iat_max,ttl\n400,9,1\n-1,-1,1\n'), '--explain'];
    const [text, json] = await Promise.all([jewel(args), jewel([...args, '--json'])]);
    expect(text.stdout).toBe(
      'fast\n  tree 0 votes fast: len_total 400 > 300, iat_max 9 <= 9.5\nsmall\n  tree 0 votes small: len_total absent\n',
    );
    expect(JSON.parse(json.stdout)[1]).toEqual({
      label: 'small',
      trees: [{ vote: 'small', path: [{ feature: 'len_total', value: null, threshold: 300, side: 'left' }] }],
    });
  });
});
