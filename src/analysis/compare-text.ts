import type { Comparison, SystemResult } from './compare.js';
import { count, duration, formatTable, score, type TextTable } from './text.js';

export const describeTcam = ({ tcamBlocks, tcamIsEstimate }: SystemResult) =>
  `${tcamIsEstimate ? '~' : ''}${tcamBlocks}`;

export function describeOrder({ systems }: Comparison): string {
  const [first, second] = [systems[0], systems.at(1)];
  const [byFlow] = systems.toSorted((a, b) => b.flowWeighted.f1.mean - a.flowWeighted.f1.mean);
  if (!second) return `${first.system} reaches mean F1 ${score(first.f1.mean)}.`;
  return (
    `${first.system} scores highest over packets, with mean F1 ${score(first.f1.mean)}; ` +
    `${second.system} follows with ${score(second.f1.mean)}. ` +
    `With every flow weighing the same, ${byFlow.system} leads${byFlow === first ? ' too' : ''} (${score(byFlow.flowWeighted.f1.mean)}).`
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
