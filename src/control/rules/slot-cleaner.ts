// Frees slots after reading them, for when it is not certain whose they are.
import type { BfrtClient } from '../../bfrt/client.js';
import type { Entry } from '../../bfrt/entries.js';
import type { Update } from '../../bfrt/updates.js';
import type { ClassifierTables } from '../../pipeline/classifier-tables.js';
import { freeLease } from '../../pipeline/flow-entries.js';
import type { FlowKey } from '../../traffic/flow-key.js';

/** A free for each pipe in which a cell's field has a wanted value. */
function frees(
  classifier: ClassifierTables,
  cells: Entry[],
  field: string,
  isWanted: (value: number, slot: number) => boolean,
): Update[] {
  const table = classifier.table('slots.leases');
  return cells.flatMap(({ key, data }) => {
    const slot = Number(key!.$REGISTER_INDEX);
    return [data![field]]
      .flat()
      .flatMap((value, pipe): Update[] =>
        isWanted(Number(value), slot) ? [{ type: 'MODIFY', table, entry: freeLease(slot), pipe }] : [],
      );
  });
}

/** Frees the slots that these flows own, and returns how many there were. */
export async function freeSlotsOf(client: BfrtClient, classifier: ClassifierTables, flows: FlowKey[]): Promise<number> {
  const owners = new Set(flows.map((flow) => flow.id()));
  const slots = new Set(flows.map((flow) => flow.slotHash() % classifier.envelope.slots));
  const cells = await client.read(classifier.table('slots.leases'), {
    only: [...slots].map(freeLease),
    fromHardware: true,
  });
  const updates = frees(classifier, cells, 'owner', (owner) => owners.has(owner));
  await client.write(updates);
  return updates.length;
}

/** Frees the slots whose stored verdict is one of these classes, so that their ids can go to others. */
export async function freeSlotsWithVerdicts(
  client: BfrtClient,
  classifier: ClassifierTables,
  classIds: number[],
): Promise<void> {
  const table = classifier.table('verdicts');
  await client.write([{ type: 'SYNC', table }]);
  await client.write(frees(classifier, await client.read(table), 'f1', (classId) => classIds.includes(classId)));
}
