// Self-contained reports: one file, static figures, no scripts and no requests.
import * as Plot from '@observablehq/plot';
import { parseHTML } from 'linkedom';

/** Markup that is safe to embed. Whatever else goes into a page is escaped. */
export class Html {
  constructor(readonly markup: string) {}
}

export type Content = Html | string | number | false | undefined | readonly Content[];

export const COLOURS = { accent: '#c2410c', main: '#2563a8', muted: '#94a3b8' };
export const FIGURE_WIDTH = 880;

function render(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (typeof content === 'object') return content.map(render).join('');
  if (content === false || content === undefined) return '';
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template tag that escapes its values. */
export function html(parts: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(parts.map((part, index) => part + render(values[index])).join(''));
}

/** Draws a Plot specification as static SVG. A continuous colour legend needs a canvas, so label the cells instead. */
export function figure(options: Plot.PlotOptions, caption?: Content): Html {
  const { document } = parseHTML('<html></html>');
  const drawn = Plot.plot({ width: FIGURE_WIDTH, style: { fontSize: '12px' }, document, ...options });
  return html`<figure>${new Html(drawn.outerHTML)}${caption && html`<figcaption>${caption}</figcaption>`}</figure>`;
}

/** Columns after the first `textColumns` are numbers, and align right. `marked` is the index of a row to stress. */
export function table(
  header: readonly Content[],
  rows: readonly (readonly Content[])[],
  { textColumns = 1, marked = -1 } = {},
): Html {
  const kind = (column: number) => (column < textColumns ? 'text' : 'number');
  const heads = header.map((cell, column) => html`<th class="${kind(column)}">${cell}</th>`);
  const lines = rows.map((row, index) => {
    const cells = row.map((cell, column) => html`<td class="${kind(column)}">${cell}</td>`);
    return html`<tr class="${index === marked && 'marked'}">
      ${cells}
    </tr>`;
  });
  return html`<div class="scrolls">
    <table>
      <thead>
        <tr>
          ${heads}
        </tr>
      </thead>
      <tbody>
        ${lines}
      </tbody>
    </table>
  </div>`;
}

export function section(title: string, ...content: Content[]): Html {
  return html`<section>
    <h2>${title}</h2>
    ${content}
  </section>`;
}

/** A row of headline figures. */
export function keyFigures(figures: readonly (readonly [name: string, value: Content])[]): Html {
  return html`<dl>
    ${figures.map(
      ([name, value]) =>
        html`<div>
          <dt>${name}</dt>
          <dd>${value}</dd>
        </div>`,
    )}
  </dl>`;
}

/** The colour scale of a heat map whose cells have a depth from 0 to 1, and the ink that is legible on each. */
export function shading<Cell>(depth: (cell: Cell) => number) {
  const color: Plot.ScaleOptions = { type: 'linear', domain: [0, 1], range: ['#f4f8fc', '#123f73'] };
  return { color, ink: (cell: Cell) => (depth(cell) > 0.55 ? 'white' : 'black') };
}

const MAX_AXIS_CHARACTERS = 28;
const CHARACTER_WIDTH = 7;

/** `counts[actual][predicted]`. A column past the last label counts what got no class. */
export function confusionFigure(labels: readonly string[], counts: readonly ArrayLike<number>[]): Html {
  const names = [...labels, '(no class)'];
  const cells = counts.flatMap((row, actual) => {
    const values = Array.from(row);
    const total = values.reduce((sum, count) => sum + count, 0);
    const all = values.map((count, predicted) => ({ actual, predicted, count, share: count / total }));
    return all.filter(({ count }) => count > 0);
  });
  type Cell = (typeof cells)[number];
  const rows = [...labels.keys()];
  const columns = cells.some(({ predicted }) => predicted === labels.length) ? [...names.keys()] : rows;
  const short = names.map((name) =>
    name.length > MAX_AXIS_CHARACTERS ? `${name.slice(0, MAX_AXIS_CHARACTERS - 1)}…` : name,
  );
  const margin = 36 + CHARACTER_WIDTH * Math.max(...short.map((name) => name.length));
  const side = Math.max(22, Math.min(56, (FIGURE_WIDTH - margin) / columns.length));
  const axis = { tickFormat: (index: number) => short[index], tickSize: 0, labelAnchor: 'center' } as const;
  const { color, ink } = shading(({ share }: Cell) => share);
  const at = { x: 'predicted', y: 'actual' };
  const title = (cell: Cell) => `${names[cell.actual]} taken for ${names[cell.predicted]}: ${cell.count}`;
  const text = ({ share }: Cell) => (share < 0.005 ? '' : (100 * share).toFixed(0));
  return figure(
    {
      width: margin + side * columns.length,
      height: margin + side * rows.length,
      margin: 0,
      marginLeft: margin,
      marginBottom: margin,
      padding: 0,
      x: { ...axis, domain: columns, label: 'Predicted', tickRotate: -90 },
      y: { ...axis, domain: rows, label: 'Actual' },
      color,
      marks: [
        Plot.cell(cells, { ...at, fill: 'share', inset: 0.5, title }),
        Plot.text(cells, { ...at, text, title, fill: ink }),
        Plot.frame({ stroke: COLOURS.muted }),
      ],
    },
    'Each row is an actual class; the numbers are the percentages of it that went to each predicted class.',
  );
}

const STYLE = `
body { font: 15px/1.5 system-ui, sans-serif; color: #1e293b; background: #fff; max-width: ${FIGURE_WIDTH + 40}px; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; margin-bottom: .5rem; overflow-wrap: anywhere; }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
.answer { font-size: 1.15rem; border-left: 4px solid ${COLOURS.accent}; background: #fff7ed; padding: .75rem 1rem; }
dl { display: flex; flex-wrap: wrap; gap: .75rem 2.5rem; }
dt, figcaption, .note { color: #526075; font-size: .87rem; }
dd { margin: 0; font-size: 1.4rem; font-weight: 600; }
figure { margin: .5rem 0; max-width: 100%; }
figure h2 { font-size: 1rem; margin: 0 0 .25rem; }
.pairs { display: flex; flex-wrap: wrap; gap: 0 20px; }
.pairs > figure { flex: 0 1 ${FIGURE_WIDTH / 2}px; }
.scrolls { overflow-x: auto; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #e2e8f0; }
th { vertical-align: bottom; }
.text { text-align: left; }
.number { text-align: right; }
.marked { background: #fff7ed; font-weight: 600; }
pre { background: #f1f5f9; padding: .75rem 1rem; overflow-x: auto; }
`;

/** A whole document. The style sheet knows the classes `answer`, `note`, and `pairs` for half-width figures. */
export function page(title: string, ...content: Content[]): string {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'" />
        <title>${title}</title>
        <style>
          ${new Html(STYLE)}
        </style>
      </head>
      <body>
        <h1>${title}</h1>
        ${content}
      </body>
    </html> `.markup;
}
