import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { Argument, Command } from 'commander';
import { importForest } from '../src/forest/import.js';
import { fitProblems, fitProfile } from '../src/pipeline/fit.js';
import { codeForest } from '../src/pipeline/forest-code.js';
import { readProfile } from '../src/pipeline/profile.js';
import { randomModel } from '../test/support/forests.js';
import { commands, startUp } from './commands.js';
import { replays, restarts, swaps } from './daemon.js';
import { freshSeed } from './lab.js';
import { accuracy, fullGrid, memory, reading, search } from './training.js';
import { ageing, latency, soak, throughput } from './verdicts.js';

const BY_DEFAULT = { throughput, latency, ageing, swaps, restarts, replays, reading, startUp, commands };
const ON_TASKS = { search, fullGrid, accuracy };
const BENCHMARKS = { ...BY_DEFAULT, ...ON_TASKS, memory, soak };

/** Three large forests that fit the standard profile. */
async function randomModels() {
  const standard = await readProfile('standard');
  const models = [];
  while (models.length < 3) {
    const model = randomModel(freshSeed(), {
      depth: 10,
      labels: 26,
      features: ['ip_len', 'src_port', 'dst_port', 'tcp_window', 'len_total'],
    });
    if (fitProblems(codeForest(model), standard).length === 0) models.push(model);
  }
  return models;
}

/** The forest three times over, with its trees in another order each time, so that most entries differ. */
async function variantsOf(path) {
  const { model } = await importForest(path, { mode: 'joint', n: 3 });
  return [2, 0, 1].map((tieTree) => ({ ...model, tieTree }));
}

const rounded = (value) => (typeof value === 'number' ? Number(value.toPrecision(3)) : value);

const collect = (value, earlier) => [...earlier, value];

const command = new Command('npm run bench --')
  .description('Times Jewel through its commands, REST and gRPC. Needs Linux. docs/performance.md has the methods.')
  .addArgument(
    new Argument('[names...]', 'by default, all but memory, soak and those that need --task').choices(
      Object.keys(BENCHMARKS),
    ),
  )
  .option('--json', 'print the results as JSON')
  .option('--forest <file>', 'the papers’ jewel-unsw.sav, to swap in instead of random forests')
  .option('--peer <file>', 'a JSON description of another controller, to measure in the same run')
  .option('--task <folder>', 'a labelled task, with train.csv and test.csv; repeat it for more', collect, [])
  .option('--baseline <script>', 'the papers’ method in scikit-learn, to measure in the same run')
  .option('--minutes <count>', 'how long the soak lasts', Number, 10)
  .parse();
const { json, forest, peer, task: tasks, baseline, minutes } = command.opts();
const names =
  command.args.length > 0 ? command.args : Object.keys({ ...BY_DEFAULT, ...(tasks.length > 0 && ON_TASKS) });
if (tasks.length === 0 && names.some((name) => name in ON_TASKS)) command.error('error: name a task with --task');

const models = await randomModels();
const swapped = forest ? await variantsOf(forest) : models;
const swapProfile = fitProfile(codeForest(swapped[0]), { banks: 2, headroom: 0.5 });
const context = { models, forest, tasks, baseline, minutes, peer: peer && JSON.parse(readFileSync(peer, 'utf8')) };
const results = { machine: `${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}` };
for (const name of names) {
  console.error(`${name}…`);
  const rows = await BENCHMARKS[name](
    name === 'swaps' ? { models: swapped, swapProfile: forest ? swapProfile : await readProfile('standard') } : context,
  );
  results[name] = rows.map((row) =>
    Object.fromEntries(Object.entries(row).map(([key, value]) => [key, rounded(value)])),
  );
  if (!json) console.table(Object.fromEntries(results[name].map(({ what, ...figures }) => [what, figures])));
}
console.log(json ? JSON.stringify(results, null, 2) : results.machine);
