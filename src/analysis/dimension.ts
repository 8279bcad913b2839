// The Flowrest paper's dimensioning: the same traffic under each number of slots and each timeout.
import { InputError } from '../common/errors.js';
import type { Model } from '../forest/model.js';
import { codeForest } from '../pipeline/forest-code.js';
import type { Profile } from '../pipeline/profile.js';
import { slotSramBlocks } from '../pipeline/resources.js';
import type { F1Scores } from '../training/scores.js';
import type { Progress } from '../training/search-space.js';
import { modelClassifier } from './classifier.js';
import { DEFAULT_TIMING, type Timing } from './controller.js';
import { profileFor } from './evaluate.js';
import { type Load, peakRates, underLoad } from './load.js';
import type { Recording } from './recording.js';
import { Simulator } from './simulator.js';
import type { Counts } from './tally.js';
import { share } from './text.js';

export const DEFAULT_GRID = {
  slots: Array.from({ length: 11 }, (_, step) => 64 << step),
  timeoutsMs: [30, 100, 300, 1000, 3000, 10_000],
};
export const DEFAULT_TOLERANCE = 0.01;

/** A hash table refuses inserts before it is full, and peaks grow. One SRAM block is the least that a table takes. */
const RULE_TABLE = { headroom: 2, smallest: 1024, largest: 2 ** 20 };

export interface DimensionOptions extends Load {
  slots: number[];
  timeoutsMs: number[];
  timing: Omit<Timing, 'slotTimeoutMs'>;
  tolerance: number;
  /** Its flow features decide the SRAM. */
  profile?: Profile;
}

export interface Setting extends Counts {
  slots: number;
  timeoutMs: number;
  /** The share of packets that found their slot taken. */
  collisionRate: number;
  /** Shares of the flows that reach packet n. */
  classified: number;
  late: number;
  onTime: number;
  /** Only if the captures have some of the model's labels. */
  f1?: F1Scores;
  /** Of the slots' registers. */
  sramBlocks: number;
}

export interface Dimensioning {
  recommended: Setting & { rules: Profile['rules'] };
  /** The highest figures anywhere in the grid. */
  best: { onTime: number; f1?: number };
  tolerance: number;
  traffic: Load & ReturnType<typeof peakRates> & { packets: number; flows: number; n: number };
  timing: DimensionOptions['timing'];
  grid: Setting[];
}

/**
 * The fewest slots that come within the tolerance of the best on both counts. F1 alone would not do:
 * a joint model hides its collisions behind guesses, while those flows get no rule.
 */
export function recommend<S extends Pick<Setting, 'slots' | 'timeoutMs' | 'onTime' | 'f1'>>(
  grid: S[],
  tolerance: number,
) {
  const highest = (figure: (setting: S) => number) => Math.max(...grid.map(figure));
  const best = { onTime: highest(({ onTime }) => onTime), f1: grid[0].f1 && highest(({ f1 }) => f1!.mean) };
  const shortfall = ({ onTime, f1 }: S) => Math.max(best.onTime - onTime, f1 ? best.f1! - f1.mean : 0);
  const allowed = Math.max(tolerance, Math.min(...grid.map(shortfall)));
  // Of timeouts that are all good enough, the default needs no change.
  const unusual = ({ timeoutMs }: S) => Number(timeoutMs !== DEFAULT_TIMING.slotTimeoutMs);
  const [setting] = grid
    .filter((candidate) => shortfall(candidate) <= allowed)
    .sort((a, b) => a.slots - b.slots || unusual(a) - unusual(b) || shortfall(a) - shortfall(b));
  return { setting, best };
}

function ruleTableSize(peak: number): number {
  const { headroom, smallest, largest } = RULE_TABLE;
  return Math.min(largest, Math.max(smallest, 2 ** Math.ceil(Math.log2(headroom * peak))));
}

/** The model must track flows. */
export function dimension(
  model: Model,
  recording: Recording,
  options: DimensionOptions,
  progress?: Progress,
): Dimensioning {
  const { overlay, speed, timing, tolerance } = options;
  const { features } = profileFor(codeForest(model), options.profile);
  const reels = underLoad(recording.reels, options);
  const simulator = new Simulator({ ...recording, reels }, modelClassifier(model));
  const isScored = recording.coverage.labelledPackets > 0 && recording.sharesLabels;
  const settings = options.slots.flatMap((slots) => options.timeoutsMs.map((timeoutMs) => ({ slots, timeoutMs })));
  const grid = settings.map(({ slots, timeoutMs }, done): Setting => {
    const tally = simulator.run(slots, { ...timing, slotTimeoutMs: timeoutMs });
    progress?.((done + 1) / settings.length);
    const counts = tally.counts();
    const { packets, flows } = counts;
    return {
      slots,
      timeoutMs,
      collisionRate: share(packets.collided, packets.total),
      classified: share(flows.classified, flows.longEnough),
      late: share(flows.late, flows.longEnough),
      onTime: share(flows.classified - flows.late, flows.longEnough),
      f1: isScored ? tally.packets.scores().f1 : undefined,
      sramBlocks: slotSramBlocks({ slots, features }),
      ...counts,
    };
  });
  if (grid[0].flows.longEnough === 0) throw new InputError(`no flow of the captures reaches packet ${model.n}`);
  const { setting, best } = recommend(grid, tolerance);
  const { packets, flows, peakRules } = setting;
  return {
    recommended: { ...setting, rules: { ipv4: ruleTableSize(peakRules.ipv4), ipv6: ruleTableSize(peakRules.ipv6) } },
    best,
    tolerance,
    traffic: { packets: packets.total, flows: flows.total, n: model.n!, overlay, speed, ...peakRates(reels) },
    timing,
    grid,
  };
}
