// What `jewel check --connect` finds out. It neither subscribes nor binds, so it is safe beside a running daemon.
import { BfrtClient } from '../bfrt/client.js';
import { Ports } from '../bfrt/ports.js';
import { NO_PROGRAM } from '../bfrt/wire.js';
import { comingModel, configuredPolicy, isEdited } from './configured.js';
import { forwardingEntries } from './settings/forwarding.js';
import { classifierOf } from './link.js';
import type { ModelStore } from './store/model-store.js';
import { policyEntries } from './settings/policy.js';
import { checkReplaceable, isLoaded, noClassifierError, wantedProgram } from './programs.js';
import { checkFit, type Wanted } from './session.js';
import type { StateFolder } from './store/state-folder.js';
import { targetEntries } from './settings/targets.js';

/** Returns what the daemon would find and do, or throws what would stop it. */
export async function checkSwitch(wanted: Wanted, folder: StateFolder, models: ModelStore): Promise<string[]> {
  const { config, state } = wanted;
  const client = new BfrtClient(config.connection);
  try {
    const { programs, device } = await client.describe();
    const own = await wantedProgram(wanted, folder);
    const pushes = own && !isLoaded(own, programs);
    if (pushes) checkReplaceable(programs, wanted);
    const program = own ?? programs.find(classifierOf);
    if (!program) throw noClassifierError(programs);
    const { envelope, families, schema } = classifierOf(program)!;
    const model = comingModel(wanted, models);
    if (model) await checkFit(model, envelope, models);

    client.programName = programs.at(0)?.name ?? NO_PROGRAM;
    const ports = new Ports(client, device);
    const portChanges = await ports.plan(config.ports);
    if (config.forwarding) await forwardingEntries(config.forwarding, schema, ports);
    await policyEntries(
      isEdited('policy', wanted) ? configuredPolicy(wanted, models) : state.policy,
      [],
      families,
      ports,
    );
    for (const family of families) targetEntries(config.targets, family, families);
    return [
      pushes ? `the daemon would push ${program.name}, which stops traffic` : `the switch runs ${program.name}`,
      model ? `the model ${model.name} fits` : 'no model is named',
      ...(portChanges.length > 0 && !pushes
        ? [`the daemon would set up ${portChanges.length} of ${config.ports.length} ports`]
        : []),
    ];
  } finally {
    client.close();
  }
}
