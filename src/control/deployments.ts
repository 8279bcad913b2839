// Changing the model of one switch or of many, and changing the pipeline.
import { on } from 'node:events';
import { type Program, programDigest } from '../bfrt/program.js';
import { InputError, messageOf } from '../common/errors.js';
import { withClassesOf } from './settings/class-ids.js';
import { ConflictError, SwitchError } from './errors.js';
import { classifierOf } from './link.js';
import type { ManagedSwitch } from './managed-switch.js';
import type { StoredModel } from './store/model-store.js';
import { checkReplaceable, isLoaded, replaceProgram } from './programs.js';
import type { Reconciler } from './reconciler.js';
import { checkFit } from './session.js';

const RECONNECT_DEADLINE_MS = 60_000;

/** `choose` names the model once it is this swap's turn. */
async function swap(
  target: ManagedSwitch,
  by: string,
  choose: () => { name: string; previous?: string },
): Promise<void> {
  const { metrics, models } = target.record.services;
  try {
    await target.withSwitch((reconciler) => {
      const { name, previous } = choose();
      return models.holding(name, (stored) => reconciler.setModel(stored, by, previous));
    });
    metrics.swaps.inc({ switch: target.id, result: 'ok' });
  } catch (error) {
    metrics.swaps.inc({ switch: target.id, result: error instanceof InputError ? 'refused' : 'failed' });
    throw error;
  }
}

export function swapModel(target: ManagedSwitch, name: string, by: string): Promise<void> {
  return swap(target, by, () => ({ name }));
}

export function rollBack(target: ManagedSwitch, by: string): Promise<void> {
  return swap(target, by, () => {
    const { previous } = target.record.state;
    if (!previous) throw new ConflictError(`switch ${target.id} has no previous model`);
    return { name: previous };
  });
}

export async function checkSwap(target: ManagedSwitch, name: string): Promise<void> {
  await target.withSwitch((reconciler) => reconciler.checkModel(target.record.services.models.get(name)));
}

export async function checkRollout(targets: ManagedSwitch[], name: string): Promise<void> {
  const problems: string[] = [];
  for (const target of targets)
    await checkSwap(target, name).catch((error) => problems.push(`${target.id}: ${messageOf(error)}`));
  if (problems.length > 0) throw new ConflictError(`${name} cannot go to every switch, so none was changed`, problems);
}

/** Swaps one switch after another. At the first failure, it takes those that it has swapped back. */
export async function rollOut(targets: ManagedSwitch[], name: string, by: string): Promise<void> {
  await checkRollout(targets, name);
  const swapped: { target: ManagedSwitch; active?: string; previous?: string }[] = [];
  for (const target of targets) {
    const { active, previous } = target.record.state;
    try {
      await swapModel(target, name, by);
      swapped.unshift({ target, active, previous });
    } catch (error) {
      const outcomes = [`the rollout stopped at ${target.id}: ${messageOf(error)}`];
      for (const done of swapped) outcomes.push(`${done.target.id} ${await takeBack(done.target, done, by)}`);
      throw new SwitchError(outcomes.join('; '));
    }
  }
}

async function takeBack(
  target: ManagedSwitch,
  before: { active?: string; previous?: string },
  by: string,
): Promise<string> {
  const { active } = before;
  if (!active) return 'keeps the new model, as it had none before';
  const choose = () => ({ name: active, previous: target.record.services.models.find(before.previous)?.name });
  return swap(target, by, choose).then(
    () => `is back on ${active}`,
    (error) => `could not be taken back: ${messageOf(error)}`,
  );
}

async function pushWithModel(
  target: ManagedSwitch,
  { session }: Reconciler,
  program: Program,
  stored: StoredModel,
): Promise<void> {
  const { record } = target;
  const { folder } = record.services;
  const { programs } = await session.link.client.describe();
  if (isLoaded(program, programs))
    throw new ConflictError('the switch runs this pipeline already; swap the model instead');
  checkReplaceable(programs, record);
  const before = record.state;
  await record.save({
    ...record.superseding('pipeline', 'model'),
    pipeline: await folder.writePipeline(program),
    pushedNames: [...new Set([...before.pushedNames, program.name])],
    active: stored.name,
    previous: stored.name === before.active ? before.previous : before.active,
    // The push wipes the rules and slots, and with them all that refers to an id.
    classes: withClassesOf([], stored),
    adopted: false,
  });
  session.link.end(new SwitchError('a pipeline is being pushed'));
  try {
    await replaceProgram(record.config.connection, program, programs[0]);
  } catch (error) {
    await record.replace(before);
    throw error;
  }
}

/** Stops the switch's traffic while it loads another program. Resolves once the model runs on it. */
export async function deployPipeline(
  target: ManagedSwitch,
  program: Program,
  modelName: string,
  by: string,
): Promise<void> {
  const { record } = target;
  const { models, events } = record.services;
  const classifier = classifierOf(program);
  if (!classifier) throw new InputError(`${program.name} does not include Jewel's classifier`);
  await models.holding(modelName, async (stored) => {
    await checkFit(stored, classifier.envelope, models);
    await target.withSwitch((reconciler) => pushWithModel(target, reconciler, program, stored));
  });
  record.announce('pipeline', by, { program: program.name, digest: programDigest(program), model: modelName });

  const changes = on(events, 'event', { signal: AbortSignal.timeout(RECONNECT_DEADLINE_MS) });
  try {
    while (target.reconciler?.session.program.digest !== programDigest(program)) await changes.next();
  } catch {
    throw new SwitchError(
      `the pipeline was pushed, but the switch has not come back: ${target.condition.problems.join('; ')}`,
    );
  } finally {
    await changes.return?.();
  }
}
