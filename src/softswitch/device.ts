import type { Program } from '../bfrt/program.js';
import { Schema, type Table } from '../bfrt/schema.js';
import type { Update } from '../bfrt/updates.js';
import { ClassifierTables } from '../pipeline/classifier-tables.js';
import { inferenceSettings, settingsEntry } from '../pipeline/model-entries.js';
import { SETTINGS_TABLE } from '../pipeline/names.js';
import type { Envelope } from '../pipeline/profile.js';
import { CellTable, type Storage } from './cell-table.js';
import { DataPlane } from './data-plane.js';
import { describeProgram, formatInfo } from './describe.js';
import { MatchTable } from './match-table.js';
import { notFound, type SoftTable, unsupported } from './table.js';
import { ValueTable } from './value-table.js';

/** Jewel's program for a profile, without a binary: only the software switch can run it. */
export function softwareProgram(envelope: Envelope): Program {
  const pipeline = { profileName: 'pipe', context: Buffer.from('{}'), binary: Buffer.from('software switch') };
  return { name: 'jewel', info: formatInfo(describeProgram(envelope)), pipelines: [pipeline] };
}

/** The data plane's memory behind each of the classifier's registers and counters. */
function storageOf({ pipes, packets, bytes }: DataPlane): Record<string, Storage> {
  const each = (member: 'visits' | 'owners' | 'expiries' | 'remaining' | 'generations' | 'verdicts') =>
    pipes.map((slots) => slots[member]);
  const features = pipes[0].features.features.map(
    ({ name }, index) =>
      [`slots.features.${name}`, { f1: pipes.map((slots) => slots.features.registers[index]) }] as const,
  );
  const takeovers = pipes.map((slots) => ({
    length: 1,
    get 0() {
      return slots.takeovers;
    },
    set 0(count: number) {
      slots.takeovers = count;
    },
  }));
  return {
    'slots.visits': { f1: each('visits') },
    'slots.leases': { owner: each('owners'), expires: each('expiries') },
    'slots.progress': { remaining: each('remaining'), generation: each('generations') },
    'slots.features.arrivals': { f1: pipes.map((slots) => slots.features.arrivals) },
    ...Object.fromEntries(features),
    'slots.takeovers': { $COUNTER_SPEC_PKTS: takeovers },
    verdicts: { f1: each('verdicts') },
    'policy.traffic': { $COUNTER_SPEC_PKTS: packets, $COUNTER_SPEC_BYTES: bytes },
  };
}

export type ClassifyingDevice = SoftDevice & { classifier: ClassifierTables; plane: DataPlane };

/** A chip with one program loaded. Any program gets its tables; one with the classifier also gets a data plane. */
export class SoftDevice {
  readonly classifier?: ClassifierTables;
  readonly plane?: DataPlane;
  private readonly tables = new Map<string, SoftTable>();
  private readonly names: Map<number, string>;

  constructor(readonly schema: Schema) {
    this.names = new Map(schema.tables.map(({ id, name }) => [id, name]));
    const classifier = (this.classifier = ClassifierTables.in(schema));
    for (const spec of schema.tables) {
      if (spec.type === 'RegisterParam') this.tables.set(spec.name, new ValueTable(spec));
      if (spec.type !== 'MatchAction_Direct') continue;
      // bf-rt.json does not show a table's default action.
      const off = { bank: 0, traces: 0, generation: 0, ...inferenceSettings() };
      this.tables.set(
        spec.name,
        new MatchTable(spec, spec === classifier?.settings ? settingsEntry(off, classifier.envelope) : {}),
      );
    }
    const plane = (this.plane = classifier && new DataPlane(classifier, (name) => this.matchTable(name)));
    const storage = plane ? storageOf(plane) : {};
    const prefixLength = classifier ? classifier.settings.name.length - SETTINGS_TABLE.length : 0;
    for (const spec of schema.tables.filter(({ type }) => type === 'Register' || type === 'Counter')) {
      this.tables.set(spec.name, new CellTable(spec, storage[spec.name.slice(prefixLength)]));
    }
    if (!plane) return;
    const timeout = this.table(classifier.table('slots.timeout').name) as ValueTable;
    timeout.onChange = () => plane.pipes.forEach((slots) => (slots.timeoutTicks = Number(timeout.values.value)));
  }

  /** For use in process, without gRPC. */
  static forProfile(envelope: Envelope): ClassifyingDevice {
    return new SoftDevice(Schema.from(describeProgram(envelope), 'the profile')) as ClassifyingDevice;
  }

  table(name: string): SoftTable {
    const table = this.tables.get(name);
    if (!table) throw notFound(`the software switch does not serve ${name}`);
    return table;
  }

  tableWithId(id: number): SoftTable | undefined {
    const name = this.names.get(id);
    return name === undefined ? undefined : this.table(name);
  }

  matchTable(name: string): MatchTable {
    const table = this.table(name);
    if (!(table instanceof MatchTable)) throw unsupported(`this operation on ${name}`);
    return table;
  }

  /** Applies updates as a client would send them, less the checks of their encoding. */
  write(updates: Update[]): void {
    for (const update of updates) {
      const table = this.table(update.table.name);
      if (update.type === 'CLEAR') table.clear();
      else if (update.type === 'SYNC') this.sync(update.table);
      else if (update.type === 'NOTIFY_IDLE') this.matchTable(update.table.name).setIdleMode(update.intervalMs);
      else table.write(update);
    }
  }

  sync(spec: Table): void {
    const table = this.table(spec.name);
    if (table instanceof CellTable) table.sync();
  }
}
