// The trainer's figures. Build first; TASK is a folder with train.csv and test.csv. Add --json for JSON.
//   npx tsx bench/training.ts accuracy TASK [OPTION…]   mean F1 on test.csv for seeds 1 to 5, with `jewel train` options
//   npx tsx bench/training.ts speed TASK BASELINE.py    CPU time beside the scikit-learn script, on its joint grid
//   npx tsx bench/training.ts reading BASELINE.py       the same for reading alone, on a million generated packets
//   npx tsx bench/training.ts grid TASK                 the papers' full grid, on two threads
//   npx tsx bench/training.ts memory                    peak memory on generated captures of 20 million packets
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packagePath } from '../src/common/files.js';
import { buildPacket } from '../src/traffic/build-packet.js';
import { ethernetFrame } from '../src/traffic/frame.js';
import { readLabels } from '../src/training/labels.js';
import { readFlows } from '../src/training/read-flows.js';
import { keepingFor, train } from '../src/training/train.js';
import { PcapWriter, writeSyntheticCaptures } from '../test/support/captures.js';

const SEEDS = [1, 2, 3, 4, 5];
const READING_PACKETS = 1_000_000;
const PACKETS = 20_000_000;
/** The baseline script's default. */
const GRID = { n: [2, 3, 4], trees: [1, 3, 5], depth: [10, 15, 20], leaves: [85, 217, 481], shift: [16] };
const TELL_USAGE = `data:text/javascript,process.on('exit', () => console.error(JSON.stringify(process.resourceUsage())))`;

const folder = mkdtempSync(join(tmpdir(), 'jewel-bench-'));
const modelPath = join(folder, 'model.json');
const round = (value: number, digits = 2) => Number(value.toFixed(digits));
const mean = (values: number[]) => values.reduce((sum, value) => sum + value) / values.length;

function jewel(...args: string[]) {
  const startMs = performance.now();
  const command = ['--import', TELL_USAGE, packagePath('bin/jewel.js'), ...args, '--json'];
  const { status, stdout, stderr } = spawnSync(process.execPath, command, { encoding: 'utf8' });
  if (status !== 0) throw new Error(stderr);
  const usage = JSON.parse(stderr.trim().split('\n').at(-1)!);
  const cost = {
    seconds: round((performance.now() - startMs) / 1000),
    cpuSeconds: round((usage.userCPUTime + usage.systemCPUTime) / 1e6),
    peakMegabytes: Math.round((usage.maxRSS * 1024) / 1e6),
  };
  return { result: JSON.parse(stdout), cost };
}

function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function accuracy(task: string, ...options: string[]) {
  const runs = SEEDS.map((seed) => {
    const { result, cost } = jewel('train', join(task, 'train.csv'), '-o', modelPath, '--seed', `${seed}`, ...options);
    const profile = result.profile ? ['--profile', result.profile] : [];
    const { f1 } = jewel('evaluate', modelPath, join(task, 'test.csv'), ...profile).result;
    return { f1: f1.mean, blocks: result.tcamBlocks, ...cost };
  });
  return {
    meanF1: round(mean(runs.map(({ f1 }) => f1)), 3),
    bySeed: runs.map(({ f1 }) => round(f1, 3)),
    tcamBlocks: runs.map(({ blocks }) => blocks),
    cpuSecondsEach: round(mean(runs.map(({ cpuSeconds }) => cpuSeconds))),
  };
}

const compared = (ours: number, theirs: number) => ({
  cpuSeconds: round(ours, 3),
  baseline: round(theirs),
  times: round(theirs / ours, 1),
});

function runBaseline(script: string, task: string, ...options: string[]) {
  const output = join(folder, 'baseline.json');
  execFileSync(script, [task, '--modes', 'joint', '--out', output, ...options], {
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  return JSON.parse(readFileSync(output, 'utf8'));
}

/** Both lists, as the script does. The time includes compiling the code that reads. */
async function readTask(task: string) {
  const read = async (list: string) =>
    (await readFlows(await readLabels(join(task, list), {}, console.error), keepingFor(GRID), console.error)).dataset;
  const start = cpuSeconds();
  const dataset = await read('train.csv');
  await read('test.csv');
  return { dataset, seconds: cpuSeconds() - start };
}

/** As in the script, the search includes making rows but not the last fit. */
async function speed(task: string, script: string) {
  const { dataset, seconds } = await readTask(task);
  const start = cpuSeconds();
  let searching = 0;
  const { candidates } = await train(dataset, { method: 'paper', ...GRID }, (share) => {
    if (share < 1) searching = cpuSeconds() - start;
  });
  const baseline = runBaseline(script, task);
  return {
    reading: compared(seconds, baseline.extraction_cpu_s),
    search: { candidates: candidates.length, ...compared(searching, baseline.joint.search_cpu_s) },
  };
}

async function reading(script: string) {
  ['train', 'test'].forEach((part, seed) => {
    const list = writeSyntheticCaptures(join(folder, part), { seed, packets: READING_PACKETS / 2 });
    writeFileSync(join(folder, `${part}.csv`), readFileSync(list, 'utf8').replace(/^(?=.*\.pcap)/gm, `${part}/`));
  });
  const { seconds } = await readTask(folder);
  const noSearch = ['n', 'trees', 'depth', 'leaves', 'max-features'].flatMap((option) => [`--${option}`, '2']);
  return { packets: READING_PACKETS, ...compared(seconds, runBaseline(script, folder, ...noSearch).extraction_cpu_s) };
}

function grid(task: string) {
  const options = ['--method', 'paper', '--shift', '16', '--threads', '2'];
  const { result, cost } = jewel('train', join(task, 'train.csv'), '-o', modelPath, ...options);
  return { candidates: result.candidates, ...cost };
}

/** The worst case for memory: every packet is a flow of its own. */
function writeScan(): string[] {
  const [capture, list] = [join(folder, 'scan.pcap'), join(folder, 'hosts.csv')];
  const writer = new PcapWriter(capture);
  const packet = (src: string, length: number) =>
    buildPacket({ src, dst: '203.0.113.1', srcPort: 0, dstPort: 0, protocol: 17, length });
  const packets = [packet('198.18.0.1', 60), packet('198.18.0.2', 90)];
  for (let count = 0; count < PACKETS; count++) {
    const { bytes } = packets[count % 2];
    // Both ports.
    bytes.writeUInt32BE(count, bytes.length - 8);
    writer.write(ethernetFrame(bytes, count));
  }
  writer.close();
  writeFileSync(list, 'address,label\n198.18.0.1,first\n198.18.0.2,second\n');
  return [list, '--captures', capture];
}

function memory() {
  const trainOn = (...list: string[]) => {
    const { result, cost } = jewel('train', ...list, '-o', modelPath, '--threads', '2');
    return { packets: result.coverage.labelledPackets, validationF1: round(result.validation.f1.mean, 3), ...cost };
  };
  return {
    synthetic: trainOn(writeSyntheticCaptures(folder, { packets: PACKETS, flowsPerSecond: 2000 })),
    flowForEachPacket: trainOn(...writeScan()),
  };
}

const BENCHMARKS: Record<string, (...args: string[]) => unknown> = { accuracy, speed, reading, grid, memory };
const [name, ...args] = process.argv.slice(2).filter((arg) => arg !== '--json');
try {
  if (!(name in BENCHMARKS)) throw new Error(`expected one of ${Object.keys(BENCHMARKS).join(', ')}`);
  const result = await BENCHMARKS[name](...args);
  console.log(process.argv.includes('--json') ? JSON.stringify(result, null, 2) : result);
} finally {
  rmSync(folder, { recursive: true });
}
