import { type Feature, featureBits, FEATURE_NAMES, type TimeWindow } from '../traffic/features.js';
import { featureRows, isRangeFeature } from './feature-rows.js';
import type { ForestCode } from './forest-code.js';
import type { Chip, Envelope, Profile, TableFeature } from './profile.js';
import { featureBlocks, leavesInBlocks, MAX_SLOTS, rowsInBlocks, TCAM_BLOCK_ROWS, treeTableSize } from './resources.js';

export interface FitOptions {
  chip?: Chip;
  banks?: 1 | 2;
  /** Room for a larger model: 0.25 adds a quarter to the leaves, rows and code bits. */
  headroom?: number;
}

const FITTED_RULES = { ipv4: 65_536, ipv6: 8192 };

/** A range match starts on a nibble, so its table may keep a few more bits than the model's window. */
function asHeld(feature: Feature): Feature {
  const { window } = feature;
  return window && isRangeFeature(feature)
    ? { ...feature, window: { ...window, low: window.low - (window.low % 4) } }
    : feature;
}

/** The smallest profile that holds a model. Its tables fill their TCAM blocks, as the rest of a block is free. */
export function fitProfile(code: ForestCode, { chip = 'tofino', banks = 1, headroom = 0 }: FitOptions = {}): Profile {
  const padded = (needed: number) => Math.ceil(needed * (1 + headroom));
  const features = code.features.map(asHeld).map((held): TableFeature => {
    const bits = code.trees.map(({ books }) => books.get(held.name)?.bits ?? 0);
    // In the next model, any tree may be the one that leans on this feature.
    const codeBits = bits.map((own) => 8 * Math.ceil(padded(headroom ? Math.max(...bits) : own) / 8));
    if (!isRangeFeature(held)) return { ...held, codeBits, rows: 2 ** featureBits(held) };
    const needed = { ...held, codeBits, rows: padded(featureRows(code, held).length) };
    return { ...needed, rows: rowsInBlocks(featureBlocks(needed, banks), banks) };
  });
  features.sort((a, b) => FEATURE_NAMES.indexOf(a.name) - FEATURE_NAMES.indexOf(b.name));
  const leaves = padded(Math.max(...code.trees.map(({ rows }) => rows.length)));
  return {
    chip,
    banks,
    trees: code.trees.length,
    leaves: leavesInBlocks(Math.ceil(treeTableSize({ banks, leaves }) / TCAM_BLOCK_ROWS), banks),
    slots: MAX_SLOTS[chip],
    rules: { ...FITTED_RULES },
    // A tree without splits still needs a key.
    tcpFlags: code.trees.some(({ readsFlags, books }) => readsFlags || books.size === 0),
    features,
  };
}

export function describeWindow({ high, low, saturate }: TimeWindow): string {
  return `bits ${high}:${low} of nanoseconds, ${saturate ? 'saturating' : 'wrapping'}`;
}

function* featureProblems(
  code: ForestCode,
  { name, window }: Feature,
  envelope: Envelope,
): Generator<string, void, void> {
  const held = envelope.features.find((feature) => feature.name === name);
  if (!held) return yield `${name}: the pipeline does not have this feature`;
  if (
    window &&
    held.window &&
    (window.high !== held.window.high || window.low < held.window.low || window.saturate !== held.window.saturate)
  ) {
    return yield `${name}: the model needs ${describeWindow(window)}; the pipeline keeps ${describeWindow(held.window)}`;
  }
  const rows = featureRows(code, held).length;
  if (rows > held.rows) yield `${name}: the model needs ${rows} rows; the pipeline has ${held.rows}`;
  for (const [tree, room] of held.codeBits.entries()) {
    const bits = code.trees[tree]?.books.get(name)?.bits ?? 0;
    if (bits > room) yield `${name}: tree ${tree} needs ${bits} code bits; the pipeline has ${room}`;
  }
}

/** Everything that keeps a model from loading into a pipeline. */
export function fitProblems(code: ForestCode, envelope: Envelope): string[] {
  const problems: string[] = [];
  if (code.trees.length > envelope.trees)
    problems.push(`the model has ${code.trees.length} trees; the pipeline has ${envelope.trees}`);
  for (const [tree, { rows }] of code.trees.entries()) {
    if (rows.length > envelope.leaves)
      problems.push(`tree ${tree} needs ${rows.length} leaves; the pipeline has ${envelope.leaves}`);
  }
  if (!envelope.tcpFlags && code.trees.some(({ readsFlags }) => readsFlags))
    problems.push('the pipeline does not have the TCP flags');
  return [...problems, ...code.features.flatMap((feature) => [...featureProblems(code, feature, envelope)])];
}
