// Each command from its start to its end, on a usual input and on one ten times as large.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { packagePath } from '../src/common/files.js';
import { writeSyntheticCaptures } from '../test/support/captures.js';
import { startJewel } from '../test/support/processes.js';
import { freshSeed, inLab, median, memoryMb, timeMs } from './lab.js';

const USUAL_PACKETS = 200_000;
const REPORT_PEAK =
  'data:text/javascript,process.on("exit",()=>console.error("\\npeak",process.resourceUsage().maxRSS))';

function run(args, repeats = 1) {
  const runs = Array.from({ length: repeats }, () => {
    const startMs = performance.now();
    const { status, stderr, stdout } = spawnSync(
      process.execPath,
      ['--import', REPORT_PEAK, packagePath('bin/jewel.js'), ...args],
      { encoding: 'utf8', maxBuffer: 2 ** 30 },
    );
    if (status !== 0) throw new Error(`jewel ${args.join(' ')}: ${stderr}`);
    return { ms: performance.now() - startMs, peakMb: Number(/peak (\d+)\n$/.exec(stderr)[1]) / 1024, stdout };
  });
  return { ms: median(runs.map(({ ms }) => ms)), peakMb: runs[0].peakMb, stdout: runs[0].stdout };
}

const row = (what, { ms, peakMb }) => ({ what, ms, peakMb });

export const startUp = ({ models: [model], forest }) =>
  inLab(async (lab) => {
    const demos = [];
    let demo;
    for (let turn = 0; turn < 3; turn++) {
      await demo?.stop();
      demos.push(
        await timeMs(() => (demo = lab.own(startJewel(['demo', '--listen', '127.0.0.1:0']))).printed(/Ctrl-C/)),
      );
    }
    const peakMb = memoryMb(demo);
    await demo.stop();
    const path = lab.write('model.json', model);
    return [
      row('jewel --help', run(['--help'], 5)),
      row('jewel demo, until ready', { ms: median(demos), peakMb }),
      row('jewel check', run(['check', '--config', packagePath('config/software-switch.yaml')])),
      ...(forest
        ? [
            row(
              'jewel import',
              run(['import', forest, '-o', join(lab.folder, 'imported.json'), '--mode', 'joint', '--n', '3']),
            ),
          ]
        : []),
      row('jewel inspect', run(['inspect', path])),
      row('jewel p4', run(['p4', '--fit', path, '-o', join(lab.folder, 'p4')])),
    ];
  });

const onTraffic = (packets) =>
  inLab((lab) => {
    const [list, testList] = ['train', 'test'].map((part) =>
      writeSyntheticCaptures(join(lab.folder, part), { seed: freshSeed(), packets }),
    );
    const model = join(lab.folder, 'model.json');
    const size = `${packets.toLocaleString('en')} packets`;
    const train = run(['train', list, '-o', model, '--n', '3']);
    const features = run(['features', join(lab.folder, 'train', 'web.pcap')]);
    return [
      row(`jewel train, ${size}`, train),
      row(`jewel features, one class of ${size}`, features),
      row(`jewel predict, those rows of ${size}`, run(['predict', model, lab.write('rows.csv', features.stdout)])),
      row(`jewel evaluate, ${size}`, run(['evaluate', model, testList])),
      row(`jewel dimension, ${size}`, run(['dimension', model, testList])),
      row(`jewel compare, ${size}`, run(['compare', list, testList])),
    ];
  });

export const commands = async () => [...(await onTraffic(USUAL_PACKETS)), ...(await onTraffic(10 * USUAL_PACKETS))];
