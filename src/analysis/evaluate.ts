import { InputError } from '../common/errors.js';
import type { Model } from '../forest/model.js';
import { fitProblems, fitProfile } from '../pipeline/fit.js';
import { codeForest, type ForestCode } from '../pipeline/forest-code.js';
import type { Profile } from '../pipeline/profile.js';
import type { Warn } from '../traffic/capture.js';
import type { LabelledCaptures } from '../training/labels.js';
import type { ClassScores, Confusion, F1Scores, Scores } from '../training/scores.js';
import { Coverage, type CoverageReport, readTrace } from '../training/traces.js';
import type { Timing } from './controller.js';
import { shareLabels } from './shared-labels.js';
import { SwitchReplay } from './switch-replay.js';
import { type Counts, LENGTH_NAMES, Tally } from './tally.js';

/** The scores of some packets or flows, and how many they are. */
export interface Summary extends Omit<Scores, 'classes'> {
  count: number;
}

export interface Evaluation extends Counts {
  /** These three count packets. */
  f1: F1Scores;
  accuracy: number;
  missed: number;
  classes: (ClassScores & { label: string })[];
  flowWeighted: Summary & { classes: (ClassScores & { label: string })[] };
  /** Packets that were classified on their headers alone: early and collided ones. */
  guesses: Summary;
  /** Each flow's first verdict. */
  verdicts: Summary;
  byFlowLength: (Summary & { length: string })[];
  /** `packets[actual][predicted]`; each row ends with the packets that got no class. */
  confusion: { labels: string[]; packets: number[][] };
  failedInserts: number;
  settings: Timing & { slots: number };
  coverage: CoverageReport;
}

export function summarise(confusion: Confusion): Summary {
  const { classes, ...scores } = confusion.scores();
  return { count: Math.round(classes.reduce((sum, { support }) => sum + support, 0)), ...scores };
}

export function summariseByLength({ byLength }: Tally): Evaluation['byFlowLength'] {
  const groups = byLength.map((confusion, at) => ({ length: LENGTH_NAMES[at], ...summarise(confusion) }));
  return groups.filter(({ count }) => count > 0);
}

/** The given profile, if the model fits it, or else the smallest one that holds the model. */
export function profileFor(code: ForestCode, profile?: Profile): Profile {
  const problems = profile ? fitProblems(code, profile) : [];
  if (problems.length > 0) throw new InputError(['the model does not fit --profile:', ...problems].join('\n  '));
  return profile ?? fitProfile(code);
}

/** Replays labelled captures through the software switch. Its state restarts with each trace. */
export async function evaluate(
  model: Model,
  captures: LabelledCaptures,
  { timing, ...options }: { timing: Timing; profile?: Profile },
  warn: Warn,
): Promise<Evaluation> {
  const code = codeForest(model);
  const profile = profileFor(code, options.profile);
  const { labels, truthOf } = shareLabels(model.labels, captures.labels, warn);
  const tally = new Tally(labels.length, model.n);
  const replay = new SwitchReplay(code, profile, timing, tally);
  const coverage = new Coverage(captures.labels);
  for (const trace of captures.traces) {
    await readTrace(trace, coverage, warn, (frame, packet, label) => {
      if (packet) replay.process(frame, packet.key, truthOf(label));
    });
    replay.endTrace();
  }
  if (coverage.report().labelledPackets === 0) throw new InputError('the captures hold no labelled TCP or UDP packet');

  const byClass = (confusion: Confusion) =>
    confusion.scores().classes.map((scores, at) => ({ label: labels[at], ...scores }));
  return {
    ...tally.packets.scores(),
    classes: byClass(tally.packets),
    flowWeighted: { ...summarise(tally.flowWeighted), classes: byClass(tally.flowWeighted) },
    guesses: summarise(tally.guesses),
    verdicts: summarise(tally.verdicts),
    byFlowLength: summariseByLength(tally),
    confusion: { labels, packets: tally.packets.matrix() },
    ...tally.counts(),
    failedInserts: replay.failedInserts,
    settings: { slots: profile.slots, ...timing },
    coverage: coverage.report(),
  };
}
