// Which program a switch should run, and putting it there.
import type { ClientOptions } from '../bfrt/client.js';
import { type Program, programDigest } from '../bfrt/program.js';
import { pushProgram } from '../bfrt/push.js';
import { messageOf } from '../common/errors.js';
import { isEdited } from './configured.js';
import { ConflictError, SwitchError } from './errors.js';
import { classifierOf } from './link.js';
import type { Wanted } from './session.js';
import type { StateFolder } from './store/state-folder.js';

/** The name of the program that `jewel p4` writes. */
const OWN_NAME = 'jewel';

export async function wantedProgram(wanted: Wanted, folder: StateFolder): Promise<Program | undefined> {
  const { config, state } = wanted;
  const deployed = config.pipeline && isEdited('pipeline', wanted) ? undefined : state.pipeline;
  return deployed ? folder.readPipeline(deployed) : config.pipeline;
}

export function isLoaded(program: Program, loaded: Program[]): boolean {
  return loaded.some((other) => programDigest(other) === programDigest(program));
}

/** A push wipes every program on the chip. */
export function checkReplaceable(loaded: Program[], { config, state }: Wanted): void {
  const ownNames = [OWN_NAME, config.pipeline?.name, ...state.pushedNames];
  const foreign = loaded.find((program) => !ownNames.includes(program.name) || !classifierOf(program));
  if (!foreign || config.replaceOtherProgram) return;
  throw new ConflictError(
    `the switch runs ${foreign.name}, which is not ours; set replaceOtherProgram: true to replace it`,
  );
}

/** If the push fails, puts back the program that was there. */
export async function replaceProgram(
  connection: ClientOptions,
  program: Program,
  before: Program | undefined,
): Promise<void> {
  try {
    await pushProgram(connection, program);
  } catch (error) {
    const restore = () =>
      pushProgram(connection, before!).then(
        () => 'is back',
        (second) => `could not be put back: ${messageOf(second)}`,
      );
    throw new SwitchError(
      `pushing ${program.name} failed: ${messageOf(error)}${before ? `. The previous program ${await restore()}` : ''}`,
    );
  }
}

export function noClassifierError(loaded: Program[]): SwitchError {
  const found =
    loaded.length > 0
      ? `runs ${loaded.map(({ name }) => name).join(', ')}, without Jewel's classifier`
      : 'has no program';
  return new SwitchError(`the switch ${found}; name a compiled pipeline in the configuration`);
}
