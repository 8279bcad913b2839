import { isDeepStrictEqual } from 'node:util';
import type { BfrtClient } from '../bfrt/client.js';
import type { Entry } from '../bfrt/entries.js';
import { RefusedError } from '../bfrt/errors.js';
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
import { modelTableNames } from '../pipeline/names.js';
import { SwitchError } from './errors.js';

const GENERATIONS = 256;

/** The next swap deletes whatever is left. */
function ignoreRefusal(error: unknown): void {
  if (!(error instanceof RefusedError)) throw error;
}

export interface WantedModel {
  code: ForestCode;
  classIds: number[];
}

/** Puts models into a switch so that no packet sees part of one. */
export class ModelLoader {
  /** As this loader last left them. */
  private settings?: Settings;
  private leftBank?: number;

  constructor(
    private readonly client: BfrtClient,
    private readonly classifier: ClassifierTables,
  ) {}

  /** Whether the switch still has the settings that this loader left. */
  async isUndisturbed(): Promise<boolean> {
    const found = await this.readSettings();
    return !this.settings || isDeepStrictEqual(found, this.settings);
  }

  private async readSettings(): Promise<Settings> {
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

  /** Empties the bank that the last swap left, so that the next swap has only half the work. */
  async tidy(): Promise<void> {
    const bank = this.leftBank;
    this.leftBank = undefined;
    // A later flip that seemed to fail may have gone back to it.
    if (bank === undefined || bank === (await this.readSettings()).bank) return;
    for (const name of modelTableNames(this.classifier.envelope))
      await this.empty(this.classifier.table(name), bank).catch(ignoreRefusal);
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
    if (next.bank !== before.bank) this.leftBank = before.bank;
  }

  private async holds(wanted: WantedModel, bank: number): Promise<boolean> {
    for (const [table, entries] of this.tables(wanted, bank))
      if ((await this.missing(table, entries, bank)).length > 0) return false;
    return true;
  }

  private async fill(wanted: WantedModel, bank: number): Promise<void> {
    // Each table is read back while the next is written.
    let verified = Promise.resolve();
    for (const [table, entries] of this.tables(wanted, bank)) {
      const written = this.missing(table, entries, bank).then((updates) => this.client.write(updates));
      // Nothing may still be under way when a failure is reported.
      await Promise.allSettled([written, verified]);
      await Promise.all([written, verified]);
      verified = this.verify(table, entries, bank);
    }
    await verified;
  }

  /** The server does not report a failure to reach the hardware. */
  private async verify(table: Table, entries: Entry[], bank: number): Promise<void> {
    const wrong = await this.missing(table, entries, bank, true);
    if (wrong.length === 0) return;
    // Or the driver's copy would pass for right at the next attempt.
    await this.empty(table, bank);
    throw new SwitchError(`${wrong.length} entries of ${table.name} did not reach the hardware`);
  }

  private async empty(table: Table, bank: number): Promise<void> {
    await this.client.write(await this.missing(table, [], bank));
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
