import { z } from 'zod';
import type { Entry } from '../../bfrt/entries.js';
import type { Ports } from '../../bfrt/ports.js';
import { InputError } from '../../common/errors.js';
import { MAX_CLASS_ID, PATH } from '../../pipeline/names.js';
import type { Family } from '../../traffic/flow-key.js';
import { classKey, type TrafficClass } from './class-ids.js';
import type { StoredModel } from '../store/model-store.js';
import { portSchema } from './values.js';

const appliesTo = z.enum(
  ['verdicts', 'all'],
  'expected "verdicts", or "all" to act on the less accurate guesses for early packets too',
);

const treatmentSchema = z.discriminatedUnion(
  'action',
  [
    z.strictObject({ action: z.literal('pass') }),
    z.strictObject({ action: z.literal('drop'), appliesTo }),
    z.strictObject({ action: z.literal('redirect'), port: portSchema, appliesTo }),
    z.strictObject({
      action: z.literal('mark'),
      dscp: z.int().min(0).max(63),
      appliesTo: appliesTo.default('verdicts'),
    }),
  ],
  'expected an object whose action is pass, drop, redirect or mark',
);
export type Treatment = z.output<typeof treatmentSchema>;

/** By class. A class that is not listed passes. */
export const policySchema = z
  .record(z.string().max(256), treatmentSchema)
  .refine((policy) => Object.keys(policy).length <= MAX_CLASS_ID, `expected at most ${MAX_CLASS_ID} classes`);
export type Policy = z.output<typeof policySchema>;

export function treatmentOf(policy: Policy, key: string): Treatment {
  return Object.hasOwn(policy, key) ? policy[key] : { action: 'pass' };
}

/** Turns the labels that a user wrote into class keys. A bare number means the active model's class. */
export function keyedPolicy(policy: Policy, active: StoredModel | undefined, knownKeys: Set<string>): Policy {
  const entries = Object.entries(policy).map(([label, treatment]) => {
    const key = active ? classKey(label.normalize(), active) : label.normalize();
    if (knownKeys.has(key)) return [key, treatment] as const;
    const hint = active ? `; ${active.name} has ${active.model.labels.join(', ')}` : '';
    throw new InputError(`policy: no model has a class "${label}"${hint}`);
  });
  return Object.fromEntries(entries);
}

/** The reverse of `keyedPolicy`. */
export function labelledPolicy(policy: Policy, active: StoredModel | undefined): Policy {
  const labels = new Map(active?.model.labels.map((label) => [classKey(label, active), label]));
  return Object.fromEntries(Object.entries(policy).map(([key, treatment]) => [labels.get(key) ?? key, treatment]));
}

export async function policyEntries(
  policy: Policy,
  classes: TrafficClass[],
  families: Family[],
  ports: Ports,
): Promise<Entry[]> {
  const entries: Entry[] = [];
  for (const [key, treatment] of Object.entries(policy)) {
    if (treatment.action === 'pass') continue;
    const data: Entry['data'] = {};
    if (treatment.action === 'redirect') data.port = await ports.devicePort(treatment.port);
    if (treatment.action === 'mark') data.dscp = BigInt(treatment.dscp);
    // A class of a model that has not run here yet has no id.
    const id = classes.find((known) => known.key === key)?.id;
    if (!id) continue;
    for (const path of [PATH.flow, PATH.rule, ...(treatment.appliesTo === 'all' ? [PATH.early, PATH.collided] : [])]) {
      for (const family of families) {
        const action = treatment.action === 'mark' ? `mark${family}` : treatment.action;
        entries.push({ key: { class: BigInt(id), path: BigInt(path), ipv4: BigInt(family === 4) }, action, data });
      }
    }
  }
  return entries;
}
