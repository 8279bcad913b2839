import * as Plot from '@observablehq/plot';
import {
  configurationLines,
  describeAnswer,
  describeSetting,
  describeTraffic,
  peakRules,
  settingsTable,
} from './dimension-text.js';
import type { Dimensioning, Setting } from './dimension.js';
import { COLOURS, figure, FIGURE_WIDTH, type Html, html, keyFigures, page, section, shading, table } from './html.js';
import { count, duration, percent, score } from './text.js';

const ROW_HEIGHT = 24;

interface Measure {
  title: string;
  of: (setting: Setting) => number;
  format: (value: number) => string;
  lowerIsBetter?: boolean;
}

const ON_TIME: Measure = { title: 'Verdicts on time', of: ({ onTime }) => onTime, format: percent };
const F1: Measure = { title: 'Mean F1', of: ({ f1 }) => f1!.mean, format: score };
const OTHERS: Measure[] = [
  { title: 'Packets that collided', of: ({ collisionRate }) => collisionRate, format: percent, lowerIsBetter: true },
  { title: 'Flows classified', of: ({ classified }) => classified, format: percent },
  { title: 'Flows classified late', of: ({ late }) => late, format: percent, lowerIsBetter: true },
];

function heatMap({ grid, recommended }: Dimensioning, { title, of, format, lowerIsBetter }: Measure): Html {
  const values = grid.map(of);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  // Differences that are too small to matter must not look large.
  const range = Math.max(high - low, 0.02);
  const badness = (setting: Setting) => (lowerIsBetter ? of(setting) - low : high - of(setting)) / range;
  const { color, ink } = shading(badness);
  const at = { x: 'timeoutMs', y: 'slots' };
  return figure({
    title,
    width: FIGURE_WIDTH / 2,
    height: 50 + ROW_HEIGHT * new Set(grid.map(({ slots }) => slots)).size,
    marginLeft: 70,
    marginTop: 4,
    marginRight: 4,
    marginBottom: 40,
    padding: 0,
    x: { type: 'band', label: 'Slot timeout', tickFormat: duration, tickSize: 0 },
    y: { type: 'band', label: 'Slots', tickFormat: count, tickSize: 0 },
    color,
    marks: [
      Plot.cell(grid, { ...at, fill: badness, inset: 0.5 }),
      Plot.text(grid, { ...at, text: (setting: Setting) => format(of(setting)), fill: ink }),
      Plot.cell([recommended], { ...at, stroke: COLOURS.accent, strokeWidth: 3 }),
    ],
  });
}

export function dimensionReport(result: Dimensioning, title: string): string {
  const { grid, recommended, tolerance } = result;
  const { header, rows } = settingsTable(grid);
  const marked = grid.findIndex(
    ({ slots, timeoutMs }) => slots === recommended.slots && timeoutMs === recommended.timeoutMs,
  );
  const maps = [ON_TIME, ...(recommended.f1 ? [F1] : []), ...OTHERS].map((measure) => heatMap(result, measure));
  return page(
    title,
    html`<p class="answer"><b>Use ${describeSetting(recommended)}.</b> ${describeAnswer(result)}</p>`,
    keyFigures([
      ['Packets that collide', percent(recommended.collisionRate)],
      ['SRAM blocks for the slots', count(recommended.sramBlocks)],
      ['Peak flow rules', count(peakRules(recommended))],
      ['Peak digests a second', count(recommended.peakDigestsPerSecond)],
    ]),
    html`<pre>${configurationLines(result)}</pre>`,
    html`<p class="note">${describeTraffic(result)}</p>`,
    section(
      'The grid',
      html`<p class="note">
        Darker is worse. The outlined cell has the fewest slots within ${tolerance} of the best. Shares of flows count
        those that reach packet n.
      </p>`,
      html`<div class="pairs">${maps}</div>`,
    ),
    section('Every setting', table(header, rows, { textColumns: 0, marked })),
  );
}
