import { z } from 'zod';
import { type Entry, prefixMask, type Ternary } from '../../bfrt/entries.js';
import { PRIORITY } from '../../bfrt/schema.js';
import { type Family, PROTOCOLS } from '../../traffic/flow-key.js';
import { ConflictError } from '../errors.js';
import { parsePrefix, prefixSchema, whenWellFormed } from './values.js';

/** Half of the table, so that the new list goes in before the old one goes out. */
const MAX_TARGETS = 250;

const transportPort = z.int().min(0).max(65_535);

/** A field that is left out matches anything. */
export const flowMatchSchema = z.strictObject({
  src: prefixSchema.optional(),
  dst: prefixSchema.optional(),
  srcPort: transportPort.optional(),
  dstPort: transportPort.optional(),
  protocol: z.enum(['tcp', 'udp']).optional(),
});
export type FlowMatch = z.output<typeof flowMatchSchema>;

function familiesOf({ src, dst }: FlowMatch): Family[] {
  return ([4, 6] as const).filter((family) =>
    [src, dst].every((prefix) => !prefix || parsePrefix(prefix).family === family),
  );
}

const targetSchema = flowMatchSchema
  .extend({ action: z.enum(['inspect', 'ignore']).default('inspect') })
  .refine((target) => familiesOf(target).length > 0, {
    error: 'expected src and dst of one IP version',
    when: whenWellFormed,
  });

/** The first that matches a packet decides. A packet that matches none is ignored. */
export const targetsSchema = z.array(targetSchema).max(MAX_TARGETS);
export type Targets = z.output<typeof targetsSchema>;

export const INSPECT_EVERYTHING: Targets = [{ action: 'inspect' }];

/** The ternary key for a match. Undefined if it names addresses of the other family. */
export function matchKey(match: FlowMatch, family: Family): Record<string, Ternary> | undefined {
  if (!familiesOf(match).includes(family)) return undefined;
  const key: Record<string, Ternary> = {};
  for (const field of ['src', 'dst'] as const) {
    if (!match[field]) continue;
    const { value, length } = parsePrefix(match[field]);
    key[field] = { value, mask: prefixMask(length, family === 4 ? 32 : 128) };
  }
  if (match.srcPort !== undefined) key.src_port = { value: BigInt(match.srcPort), mask: 0xffffn };
  if (match.dstPort !== undefined) key.dst_port = { value: BigInt(match.dstPort), mask: 0xffffn };
  if (match.protocol) key.protocol = { value: BigInt(PROTOCOLS[match.protocol]), mask: 0xffn };
  return key;
}

export function targetEntries(targets: Targets, family: Family, pipelineFamilies: Family[]): Entry[] {
  return targets.flatMap((target, index) => {
    if (target.action === 'inspect' && !familiesOf(target).some((own) => pipelineFamilies.includes(own))) {
      throw new ConflictError(`targets[${index}] is for IPv6, which the pipeline was built without`);
    }
    const key = matchKey(target, family);
    return key ? [{ key: { ...key, [PRIORITY]: BigInt(index) }, action: target.action }] : [];
  });
}
