import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buildPacket } from '../../src/traffic/build-packet.js';
import { ethernetFrame } from '../../src/traffic/frame.js';
import { assignFolds, FOLDS } from '../../src/training/folds.js';
import { readLabels } from '../../src/training/labels.js';
import { readFlows } from '../../src/training/read-flows.js';
import { allFeatures, rowsOf } from '../../src/training/rows.js';
import { subsample } from '../../src/training/subsample.js';
import { writePcap, writeSyntheticCaptures } from '../support/captures.js';
import { scratchFolder } from '../support/cli.js';

const quiet = () => {};
const read = async (list, keeping) => (await readFlows(await readLabels(list, {}, quiet), keeping, quiet)).dataset;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const flowsByClass = ({ labels, flows }) =>
  labels.map((_, label) => sum(flows.weight.filter((_, flow) => flows.label[flow] === label)));

/** Each capture has one label, and a query and a reply for each of its connections. */
async function conversations(captures) {
  const folder = scratchFolder();
  const traces = captures.map(({ label, connections }, capture) => {
    const frames = Array.from({ length: connections }, (_, port) => [
      { src: `10.0.0.${capture}`, dst: '192.0.2.1', srcPort: port, dstPort: 53 },
      { dst: `10.0.0.${capture}`, src: '192.0.2.1', dstPort: port, srcPort: 53 },
    ])
      .flat()
      .map((flow, ticks) => ethernetFrame(buildPacket({ ...flow, protocol: 17 }).bytes, ticks));
    return [{ path: writePcap(join(folder, `${capture}.pcap`), frames), labelOf: () => label }];
  });
  return (await readFlows({ labels: ['a', 'b'], traces }, { head: 2 }, quiet)).dataset;
}

test('folds keep whole captures where a class has enough, and both directions of a connection everywhere', async () => {
  const dataset = await conversations([{ label: 0, connections: 60 }, ...Array(8).fill({ label: 1, connections: 5 })]);
  const folds = assignFolds(dataset, 1);
  const foldsOf = (trace) => [...new Set(folds.filter((_, flow) => dataset.flows.trace[flow] === trace))];
  expect(folds.filter((_, flow) => flow % 2 === 0)).toEqual(folds.filter((_, flow) => flow % 2 === 1));
  expect(foldsOf(0)).toHaveLength(FOLDS);
  expect([1, 2, 3, 4, 5, 6, 7, 8].flatMap(foldsOf).sort()).toEqual([0, 0, 1, 1, 2, 2, 3, 3]);
  expect(assignFolds(dataset, 2)).not.toEqual(folds);
});

test('rows cover each packet once, also where a long flow’s later packets were thinned', async () => {
  const dataset = await read(writeSyntheticCaptures(scratchFolder(), { packets: 6000 }), { head: 4, tail: true });
  const covered = (task) => sum(rowsOf(dataset, task, allFeatures()).covers);
  expect(dataset.source.log.flow.length).toBeLessThan(3000);
  expect([covered({ mode: 'packet' }), covered({ mode: 'joint', n: 3 })]).toEqual([6000, 6000]);
  expect(covered({ mode: 'flow', n: 3 })).toBe(sum(dataset.flows.packets.map((packets) => Math.max(0, packets - 2))));
});

test('too many flows are sampled whole, and weighed to stand for the rest', async () => {
  const list = writeSyntheticCaptures(scratchFolder(), { packets: 150_000 });
  const all = await read(list, { head: 4 });
  const describeFlows = (dataset) => {
    const { columns, flow } = rowsOf(dataset, { mode: 'flow', n: 4 }, allFeatures());
    return Array.from(flow, (own, row) => [dataset.flows.packets[own], ...columns.map((column) => column[row])].join());
  };
  const known = new Set(describeFlows(all));
  for (const fewer of [await read(list, { head: 4, maxPackets: 8000 }), subsample(all, 2000)]) {
    expect(fewer.source.log.flow.length).toBeLessThan(9000);
    expect(describeFlows(fewer).filter((flow) => !known.has(flow))).toEqual([]);
    flowsByClass(fewer).forEach((count, label) =>
      expect(Math.abs(count / flowsByClass(all)[label] - 1)).toBeLessThan(0.3),
    );
  }
  expect(all.source.log.flow.length).toBeGreaterThan(18_000);
});
