import { type Feature, featureBits } from '../traffic/features.js';
import { cellAt } from './code-book.js';
import type { ForestCode } from './forest-code.js';
import type { Interval } from './lower.js';

/** Narrower features match exactly, in SRAM. */
const MAX_EXACT_BITS = 8;

export interface FeatureRow extends Interval {
  /** One for each of the model's trees. */
  codes: bigint[];
}

export function isRangeFeature(feature: Feature): boolean {
  return featureBits(feature) > MAX_EXACT_BITS;
}

/**
 * Ranges that cover the values above `covered` up to `high`, each of which takes one TCAM row:
 * one nibble varies, and those below it are free. They may reach down into what earlier rows cover.
 */
export function* singleRowRanges(covered: number, high: number): Generator<Interval> {
  for (let unit = 0x1000; unit >= 1; unit >>= 4) {
    const end = (high + 1) & ~(unit - 1);
    if (end - 1 <= covered) continue;
    covered = end - 1;
    yield { low: covered & ~(16 * unit - 1), high: covered };
  }
}

/** The rows of one feature's table, in the order of their priority. `held` is the feature as the table matches it. */
export function featureRows({ trees, features }: ForestCode, held: Feature): FeatureRow[] {
  const used = features.find(({ name }) => name === held.name);
  if (!used) return [];
  const books = trees.map((tree) => tree.books.get(held.name));
  const cuts = [...new Set(books.flatMap((book) => book?.cuts ?? []))].filter((cut) => cut >= 0).sort((a, b) => a - b);
  // A table may keep finer bits of a time than the model asks about.
  const scale = 2 ** ((used.window?.low ?? 0) - (held.window?.low ?? 0));

  const rows: FeatureRow[] = [];
  let covered = -1;
  for (const cut of [...cuts, 2 ** featureBits(used) - 1]) {
    const codes = books.map((book) => book?.codes[cellAt(book.cuts, cut)] ?? 0n);
    const high = (cut + 1) * scale - 1;
    if (isRangeFeature(held)) for (const range of singleRowRanges(covered, high)) rows.push({ ...range, codes });
    else for (let value = covered + 1; value <= high; value++) rows.push({ low: value, high: value, codes });
    covered = high;
  }
  // A miss gives code 0, but a range row also shields its values from the wider rows after it.
  const matters = (row: FeatureRow) => row.codes.some(Boolean);
  return isRangeFeature(held) ? rows.slice(0, rows.findLastIndex(matters) + 1) : rows.filter(matters);
}
