import { z } from 'zod';
import { FECS, NEGOTIATIONS, SPEEDS } from '../../bfrt/ports.js';
import { DEFAULT_TIMEOUTS } from '../../traffic/slots.js';
import { forwardingSchema } from './forwarding.js';
import { policySchema } from './policy.js';
import { INSPECT_EVERYTHING, targetsSchema } from './targets.js';
import { addressSchema, durationMs, isDistinct, isLoopback, nameSchema, portSchema, whenWellFormed } from './values.js';

export const DEFAULT_LISTEN = '127.0.0.1:8470';
const MAX_SWITCHES = 256;
const WEEK_MS = 7 * 86_400_000;

const path = z.string().min(1);
const PLAINTEXT_REFUSED = 'is not a loopback address; set tls, or allowPlaintext: true if the network is trusted';

const switchSchema = z
  .strictObject({
    id: nameSchema,
    address: addressSchema.default('127.0.0.1:50052'),
    deviceId: z.int().min(0).max(255).default(0),
    tls: z
      .strictObject({
        ca: path.optional(),
        cert: path.optional(),
        key: path.optional(),
        serverName: z.string().optional(),
      })
      .refine(({ cert, key }) => !cert === !key, 'expected both cert and key, or neither')
      .optional(),
    allowPlaintext: z.boolean().default(false),
    pipeline: path.optional(),
    replaceOtherProgram: z.boolean().default(false),
    ports: z
      .array(
        z.strictObject({
          name: portSchema,
          speed: z.enum(SPEEDS),
          fec: z.enum(FECS),
          autoNegotiation: z.enum(NEGOTIATIONS).optional(),
        }),
      )
      .refine((ports) => isDistinct(ports.map(({ name }) => name)), 'expected each port once')
      .default([]),
    forwarding: forwardingSchema.optional(),
    model: path.optional(),
    targets: targetsSchema.default(INSPECT_EVERYTHING),
    policy: policySchema.default({}),
    trace: z.boolean().default(false),
    timeouts: z
      .strictObject({
        slot: durationMs(1, 60_000).default(DEFAULT_TIMEOUTS.slotMs),
        rule: durationMs(200, WEEK_MS).default(DEFAULT_TIMEOUTS.ruleMs),
        droppedRule: durationMs(200, WEEK_MS).default(DEFAULT_TIMEOUTS.droppedRuleMs),
        answer: durationMs(100, 300_000).default(5000),
      })
      .prefault({}),
  })
  .refine(({ address, tls, allowPlaintext }) => tls ?? (allowPlaintext || isLoopback(address)), {
    path: ['address'],
    error: PLAINTEXT_REFUSED,
    when: whenWellFormed,
  });

const tokenSchema = z.strictObject({ name: nameSchema, role: z.enum(['admin', 'read-only']), file: path });

const apiSchema = z
  .strictObject({
    listen: addressSchema.default(DEFAULT_LISTEN),
    tls: z.strictObject({ cert: path, key: path }).optional(),
    allowPlaintext: z.boolean().default(false),
    tokens: z.array(tokenSchema).default([]),
  })
  .refine(({ listen, tls, allowPlaintext }) => tls ?? (allowPlaintext || isLoopback(listen)), {
    path: ['listen'],
    error: PLAINTEXT_REFUSED,
    when: whenWellFormed,
  });

const defaultsSchema = z.looseObject({ defaults: z.looseObject({}), switches: z.array(z.looseObject({})) });

/** Each key of `defaults` goes to every switch that does not have it. */
function applyDefaults(document: unknown): unknown {
  const parsed = defaultsSchema.safeParse(document);
  if (!parsed.success) return document;
  const { defaults, switches, ...rest } = parsed.data;
  return { ...rest, switches: switches.map((own) => ({ ...defaults, ...own })) };
}

export const configSchema = z.preprocess(
  applyDefaults,
  z.strictObject({
    stateFolder: path.default('jewel-state'),
    logLevel: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
    api: apiSchema.prefault({}),
    verdictLog: z.strictObject({ file: path, format: z.enum(['jsonl', 'csv']).default('jsonl') }).optional(),
    switches: z
      .array(switchSchema)
      .min(1)
      .max(MAX_SWITCHES)
      .refine((all) => isDistinct(all.map(({ id }) => id.toLowerCase())), {
        error: 'expected each id once',
        when: whenWellFormed,
      })
      .refine(
        (all) => isDistinct(all.map(({ address, deviceId }) => `${address} ${deviceId}`)),
        'expected each address once',
      ),
  }),
);

export type ConfigFile = z.output<typeof configSchema>;
export type SwitchFile = z.output<typeof switchSchema>;
