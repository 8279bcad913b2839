// Ready rows as a dataset: the papers' authors' feature CSV, or what `jewel features` writes.
import { crc32 } from 'node:zlib';
import { InputError } from '../common/errors.js';
import { plainName } from '../common/names.js';
import { MODEL_LIMITS } from '../forest/model.js';
import { readFeatureRows, storedValue, type TimeUnit } from '../forest/rows.js';
import { ABSENT, type Feature, findFeature, isFlowFeature } from '../traffic/features.js';
import type { Dataset, Task } from './dataset.js';
import { toModel } from './forest.js';
import { findColumn, type Form, labelColumn, type LabelNames, UNLABELLED } from './labels/form.js';

export interface TableOptions {
  /** The features to read, once for each time shift. */
  featureSets: Feature[][];
  n?: number;
  timeUnit?: TimeUnit;
}

const MAX_ROWS = 5_000_000;
const COLUMNS = { flow: ['flowid', 'flow'], file: ['file'], position: ['packetcount', 'packet'], covers: ['covers'] };

function wholeNumber(cell: string, column: string, low: number, where: string): number {
  const value = cell === '' ? NaN : Number(cell);
  if (Number.isInteger(value) && value >= low && value < 2 ** 32) return value;
  throw new InputError(`${where}: ${column}: expected a whole number from ${low}, found "${cell}"`);
}

/** The columns that are no features: which flow a row belongs to, and what it stands for. */
class RowFacts {
  readonly flows = {
    label: [] as number[],
    packets: [] as number[],
    trace: [] as number[],
    connection: [] as number[],
  };
  /** For each row of the file, its flow or UNLABELLED. */
  readonly flow: number[] = [];
  readonly covers: number[] = [];
  /** The furthest that a row is into its flow, where the table tells. */
  lastPosition = 0;
  private readonly flowNumbers = new Map<string, number>();
  private readonly traces = new Map<string, number>();
  private readonly at: Record<keyof typeof COLUMNS | 'label', number>;

  constructor(
    columns: string[],
    private readonly names: LabelNames,
  ) {
    const [flow, file, position, covers] = Object.values(COLUMNS).map((aliases) => findColumn(columns, aliases));
    this.at = { flow, file, position, covers, label: labelColumn(columns) };
  }

  add(cells: string[], where: string): void {
    const { at, flows } = this;
    if (this.flow.length === MAX_ROWS) throw new InputError(`${where}: more than the limit of ${MAX_ROWS} rows`);
    const label = this.names.indexOf(cells[at.label], where);
    const covers = at.covers < 0 ? 1 : wholeNumber(cells[at.covers], 'covers', 1, where);
    const flow = label === UNLABELLED ? label : this.flowOf(cells[at.flow] || where, cells[at.file] ?? '', label);
    if (at.position >= 0)
      this.lastPosition = Math.max(this.lastPosition, wholeNumber(cells[at.position], 'packet', ABSENT, where));
    if (flow !== UNLABELLED) flows.packets[flow] += covers;
    this.flow.push(flow);
    this.covers.push(covers);
  }

  private flowOf(id: string, file: string, label: number): number {
    const { flowNumbers, flows, traces } = this;
    if (!traces.has(file)) traces.set(file, traces.size);
    const key = `${traces.get(file)} ${label} ${id}`;
    if (!flowNumbers.has(key)) {
      flowNumbers.set(key, flows.label.push(label) - 1);
      flows.packets.push(0);
      flows.trace.push(traces.get(file)!);
      // The other direction's id has the same words.
      flows.connection.push(crc32(id.split(/[ -]/).sort().join()));
    }
    return flowNumbers.get(key)!;
  }
}

function taskOf(list: string, mature: Uint8Array, stated: number, { n = stated }: TableOptions): Task {
  if (!mature.includes(1)) return { mode: 'packet' };
  if (n < 2 || n > MODEL_LIMITS.n)
    throw new InputError(`${list}: does not say at which packet its flow features were taken; give one --n`);
  if (stated > 0 && stated !== n)
    throw new InputError(`${list}: its flow features were taken at packet ${stated}, not ${n}`);
  return { mode: mature.includes(0) ? 'joint' : 'flow', n };
}

async function readValues(list: string, headings: string[], facts: RowFacts, { featureSets, timeUnit }: TableOptions) {
  const headingOf = ({ name }: Feature) => headings.find((heading) => findFeature(heading) === name);
  // The authors' times are in nanoseconds. Ours are in the units of one window, and give no other.
  const unitOf = (feature: Feature) =>
    timeUnit ?? (headingOf(feature)?.startsWith(plainName(feature.name)) ? undefined : 'ns');
  const features = featureSets
    .flatMap((set, at) => set.filter((feature) => at === 0 || (feature.window && unitOf(feature))))
    .filter(headingOf);
  const present = headings.map(findFeature).filter((name) => name !== undefined);
  const flowAt = present.findIndex(isFlowFeature);
  const valueAt = features.map(({ name }) => present.indexOf(name));
  const units = features.map(unitOf);
  // Only a mean depends on n, and none is read.
  const model = toModel([], [], { mode: 'packet' }, []);
  const columns = features.map(() => new Int32Array(facts.flow.length));
  const mature = new Uint8Array(facts.flow.length);
  let [read, kept] = [0, 0];
  await readFeatureRows(list, { names: present, features }, (values, where) => {
    if (facts.flow[read++] === UNLABELLED) return;
    features.forEach(
      (feature, at) => (columns[at][kept] = storedValue(values[valueAt[at]], feature, model, where, units[at])),
    );
    mature[kept++] = Number(flowAt >= 0 && values[flowAt] !== ABSENT);
  });
  return { features, columns: columns.map((column) => column.slice(0, kept)), mature: mature.slice(0, kept) };
}

export function featureTableForm(list: string, names: LabelNames, options: TableOptions): Form<Dataset> {
  return (headings) => {
    const facts = new RowFacts(headings, names);
    return {
      onRow: (cells, where) => facts.add(cells, where),
      async finish() {
        const values = await readValues(list, headings, facts, options);
        const { labels, moved } = names.sorted();
        const flows = {
          label: Uint8Array.from(facts.flows.label, (label) => moved[label]),
          packets: Uint32Array.from(facts.flows.packets),
          trace: Uint32Array.from(facts.flows.trace),
          connection: Uint32Array.from(facts.flows.connection),
          weight: new Float64Array(facts.flows.label.length).fill(1),
        };
        const labelled = (_: number, row: number) => facts.flow[row] !== UNLABELLED;
        const flow = Uint32Array.from(facts.flow.filter(labelled));
        const label = Uint8Array.from(flow, (own) => flows.label[own]);
        const ready = { ...values, flow, label, covers: Uint32Array.from(facts.covers.filter(labelled)) };
        return { labels, flows, source: { ready, task: taskOf(list, ready.mature, facts.lastPosition, options) } };
      },
    };
  };
}
