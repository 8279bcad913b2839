// The three systems that map a forest to feature tables and tree tables. They differ only in their mode.
import type { Mode } from '../../forest/model.js';
import { entrantOf, LEAF_CHOICES, type System } from './system.js';

const inMode =
  (mode: Mode): System =>
  async (bench) =>
    entrantOf((await bench.search({ mode, maxTcam: bench.maxTcam, leaves: LEAF_CHOICES })).model);

export const jewel = inMode('joint');
export const flowrest = inMode('flow');
export const planter = inMode('packet');
