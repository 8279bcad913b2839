import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DEFAULT_TIMING } from '../../src/analysis/controller.js';
import { evaluate } from '../../src/analysis/evaluate.js';
import { record } from '../../src/analysis/recording.js';
import { Simulator } from '../../src/analysis/simulator.js';
import { mousika } from '../../src/analysis/systems/mousika.js';
import { netBeacon } from '../../src/analysis/systems/netbeacon.js';
import { costOf } from '../../src/analysis/systems/system.js';
import { readModel } from '../../src/forest/model.js';
import { fitProfile } from '../../src/pipeline/fit.js';
import { codeForest } from '../../src/pipeline/forest-code.js';
import { buildPacket } from '../../src/traffic/build-packet.js';
import { ethernetFrame } from '../../src/traffic/frame.js';
import { readLabels } from '../../src/training/labels.js';
import { readFlows } from '../../src/training/read-flows.js';
import { allFeatures } from '../../src/training/rows.js';
import { writePcap, writeSyntheticCaptures } from '../support/captures.js';
import { jewel, scratchFolder } from '../support/cli.js';

const quiet = () => {};

/** One capture of UDP packets a millisecond apart, labelled by `labelOf` from their headers. */
function captureOf(labels, specs, labelOf) {
  const flow = { src: '192.0.2.1', dst: '192.0.2.2', srcPort: 1, dstPort: 9, protocol: 17 };
  const frames = specs.map((spec, at) => ethernetFrame(buildPacket({ ...flow, ...spec }).bytes, 15 * at));
  const path = writePcap(join(scratchFolder(), 'capture.pcap'), frames);
  return { labels, traces: [[{ path, labelOf: (_, { key }) => labelOf(key.toFlow()) }]] };
}

async function played(captures, { classifier }) {
  const recording = await record(captures, { labels: captures.labels, features: allFeatures() }, quiet);
  return new Simulator(recording, classifier).run(65_536, DEFAULT_TIMING);
}

test('the comparison keeps each system within its limits, and scores as the software switch does', async () => {
  const folder = scratchFolder();
  const [list, testList] = [1, 2].map((seed) =>
    writeSyntheticCaptures(join(folder, `${seed}`), { seed, packets: 2500 }),
  );
  const [models, report] = [join(folder, 'models'), join(folder, 'report.html')];
  const flags = [
    '--max-tcam',
    '12',
    '--slots',
    '64',
    '--threads',
    '1',
    '--models',
    models,
    '--report',
    report,
    '--json',
  ];
  const { stdout, stderr } = await jewel(['compare', list, testList, ...flags]);
  expect(stderr).toBe('');
  const { systems } = JSON.parse(stdout);
  const by = Object.fromEntries(systems.map((result) => [result.system.toLowerCase(), result]));
  const scores = systems.map(({ f1 }) => f1.mean);
  expect(scores).toHaveLength(7);
  expect(scores).toEqual(scores.toSorted((a, b) => b - a));
  expect(scores[6]).toBeGreaterThan(0.4);
  expect(Math.max(...systems.map(({ estimatedStages }) => estimatedStages))).toBeLessThanOrEqual(12);
  expect(readFileSync(report, 'utf8')).toContain(`highest over packets, with mean F1 ${scores[0].toFixed(3)}`);

  const saved = readdirSync(models).map((file) => file.replace('.json', ''));
  expect(saved).toEqual(['flowrest', 'jewel', 'pforest', 'planter', 'soter']);
  const captures = await readLabels(testList, {}, quiet);
  const depthLimits = { soter: { packet: 10, flow: 6 }, pforest: { packet: 5, flow: 3 } };
  for (const name of saved) {
    const model = await readModel(join(models, `${name}.json`));
    const { trees, tcamBlocks } = costOf(model);
    const profile = { ...fitProfile(codeForest(model)), slots: 64 };
    const { f1, flowWeighted } = await evaluate(model, captures, { profile, timing: DEFAULT_TIMING }, quiet);
    expect(by[name]).toMatchObject({ f1, flowWeighted: { f1: flowWeighted.f1 }, loadable: true });
    if (name in depthLimits)
      expect(Math.max(...trees.map(({ depth }) => depth))).toBeLessThanOrEqual(depthLimits[name][model.mode]);
    else expect([by[name].tcamBlocks, tcamBlocks <= 12]).toEqual([tcamBlocks, true]);
  }
});

test('Mousika’s student needs only two rows for what one bit decides, where its teacher needs many splits', async () => {
  const specs = Array.from({ length: 2000 }, (_, at) => ({ dstPort: at % 32, src: `10.0.${at >> 8}.${at & 255}` }));
  const captures = captureOf(['even', 'odd'], specs, ({ dstPort }) => dstPort & 1);
  const { dataset } = await readFlows(captures, { head: 1 }, quiet);
  const entrant = await mousika({ dataset, seed: 1, maxTcam: 3 });
  expect(entrant).toMatchObject({ description: expect.stringMatching(/^2 rows of 114 bits/), tcamBlocks: 3 });
  expect((await played(captures, entrant)).packets.scores().accuracy).toBe(1);
});

test('NetBeacon gives slots only to flows that it takes for long, and revises their class at each phase', async () => {
  const labels = ['headers', '2', '4', '8'];
  const flowsOf = (count, packets, dstPort) =>
    Array.from({ length: count * packets }, (_, at) => ({ srcPort: Math.floor(at / packets), dstPort }));
  const captures = captureOf(labels, [...flowsOf(50, 10, 443), ...flowsOf(1, 10, 53)], () => 0);
  const { dataset } = await readFlows(captures, { head: 32 }, quiet);
  const longAbovePort53 = [{ feature: 0, threshold: 53, left: 1, right: 2 }, { label: 0 }, { label: 1 }];
  // In place of the search: each tree names itself.
  const search = async ({ mode, n: [n] = [] }, own) => {
    const nodes = own ? longAbovePort53 : [{ label: n ? labels.indexOf(`${n}`) : 0 }];
    return { model: { mode, n, labels, features: [{ name: 'dst_port' }], tieTree: 0, trees: [{ nodes }] } };
  };
  const tally = await played(captures, await netBeacon({ dataset, maxTcam: 48, search }));
  expect(tally.packets.matrix()[0]).toEqual([50 * 1 + 10, 50 * 2, 50 * 4, 50 * 3, 0]);
});
