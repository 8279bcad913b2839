import type { Entry, Value } from '../bfrt/entries.js';
import type { Table } from '../bfrt/schema.js';
import { invalid, PIPES, type Read, type SoftTable, type Undo, unsupported, type Write } from './table.js';

/** One field's cells in one pipe. */
export interface Cells {
  readonly length: number;
  [index: number]: number;
}

/** For each data field, its cells in each pipe. */
export type Storage = Record<string, Cells[]>;

function blankStorage({ data, size }: Table): Storage {
  return Object.fromEntries(
    data.map(({ name }) => [name, Array.from({ length: PIPES }, () => new Float64Array(size))]),
  );
}

/** A register or counter. Reads see the driver's copy, which only writes and syncs bring up to date. */
export class CellTable implements SoftTable {
  private readonly isCounter: boolean;
  private ownCopy?: Storage;

  /** `backing` is the data plane's memory, for the tables that it uses. */
  constructor(
    readonly spec: Table,
    private backing?: Storage,
  ) {
    this.isCounter = spec.type === 'Counter';
  }

  private get live(): Storage {
    return (this.backing ??= blankStorage(this.spec));
  }

  private get copy(): Storage {
    return (this.ownCopy ??= blankStorage(this.spec));
  }

  write({ type, entry, pipe }: Write): Undo {
    if (!entry.key || (type !== 'INSERT' && type !== 'MODIFY'))
      throw unsupported(`this ${type} in a ${this.spec.type}`);
    const index = this.indexOf(entry);
    const pipes = this.pipes(pipe);
    const { live, copy } = this;
    const before: number[] = [];
    const setEach = (valueOf: (name: string, target: number) => number) => {
      for (const { name } of this.spec.data)
        for (const target of pipes) live[name][target][index] = copy[name][target][index] = valueOf(name, target);
    };
    setEach((name, target) => {
      before.push(live[name][target][index]);
      // A count is read as the sum of its pipes.
      return this.isCounter && target !== pipes[0] ? 0 : Number(entry.data?.[name] ?? 0);
    });
    return () => setEach(() => before.shift()!);
  }

  clear(): Undo {
    this.sync();
    const before = this.copy;
    this.ownCopy = undefined;
    this.transfer(this.copy, this.live);
    return () => this.transfer((this.ownCopy = before), this.live);
  }

  sync(): void {
    this.transfer(this.live, this.copy);
  }

  read({ entry, pipe, fromHardware }: Read): Entry[] {
    if (entry && !entry.key) throw unsupported(`a default entry in a ${this.spec.type}`);
    const storage = fromHardware ? this.live : this.copy;
    const pipes = this.pipes(pipe);
    const indexes = entry ? [this.indexOf(entry)] : [...Array<number>(this.spec.size).keys()];
    return indexes.map((index) => {
      const data: Record<string, Value> = {};
      for (const { name } of this.spec.data) {
        const values = pipes.map((source) => BigInt(storage[name][source][index]));
        data[name] = this.isCounter ? values.reduce((sum, value) => sum + value) : values;
      }
      return { key: { [this.spec.keys[0].name]: BigInt(index) }, data };
    });
  }

  private transfer(from: Storage, to: Storage): void {
    for (const name in from) {
      for (const [pipe, source] of from[name].entries()) {
        const target = to[name][pipe];
        for (let index = 0; index < source.length; index++) target[index] = source[index];
      }
    }
  }

  private indexOf({ key }: Entry): number {
    const index = Number(key![this.spec.keys[0].name]);
    if (index >= this.spec.size) throw invalid(`index ${index} is outside ${this.spec.name}`);
    return index;
  }

  private pipes(pipe: number | undefined): number[] {
    if (pipe === undefined) return [...Array<number>(PIPES).keys()];
    if (pipe >= PIPES) throw invalid(`the switch has no pipe ${pipe}`);
    return [pipe];
  }
}
