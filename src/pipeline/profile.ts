import { z } from 'zod';
import { readYaml, validate } from '../common/documents.js';
import { InputError } from '../common/errors.js';
import { packagePath } from '../common/files.js';
import { MODEL_LIMITS, windowSchema } from '../forest/model.js';
import {
  DEFAULT_TIME_SHIFT,
  type Feature,
  FEATURE_NAMES,
  featureBits,
  isFlag,
  isTimeFeature,
  shiftWindow,
  storedAs,
  TIME_SHIFTS,
} from '../traffic/features.js';
import { isRangeFeature } from './feature-rows.js';

export const SHIPPED_PROFILES = ['compact', 'standard', 'tofino2'];
export const DEFAULT_PROFILE = 'standard';
export const CHIPS = ['tofino', 'tofino2'] as const;
export type Chip = (typeof CHIPS)[number];

export interface TableFeature extends Feature {
  /** In each bank. An exact table has one for every value. */
  rows: number;
  /** For each tree; a multiple of 8. */
  codeBits: number[];
}

/** What a pipeline has room for. The daemon learns it from the switch's bf-rt.json. */
export interface Envelope {
  banks: 1 | 2;
  trees: number;
  /** In each tree and bank. */
  leaves: number;
  slots: number;
  /** No IPv6 rules means no IPv6. */
  rules: { ipv4: number; ipv6: number };
  /** All six, for one byte of each tree's key. */
  tcpFlags: boolean;
  features: TableFeature[];
}

export interface Profile extends Envelope {
  chip: Chip;
}

const codeBits = z.int().min(0).max(512).multipleOf(8);

const featureSchema = z.strictObject({
  rows: z.int().min(1).max(131_072).optional(),
  codeBits: z
    .union([codeBits, z.array(codeBits)], 'expected a multiple of 8 up to 512, or a list with one for each tree')
    .optional(),
  shift: z.literal(TIME_SHIFTS).optional(),
  window: windowSchema.optional(),
});

const fileSchema = z.strictObject({
  version: z.literal(1, 'expected 1; a later version needs a later Jewel').default(1),
  chip: z.enum(CHIPS).default('tofino'),
  banks: z.literal([1, 2]).default(2),
  trees: z.int().min(1).max(MODEL_LIMITS.trees),
  leaves: z.int().min(1).max(MODEL_LIMITS.leaves),
  // The slot is picked by a 16-bit hash.
  slots: z
    .int()
    .min(16)
    .max(65_536)
    .refine((slots) => (slots & (slots - 1)) === 0, 'expected a power of two'),
  rules: z.strictObject({
    ipv4: z
      .int()
      .min(1)
      .max(2 ** 20),
    ipv6: z
      .int()
      .min(0)
      .max(2 ** 20)
      .default(0),
  }),
  tcpFlags: z.boolean().default(false),
  features: z.partialRecord(z.enum(FEATURE_NAMES), featureSchema.nullable()),
});

type FeatureSettings = z.output<typeof featureSchema>;

const DEFAULT_CODE_BITS = 8;
/** One TCAM block, shared by two banks. */
const DEFAULT_ROWS = 252;

function toTableFeature(name: Feature['name'], settings: FeatureSettings, trees: number, where: string): TableFeature {
  const { shift, window, rows, codeBits = DEFAULT_CODE_BITS } = settings;
  const refuse = (problem: string) => new InputError(`${where}: ${problem}`);
  if ((shift ?? window) && !isTimeFeature(name)) throw refuse('only a time feature has a shift or a window');
  if (shift && window) throw refuse('expected a shift or a window, not both');
  const feature: Feature = { name: storedAs(name) };
  if (isTimeFeature(name)) feature.window = window ?? shiftWindow(shift ?? DEFAULT_TIME_SHIFT);
  const byRange = isRangeFeature(feature);
  if (window && byRange && window.low % 4) throw refuse('expected a window of over 8 bits to start at a multiple of 4');
  if (rows && !byRange) throw refuse('takes no rows: a feature of 8 bits or fewer has one for every value');
  const perTree = typeof codeBits === 'number' ? Array<number>(trees).fill(codeBits) : codeBits;
  if (perTree.length !== trees || !perTree.some(Boolean))
    throw refuse(`expected codeBits for each of ${trees} trees, not all 0`);
  return { ...feature, rows: byRange ? (rows ?? DEFAULT_ROWS) : 2 ** featureBits(feature), codeBits: perTree };
}

/** Checks the profile's form. Whether it fits its chip is a matter for `checkFitsChip`. */
export function parseProfile(document: unknown, source: string): Profile {
  const { chip, banks, trees, leaves, slots, rules, ...file } = validate(fileSchema, document, source);
  const names = FEATURE_NAMES.filter((name) => name in file.features);
  const features: TableFeature[] = [];
  for (const name of names.filter((candidate) => !isFlag(candidate))) {
    const where = `${source}: features.${name}`;
    if (features.some((other) => other.name === storedAs(name))) {
      throw new InputError(`${where}: shares its table with its total or mean; list only one, which provides both`);
    }
    features.push(toTableFeature(name, file.features[name] ?? {}, trees, where));
  }
  const tcpFlags = file.tcpFlags || names.some(isFlag);
  for (let tree = 0; tree < trees && !tcpFlags; tree++) {
    if (!features.some(({ codeBits }) => codeBits[tree]))
      throw new InputError(`${source}: features: tree ${tree} has no code bits`);
  }
  return { chip, banks, trees, leaves, slots, rules, tcpFlags, features };
}

/** A shipped profile by its name, or any by its path. */
export async function readProfile(nameOrPath: string): Promise<Profile> {
  const path = SHIPPED_PROFILES.includes(nameOrPath) ? packagePath(`config/profiles/${nameOrPath}.yaml`) : nameOrPath;
  try {
    return parseProfile(await readYaml(path), nameOrPath);
  } catch (error) {
    if (!(error instanceof InputError) || /[./]/.test(nameOrPath)) throw error;
    throw new InputError(`${error.message}; the shipped profiles are ${SHIPPED_PROFILES.join(', ')}`);
  }
}

/** The document that `parseProfile` reads. */
export function profileDocument({ features, ...rest }: Profile): z.input<typeof fileSchema> {
  const settings = ({ rows, codeBits, ...feature }: TableFeature): FeatureSettings => {
    const shift = TIME_SHIFTS.find((low) => JSON.stringify(shiftWindow(low)) === JSON.stringify(feature.window));
    return {
      rows: isRangeFeature(feature) ? rows : undefined,
      codeBits: new Set(codeBits).size === 1 ? codeBits[0] : codeBits,
      ...(shift ? { shift } : { window: feature.window }),
    };
  };
  return {
    version: 1,
    ...rest,
    features: Object.fromEntries(features.map((feature) => [feature.name, settings(feature)])),
  };
}
