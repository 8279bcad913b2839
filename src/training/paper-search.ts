// The search of the Jewel paper: every cell of a grid with its best 1, 2, … features, picked by F1 against TCAM.
import { InputError } from '../common/errors.js';
import { STAGE, STAGES, TCAM_BLOCK_ROWS } from '../pipeline/resources.js';

import type { Run } from './crew.js';
import type { GridCell } from './grid.js';
import type { Recipe } from './recipe.js';
import { type Candidate, type Found, type Progress, range, type SearchSpace, tracked } from './search-space.js';

const BLOCK_BITS = 44;
const SWITCH_BLOCKS = STAGES.tofino * STAGE.tcamBlocks;

export const PAPER_GRID = {
  n: range(2, 9),
  trees: range(1, 5),
  depth: range(9, 20),
  leaves: [...range(41, 481, BLOCK_BITS), 500],
  maxFeatures: 10,
  alpha: 0.5,
};

/** The papers' encoding has a code bit for each split, and a block for each feature. */
function paperBlocks({ trees, leaves }: GridCell, featureCount: number): number {
  return trees * Math.ceil((leaves - 1) / BLOCK_BITS) * Math.ceil(leaves / TCAM_BLOCK_ROWS) + featureCount;
}

/** Cells with the same best features share their trees. */
function groupByFeatures(cells: GridCell[], rankings: number[][], { maxFeatures, room }: SearchSpace) {
  const groups = new Map<string, { chosen: number[]; cells: GridCell[] }>();
  cells.forEach((cell, at) => {
    for (const count of range(1, Math.min(maxFeatures ?? PAPER_GRID.maxFeatures, rankings[at].length))) {
      if (paperBlocks(cell, count) > (room.maxTcam ?? Infinity)) break;
      const best = rankings[at].slice(0, count).sort((a, b) => a - b);
      const group = groups.get(best.join()) ?? { chosen: best, cells: [] };
      groups.set(best.join(), group);
      group.cells.push(cell);
    }
  });
  return [...groups.values()];
}

async function searchGrid(run: Run, space: SearchSpace, recipes: Recipe[], cells: GridCell[], progress: Progress) {
  const rankings = await tracked(
    recipes.map((recipe) => run('rankGrid', { recipe, cells })),
    progress,
    0,
    0.05,
  );
  const jobs = recipes.flatMap((recipe, at) =>
    groupByFeatures(cells, rankings[at], space).map(async (group) => {
      const scores = await run('scoreGrid', { recipe, ...group });
      const features = group.chosen.map((index) => recipe.features[index]);
      return group.cells.map((cell, index): Candidate => ({
        recipe: { ...recipe, ...cell, features },
        f1: scores[index],
        tcamBlocks: paperBlocks(cell, group.chosen.length),
      }));
    }),
  );
  return (await tracked(jobs, progress, 0.05, 1)).flat();
}

export async function paperSearch(run: Run, space: SearchSpace, progress: Progress): Promise<Found> {
  const { mode, room, featureSets, alpha = PAPER_GRID.alpha } = space;
  const { depth: depths = PAPER_GRID.depth, leaves: sizes = PAPER_GRID.leaves } = space;
  const treeCounts = space.trees ?? PAPER_GRID.trees.filter((trees) => trees <= (room.profile?.trees ?? trees));
  const leafCounts = [...new Set(sizes.map((leaves) => Math.min(leaves, room.profile?.leaves ?? leaves)))];
  const cells = treeCounts.flatMap((trees) =>
    depths.flatMap((depth) => leafCounts.map((leaves) => ({ trees, depth, leaves }))),
  );
  const objective = ({ f1, tcamBlocks }: Candidate) => alpha * f1 + (1 - alpha) * (1 - tcamBlocks / SWITCH_BLOCKS);
  const best = (all: Candidate[]) => all.reduce((most, other) => (objective(other) > objective(most) ? other : most));

  const base = { mode, ...cells[0], features: featureSets[0], style: 'paper' as const };
  const recipes = mode === 'packet' ? [base] : (space.n ?? PAPER_GRID.n).map((n) => ({ ...base, n }));
  const found = await searchGrid(run, space, recipes, cells, progress);
  if (found.length === 0)
    throw new InputError(`--max-tcam: no model of the papers' grid fits in ${room.maxTcam} blocks`);

  const { n, trees, depth = depths[0], leaves } = best(found).recipe;
  const shifted = featureSets.slice(1).map((features) => ({ ...base, n, features }));
  const candidates = found.concat(await searchGrid(run, space, shifted, [{ trees, depth, leaves }], () => {}));
  return { candidates, pick: best(candidates) };
}
