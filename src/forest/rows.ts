// Feature rows in CSV files, with columns found by our names or the authors'.
import { readTable } from '../common/csv.js';
import { InputError } from '../common/errors.js';
import { plainName } from '../common/names.js';
import {
  ABSENT,
  divisor,
  type Feature,
  featureBits,
  type FeatureName,
  findFeature,
  isFlag,
  isFlowFeature,
  shiftOfHeading,
  storedAs,
  windowValue,
} from '../traffic/features.js';
import type { Model } from './model.js';

export const NANOSECONDS_PER_UNIT = { ns: 1, us: 1e3, ms: 1e6, s: 1e9 };
export type TimeUnit = keyof typeof NANOSECONDS_PER_UNIT;

const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

function parseCell(cell: string, name: FeatureName, where: string): number {
  if (DECIMAL.test(cell)) return Number(cell);
  if (cell === '' && isFlowFeature(name)) return ABSENT;
  if (isFlag(name) && /^(true|false)$/i.test(cell)) return Number(/^t/i.test(cell));
  throw new InputError(`${where}: ${name}: expected a plain number such as 1500 or 0.25, found "${cell}"`);
}

/** Refuses a column of times whose heading states another unit than the feature's. */
function checkShift(path: string, heading: string | undefined, { name, window }: Feature): void {
  const shift = shiftOfHeading(heading ?? '');
  if (!window || shift === undefined || (window.saturate && window.low === shift)) return;
  const needed = window.saturate ? `--shift ${window.low}` : `bits ${window.high}:${window.low} of nanoseconds`;
  throw new InputError(`${path}: ${name} was written with --shift ${shift}, but is needed with ${needed}`);
}

interface Columns {
  names: FeatureName[];
  /** Other headings for the same columns. */
  ownNames?: string[];
  /** What the values will be taken for. */
  features?: Feature[];
}

/** Streams a file's values for `names`, as they are written. */
export function readFeatureRows(
  path: string,
  { names, ownNames = [], features = [] }: Columns,
  onRow: (row: number[], where: string) => void,
): Promise<void> {
  return readTable(path, `the columns ${names.join(', ')}`, (headings) => {
    const own = ownNames.map(plainName);
    const found = headings.map((heading) => names[own.indexOf(heading)] ?? findFeature(heading));
    const missing = names.filter((name) => !found.includes(name));
    // A title may hold one such word by chance.
    if (missing.length > 0 && found.filter(Boolean).length < 2) return undefined;
    if (missing.length > 0) throw new InputError(`${path}: expected a column for ${missing.join(', ')}`);
    const twice = names.find((name) => found.indexOf(name) !== found.lastIndexOf(name));
    if (twice) throw new InputError(`${path}: expected one column for ${twice}, found two`);
    for (const feature of features) checkShift(path, headings[found.indexOf(feature.name)], feature);
    const columns = names.map((name) => found.indexOf(name));
    return (cells, where) => {
      const row = columns.map((column, at) => parseCell(cells[column], names[at], where));
      onRow(row, where);
    };
  });
}

/**
 * What the switch would hold for a value from a file: a mean's total, and flow features saturated as its registers do.
 * A time is in the units of its window, unless `timeUnit` says otherwise.
 */
export function storedValue(value: number, feature: Feature, { n = 2 }: Model, where: string, timeUnit?: TimeUnit) {
  const { name, window } = feature;
  if (value === ABSENT && isFlowFeature(name)) return ABSENT;
  const total = value * divisor(name, n);
  if (window && timeUnit && value >= 0) return windowValue(Math.round(total * NANOSECONDS_PER_UNIT[timeUnit]), window);
  const stored = storedAs(name) === name ? total : Math.round(total);
  const highest = 2 ** featureBits(feature) - 1;
  const saturates = isFlowFeature(name) && !window;
  if (Number.isInteger(stored) && stored >= 0 && (saturates || stored <= highest)) return Math.min(stored, highest);
  const range = `${storedAs(name) === name ? 'a whole' : 'a'} number from 0 to ${highest / divisor(name, n)}`;
  const hint = window ? ` in units of 2^${window.low} ns (or give --time-unit)` : '';
  throw new InputError(`${where}: ${name}: expected ${range}${hint}, found ${value}`);
}
