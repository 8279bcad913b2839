import { z } from 'zod';
import { MAX_CLASS_ID } from '../../pipeline/names.js';
import { ConflictError } from '../errors.js';
import type { StoredModel } from '../store/model-store.js';

/** A label's lasting number on one switch. Rules, slots, policy and counters all go by it. */
export const classSchema = z.strictObject({
  id: z.int().min(1).max(MAX_CLASS_ID),
  label: z.string(),
  /** Its name in a policy: see `classKey`. */
  key: z.string(),
});
export type TrafficClass = z.output<typeof classSchema>;

/** Classes of one name are one class, across models. A bare number says nothing, so it belongs to its own model. */
export function classKey(label: string, { digest }: Pick<StoredModel, 'digest'>): string {
  return /^-?\d+(\.\d+)?$/.test(label) ? `${label}@${digest}` : label;
}

export function classKeys(stored: StoredModel): string[] {
  return stored.model.labels.map((label) => classKey(label, stored));
}

export function classIdsOf(stored: StoredModel, classes: TrafficClass[]): number[] {
  const ids = new Map(classes.map(({ key, id }) => [key, id]));
  return classKeys(stored).map((key) => ids.get(key)!);
}

/** The classes that nothing refers to, if a model needs their ids; otherwise none. */
export function classesToRetire(
  classes: TrafficClass[],
  stored: StoredModel,
  inUse: (known: TrafficClass) => boolean,
): TrafficClass[] {
  const keys = new Set(classKeys(stored));
  const others = classes.filter(({ key }) => !keys.has(key));
  if (others.length + keys.size <= MAX_CLASS_ID) return [];
  const unused = others.filter((known) => !inUse(known));
  const free = MAX_CLASS_ID - others.length + unused.length;
  if (keys.size <= free) return unused;
  throw new ConflictError(
    `${stored.name} needs ${keys.size} class ids and ${free} are free; flow rules, the policy and the running model hold the others`,
  );
}

/** Gives each of the model's labels an id unless it has one. There must be room. */
export function withClassesOf(classes: TrafficClass[], stored: StoredModel): TrafficClass[] {
  const all = [...classes];
  const taken = new Set(classes.map(({ id }) => id));
  let id = 0;
  for (const label of stored.model.labels) {
    const key = classKey(label, stored);
    if (classes.some((known) => known.key === key)) continue;
    while (taken.has(++id));
    all.push({ id, label, key });
  }
  return all;
}
