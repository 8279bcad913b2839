import { z } from 'zod';
import { type ManagedSwitch, SWITCH_STATES } from '../control/managed-switch.js';
import { PATHS } from '../pipeline/names.js';

export const switchSchema = z.object({
  id: z.string(),
  address: z.string(),
  state: z.enum(SWITCH_STATES),
  problems: z.array(z.string()),
  model: z.string().nullable(),
  previousModel: z.string().nullable(),
  program: z
    .object({
      name: z.string(),
      digest: z.string(),
      banks: z.int(),
      trees: z.int(),
      leaves: z.int(),
      slots: z.int(),
      features: z.array(z.string()),
    })
    .nullable()
    .describe('Null while the switch is not connected.'),
  flowRules: z.array(z.object({ family: z.enum(['ipv4', 'ipv6']), used: z.int(), capacity: z.int() })),
  traffic: z
    .array(z.object({ class: z.string(), path: z.enum(PATHS), packets: z.number(), bytes: z.number() }))
    .describe('Since the daemon started. The class is empty for packets without one.'),
  countedAtMs: z.number().describe('When the traffic was read from the switch, in milliseconds since 1970.'),
  drift: z.number().nullable(),
});

export function viewSwitch({ record, condition, reconciler }: ManagedSwitch): z.output<typeof switchSchema> {
  const { config, state, recorder } = record;
  const view = {
    id: config.id,
    address: config.address,
    ...condition,
    model: state.active ?? null,
    previousModel: state.previous ?? null,
    traffic: [...recorder.traffic.values()].filter(({ packets }) => packets > 0),
    countedAtMs: recorder.countedAtMs,
    drift: recorder.drift?.distance() ?? null,
  };
  if (!reconciler) return { ...view, program: null, flowRules: [] };
  const { program, classifier, rules } = reconciler.session;
  const { banks, trees, leaves, slots, features, tcpFlags, rules: sizes } = classifier.envelope;
  const names = [...features.map(({ name }) => name), ...(tcpFlags ? ['tcp_flags'] : [])];
  return {
    ...view,
    program: { ...program, banks, trees, leaves, slots, features: names },
    flowRules: classifier.families.map((family) => ({
      family: `ipv${family}`,
      used: rules.book.held[family],
      capacity: sizes[`ipv${family}`],
    })),
  };
}
