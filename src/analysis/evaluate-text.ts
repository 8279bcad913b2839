import type { Evaluation, Summary } from './evaluate.js';
import { count, duration, formatTable, percent, score, share, type TextTable } from './text.js';

/** A wider matrix would not fit a terminal. */
const MAX_MATRIX_CLASSES = 12;
const CONFUSIONS_SHOWN = 8;

export function scoreTable(result: Evaluation): TextTable {
  const parts: [string, Summary][] = [
    ['All packets', { ...result, count: result.coverage.labelledPackets }],
    ['Weighted by flow', result.flowWeighted],
    ['Early and collided packets', result.guesses],
    ['Flow verdicts', result.verdicts],
  ];
  const row = ([name, { f1, missed, ...part }]: [string, Summary]) => [
    name,
    count(part.count),
    ...[f1.micro, f1.macro, f1.weighted, f1.mean].map(score),
    percent(missed),
  ];
  return {
    header: ['', 'Count', 'Micro F1', 'Macro F1', 'Weighted F1', 'Mean F1', 'No class'],
    rows: parts.filter(([, part]) => part.count > 0).map(row),
  };
}

export function classTable({ classes, flowWeighted }: Evaluation): TextTable {
  const rows = classes.map(({ label, support, precision, recall, f1 }, at) => [
    label,
    count(support),
    ...[precision, recall, f1, flowWeighted.classes[at].f1].map(score),
  ]);
  const header = ['Class', 'Packets', 'Precision', 'Recall', 'F1', 'F1 by flow'];
  return { header, rows: rows.filter((_, at) => classes[at].support > 0) };
}

function confusionTable({ confusion: { labels, packets } }: Evaluation): TextTable {
  if (labels.length <= MAX_MATRIX_CLASSES) {
    return {
      header: ['Actual \\ predicted', ...labels.map((_, at) => `(${at + 1})`), 'No class'],
      rows: packets.map((row, at) => [`(${at + 1}) ${labels[at]}`, ...row.map(count)]),
    };
  }
  const mistakes = packets
    .flatMap((row, actual) => row.map((cell, predicted) => ({ actual, predicted, cell })))
    .filter(({ actual, predicted, cell }) => actual !== predicted && cell > 0)
    .sort((a, b) => b.cell - a.cell);
  return {
    header: ['Most often confused (--report has the matrix)', 'Packets'],
    rows: mistakes
      .slice(0, CONFUSIONS_SHOWN)
      .map(({ actual, predicted, cell }) => [`${labels[actual]} as ${labels[predicted] ?? 'no class'}`, count(cell)]),
  };
}

/** What the slots and the rule table cost in this replay. */
export function describeReplay({ settings, packets, flows, evictions, failedInserts }: Evaluation): string[] {
  const unread = packets.total - packets.early - packets.collided - packets.flow - packets.rule;
  return [
    flows.longEnough > 0 &&
      `With ${count(settings.slots)} slots and a timeout of ${duration(settings.slotTimeoutMs)}, ` +
        `${percent(share(packets.collided, packets.total))} of packets collided and ${count(evictions)} flows were evicted.`,
    flows.longEnough > 0 &&
      `Of ${count(flows.total)} flows, ${count(flows.longEnough)} reached packet n; ` +
        `${count(flows.classified)} got a verdict, ${count(flows.late)} of them late.`,
    failedInserts > 0 && `${count(failedInserts)} inserts found the rule table full.`,
    unread > 0 && `${count(unread)} IPv6 packets got no class, as the profile has no IPv6.`,
  ].filter((line) => line !== false);
}

export function formatEvaluation(result: Evaluation): string {
  const tables = [scoreTable(result), classTable(result), confusionTable(result)].map(formatTable);
  return [`Mean F1 ${score(result.f1.mean)}`, ...tables, describeReplay(result).join('\n')].join('\n\n').trimEnd();
}
