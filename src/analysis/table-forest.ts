import { majority } from '../common/majority.js';
import type { Model } from '../forest/model.js';
import { treePrecedence } from '../forest/predict.js';
import { fitProfile } from '../pipeline/fit.js';
import { codeForest } from '../pipeline/forest-code.js';
import { modelEntries } from '../pipeline/model-entries.js';
import type { Envelope } from '../pipeline/profile.js';
import { ForestTables } from '../softswitch/forest-tables.js';
import { ABSENT, type FeatureName, FLAG_MASKS, isFlag, storedAs } from '../traffic/features.js';

/** Class ids start at 1, as 0 means no class. */
export const classIdsOf = ({ labels }: Model) => labels.map((_, label) => label + 1);

/** Classifies feature rows as a switch would: from the model's table entries alone. */
export class TableForest {
  private readonly tables: ForestTables;
  private readonly precedence: number[];
  /** For each table, the row's column that feeds it, and how many finer bits of a time it keeps. */
  private readonly inputs: { column: number; finerBits: number }[];
  private readonly flags: { column: number; mask: number }[];

  /** The model must fit `envelope`, which by default is made for it. */
  constructor(model: Model, envelope?: Envelope, bank = 0) {
    const code = codeForest(model);
    envelope ??= fitProfile(code);
    const entries = new Map(modelEntries(code, { envelope, bank, classIds: classIdsOf(model) }));
    this.tables = new ForestTables(envelope, (table) => entries.get(table)!);
    this.precedence = treePrecedence(model);
    const names = model.features.map(({ name }) => name);
    // A total is exact, where a mean may have been rounded.
    const columnOf = (name: FeatureName) => (names.includes(name) ? names : names.map(storedAs)).indexOf(name);
    this.inputs = envelope.features.map(({ name, window }) => {
      const column = columnOf(name);
      return { column, finerBits: (model.features[column]?.window?.low ?? 0) - (window?.low ?? 0) };
    });
    this.flags = names.flatMap((name, column) => (isFlag(name) ? { column, mask: FLAG_MASKS[name] } : []));
  }

  /** `stored` has what the switch would hold for each of the model's features. `votes` are in the model's tree order. */
  classify(stored: readonly number[]): { label: number; votes: number[] } {
    const values = this.inputs.map(({ column, finerBits }) =>
      column < 0 || stored[column] === ABSENT ? ABSENT : stored[column] << finerBits,
    );
    const tcpFlags = this.flags.reduce((flags, { column, mask }) => (stored[column] ? flags | mask : flags), 0);
    const cast = this.tables.votes(values, tcpFlags);
    const votes = this.precedence.map((_, tree) => cast[this.precedence.indexOf(tree)] - 1);
    return { label: majority(cast) - 1, votes };
  }
}
