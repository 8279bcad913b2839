import type { Entry, Value } from '../bfrt/entries.js';
import type { Table } from '../bfrt/schema.js';
import { type Read, type SoftTable, type Undo, unsupported, type Write } from './table.js';

/** A table without a key, used through its default entry: a register's parameter, or the device's configuration. */
export class ValueTable implements SoftTable {
  values: Record<string, Value>;
  onChange = () => {};
  private readonly initial: Record<string, Value>;

  constructor(readonly spec: Table) {
    const integers = spec.data.filter(({ kind }) => kind === 'integer');
    const valueOf = (initial: unknown) => BigInt(Number.isInteger(initial) ? (initial as number) : 0);
    this.values = this.initial = Object.fromEntries(integers.map(({ name, initial }) => [name, valueOf(initial)]));
  }

  write({ type, entry }: Write): Undo {
    if (entry.key || (type !== 'MODIFY' && type !== 'DELETE')) throw unsupported(`this ${type} in ${this.spec.name}`);
    return this.set(type === 'DELETE' ? this.initial : { ...this.values, ...entry.data });
  }

  clear(): Undo {
    return this.set(this.initial);
  }

  read({ entry }: Read): Entry[] {
    if (entry?.key) throw unsupported(`a key in ${this.spec.name}`);
    return [{ data: this.values }];
  }

  private set(values: Record<string, Value>): Undo {
    const before = this.values;
    this.values = values;
    this.onChange();
    return () => void this.set(before);
  }
}
