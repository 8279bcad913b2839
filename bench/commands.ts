// Each command from its start to its end, on a usual input and on one ten times as large.
import { join } from 'node:path';
import { packagePath } from '../src/common/files.js';
import { writeSyntheticCaptures } from '../test/support/captures.js';
import { startJewel } from '../test/support/processes.js';
import { freshSeed, inLab, median, memoryMb, runJewel, timeMs } from './lab.js';

const USUAL_PACKETS = 200_000;

/** The run that took the median time. */
const run = (args, repeats = 1) =>
  Array.from({ length: repeats }, () => runJewel(args)).sort((a, b) => a.ms - b.ms)[repeats >> 1];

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
    const features = run(['features', list]);
    return [
      row(`jewel train, ${size}`, train),
      row(`jewel features, ${size}`, features),
      row(`jewel predict, those rows of ${size}`, run(['predict', model, lab.write('rows.csv', features.stdout)])),
      row(`jewel evaluate, ${size}`, run(['evaluate', model, testList])),
      row(`jewel dimension, ${size}`, run(['dimension', model, testList])),
      row(`jewel compare, ${size}`, run(['compare', list, testList])),
    ];
  });

export const commands = async () => [...(await onTraffic(USUAL_PACKETS)), ...(await onTraffic(10 * USUAL_PACKETS))];
