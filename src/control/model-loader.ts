import { isDeepStrictEqual } from 'node:util';
import type { BfrtClient } from '../bfrt/client.js';
import { RefusedError } from '../bfrt/errors.js';
import type { Table } from '../bfrt/schema.js';
import { updateBounds } from '../bfrt/updates.js';
import { TaskQueue } from '../common/queue.js';
import type { ClassifierTables } from '../pipeline/classifier-tables.js';
import { inferenceSettings, type Settings, settingsEntry, settingsFrom } from '../pipeline/model-entries.js';
import { modelTableNames } from '../pipeline/names.js';
import { SwitchError } from './errors.js';
import type { ModelPlanner } from './store/model-planner.js';
import type { StoredModel } from './store/model-store.js';

const GENERATIONS = 256;

/** The next swap deletes whatever is left. */
function ignoreRefusal(error: unknown): void {
  if (!(error instanceof RefusedError)) throw error;
}

export interface WantedModel {
  stored: StoredModel;
  classIds: number[];
}

/** The encoded updates that a table lacks. */
interface Gap {
  name: string;
  table: Table;
  updates: Buffer;
}

/** Puts models into a switch so that no packet sees part of one. */
export class ModelLoader {
  /** As this loader last left them. */
  private settings?: Settings;
  private leftBank?: number;
  /** One at a time, so that none keeps the switch or this thread busy for long. */
  private readonly reads = new TaskQueue();

  constructor(
    private readonly client: BfrtClient,
    private readonly classifier: ClassifierTables,
    private readonly planner: ModelPlanner,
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
      if (this.classifier.envelope.banks === 1) await this.flip(inferenceSettings());
      else bank = 1 - bank;
      await this.fill(wanted, bank);
    }
    await this.flip({ ...inferenceSettings(wanted.stored.model), bank, traces: Number(traces) });
  }

  /** Empties the bank that the last swap left, so that the next swap has only half the work. */
  async tidy(): Promise<void> {
    const bank = this.leftBank;
    this.leftBank = undefined;
    // A later flip that seemed to fail may have gone back to it.
    if (bank === undefined || bank === (await this.readSettings()).bank) return;
    await this.empty(bank).catch(ignoreRefusal);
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
    return (await Promise.all(this.gaps(wanted, bank))).every(({ updates }) => updates.length === 0);
  }

  /** While one table is written, the planner compares those after it and those that have been read back. */
  private async fill(wanted: WantedModel, bank: number): Promise<void> {
    const readBack: Promise<Gap>[] = [];
    for (const gap of this.gaps(wanted, bank)) {
      const { name, table, updates } = await gap;
      await this.client.writeEncoded(table, updates);
      // The server does not report a failure to reach the hardware.
      readBack.push(this.gap(name, wanted, bank, true));
    }
    const wrong = (await Promise.all(readBack)).find(({ updates }) => updates.length > 0);
    if (!wrong) return;
    // Or the driver's copy would pass for right at the next attempt.
    await this.empty(bank);
    const count = updateBounds(wrong.updates).length - 1;
    throw new SwitchError(`${count} entries of ${wrong.table.name} did not reach the hardware`);
  }

  private async empty(bank: number): Promise<void> {
    for (const { table, updates } of await Promise.all(this.gaps(undefined, bank)))
      await this.client.writeEncoded(table, updates);
  }

  private gaps(wanted: WantedModel | undefined, bank: number): Promise<Gap>[] {
    return modelTableNames(this.classifier.envelope).map((name) => this.gap(name, wanted, bank));
  }

  private gap(name: string, wanted: WantedModel | undefined, bank: number, fromHardware = false): Promise<Gap> {
    const { client, classifier, planner } = this;
    const table = classifier.table(name);
    const placement = { envelope: classifier.envelope, bank, classIds: wanted?.classIds ?? [] };
    const gap = this.reads
      .run(() => client.readEncoded(table, { fromHardware }))
      .then((response) =>
        planner.missing(wanted?.stored, { name, table, placement, deviceId: client.deviceId, response }),
      )
      .then((updates) => ({ name, table, updates }));
    // After one failure, nobody awaits the other gaps.
    gap.catch(() => {});
    return gap;
  }
}
