import { InputError } from '../common/errors.js';
import { featureBits, type FeatureName, isFlowFeature, isTimeFeature } from '../traffic/features.js';
import { isRangeFeature } from './feature-rows.js';
import { RESERVED_TCAM_ENTRIES } from './names.js';
import type { Chip, Envelope, Profile, TableFeature } from './profile.js';

export const TCAM_BLOCK_ROWS = 512;
/** With `@entries_with_ranges(1)`, the compiler budgets seven rows for one entry and one for each other. */
const RANGE_SPARE_ROWS = 6;

export const STAGE = {
  tcamBlocks: 24,
  /** A table takes one for each block of its width. */
  tcamGroups: 12,
  ternaryKeyBytes: 66,
  sramBlocks: 80,
  /** The SRAM blocks that registers can use. */
  registerBlocks: 48,
  /** The SRAM blocks that the compiler gives to rules. */
  ruleBlocks: 64,
  registers: 4,
};
export const STAGES: Record<Chip, number> = { tofino: 12, tofino2: 20 };
/** On a Tofino 2, the compiler cannot place the 33 SRAM blocks of 65,536 leases. */
export const MAX_SLOTS: Record<Chip, number> = { tofino: 65_536, tofino2: 32_768 };

/** The `size` of a feature's table in P4. */
export function featureTableSize(feature: TableFeature, banks: number): number {
  return banks * feature.rows + (isRangeFeature(feature) ? RESERVED_TCAM_ENTRIES : 0);
}

export function treeTableSize({ banks, leaves }: Pick<Envelope, 'banks' | 'leaves'>): number {
  return banks * leaves + RESERVED_TCAM_ENTRIES;
}

export function featureBlocks(feature: TableFeature, banks: number): number {
  return isRangeFeature(feature)
    ? Math.ceil((featureTableSize(feature, banks) + RANGE_SPARE_ROWS) / TCAM_BLOCK_ROWS)
    : 0;
}

/** The most rows in each bank of a range table that takes so many blocks. */
export function rowsInBlocks(blocks: number, banks: number): number {
  return Math.floor((blocks * TCAM_BLOCK_ROWS - RANGE_SPARE_ROWS - RESERVED_TCAM_ENTRIES) / banks);
}

/** The most leaves in each bank of a tree table that is so many blocks deep. */
export function leavesInBlocks(depth: number, banks: number): number {
  return Math.floor((depth * TCAM_BLOCK_ROWS - RESERVED_TCAM_ENTRIES) / banks);
}

export function treeKeyBytes({ features, tcpFlags, banks }: Envelope, tree: number): number {
  return features.reduce((sum, { codeBits }) => sum + codeBits[tree] / 8, Number(tcpFlags) + banks - 1);
}

/** A block matches 44 bits: five bytes, and half of a byte that it shares with its neighbour. One half holds the version. */
export function treeWidthBlocks(keyBytes: number): number {
  return Math.ceil((2 * keyBytes + 1) / 11);
}

export function treeBlocks(envelope: Envelope, tree: number): number {
  return treeWidthBlocks(treeKeyBytes(envelope, tree)) * Math.ceil(treeTableSize(envelope) / TCAM_BLOCK_ROWS);
}

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
const treeIndexes = ({ trees }: Envelope) => Array.from({ length: trees }, (_, tree) => tree);

/** The TCAM blocks of each of the model's tables that takes any. */
export function tcamByTable(envelope: Envelope): Record<string, number> {
  return Object.fromEntries([
    ...envelope.features
      .filter(isRangeFeature)
      .map((feature) => [`feature_${feature.name}`, featureBlocks(feature, envelope.banks)] as const),
    ...treeIndexes(envelope).map((tree) => [`tree${tree}`, treeBlocks(envelope, tree)] as const),
  ]);
}

export function tcamBlocks(envelope: Envelope): number {
  return sum(Object.values(tcamByTable(envelope)));
}

/** A block has 1,024 words of 128 bits, and each register needs one block to spare. */
const registerBlocks = (slots: number, bits: number) => Math.ceil((slots * bits) / (1024 * 128)) + 1;

const flowFeatureNames = ({ features }: Pick<Envelope, 'features'>) =>
  features.map(({ name }) => name).filter(isFlowFeature);
const registerBits = (name: FeatureName) => (isTimeFeature(name) ? 32 : featureBits({ name }));

/** The SRAM blocks of the registers that grow with the number of slots. */
export function slotSramBlocks(envelope: Pick<Envelope, 'slots' | 'features'>): number {
  const flow = flowFeatureNames(envelope);
  // Visits, leases, progress, verdicts, and the last arrival if time matters.
  const widths = [16, 64, 16, 8, ...(flow.some(isTimeFeature) ? [32] : []), ...flow.map(registerBits)];
  return sum(widths.map((bits) => registerBlocks(envelope.slots, bits)));
}

/** An IPv4 rule takes one word, and an IPv6 rule three. */
const ruleSramBlocks = ({ rules }: Envelope) => Math.ceil(rules.ipv4 / 1024) + 3 * Math.ceil(rules.ipv6 / 1024);

/** The stages that tables fill in turn. Each lists the share that it needs of each of a stage's resources. */
function stagesFor(tables: number[][]): number {
  let stages = 0;
  let used: number[] | undefined;
  for (const shares of tables) {
    const together = used?.map((share, resource) => share + shares[resource]);
    const joins = together?.every((share) => share <= 1 + Number.EPSILON);
    used = joins ? together : shares;
    if (!joins) stages += Math.ceil(Math.max(...shares));
  }
  return stages;
}

/** The longest chain of tables that wait for one another. */
export function estimateStages(profile: Profile): number {
  const lookup = Math.max(2, Math.ceil(ruleSramBlocks(profile) / STAGE.ruleBlocks));
  const claimAndCountdown = 2;
  const registers = stagesFor(
    flowFeatureNames(profile).map((name) => [
      1 / STAGE.registers,
      registerBlocks(profile.slots, registerBits(name)) / STAGE.registerBlocks,
    ]),
  );
  const tableStages = (features: TableFeature[]) =>
    stagesFor(
      features.map((feature) => [1 / STAGE.tcamGroups, featureBlocks(feature, profile.banks) / STAGE.tcamBlocks]),
    );
  // The header features' tables share the stages of the slots.
  const featureTables = Math.max(
    tableStages(profile.features.filter(({ name }) => isFlowFeature(name))),
    tableStages(profile.features) - claimAndCountdown,
  );
  const trees = stagesFor(
    treeIndexes(profile).map((tree) => [
      treeWidthBlocks(treeKeyBytes(profile, tree)) / STAGE.tcamGroups,
      treeBlocks(profile, tree) / STAGE.tcamBlocks,
    ]),
  );
  const voteVerdictAndPolicy = 3;
  return lookup + claimAndCountdown + registers + featureTables + trees + voteVerdictAndPolicy;
}

/** Why a profile cannot fit its chip. An empty list is no promise: the compiler has the last word. */
export function chipProblems(profile: Profile): string[] {
  const stages = STAGES[profile.chip];
  const problems: string[] = [];
  const check = (needed: number, available: number, what: string, remedy: string) => {
    if (needed > available) problems.push(`needs ${needed} ${what}, and a ${profile.chip} has ${available}; ${remedy}`);
  };
  check(tcamBlocks(profile), stages * STAGE.tcamBlocks, 'TCAM blocks', 'use fewer leaves, rows or banks');
  check(
    slotSramBlocks(profile) + ruleSramBlocks(profile),
    stages * STAGE.sramBlocks,
    'SRAM blocks',
    'use fewer rules or slots',
  );
  check(profile.slots, MAX_SLOTS[profile.chip], 'slots in one register', 'use fewer slots');
  const widest = Math.max(...treeIndexes(profile).map((tree) => treeKeyBytes(profile, tree)));
  check(widest, STAGE.ternaryKeyBytes - 1, 'key bytes for one tree', 'use fewer code bits');
  check(estimateStages(profile), stages, 'stages', 'use fewer flow features, rules, trees, leaves or code bits');
  return problems;
}

export function checkFitsChip(profile: Profile, source: string): void {
  const problems = chipProblems(profile);
  if (problems.length > 0) throw new InputError(problems.map((problem) => `${source}: ${problem}`).join('\n'));
}
