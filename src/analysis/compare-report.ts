import * as Plot from '@observablehq/plot';
import { comparisonNotes, describeOrder, describeTcam, lengthTable, resultTable } from './compare-text.js';
import type { Comparison, SystemResult } from './compare.js';
import { COLOURS, figure, FIGURE_WIDTH, type Html, html, page, section, table } from './html.js';
import { score } from './text.js';

const BAR_HEIGHT = 26;

interface Bars {
  title: string;
  of: (result: SystemResult) => number;
  label?: (result: SystemResult) => string;
  /** Scores run to 1, and their best is stressed. */
  isScore?: boolean;
}

const CHARTS: Bars[] = [
  { title: 'Mean F1 over packets', of: ({ f1 }) => f1.mean, isScore: true },
  { title: 'Mean F1, every flow weighing the same', of: ({ flowWeighted }) => flowWeighted.f1.mean, isScore: true },
  { title: 'TCAM blocks', of: ({ tcamBlocks }) => tcamBlocks, label: describeTcam },
  {
    title: 'Stages',
    of: ({ estimatedStages }) => estimatedStages,
    label: ({ estimatedStages }) => `~${estimatedStages}`,
  },
];

function bars(systems: SystemResult[], { title, of, isScore, label = (result) => score(of(result)) }: Bars): Html {
  const highest = Math.max(...systems.map(of));
  const fill = (result: SystemResult) =>
    !isScore ? COLOURS.muted : of(result) === highest ? COLOURS.accent : COLOURS.main;
  return figure({
    title,
    width: FIGURE_WIDTH / 2,
    height: BAR_HEIGHT * systems.length,
    margin: 0,
    marginLeft: 84,
    marginRight: 48,
    x: { axis: null, domain: [0, Math.max(1, highest)] },
    y: { domain: systems.map(({ system }) => system), label: null, tickSize: 0 },
    marks: [
      Plot.barX(systems, { x: of, y: 'system', fill }),
      Plot.text(systems, { x: of, y: 'system', text: label, textAnchor: 'start', dx: 6 }),
    ],
  });
}

function byLength(systems: SystemResult[]): Html {
  const points = systems.flatMap(({ system, byFlowLength }) =>
    byFlowLength.map(({ length, f1 }) => ({ system, length, f1: f1.mean })),
  );
  return figure({
    height: 340,
    marginBottom: 40,
    x: { type: 'point', domain: systems[0].byFlowLength.map(({ length }) => length), label: 'Packets in the flow' },
    y: { domain: [0, 1], grid: true, label: 'Mean F1' },
    color: { domain: systems.map(({ system }) => system), legend: true },
    marks: [Plot.line(points, { x: 'length', y: 'f1', stroke: 'system', strokeWidth: 2, marker: 'circle' })],
  });
}

export function comparisonReport(comparison: Comparison, title: string): string {
  const { systems } = comparison;
  const [results, lengths] = [resultTable(comparison), lengthTable(comparison)];
  const models = systems.map(({ system, description }) => [system, description]);
  return page(
    title,
    html`<p class="answer">${describeOrder(comparison)}</p>`,
    html`<div class="pairs">${CHARTS.map((chart) => bars(systems, chart))}</div>`,
    table(results.header, results.rows, { marked: 0 }),
    html`<p class="note">${comparisonNotes(comparison).join(' ')}</p>`,
    section('By flow length', byLength(systems), table(lengths.header, lengths.rows)),
    section('The models', table(['System', 'Its best model'], models, { textColumns: 2 })),
  );
}
