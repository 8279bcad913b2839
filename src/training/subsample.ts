import { mix32 } from '../common/random.js';
import type { Dataset } from './dataset.js';

/** The most flows of one class, such that all classes together have `maxFlows`. */
function classLimit(counts: number[], maxFlows: number): number {
  const rising = counts.toSorted((a, b) => a - b);
  for (const [at, count] of rising.entries()) {
    const limit = maxFlows / (rising.length - at);
    if (count > limit) return limit;
    maxFlows -= count;
  }
  return Infinity;
}

/** About so many flows, taken from the commonest classes, and weighed to stand for the rest. Few enough stay as they are. */
export function subsample(dataset: Dataset, maxFlows: number): Dataset {
  const { labels, flows, source } = dataset;
  if (flows.label.length <= maxFlows) return dataset;
  const counts = labels.map(() => 0);
  for (const label of flows.label) counts[label]++;
  const limit = classLimit(counts, maxFlows);
  // Whole steps keep the weights, and so the sums of weights, exact.
  const steps = counts.map((count) => Math.max(1, Math.round(count / limit)));
  const keeps = (flow: number) => mix32(flows.connection[flow] + flows.trace[flow]) % steps[flows.label[flow]] === 0;
  const kept = flows.label.map((_, flow) => Number(keeps(flow)));
  let next = 0;
  const moved = flows.trace.map((_, flow) => (kept[flow] ? next++ : 0));
  const ofFlow = (_: number, flow: number) => kept[flow] === 1;
  const { flow } = 'log' in source ? source.log : source.ready;
  const ofRow = (_: number, row: number) => kept[flow[row]] === 1;
  const fewer = {
    label: flows.label.filter(ofFlow),
    packets: flows.packets.filter(ofFlow),
    trace: flows.trace.filter(ofFlow),
    connection: flows.connection.filter(ofFlow),
    weight: flows.weight.map((weight, at) => weight * steps[flows.label[at]]).filter(ofFlow),
  };
  const renumbered = flow.filter(ofRow).map((own) => moved[own]);
  if ('log' in source) {
    const { position, now, headers } = source.log;
    const width = headers.length / flow.length;
    const log = {
      flow: renumbered,
      position: position.filter(ofRow),
      now: now.filter(ofRow),
      headers: headers.filter((value, at) => ofRow(value, Math.floor(at / width))),
    };
    return { labels, flows: fewer, source: { log } };
  }
  const { features, columns, label, covers, mature } = source.ready;
  const ready = {
    features,
    columns: columns.map((column) => column.filter(ofRow)),
    flow: renumbered,
    label: label.filter(ofRow),
    covers: covers.filter(ofRow),
    mature: mature.filter(ofRow),
  };
  return { labels, flows: fewer, source: { ready, task: source.task } };
}
