// Spends a number of TCAM blocks: designs the pipeline that a forest is then grown into.
import { isRangeFeature } from '../pipeline/feature-rows.js';
import { fitProfile } from '../pipeline/fit.js';
import type { ForestCode } from '../pipeline/forest-code.js';
import type { Profile, TableFeature } from '../pipeline/profile.js';
import {
  chipProblems,
  leavesInBlocks,
  rowsInBlocks,
  STAGE,
  TCAM_BLOCK_ROWS,
  treeTableSize,
  treeWidthBlocks,
} from '../pipeline/resources.js';
import { type Feature, FEATURE_NAMES, featureBits, isFlag, isFlowFeature } from '../traffic/features.js';

/** A tree that is one block deep needs about this many blocks in width. */
export const BLOCKS_PER_TREE = 3;
const MAX_BLOCKS_DEEP = 4;
const MAX_BLOCKS_WIDE = 10;
const MAX_FEATURE_BYTES = 32;

/** A deeper table also needs more code bits. */
function blocksDeep(treeBlocks: number): number {
  return Math.min(MAX_BLOCKS_DEEP, Math.max(1, Math.round((treeBlocks / BLOCKS_PER_TREE) ** (2 / 3))));
}

/** The leaves of each tree, when trees share what the wide features leave of a budget. */
export function leavesWithin(blocks: number, trees: number, wideFeatures: number): number {
  return leavesInBlocks(blocksDeep(Math.max(0, blocks - wideFeatures) / trees), 1);
}

function keyBytesIn(blocksWide: number): number {
  let bytes = 1;
  while (treeWidthBlocks(bytes + 1) <= blocksWide) bytes++;
  return bytes;
}

/** Deals out a key's bytes in proportion to what each feature wants. */
function dealBytes(bytes: number, wants: number[], most: number[]): number[] {
  const dealt = wants.map(() => 0);
  for (let byte = 0; byte < bytes; byte++) {
    const claims = wants.map((bits, at) => (dealt[at] >= most[at] ? 0 : (bits + 1) / (dealt[at] + 0.3)));
    const strongest = Math.max(0, ...claims);
    if (strongest > 0) dealt[claims.indexOf(strongest)]++;
  }
  return dealt;
}

export interface Budget {
  blocks: number;
  trees: number;
  leaves: number;
  /** The most important first. */
  features: Feature[];
  /** A tree grown freely on those features, which shows the code bits that each wants. */
  pilot: ForestCode;
  /** A profile that the design must also fit into. */
  ceiling?: Profile;
}

function design({ blocks, trees, leaves, features, pilot, ceiling }: Budget): Profile {
  // The order of a profile's tables, on which its stages depend.
  const tabled = features
    .filter(({ name }) => !isFlag(name))
    .sort((a, b) => FEATURE_NAMES.indexOf(a.name) - FEATURE_NAMES.indexOf(b.name));
  const limits = tabled.map(({ name }) => ceiling?.features.find((held) => held.name === name));
  const wants = tabled.map(({ name }) => pilot.trees[0].books.get(name)?.bits ?? 0);
  const deep = Math.ceil(treeTableSize({ banks: 1, leaves }) / TCAM_BLOCK_ROWS);
  const across = Math.floor((blocks - tabled.filter(isRangeFeature).length) / deep);
  const bytesByTree = Array.from({ length: trees }, (_, tree) => {
    const wide = Math.min(MAX_BLOCKS_WIDE, Math.ceil((across - tree) / trees));
    const most = limits.map((held) => (held ? held.codeBits[tree] / 8 : MAX_FEATURE_BYTES));
    // One byte holds the TCP flags.
    return dealBytes(keyBytesIn(wide) - 1, wants, most);
  });
  const tables = tabled.map((feature, at): TableFeature => {
    const rows = isRangeFeature(feature) ? rowsInBlocks(1, 1) : 2 ** featureBits(feature);
    return {
      ...feature,
      rows: Math.min(rows, limits[at]?.rows ?? rows),
      codeBits: bytesByTree.map((bytes) => 8 * bytes[at]),
    };
  });
  return { ...fitProfile(pilot, { chip: ceiling?.chip }), trees, leaves, tcpFlags: true, features: tables };
}

/** A pipeline of one bank within the budget, and within its chip's stages, which a large budget can exceed. */
export function designPipeline(budget: Budget): Profile {
  const profile = design(budget);
  if (chipProblems(profile).length === 0) return profile;
  const { features, blocks, trees } = budget;
  const ofFlows = features.filter(({ name }) => isFlowFeature(name));
  if (ofFlows.length > STAGE.registers)
    return designPipeline({ ...budget, features: features.filter((feature) => feature !== ofFlows.at(-1)) });
  const wide = features.filter(isRangeFeature).length;
  if (blocks - wide <= trees) throw new Error(`no pipeline fits the chip: ${chipProblems(profile).join('; ')}`);
  return designPipeline({
    ...budget,
    blocks: blocks - 1,
    leaves: Math.min(budget.leaves, leavesWithin(blocks - 1, trees, wide)),
  });
}
