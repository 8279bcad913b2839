import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { expect } from 'vitest';
import { TableForest } from '../../src/analysis/table-forest.js';
import { storedValue } from '../../src/forest/rows.js';
import { shiftWindow } from '../../src/traffic/features.js';
import { ROOT } from '../support/cli.js';

export const fixture = (name) => join(ROOT, 'test/fixtures/forests', name);

/** What `importForest` must be told about the fixtures. Only the pickles hold the names. */
export const FIXTURE_OPTIONS = { mode: 'joint', n: 3, windows: { iat_max: shiftWindow(16) } };
export const FIXTURE_FEATURES = ['ip_len', 'dst_port', 'psh', 'len_max', 'len_mean', 'ack_count', 'iat_max'];

/** Rows of features, each tree's class, and one more answer. */
export function readVectors(path) {
  const [header, ...rows] = parse(readFileSync(path));
  const first = header.indexOf('tree0');
  return rows.map((cells) => ({
    row: cells.slice(0, first).map(Number),
    votes: cells.slice(first, -1),
    last: cells.at(-1),
  }));
}

export function expectVotesThroughTables(model, vectors) {
  const forest = new TableForest(model);
  const cast = vectors.map(({ row }) => {
    const { votes } = forest.classify(row.map((value, at) => storedValue(value, model.features[at], model, 'row')));
    return votes.map((vote) => model.labels[vote]).join();
  });
  expect(cast).toEqual(vectors.map(({ votes }) => votes.join()));
}
