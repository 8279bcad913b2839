import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { DEFAULT_TIMING } from '../../src/analysis/controller.js';
import { dimension, recommend } from '../../src/analysis/dimension.js';
import { evaluate } from '../../src/analysis/evaluate.js';
import { underLoad } from '../../src/analysis/load.js';
import { record } from '../../src/analysis/recording.js';
import { SwitchReplay } from '../../src/analysis/switch-replay.js';
import { Tally } from '../../src/analysis/tally.js';
import { modelSchema, writeModel } from '../../src/forest/model.js';
import { predict } from '../../src/forest/predict.js';
import { fitProfile } from '../../src/pipeline/fit.js';
import { codeForest } from '../../src/pipeline/forest-code.js';
import { parseProfile, profileDocument, readProfile } from '../../src/pipeline/profile.js';
import { buildPacket } from '../../src/traffic/build-packet.js';
import { msToTicks } from '../../src/traffic/clock.js';
import { FlowIndex } from '../../src/traffic/flow-index.js';
import { ethernetFrame } from '../../src/traffic/frame.js';
import { SYNTHETIC_LABELS } from '../../src/traffic/synthetic.js';
import { readLabels } from '../../src/training/labels.js';
import { readFlows } from '../../src/training/read-flows.js';
import { rowsOf } from '../../src/training/rows.js';
import { MISSED } from '../../src/training/scores.js';
import { Coverage, readTrace } from '../../src/training/traces.js';
import { writePcap, writeSyntheticCaptures } from '../support/captures.js';
import { jewel, scratchFolder } from '../support/cli.js';
import { randomModel } from '../support/forests.js';
import { hasShared, shared } from '../support/shared.js';

const quiet = () => {};
const synthetic = (options) => writeSyntheticCaptures(scratchFolder(), options);
const profileOf = (model, changes) => ({ ...fitProfile(codeForest(model)), ...changes });

describe('with no collisions or timeouts, the switch predicts what the plain forest does on the trainer’s rows', () => {
  async function expectEqualPredictions(list, shape) {
    const captures = await readLabels(list, {}, quiet);
    const model = randomModel(3, { ...shape, labels: captures.labels, depth: 7 });
    const { dataset } = await readFlows(captures, { head: model.n ?? 2 ** 30 }, quiet);
    const { columns, flow: flowOf, covers } = rowsOf(dataset, model, model.features);
    const byTrainer = Array.from(dataset.flows.packets, () => []);
    flowOf.forEach((flow, row) => {
      const label = predict(
        model,
        columns.map((column) => column[row]),
      );
      byTrainer[flow] = byTrainer[flow].concat(Array(covers[row]).fill(label));
    });

    const tally = new Tally(captures.labels.length, model.n);
    const timing = { ...DEFAULT_TIMING, ruleTimeoutMs: 1e9 };
    const replay = new SwitchReplay(codeForest(model), profileOf(model), timing, tally);
    const bySwitch = [];
    let sharing = 0;
    for (const trace of captures.traces) {
      const [flows, first, slots] = [new FlowIndex(), bySwitch.length, new Map()];
      await readTrace(trace, new Coverage(captures.labels), quiet, (frame, { key }, label) => {
        const flow = first + flows.numberOf(key);
        bySwitch[flow] ??= [];
        if (!slots.has(key.slotHash())) slots.set(key.slotHash(), flow);
        // Left out, as its hash is another flow's.
        if (slots.get(key.slotHash()) !== flow) return void sharing++;
        bySwitch[flow].push(replay.process(frame, key, label));
      });
      replay.endTrace();
    }
    const compared = [...bySwitch.keys()].filter((flow) => bySwitch[flow].length > 0);
    const padded = (flow) => [
      ...Array(dataset.flows.packets[flow] - byTrainer[flow].length).fill(MISSED),
      ...byTrainer[flow],
    ];
    expect(compared.map((flow) => bySwitch[flow].join())).toEqual(compared.map((flow) => padded(flow).join()));
    expect(sharing).toBeLessThan(0.01 * tally.counts().packets.total);
    expect(new Set(bySwitch.flat()).size).toBeGreaterThan(2);
  }

  test.each([{ mode: 'joint', n: 4, trees: 5 }, { mode: 'flow', n: 2 }, { mode: 'packet' }])('for %j', (shape) =>
    expectEqualPredictions(synthetic({ packets: 8000 }), shape),
  );

  test.skipIf(!hasShared).each(['android-apps', 'iot-sentinel'])('on %s', (task) =>
    expectEqualPredictions(shared(`traffic/${task}/test.csv`), { mode: 'joint', n: 3 }),
  );
});

describe('a replay worked out by hand', () => {
  // Until a flow's second packet it says "early"; then it goes by the total length.
  const split = (threshold, left) => ({ feature: 0, threshold, left, right: left + 1 });
  const model = modelSchema.parse({
    ...{ format: 'jewel-model', version: 1, mode: 'joint', n: 2, labels: ['early', 'small', 'large'] },
    features: [{ name: 'len_total' }],
    trees: [{ nodes: [split(-0.5, 1), { label: 0 }, split(1000, 3), { label: 1 }, { label: 2 }] }],
  });
  const profile = profileOf(model, { slots: 1 });

  /** Each file's packets are `[ms, source port, length]`. */
  async function replayed(files, changes = {}) {
    const folder = scratchFolder();
    const flow = { src: '192.0.2.1', dst: '192.0.2.2', dstPort: 9, protocol: 17 };
    const frame = ([ms, srcPort, length = 100]) =>
      ethernetFrame(buildPacket({ ...flow, srcPort, length }).bytes, msToTicks(ms));
    const lines = files.map(
      ([label, packets], at) => `${writePcap(join(folder, `${at}.pcap`), packets.map(frame))},${label}`,
    );
    writeFileSync(join(folder, 'list.csv'), ['file,label', ...lines].join('\n'));
    const captures = await readLabels(join(folder, 'list.csv'), {}, quiet);
    return evaluate(model, captures, { profile: { ...profile, ...changes }, timing: DEFAULT_TIMING }, quiet);
  }
  const every = (port, ...times) => times.map((ms) => [ms, port]);

  test('has a verdict repeat for 10 ms, and its rule age out after five idle minutes', async () => {
    const result = await replayed([['small', every(1, 0, 1, 10, 12, 300_000, 599_000, 900_000)]]);
    expect(result.packets).toEqual({ total: 7, early: 2, collided: 0, flow: 2, rule: 3 });
    expect(result).toMatchObject({ peakDigestsPerSecond: 2, peakRules: { ipv4: 1, ipv6: 0 } });
  });

  test('has a flow collide until the controller frees the slot, and then get its verdict late', async () => {
    const result = await replayed([['small', [...every(1, 0, 1), ...every(2, 5, 20, 21)]]]);
    expect(result.flows).toEqual({ total: 2, longEnough: 2, classified: 2, late: 1, collided: 1 });
  });

  test('has a slot change hands only after a second’s silence', async () => {
    const result = await replayed([['small', [...every(1, 0), ...every(2, 999, 1001), ...every(1, 1002)]]]);
    expect(result).toMatchObject({ evictions: 1, packets: { early: 2, collided: 2, flow: 0 } });
  });

  test('keeps a flow in its slot while the rule table is full', async () => {
    const packets = [...every(1, 0, 1), ...every(2, 20, 21, 40)];
    const result = await replayed([['small', packets]], { rules: { ipv4: 1, ipv6: 0 } });
    expect(result).toMatchObject({ failedInserts: 2, packets: { flow: 3, rule: 0 } });
  });

  test('starts each file afresh, and weighs packets and flows apart', async () => {
    const result = await replayed([
      ['small', every(1, 0, 1, 50, 60)],
      [
        'large',
        [
          [61, 1, 900],
          [62, 1, 900],
        ],
      ],
      ['unknown', every(1, 63, 64)],
    ]);
    expect(result.confusion).toEqual({
      labels: ['early', 'small', 'large', 'unknown'],
      packets: [
        [0, 0, 0, 0, 0],
        [1, 3, 0, 0, 0],
        [1, 0, 1, 0, 0],
        [1, 1, 0, 0, 0],
      ],
    });
    expect(result.f1.macro).toBeCloseTo((3 / 4 + 2 / 3 + 0) / 3);
    expect(result.flowWeighted.accuracy).toBeCloseTo((3 / 4 + 1 / 2 + 0) / 3);
    expect([result.guesses, result.verdicts]).toMatchObject([
      { count: 3, accuracy: 0 },
      { count: 3, accuracy: 2 / 3 },
    ]);
    expect(result.byFlowLength).toMatchObject([
      { length: '2', accuracy: 1 / 4 },
      { length: '3–4', accuracy: 3 / 4 },
    ]);
  });

  test('is refused on a profile that the model does not fit', async () => {
    await expect(replayed([['small', every(1, 0)]], { features: [] })).rejects.toThrow(
      'len_total: the pipeline does not',
    );
  });
});

describe('dimensioning', () => {
  const options = { overlay: 1, speed: 1, tolerance: 0.01, timing: { controllerDelayMs: 25, ruleTimeoutMs: 400 } };

  test.each(['joint', 'flow'])('counts and scores a %s model exactly as the software switch does', async (mode) => {
    const captures = await readLabels(synthetic({ packets: 8000, flowsPerSecond: 300 }), {}, quiet);
    const features = ['ip_len', 'psh', 'len_mean', 'udp_len_max', 'ack_count', 'iat_mean', 'iat_min'];
    const model = randomModel(5, { mode, n: 4, labels: SYNTHETIC_LABELS, features, depth: 7 });
    const recording = await record(captures, model, quiet);
    const { grid } = dimension(model, recording, { ...options, slots: [16, 256], timeoutsMs: [10, 1000] });
    for (const { slots, timeoutMs, packets, flows, evictions, peakRules, peakDigestsPerSecond, f1 } of grid) {
      const timing = { ...options.timing, slotTimeoutMs: timeoutMs };
      const real = await evaluate(model, captures, { profile: profileOf(model, { slots }), timing }, quiet);
      expect(real).toMatchObject({ packets, flows, evictions, peakRules, peakDigestsPerSecond, f1 });
    }
    expect(Math.min(grid[0].evictions, grid[0].packets.collided, grid[0].flows.late)).toBeGreaterThan(0);
  });

  test('makes the load heavier without changing any flow’s pace', async () => {
    const captures = await readLabels(synthetic({ packets: 2000 }), { oneTrace: true }, quiet);
    const { reels } = await record(captures, randomModel(1), quiet);
    const timesByFlow = ({ flow, ticks, packetCount }) => {
      const times = [];
      for (let at = 0; at < packetCount; at++) (times[flow[at]] ??= []).push(ticks[at]);
      return times;
    };
    const paces = (reel) => timesByFlow(reel).map((times) => times.map((ticks) => ticks - times[0]).join());
    const lastStart = (reel) => Math.max(...timesByFlow(reel).map(([start]) => start)) - reel.ticks[0];

    const [overlaid] = underLoad(reels, { overlay: 3, speed: 1 });
    expect(paces(overlaid)).toEqual([0, 1, 2].flatMap(() => paces(reels[0])));
    expect(new Set(overlaid.id.subarray(0, overlaid.flowCount)).size).toBe(3 * reels[0].flowCount);
    expect(lastStart(overlaid)).toBeLessThan(1.2 * lastStart(reels[0]));
    const times = overlaid.ticks.subarray(0, overlaid.packetCount);
    expect(times).toEqual(times.toSorted());

    const [hurried] = underLoad(reels, { overlay: 1, speed: 4 });
    expect(paces(hurried)).toEqual(paces(reels[0]));
    expect(lastStart(hurried)).toBe(Math.floor(lastStart(reels[0]) / 4));
  });

  test('recommends the fewest slots that are good enough on both counts', () => {
    const grid = [
      [64, 1000, 0.8, 0.7],
      [128, 1000, 0.995, 0.6],
      [256, 100, 0.999, 0.7],
      [256, 1000, 0.995, 0.695],
      [512, 1000, 1, 0.7],
    ].map(([slots, timeoutMs, onTime, mean]) => ({ slots, timeoutMs, onTime, f1: { mean } }));
    const picks = [0.5, 0.15, 0.01, 0.002, 0].map((tolerance) => grid.indexOf(recommend(grid, tolerance).setting));
    expect(picks).toEqual([0, 1, 3, 2, 4]);
  });
});

describe('the commands', () => {
  const hostile = '</title><script>alert("&")</script>';

  async function prepared() {
    const [list, folder] = [synthetic({ packets: 3000 }), scratchFolder()];
    writeFileSync(list, readFileSync(list, 'utf8').replace(',web', `,${hostile}`));
    const [model, report] = [join(folder, '<b>.json'), join(folder, 'report.html')];
    await writeModel(model, randomModel(2, { labels: SYNTHETIC_LABELS.with(0, hostile) }));
    return { list, model, report };
  }

  test('evaluate prints JSON, and writes a report in which labels stay text', async () => {
    const { list, model, report } = await prepared();
    const { stdout, stderr } = await jewel([
      'evaluate',
      model,
      list,
      '--profile',
      'standard',
      '--json',
      '--report',
      report,
    ]);
    const { f1, packets } = JSON.parse(stdout);
    expect([stderr, packets.total, f1.mean]).toEqual(['', 3000, (f1.micro + f1.macro + f1.weighted) / 3]);
    const page = readFileSync(report, 'utf8');
    expect(page).toContain(`Mean F1 ${f1.mean.toFixed(3)}`);
    expect(page).not.toMatch(/<script|<b>\.json|src=|href=/);
  });

  test('dimension takes a capture without labels, and gives lines for a profile', async () => {
    const { list, model, report } = await prepared();
    const capture = join(list, '../sensor.pcap');
    const { stdout } = await jewel([
      'dimension',
      model,
      capture,
      '--overlay',
      '20',
      '--slots',
      '16,65536',
      '--report',
      report,
    ]);
    const { timeouts, ...lines } = parse(stdout.split('\n\n')[1]);
    const profile = parseProfile({ ...profileDocument(await readProfile('standard')), ...lines }, 'pasted');
    expect(profile).toMatchObject({ slots: 65_536, rules: { ipv4: 1024, ipv6: 1024 } });
    expect(timeouts).toEqual({ slot: '1000ms' });
    expect(stdout).not.toContain('F1');
    expect(readFileSync(report, 'utf8')).toContain('Use 65,536 slots');
  });
});
