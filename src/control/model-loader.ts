import { isDeepStrictEqual } from 'node:util';
import type { BfrtClient } from '../bfrt/client.js';
import type { Entry } from '../bfrt/entries.js';
import type { Table } from '../bfrt/schema.js';
import { difference, type Update } from '../bfrt/updates.js';
import type { ClassifierTables } from '../pipeline/classifier-tables.js';
import type { ForestCode } from '../pipeline/forest-code.js';
import {
  inferenceSettings,
  modelEntries,
  type Settings,
  settingsEntry,
  settingsFrom,
} from '../pipeline/model-entries.js';
import { SwitchError } from './errors.js';

const GENERATIONS = 256;

export interface WantedModel {
  code: ForestCode;
  classIds: number[];
}

/** Puts models into a switch so that no packet sees part of one. */
export class ModelLoader {
  /** As this loader last left them. */
  settings?: Settings;

  constructor(
    private readonly client: BfrtClient,
    private readonly classifier: ClassifierTables,
  ) {}

  async readSettings(): Promise<Settings> {
    return settingsFrom(await this.client.readDefault(this.classifier.settings));
  }

  /** Stops inference. Forwarding, rules and stored verdicts carry on. */
  async pause(): Promise<void> {
    this.settings = await this.readSettings();
    await this.flip(inferenceSettings());
  }

  /** `mayBeLoaded` has it look first whether the active bank holds the model already. */
  async load(wanted: WantedModel, traces: boolean, mayBeLoaded: boolean): Promise<void> {
    this.settings = await this.readSettings();
    let { bank } = this.settings;
    if (!mayBeLoaded || !(await this.holds(wanted, bank))) {
      if (this.classifier.envelope.banks === 1) await this.pause();
      else bank = 1 - bank;
      await this.fill(wanted, bank);
    }
    await this.flip({ ...inferenceSettings(wanted.code.model), bank, traces: Number(traces) });
  }

  /** The one write that packets notice. If n or the mode changes, unfinished flows start again. */
  private async flip(changes: Partial<Settings>): Promise<void> {
    const before = this.settings!;
    const next = { ...before, ...changes };
    if (isDeepStrictEqual(next, before)) return;
    if (next.countdown !== before.countdown || next.tracks !== before.tracks || next.guesses !== before.guesses) {
      next.generation = (before.generation + 1) % GENERATIONS;
    }
    const { settings: table, envelope } = this.classifier;
    await this.client.write([{ type: 'MODIFY', table, entry: settingsEntry(next, envelope) }]);
    this.settings = next;
  }

  private async holds(wanted: WantedModel, bank: number): Promise<boolean> {
    for (const [table, entries] of this.tables(wanted, bank))
      if ((await this.missing(table, entries, bank)).length > 0) return false;
    return true;
  }

  private async fill(wanted: WantedModel, bank: number): Promise<void> {
    for (const [table, entries] of this.tables(wanted, bank)) {
      await this.client.write(await this.missing(table, entries, bank));
      // The server does not report a failure to reach the hardware.
      const wrong = await this.missing(table, entries, bank, true);
      if (wrong.length === 0) continue;
      // Or the driver's copy would pass for right at the next attempt.
      await this.client.write((await this.read(table, bank)).map((entry) => ({ type: 'DELETE', table, entry })));
      throw new SwitchError(`${wrong.length} entries of ${table.name} did not reach the hardware`);
    }
  }

  private *tables({ code, classIds }: WantedModel, bank: number): Generator<[Table, Entry[]]> {
    const { envelope } = this.classifier;
    for (const [name, entries] of modelEntries(code, { envelope, bank, classIds }))
      yield [this.classifier.table(name), entries];
  }

  /** The updates that a table's bank lacks. Deletes come first, to make room. */
  private async missing(table: Table, entries: Entry[], bank: number, fromHardware = false): Promise<Update[]> {
    const { deletes, writes } = await difference(table, await this.read(table, bank, fromHardware), entries);
    return [...deletes, ...writes];
  }

  private read(table: Table, bank: number, fromHardware = false): Promise<Entry[]> {
    return this.client.read(table, {
      fromHardware,
      where: this.classifier.envelope.banks === 2 ? ['bank', bank] : undefined,
    });
  }
}
