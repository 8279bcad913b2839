import { status } from '@grpc/grpc-js';
import { InputError } from '../common/errors.js';
import type { BfrtClient } from './client.js';
import type { Entry, Value } from './entries.js';
import { RefusedError } from './errors.js';
import type { Schema } from './schema.js';
import type { EntryUpdate } from './updates.js';

export const SPEEDS = ['1G', '10G', '25G', '40G', '50G', '100G', '200G', '400G'] as const;
export const FECS = ['none', 'fc', 'rs'] as const;
export const NEGOTIATIONS = ['default', 'on', 'off'] as const;

/** A front-panel name such as `1/0`, or a device port number for ports that have none. */
export type PortName = string | number;

export interface PortSettings {
  name: PortName;
  speed: (typeof SPEEDS)[number];
  fec: (typeof FECS)[number];
  autoNegotiation?: (typeof NEGOTIATIONS)[number];
}

type PortChange = EntryUpdate & { port: PortSettings };

const NEGOTIATION_NAMES = { default: 'PM_AN_DEFAULT', on: 'PM_AN_FORCE_ENABLE', off: 'PM_AN_FORCE_DISABLE' };
/** The server has two names for each kind of FEC. */
const SYNONYMS = new Map<Value | undefined, string>([
  ['BF_FEC_TYP_REED_SOLOMON', 'BF_FEC_TYP_RS'],
  ['BF_FEC_TYP_FIRECODE', 'BF_FEC_TYP_FC'],
]);

/** A switch's ports, by the names on its front panel. */
export class Ports {
  private readonly numbers = new Map<string, bigint>();

  constructor(
    private readonly client: BfrtClient,
    private readonly device: Schema,
  ) {}

  async devicePort(name: PortName): Promise<bigint> {
    if (typeof name === 'number') return BigInt(name);
    if (!this.numbers.has(name)) {
      try {
        const [entry] = await this.client.read(this.device.table('$PORT_STR_INFO'), {
          only: [{ key: { $PORT_NAME: name } }],
        });
        this.numbers.set(name, entry.data?.$DEV_PORT as bigint);
      } catch (error) {
        const unknown =
          error instanceof RefusedError && [status.INVALID_ARGUMENT, status.NOT_FOUND].includes(error.code);
        throw unknown ? new InputError(`the switch has no port ${name}`) : error;
      }
    }
    return this.numbers.get(name)!;
  }

  /** The updates that bring up these ports. Writing even an unchanged speed flaps a link, so they hold only what differs. */
  async plan(wanted: PortSettings[]): Promise<PortChange[]> {
    if (wanted.length === 0) return [];
    const table = this.device.table('$PORT');
    const present = new Map((await this.client.read(table)).map(({ key, data }) => [key?.$DEV_PORT, data]));
    const updates: PortChange[] = [];
    for (const port of wanted) {
      const { name, speed, fec, autoNegotiation } = port;
      const key = { $DEV_PORT: await this.devicePort(name) };
      const data: Entry['data'] = {
        $SPEED: `BF_SPEED_${speed}`,
        $FEC: `BF_FEC_TYP_${fec.toUpperCase()}`,
        $PORT_ENABLE: true,
      };
      if (autoNegotiation) data.$AUTO_NEGOTIATION = NEGOTIATION_NAMES[autoNegotiation];
      const current = present.get(key.$DEV_PORT);
      const changes = Object.entries(data).filter(
        ([field, value]) => (SYNONYMS.get(current?.[field]) ?? current?.[field]) !== value,
      );
      if (changes.length > 0)
        updates.push({
          port,
          type: current ? 'MODIFY' : 'INSERT',
          table,
          entry: { key, data: Object.fromEntries(changes) },
        });
    }
    return updates;
  }

  /** Tries each port. The server explains a refusal only in its own log, so the error says what was asked. */
  async bringUp(wanted: PortSettings[]): Promise<void> {
    const refused: string[] = [];
    for (const change of await this.plan(wanted)) {
      await this.client.write([change]).catch((error) => {
        if (!(error instanceof RefusedError)) throw error;
        refused.push(`${change.port.name} at ${change.port.speed} with FEC ${change.port.fec} (${status[error.code]})`);
      });
    }
    if (refused.length > 0) throw new InputError(`the switch refused ${refused.join(', ')}; its log has the reason`);
  }
}
