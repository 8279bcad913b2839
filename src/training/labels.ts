// Every way of saying which packet is of which class, read into one shape.
import { readTable } from '../common/csv.js';
import { InputError } from '../common/errors.js';
import { plainName } from '../common/names.js';
import type { Warn } from '../traffic/capture.js';
import { findFeature } from '../traffic/features.js';
import { addressForm } from './labels/addresses.js';
import { connectionForm } from './labels/connections.js';
import { capturesAt, classFolders, fileListForm, isFolder, type LabelledFile } from './labels/files.js';
import { type Form, labelColumn, LabelNames, type LabelOf, UNLABELLED } from './labels/form.js';

export { UNLABELLED };

export interface LabelledCapture {
  path: string;
  labelOf: LabelOf;
}

/** Captures through which flows run on. Flow state restarts with each trace. */
export type Trace = LabelledCapture[];

export interface LabelledCaptures {
  /** Sorted. */
  labels: string[];
  traces: Trace[];
}

export interface LabelOptions {
  /** The files or folders that a table of addresses or 5-tuples labels. */
  captures?: string[];
  /** The captures, in their order, are pieces of one recording. */
  oneTrace?: boolean;
  /** Labels to treat as if they were not listed. */
  ignoreLabel?: string[];
}

const HEADERS = 'the columns file,label; or address,label; or src_ip,dst_ip,src_port,dst_port,protocol,label';
const MIN_FEATURE_COLUMNS = 3;

function andThen<From, To>(form: Form<From>, next: (result: From) => To): Form<To> {
  return (columns) => {
    const reader = form(columns);
    return reader && { onRow: reader.onRow, finish: async () => next(await reader.finish()) };
  };
}

function warnOfSpelling(list: string, names: LabelNames, warn: Warn): void {
  for (const label of names.unmet) warn(`${list}: has no label "${label}" to ignore`);
  for (const label of names.names) {
    const twin = names.names.find((other) => plainName(other) === plainName(label));
    if (twin !== label && plainName(label)) warn(`${list}: "${twin}" and "${label}" count as two classes`);
  }
}

/** Like `readLabels`, but a table of ready feature rows goes to `featureRows`. */
export async function readLabelsOr<Rows>(
  list: string,
  options: LabelOptions,
  warn: Warn,
  featureRows: (names: LabelNames) => Form<Rows>,
): Promise<LabelledCaptures | Rows> {
  const names = new LabelNames(options.ignoreLabel);
  const assemble = (captures: (moved: number[]) => LabelledCapture[]): LabelledCaptures => {
    const { labels, moved } = names.sorted();
    if (labels.length === 0) throw new InputError(`${list}: expected at least one labelled row`);
    const all = captures(moved);
    return { labels, traces: options.oneTrace ? [all] : all.map((capture) => [capture]) };
  };
  const byFile = (files: LabelledFile[]) => {
    if (options.captures) throw new InputError(`${list}: names its own captures; leave out --captures`);
    return assemble((moved) => files.map(({ path, label }) => ({ path, labelOf: () => moved[label] })));
  };
  const byPacket = (find: LabelOf) => {
    const paths = options.captures?.flatMap(capturesAt);
    if (!paths) throw new InputError(`${list}: labels addresses or 5-tuples; name their captures with --captures`);
    return assemble((moved) => {
      const labelOf: LabelOf = (frame, packet) => {
        const label = find(frame, packet);
        return label === UNLABELLED ? label : moved[label];
      };
      return [...new Set(paths)].map((path) => ({ path, labelOf }));
    });
  };

  const forms: Form<LabelledCaptures | Rows>[] = [
    andThen(connectionForm(list, names, warn), byPacket),
    (columns) =>
      labelColumn(columns) >= 0 && columns.filter(findFeature).length >= MIN_FEATURE_COLUMNS
        ? featureRows(names)(columns)
        : undefined,
    andThen(fileListForm(list, names), byFile),
    andThen(addressForm(names), byPacket),
  ];
  let reader: ReturnType<(typeof forms)[number]>;
  const recognise = (columns: string[]) => forms.find((form) => (reader = form(columns))) && reader?.onRow;
  const result = isFolder(list)
    ? byFile(classFolders(list, names))
    : await readTable(list, HEADERS, recognise).then(() => reader!.finish());
  warnOfSpelling(list, names, warn);
  return result;
}

/** `list` is a folder with a folder for each class, or a table of files, addresses or 5-tuples. */
export function readLabels(list: string, options: LabelOptions, warn: Warn): Promise<LabelledCaptures> {
  return readLabelsOr<never>(list, options, warn, () => () => {
    throw new InputError(`${list}: holds feature rows; this needs captures, such as a table of file,label`);
  });
}
