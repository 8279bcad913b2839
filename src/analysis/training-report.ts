import * as Plot from '@observablehq/plot';
import type { Candidate } from '../training/search-space.js';
import { describeShape, plural, type Summary } from '../training/summary.js';
import { describeCoverage } from '../training/traces.js';
import type { Trained } from '../training/train.js';
import { COLOURS, confusionFigure, figure, html, type Html, keyFigures, page, section, table } from './html.js';
import { count, percent, score } from './text.js';

/** Candidates closer than this in F1, at the same cost, are drawn as one dot. */
const F1_RESOLUTION = 0.004;
const MANY_CANDIDATES = 100;
const CANDIDATES_LISTED = 12;

const shortly = ({ recipe: { n, trees, depth }, f1, tcamBlocks }: Candidate) =>
  `F1 ${score(f1)}, ${plural(tcamBlocks, 'block')}: ${n ? `n = ${n}, ` : ''}${plural(trees, 'tree')}${depth ? `, depth ${depth}` : ''}`;

function candidatesFigure({ candidates, pick }: Trained): Html {
  const many = candidates.length > MANY_CANDIDATES;
  const spot = ({ f1, tcamBlocks }: Candidate) => `${tcamBlocks} ${Math.round(f1 / F1_RESOLUTION)}`;
  const dots = many ? [...new Map(candidates.map((each) => [spot(each), each])).values()] : candidates;
  const at = { x: 'tcamBlocks', y: 'f1' };
  const widest = candidates.reduce((most, { tcamBlocks }) => Math.max(most, tcamBlocks), 1);
  const estimated = pick.recipe.style === 'paper';
  return figure(
    {
      height: 360,
      marginLeft: 50,
      marginTop: 36,
      marginBottom: 40,
      grid: true,
      inset: 12,
      x: {
        label: `TCAM blocks${estimated ? ', by the papers’ estimate' : ''}`,
        domain: [0, widest + 1],
        interval: 1,
        type: 'linear',
        tickFormat: 'd',
      },
      y: { label: 'Mean F1 on validation flows', nice: true },
      marks: [
        Plot.dot(dots, {
          ...at,
          r: many ? 1.5 : 4,
          fill: COLOURS.main,
          fillOpacity: 0.5,
          title: many ? undefined : shortly,
        }),
        Plot.dot([pick], { ...at, r: 8, stroke: COLOURS.accent, strokeWidth: 2.5, title: shortly }),
        Plot.text([pick], {
          ...at,
          text: () => 'picked',
          dy: -17,
          fill: COLOURS.accent,
          stroke: 'white',
          fontWeight: 'bold',
        }),
      ],
    },
    `${plural(candidates.length, 'candidate')}. The pick was then grown again on all flows, so its final cost can differ.`,
  );
}

/** What a candidate does differently from the pick. */
function differences({ recipe }: Candidate, pick: Candidate): string {
  const settings = ({ n, trees, depth, leaves, wideFeatures, features, style }: Candidate['recipe']) => ({
    n,
    trees,
    'leaf limit': leaves,
    depth: depth ?? 'free',
    'time shift': features.find(({ window }) => window)?.window?.low ?? 'none',
    ...(style === 'paper'
      ? { features: features.length }
      : {
          'features in TCAM': wideFeatures ?? 'all',
          'share of features tried': style.tryShare,
          'weight of long flows': style.inheritance,
          'class balance': style.balance,
          'trust in ports and times': style.trust,
          'high ports': style.coarsePorts ? 'grouped' : 'exact',
        }),
  });
  const picked = new Map(Object.entries(settings(pick.recipe)));
  const changed = Object.entries(settings(recipe)).filter(([name, value]) => picked.get(name) !== value);
  return changed.map(([name, value]) => `${name}: ${value}`).join(', ');
}

function candidatesTable({ candidates, pick }: Trained): Html {
  const others = candidates.filter((each) => each !== pick).sort((a, b) => b.f1 - a.f1);
  const rows = [pick, ...others.slice(0, CANDIDATES_LISTED)].map((each) => [
    each === pick ? 'The pick' : differences(each, pick),
    score(each.f1),
    each.tcamBlocks,
  ]);
  return table(['The most accurate others, and how they differ', 'Mean F1', 'Blocks'], rows, { marked: 0 });
}

function importanceFigure({ importances }: Trained): Html {
  const at = { x: 'share', y: 'name' };
  return figure(
    {
      height: 20 + 22 * importances.length,
      marginLeft: 110,
      marginRight: 50,
      x: { axis: null },
      y: { label: null, domain: importances.map(({ name }) => name), tickSize: 0 },
      marks: [
        Plot.barX(importances, { ...at, fill: COLOURS.main }),
        Plot.text(importances, {
          ...at,
          text: ({ share }: { share: number }) => percent(share),
          textAnchor: 'start',
          dx: 4,
        }),
      ],
    },
    'Each feature’s share of the decrease in impurity, averaged over the trees.',
  );
}

export function trainingReport(trained: Trained, summary: Summary, title: string): string {
  const { profile, tcamBlocks, classes, coverage } = summary;
  const { f1 } = summary.validation;
  const classRows = classes.map((each) => [
    each.label,
    count(each.flows),
    count(each.packets),
    ...[each.precision, each.recall, each.f1].map(score),
  ]);
  return page(
    `Training: ${title}`,
    html`<p class="answer">
      A ${describeShape(summary)}. It scores a mean F1 of <b>${score(f1.mean)}</b> on validation flows and takes
      <b>${plural(tcamBlocks, 'TCAM block')}</b>${profile && html`; it loads into the profile ${profile}`}.
    </p>`,
    keyFigures([
      ['Micro F1', score(f1.micro)],
      ['Macro F1', score(f1.macro)],
      ['Weighted F1', score(f1.weighted)],
      ['Classes', classes.length],
      ['Flows', count(classes.reduce((sum, { flows }) => sum + flows, 0))],
    ]),
    html`<p class="note">
      Scores count packets. The same flows chose the pick, so they flatter it: run <code>jewel evaluate</code> on other
      captures.
    </p>`,
    coverage && describeCoverage(coverage).map((line) => html`<p class="note">Left out: ${line}.</p>`),
    section('Accuracy against TCAM', candidatesFigure(trained), candidatesTable(trained)),
    section('What is taken for what', confusionFigure(trained.model.labels, trained.confusion)),
    trained.importances.length > 0 && section('Feature importance', importanceFigure(trained)),
    section('Classes', table(['Class', 'Flows', 'Packets', 'Precision', 'Recall', 'F1'], classRows)),
    section('Origin', html`<pre>${JSON.stringify(trained.model.origin, null, 2)}</pre>`),
  );
}
