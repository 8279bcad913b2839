import { z } from 'zod';
import type { Entry } from '../../bfrt/entries.js';
import type { Ports } from '../../bfrt/ports.js';
import type { Schema, Table } from '../../bfrt/schema.js';
import { FIXED_SIZES, RESERVED_TCAM_ENTRIES } from '../../pipeline/names.js';
import { ConflictError } from '../errors.js';
import { isDistinct, parsePrefix, portSchema, prefixSchema, whenWellFormed } from './values.js';

export const forwardingSchema = z.strictObject({
  /** What enters one port of a pair leaves by the other. */
  pairs: z
    .array(z.tuple([portSchema, portSchema]))
    .refine(
      (pairs) => isDistinct(pairs.flatMap((pair) => [...new Set(pair)])),
      'expected each port in one pair at most',
    )
    .default([]),
  /** The longest that matches the destination wins over a pair. */
  prefixes: z
    .array(z.strictObject({ prefix: prefixSchema, port: portSchema }))
    .max(FIXED_SIZES.prefixes - RESERVED_TCAM_ENTRIES)
    .refine((routes) => isDistinct(routes.map(({ prefix }) => Object.values(parsePrefix(prefix)).join())), {
      error: 'expected each prefix once',
      when: whenWellFormed,
    })
    .default([]),
});
export type Forwarding = z.output<typeof forwardingSchema>;

export async function forwardingEntries(
  { pairs, prefixes }: Forwarding,
  schema: Schema,
  ports: Ports,
): Promise<[Table, Entry[]][]> {
  const send = async (key: Entry['key'], port: string | number) => ({
    key,
    action: 'send',
    data: { port: await ports.devicePort(port) },
  });
  const wanted: Record<string, Entry[]> = { pairs: [], prefixes4: [], prefixes6: [] };
  for (const [from, to] of new Map(pairs.flatMap(([a, b]) => [[a, b] as const, [b, a] as const]))) {
    wanted.pairs.push(await send({ port: await ports.devicePort(from) }, to));
  }
  for (const { prefix, port } of prefixes) {
    const { family, ...dst } = parsePrefix(prefix);
    wanted[`prefixes${family}`].push(await send({ dst }, port));
  }
  return Object.entries(wanted).flatMap(([name, entries]): [Table, Entry[]][] => {
    const table = schema.find(`forwarding.${name}`);
    if (!table && entries.length > 0)
      throw new ConflictError(`forwarding: the program has no table forwarding.${name}`);
    return table ? [[table, entries]] : [];
  });
}
