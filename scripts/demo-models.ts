// Trains the demo's two models on synthetic traffic. The same sources give the same files.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packagePath } from '../src/common/files.js';
import { writeModel } from '../src/forest/model.js';
import { readProfile } from '../src/pipeline/profile.js';
import { loadDataset } from '../src/training/load.js';
import { train } from '../src/training/train.js';
import { writeSyntheticCaptures } from '../test/support/captures.js';

/** They differ in n and in trees, so that a swap changes both. */
const MODELS = {
  first: { n: [3], trees: [1], leaves: [24] },
  second: { n: [5], trees: [3], leaves: [48] },
};
/** Not the seed of the traffic that the demo replays. */
const TRAFFIC = { seed: 2024, packets: 100_000 };

const folder = mkdtempSync(join(tmpdir(), 'jewel-demo-'));
try {
  const list = writeSyntheticCaptures(folder, TRAFFIC);
  const profile = await readProfile('standard');
  for (const [name, choices] of Object.entries(MODELS)) {
    const options = { ...choices, profile };
    const { dataset } = await loadDataset(list, options, console.error);
    const { model, pick } = await train(dataset, options);
    const note = 'Trained on synthetic traffic, for the demo. It says nothing about real traffic.';
    const origin = { note, ...model.origin, profile: 'standard' };
    await writeModel(packagePath(`config/demo/${name}.json`), { ...model, origin });
    console.log(`${name}: mean F1 ${pick.f1.toFixed(3)} on validation flows`);
  }
} finally {
  rmSync(folder, { recursive: true });
}
