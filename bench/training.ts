// The trainer, on labelled tasks: folders with train.csv and test.csv.
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { packagePath } from '../src/common/files.js';
import { buildPacket } from '../src/traffic/build-packet.js';
import { ethernetFrame } from '../src/traffic/frame.js';
import { PcapWriter, writeSyntheticCaptures } from '../test/support/captures.js';
import { freshSeed, inLab, median, runJewel } from './lab.js';

const SEEDS = [1, 2, 3, 4, 5];
const MEMORY_PACKETS = 20_000_000;
/** The baseline script's default. */
const GRID = { n: [2, 3, 4], trees: [1, 3, 5], depth: [10, 15, 20], leaves: [85, 217, 481] };
const NO_SEARCH = ['n', 'trees', 'depth', 'leaves', 'max-features'].flatMap((option) => [`--${option}`, '2']);
const WAYS_TO_TRAIN = {
  standard: [],
  '--max-tcam 22': ['--max-tcam', '22'],
  '--method paper': ['--method', 'paper'],
  'its small grid': ['--method', 'paper', ...Object.entries(GRID).flatMap(([name, all]) => [`--${name}`, `${all}`])],
};

const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

function trainOn(lab, ...args) {
  const model = join(lab.folder, 'model.json');
  const { stdout, ...cost } = runJewel(['train', ...args, '-o', model, '--json']);
  return { model, result: JSON.parse(stdout), cost };
}

function scoreOn(lab, task, options) {
  const runs = SEEDS.map((seed) => {
    const seeded = [...options, '--seed', `${seed}`, '--threads', '1'];
    const { model, result, cost } = trainOn(lab, join(task, 'train.csv'), ...seeded);
    const profile = result.profile ? ['--profile', result.profile] : [];
    const { f1 } = JSON.parse(runJewel(['evaluate', model, join(task, 'test.csv'), ...profile, '--json']).stdout);
    return { f1: f1.mean, blocks: result.tcamBlocks, cpuSeconds: cost.cpuSeconds };
  });
  const [f1, blocks, cpuSeconds] = ['f1', 'blocks', 'cpuSeconds'].map((key) => runs.map((run) => run[key]));
  return {
    meanF1: mean(f1),
    lowest: Math.min(...f1),
    highest: Math.max(...f1),
    blocks: `${Math.min(...blocks)}–${Math.max(...blocks)}`,
    cpuSeconds: mean(cpuSeconds),
  };
}

export const accuracy = ({ tasks }) =>
  inLab((lab) =>
    tasks.flatMap((task) =>
      Object.entries(WAYS_TO_TRAIN).map(([way, options]) => ({
        what: `${basename(task)}, ${way}`,
        ...scoreOn(lab, task, options),
      })),
    ),
  );

/** The median of each figure over three processes. */
function probe(task, options) {
  const args = [packagePath('bench/training-probe.js'), task, JSON.stringify(options)];
  const runs = [1, 2, 3].map(() => JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' })));
  return Object.fromEntries(Object.keys(runs[0]).map((key) => [key, median(runs.map((run) => run[key]))]));
}

function runBaseline(lab, script, task, options = []) {
  const output = join(lab.folder, 'baseline.json');
  execFileSync(script, [task, '--modes', 'joint', '--out', output, ...options], { stdio: ['ignore', 'ignore', 2] });
  return JSON.parse(readFileSync(output, 'utf8'));
}

const beside = (cpuSeconds, theirs) => ({
  cpuSeconds,
  ...(theirs && { baselineCpuSeconds: theirs, timesFaster: theirs / cpuSeconds }),
});

/** In turns, as a shared machine's speed drifts. Each figure is the median of three. */
export const search = ({ tasks, baseline }) =>
  inLab((lab) =>
    tasks.map((task) => {
      const turns = [1, 2, 3].map(() => ({
        ours: probe(task, { method: 'paper', ...GRID, shift: [16] }).search,
        theirs: baseline && runBaseline(lab, baseline, task).joint.search_cpu_s,
      }));
      const [ours, theirs] = ['ours', 'theirs'].map((whose) => median(turns.map((turn) => turn[whose])));
      return { what: `${basename(task)}, the small grid`, ...beside(ours, theirs) };
    }),
  );

export const fullGrid = ({ tasks }) =>
  inLab((lab) =>
    tasks.map((task) => {
      const options = ['--method', 'paper', '--shift', '16', '--threads', '2'];
      const { result, cost } = trainOn(lab, join(task, 'train.csv'), ...options);
      return { what: `${basename(task)}, ${result.candidates.toLocaleString('en')} candidates`, ...cost };
    }),
  );

/** Makes a task whose lists have the rows of some other lists, each in a folder of its own. */
function writeTask(lab, listsOf) {
  for (const part of ['train', 'test']) {
    const rowsOf = ([folder, list]) =>
      readFileSync(list, 'utf8')
        .match(/^.*\.pcap.*$/gm)
        .map((row) => `${folder}/${row}`);
    lab.write(`${part}.csv`, ['file,label', ...listsOf(part).flatMap(rowsOf), ''].join('\n'));
  }
  return lab.folder;
}

const generated = (packets) => (lab) =>
  writeTask(lab, (part) => [
    [part, writeSyntheticCaptures(join(lab.folder, part), { seed: freshSeed(), packets: packets / 2 })],
  ]);

const tenfold = (task) => (lab) => {
  const copies = Array.from({ length: 10 }, (_, copy) => `copy${copy}`);
  for (const copy of copies) cpSync(task, join(lab.folder, copy), { recursive: true });
  return writeTask(lab, (part) => copies.map((copy) => [copy, join(task, `${part}.csv`)]));
};

export async function reading({ tasks, baseline }) {
  const inputs = [
    ...tasks.flatMap((task) => [
      [basename(task), () => task],
      [`${basename(task)} ten times over`, tenfold(task)],
    ]),
    ['200,000 generated packets', generated(200_000)],
    ['2,000,000 generated packets', generated(2_000_000)],
  ];
  const rows = [];
  for (const [what, write] of inputs) {
    await inLab((lab) => {
      const task = write(lab);
      const { reading, packets } = probe(task, { n: GRID.n });
      const theirs = baseline && runBaseline(lab, baseline, task, NO_SEARCH).extraction_cpu_s;
      rows.push({ what, packetsPerCpuSecond: packets / reading, ...beside(reading, theirs) });
    });
  }
  return rows;
}

/** The worst case for memory: every packet is a flow of its own. */
function writeScan(lab) {
  const capture = join(lab.folder, 'scan.pcap');
  const writer = new PcapWriter(capture);
  const packet = (src, length) =>
    buildPacket({ src, dst: '203.0.113.1', srcPort: 0, dstPort: 0, protocol: 17, length });
  const packets = [packet('198.18.0.1', 60), packet('198.18.0.2', 90)];
  for (let count = 0; count < MEMORY_PACKETS; count++) {
    const { bytes } = packets[count % 2];
    // Both ports.
    bytes.writeUInt32BE(count, bytes.length - 8);
    writer.write(ethernetFrame(bytes, count));
  }
  writer.close();
  return [lab.write('hosts.csv', 'address,label\n198.18.0.1,first\n198.18.0.2,second\n'), '--captures', capture];
}

export const memory = () =>
  inLab((lab) => {
    const traffic = { seed: freshSeed(), packets: MEMORY_PACKETS, flowsPerSecond: 2000 };
    return [
      ['20 million generated packets', [writeSyntheticCaptures(lab.folder, traffic)]],
      ['the same, each a flow of its own', writeScan(lab)],
    ].map(([what, list]) => ({ what, ...trainOn(lab, ...list, '--threads', '2').cost }));
  });
