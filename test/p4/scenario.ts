import { between, seededRandom } from '../../src/common/random.js';
import { MODES } from '../../src/forest/model.js';
import { PATHS } from '../../src/pipeline/names.js';
import { awkwardTraffic } from './awkward-traffic.js';
import { Operator } from './operator.js';

export const SEED = Number(process.env.JEWEL_SEED ?? 1);
const TIMEOUT_TICKS = 5000;
const MODELS = 36;
const PACKETS_PER_MODEL = 70;

/** Awkward traffic under one model after another, in every mode. Returns the pairs of mode and path that occurred. */
export function runScenario(twins) {
  const random = seededRandom(SEED);
  const operator = new Operator(twins, random);
  const traffic = awkwardTraffic(random, TIMEOUT_TICKS);
  const seen = new Set();
  const run = (mode, packets) => {
    for (let count = 0; count < packets; count++) {
      const outcome = twins.send(...traffic.next().value);
      seen.add(`${mode} ${PATHS[outcome.path]}`);
      operator.observe(outcome);
    }
  };

  run('none', 30);
  for (let round = 0; round < MODELS; round++) {
    // Each mode follows each, itself included.
    const mode = MODES[[0, 0, 1, 1, 2, 2, 0, 2, 1][round % 9]];
    const { trees } = operator.envelope;
    operator.swap(operator.fittingModel(mode, round % 4 === 3 ? between(random, 1, trees) : trees));
    operator.configure({ traces: Number(random() < 0.4) });
    operator.setTargets(round % 5 !== 4);
    if (round === 1) operator.setTimeout(TIMEOUT_TICKS);
    if (round % 3 === 2) operator.setPolicy();
    run(mode, PACKETS_PER_MODEL);
  }
  return seen;
}
