// The names and numbers that p4/ defines, as the daemon and the software switch know them.
import type { Feature, TimeWindow } from '../traffic/features.js';

/** How a packet came by its class, or why it has none. The index is the number in p4/classifier/metadata.p4. */
export const PATHS = ['other', 'fragment', 'ignored', 'early', 'collided', 'flow', 'rule'] as const;
export type PathName = (typeof PATHS)[number];
export const PATH = Object.fromEntries(PATHS.map((name, index) => [name, index])) as Record<PathName, number>;

export const NO_CLASS = 0;
/** The ids above it are the votes of unused trees. */
export const MAX_CLASS_ID = 250;
export const CLASS_BITS = 8;

export const counterIndex = (path: number, classId: number) => (path << CLASS_BITS) | classId;

export const SETTINGS_TABLE = 'jewel_settings';
export const featureTableName = (feature: string) => `forest.feature_${feature}`;
export const treeTableName = (tree: number) => `forest.tree${tree}`;
export function modelTableNames({ features, trees }: { features: Feature[]; trees: number }): string[] {
  const treeTables = Array.from({ length: trees }, (_, tree) => treeTableName(tree));
  return [...features.map(({ name }) => featureTableName(name)), ...treeTables];
}
export const codeParamName = (tree: number) => `code${tree}`;

/** Widths do not show which bits of a time a table matches, so its key's name does. */
export function valueKeyName({ window }: Feature): string {
  return window ? `ns_${window.high}_${window.low}_${window.saturate ? 'saturating' : 'wrapping'}` : 'value';
}

export function windowFromKeyName(name: string): TimeWindow | undefined {
  const match = /^ns_(\d+)_(\d+)_(saturating|wrapping)$/.exec(name);
  return match ? { high: Number(match[1]), low: Number(match[2]), saturate: match[3] === 'saturating' } : undefined;
}

/** The driver may keep this many entries of a TCAM table for itself. */
export const RESERVED_TCAM_ENTRIES = 2;

/** The sizes of the tables that no profile changes. */
export const FIXED_SIZES = { targets: 510, prefixes: 510, pairs: 512, counters: 2048, treatments: 2048 };
