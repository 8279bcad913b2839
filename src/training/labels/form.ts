// What the forms of labels share.
import type { RowHandler } from '../../common/csv.js';
import { validate } from '../../common/documents.js';
import { InputError } from '../../common/errors.js';
import { labelSchema, MODEL_LIMITS } from '../../forest/model.js';
import type { Frame } from '../../traffic/frame.js';
import type { Packet } from '../../traffic/packet.js';

export const UNLABELLED = -1;

/** An index into the labels, or UNLABELLED. `packet` has parsed `frame` as part of a flow. */
export type LabelOf = (frame: Frame, packet: Packet) => number;

/** Takes a table's rows, if its header is of this form. */
export type Form<Result> = (columns: string[]) => { onRow: RowHandler; finish(): Result | Promise<Result> } | undefined;

const NO_BREAK_SPACE = '\u00A0';
const LABEL_COLUMNS = [
  'label',
  'labels',
  'class',
  'classname',
  'category',
  'device',
  'devicename',
  'listofdevices',
  'application',
  'app',
  'name',
];

/** The column with the earliest of `names`, or -1. */
export function findColumn(columns: string[], names: readonly string[]): number {
  return columns.indexOf(names.find((name) => columns.includes(name)) ?? '\0');
}

export function labelColumn(columns: string[]): number {
  return findColumn(columns, LABEL_COLUMNS);
}

/** Numbers labels as they come. */
export class LabelNames {
  readonly names: string[] = [];
  private readonly known = new Map<string, number>();
  private readonly ignored: Set<string>;
  private readonly met = new Set<string>();

  constructor(ignored: readonly string[] = []) {
    this.ignored = new Set(ignored.map((label) => label.normalize('NFC')));
  }

  indexOf(text: string, where: string): number {
    let index = this.known.get(text);
    if (index === undefined) this.known.set(text, (index = this.add(text, where)));
    return index;
  }

  /** The labels to ignore that never came: probably misspelt. */
  get unmet(): string[] {
    return [...this.ignored].filter((label) => !this.met.has(label));
  }

  /** The names in an order that does not depend on the rows', and where each index went. */
  sorted(): { labels: string[]; moved: number[] } {
    const labels = this.names.toSorted();
    return { labels, moved: this.names.map((name) => labels.indexOf(name)) };
  }

  private add(text: string, where: string): number {
    if (!text) throw new InputError(`${where}: expected a label`);
    const name = validate(labelSchema, text.replaceAll(NO_BREAK_SPACE, ' '), `${where}: label`);
    this.met.add(name);
    if (this.ignored.has(name)) return UNLABELLED;
    if (this.names.includes(name)) return this.names.indexOf(name);
    if (this.names.length === MODEL_LIMITS.labels)
      throw new InputError(`${where}: more than the limit of ${MODEL_LIMITS.labels} different labels`);
    return this.names.push(name) - 1;
  }
}
