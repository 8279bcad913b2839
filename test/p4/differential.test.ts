import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/common/random.js';
import { MODES } from '../../src/forest/model.js';
import { emitProgram } from '../../src/pipeline/emit-p4.js';
import { PATH } from '../../src/pipeline/names.js';
import { SHIPPED_PROFILES } from '../../src/pipeline/profile.js';
import { LINK } from '../../src/traffic/frame.js';
import { syntheticTraffic } from '../../src/traffic/synthetic.js';
import { readCapture } from '../support/captures.js';
import { OWN_PROFILES, profileNamed, publishedModel } from '../support/compiled.js';
import { hasShared, PUBLISHED_FORESTS, shared } from '../support/shared.js';
import { checkAgainstAssembly } from './compiled-actions.js';
import { Operator, PORTS } from './operator.js';
import { runScenario, SEED } from './scenario.js';
import { Twins } from './twins.js';

async function twinsFor(name) {
  const profile = await profileNamed(name);
  return new Twins(profile, await emitProgram(profile), OWN_PROFILES.includes(name) ? name : undefined);
}

/** Returns the classes that the flows' verdicts named, or all classes for a packet model. */
function replay(twins, operator, model, frames) {
  operator.swap(model);
  const classes = new Set();
  for (const frame of frames) {
    const outcome = twins.send(frame, PORTS[0]);
    if (outcome.path === (model.mode === 'packet' ? PATH.early : PATH.flow)) classes.add(outcome.classId);
    operator.observe(outcome);
  }
  return classes;
}

/** The first frames of captures from all over both real tasks. */
async function realFrames(count, skip) {
  const folder = shared('traffic');
  const captures = readdirSync(folder, { recursive: true })
    .filter((path) => /\.pcap/.test(path))
    .sort();
  const frames = [];
  for (let at = skip; frames.length < count; at += 37) {
    const limit = Math.min(count, frames.length + 60);
    await readCapture(
      join(folder, captures[at % captures.length]),
      expect.fail,
      ({ bytes, start, end, link, ...rest }) => {
        if (frames.length < limit && link === LINK.ethernet)
          frames.push({ ...rest, bytes: Buffer.from(bytes.subarray(start, end)) });
      },
    );
  }
  return frames;
}

describe('the P4 source and the software switch treat every packet alike', () => {
  test.each(OWN_PROFILES)('%s, on awkward traffic across swaps and clock wraps, as its assembly does', async (name) => {
    const twins = await twinsFor(name);
    const unusedActions = checkAgainstAssembly(twins.chip, name);
    const seen = runScenario(twins);
    const paths = ['other', 'fragment', 'ignored', 'early', 'flow', 'rule'];
    const expected = [
      ...MODES.flatMap((mode) => paths.map((path) => `${mode} ${path}`)),
      'joint collided',
      'flow collided',
    ];
    expect([...seen]).toEqual(expect.arrayContaining(expected));
    expect([...unusedActions]).toEqual([]);
  });

  test.each(SHIPPED_PROFILES)('%s, on synthetic traffic in each mode', async (name) => {
    const twins = await twinsFor(name);
    const operator = new Operator(twins, seededRandom(SEED));
    const traffic = syntheticTraffic(SEED);
    for (const mode of MODES) {
      const frames = Array.from({ length: 250 }, () => traffic.next().value);
      expect(replay(twins, operator, operator.fittingModel(mode), frames).size).toBeGreaterThan(0);
    }
  });

  test.skipIf(!hasShared).each(SHIPPED_PROFILES)('%s, on real captures in each mode', async (name) => {
    const twins = await twinsFor(name);
    const operator = new Operator(twins, seededRandom(SEED));
    for (const [at, mode] of MODES.entries()) {
      const frames = await realFrames(400, 3 * SHIPPED_PROFILES.indexOf(name) + at);
      expect(replay(twins, operator, operator.fittingModel(mode), frames).size).toBeGreaterThan(0);
    }
  });

  test.skipIf(!hasShared).each(Object.keys(PUBLISHED_FORESTS))(
    '%s in its fitted profile, on real captures',
    async (name) => {
      const twins = await twinsFor(name);
      const operator = new Operator(twins, seededRandom(SEED));
      expect(replay(twins, operator, await publishedModel(name), await realFrames(600, 10)).size).toBeGreaterThan(1);
    },
  );
});
