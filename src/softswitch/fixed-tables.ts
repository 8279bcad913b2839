// The tables that a Tofino has whatever its program: ports, their names, and the device's configuration.
import type { Entry, Value } from '../bfrt/entries.js';
import type { InfoJson, Schema, Table } from '../bfrt/schema.js';
import type { Chip } from '../pipeline/profile.js';
import { invalid, notFound, PIPES, type Read, type SoftTable, type Undo, unsupported, type Write } from './table.js';
import { ValueTable } from './value-table.js';

const CONNECTORS = 32;
const CHANNELS = 4;
const CPU_PORT = 320;

/** The FECs that each speed allows, and the channels that it takes. */
const SPEEDS: Record<string, { fecs: string[]; lanes: number } | undefined> = {
  BF_SPEED_1G: { fecs: ['NONE'], lanes: 1 },
  BF_SPEED_10G: { fecs: ['NONE', 'FIRECODE'], lanes: 1 },
  BF_SPEED_25G: { fecs: ['NONE', 'FIRECODE', 'REED_SOLOMON'], lanes: 1 },
  BF_SPEED_40G: { fecs: ['NONE', 'FIRECODE'], lanes: 4 },
  BF_SPEED_50G: { fecs: ['NONE', 'FIRECODE', 'REED_SOLOMON'], lanes: 2 },
  BF_SPEED_100G: { fecs: ['NONE', 'REED_SOLOMON'], lanes: 4 },
};
const LONG_FEC_NAMES = new Map<Value, string>([
  ['BF_FEC_TYP_RS', 'BF_FEC_TYP_REED_SOLOMON'],
  ['BF_FEC_TYP_FC', 'BF_FEC_TYP_FIRECODE'],
]);

/** Eight connectors in each pipe. Real boards are wired less tidily, so clients must ask. */
const FRONT_PANEL = new Map(
  Array.from({ length: CONNECTORS * CHANNELS }, (_, index) => {
    const [connector, channel] = [Math.floor(index / CHANNELS), index % CHANNELS];
    return [`${connector + 1}/${channel}`, BigInt(((connector >> 3) << 7) + (connector % 8) * 8 + channel)];
  }),
);

export function describeFixedTables(chip: Chip): InfoJson {
  const uint32 = (initial?: number) => ({ type: 'uint32', default_value: initial });
  const choice = (prefix: string, names: string[]) => ({ type: 'string', choices: names.map((name) => prefix + name) });
  const key = (id: number, name: string, type: string) => ({
    id,
    name,
    mandatory: true,
    match_type: 'Exact',
    type: { type },
  });
  const field = (id: number, name: string, type: { type: string }, readOnly = false) => ({
    mandatory: false,
    read_only: readOnly,
    singleton: { id, name, type },
  });
  const common = { size: 256, annotations: [], attributes: [], supported_operations: [] };
  const devicePort = [field(1, '$DEV_PORT', uint32(), true)];
  const port = [
    field(1, '$SPEED', choice('', Object.keys(SPEEDS))),
    field(2, '$FEC', choice('BF_FEC_TYP_', ['NONE', 'FIRECODE', 'REED_SOLOMON', 'FC', 'RS'])),
    field(4, '$PORT_ENABLE', { type: 'bool' }),
    field(5, '$AUTO_NEGOTIATION', choice('PM_AN_', ['DEFAULT', 'FORCE_ENABLE', 'FORCE_DISABLE'])),
    field(25, '$PORT_UP', { type: 'bool' }, true),
    field(26, '$PORT_NAME', { type: 'string' }, true),
  ];
  const configuration = [
    field(2, 'num_pipes', uint32(PIPES), true),
    field(6, 'pcie_cpu_port', uint32(CPU_PORT), true),
    field(14, 'flow_learn_timeout_usec', uint32(500)),
  ];
  const handle = [key(1, '$CONN_ID', 'uint32'), key(2, '$CHNL_ID', 'uint32')];
  return {
    tables: [
      {
        ...common,
        id: 0xff010001,
        name: '$PORT',
        table_type: 'PortConfigure',
        key: [key(1, '$DEV_PORT', 'uint32')],
        data: port,
      },
      { ...common, id: 0xff010003, name: '$PORT_HDL_INFO', table_type: 'PortHdlInfo', key: handle, data: devicePort },
      {
        ...common,
        id: 0xff010005,
        name: '$PORT_STR_INFO',
        table_type: 'PortStrInfo',
        key: [key(1, '$PORT_NAME', 'string')],
        data: devicePort,
      },
      {
        ...common,
        id: 0xff060001,
        name: `tf${chip === 'tofino' ? 1 : 2}.dev.device_configuration`,
        table_type: 'DevConfigure',
        size: 1,
        key: [],
        data: configuration,
      },
    ],
  };
}

/** An enabled port is up at once. Port changes are never rolled back. */
export class PortTable implements SoftTable {
  /** How often a link went down because its speed was written. */
  flaps = 0;
  private readonly ports = new Map<bigint, Record<string, Value>>();

  constructor(readonly spec: Table) {}

  write({ type, entry }: Write): Undo {
    const number = entry.key?.$DEV_PORT as bigint;
    const before = this.ports.get(number);
    const data = { ...entry.data };
    if (data.$FEC) data.$FEC = LONG_FEC_NAMES.get(data.$FEC) ?? data.$FEC;
    if (!before && (type === 'MODIFY' || type === 'DELETE')) throw invalid(`port ${number} has not been added`);
    if (type === 'INSERT' && !(data.$SPEED && data.$FEC)) throw invalid('a new port needs $SPEED and $FEC');
    if (type === 'DELETE') {
      this.ports.delete(number);
    } else {
      const kept = before && type === 'INSERT' ? { $SPEED: before.$SPEED, $FEC: before.$FEC } : undefined;
      this.set(number, { $PORT_ENABLE: false, $AUTO_NEGOTIATION: 'PM_AN_DEFAULT', ...before, ...data, ...kept });
      if (before && !kept && data.$SPEED) this.flaps++;
    }
    return () => {};
  }

  clear(): Undo {
    this.ports.clear();
    return () => {};
  }

  read({ entry }: Read): Entry[] {
    const numbers = entry ? [entry.key?.$DEV_PORT as bigint] : [...this.ports.keys()];
    return numbers.map((number) => {
      if (!this.ports.has(number)) throw notFound(`port ${number} has not been added`);
      return { key: { $DEV_PORT: number }, data: this.ports.get(number) };
    });
  }

  private set(number: bigint, data: Record<string, Value>): void {
    const name = [...FRONT_PANEL].find(([, candidate]) => candidate === number)?.[0];
    const speed = SPEEDS[String(data.$SPEED)];
    const allowed =
      speed?.fecs.includes(String(data.$FEC).replace('BF_FEC_TYP_', '')) && Number(number) % speed.lanes === 0;
    // The real server is as terse, and explains itself only in its log.
    if (!name || !allowed) throw invalid('Invalid arguments');
    this.ports.set(number, { ...data, $PORT_NAME: name, $PORT_UP: data.$PORT_ENABLE });
  }
}

class PortNameTable implements SoftTable {
  constructor(readonly spec: Table) {}

  write(): Undo {
    throw unsupported(`writing ${this.spec.name}`);
  }

  clear(): Undo {
    return this.write();
  }

  read({ entry, fromHardware }: Read): Entry[] {
    if (fromHardware || !entry?.key) throw unsupported(`this read of ${this.spec.name}`);
    const name = (Object.values(entry.key) as (string | bigint)[]).join('/');
    const number = FRONT_PANEL.get(name);
    if (number === undefined) throw invalid(`no port ${name}`);
    return [{ key: entry.key, data: { $DEV_PORT: number } }];
  }
}

export function fixedTables(schema: Schema): SoftTable[] {
  return schema.tables.map((spec) => {
    if (spec.type === 'PortConfigure') return new PortTable(spec);
    return spec.type === 'DevConfigure' ? new ValueTable(spec) : new PortNameTable(spec);
  });
}
