import type { Comparison, SystemResult } from './compare.js';
import { count, duration, formatTable, score, type TextTable } from './text.js';

export const describeTcam = ({ tcamBlocks, tcamIsEstimate }: SystemResult) =>
  `${tcamIsEstimate ? '~' : ''}${tcamBlocks}`;

/** The systems with the highest score, as far as it is printed, and the rest in their order. */
function ranking(systems: SystemResult[], of: (result: SystemResult) => number) {
  const ranked = systems.toSorted((a, b) => of(b) - of(a));
  const best = score(of(ranked[0]));
  const leaders = ranked.filter((result) => score(of(result)) === best).map(({ system }) => system);
  const lead = `${new Intl.ListFormat('en-GB').format(leaders)} ${leaders.length > 1 ? 'score' : 'scores'} highest`;
  return { lead, best, next: ranked.at(leaders.length) };
}

export function describeOrder({ systems }: Comparison): string {
  const { lead, best, next } = ranking(systems, ({ f1 }) => f1.mean);
  const byFlow = ranking(systems, ({ flowWeighted }) => flowWeighted.f1.mean);
  const follower = next ? `; ${next.system} follows with ${score(next.f1.mean)}` : '';
  return (
    `${lead} over packets, with mean F1 ${best}${follower}. ` +
    `With every flow weighing the same, ${byFlow.lead} (${byFlow.best}).`
  );
}

export function resultTable({ systems }: Comparison): TextTable {
  return {
    header: [
      'System',
      'Mean F1',
      'Micro',
      'Macro',
      'Weighted',
      'Mean F1 by flow',
      'TCAM blocks',
      'Stages',
      'Loads into Jewel',
    ],
    rows: systems.map((result) => [
      result.system,
      ...[result.f1.mean, result.f1.micro, result.f1.macro, result.f1.weighted, result.flowWeighted.f1.mean].map(score),
      describeTcam(result),
      `~${result.estimatedStages}`,
      result.loadable ? 'yes' : 'no',
    ]),
  };
}

export function lengthTable({ systems }: Comparison): TextTable {
  return {
    header: ['Mean F1 by packets in the flow', ...systems[0].byFlowLength.map(({ length }) => length)],
    rows: systems.map(({ system, byFlowLength }) => [system, ...byFlowLength.map(({ f1 }) => score(f1.mean))]),
  };
}

export function comparisonNotes({ settings: { maxTcam, slots, timing, seed } }: Comparison): string[] {
  return [
    '~ marks an estimate. The TCAM of Jewel, Flowrest and Planter is counted in the tables of Jewel’s pipeline.',
    `Budget: ${maxTcam} TCAM blocks, ${count(slots)} slots, a timeout of ${duration(timing.slotTimeoutMs)}. ` +
      `This is seed ${seed}; try another before you trust a small difference.`,
  ];
}

export function formatComparison(comparison: Comparison): string {
  return [
    describeOrder(comparison),
    formatTable(resultTable(comparison)),
    formatTable(lengthTable(comparison)),
    comparison.systems.map(({ system, description }) => `${system}: ${description}`).join('\n'),
    comparisonNotes(comparison).join('\n'),
  ].join('\n\n');
}
