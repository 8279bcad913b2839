import { classTable, describeReplay, scoreTable } from './evaluate-text.js';
import type { Evaluation } from './evaluate.js';
import { confusionFigure, html, page, section, table } from './html.js';
import { count, percent, score } from './text.js';

const WEAKEST_SHOWN = 3;

export function evaluationReport(result: Evaluation, title: string): string {
  const [scores, classes] = [scoreTable(result), classTable(result)];
  const weakest = result.classes.filter(({ support }) => support > 0).sort((a, b) => a.f1 - b.f1);
  const named = weakest.slice(0, WEAKEST_SHOWN).map(({ label, f1 }) => `${label} (F1 ${score(f1)})`);
  const lengths = result.byFlowLength.map((group) => [group.length, count(group.count), score(group.f1.mean)]);
  return page(
    title,
    html`<p class="answer">
      <b>Mean F1 ${score(result.f1.mean)}</b>: ${percent(result.accuracy)} of ${count(result.coverage.labelledPackets)}
      packets got the right class. The weakest classes: ${named.join(', ')}.
    </p>`,
    table(scores.header, scores.rows, { marked: 0 }),
    html`<p class="note">${describeReplay(result).join(' ')}</p>`,
    section('Confusion', confusionFigure(result.confusion.labels, result.confusion.packets)),
    section('By class', table(classes.header, classes.rows)),
    section('By flow length', table(['Packets in the flow', 'Packets', 'Mean F1'], lengths)),
  );
}
