// The data plane's views of the tables that match on a packet's 5-tuple.
import { type Entry, type KeyValue, prefixMask } from '../bfrt/entries.js';
import { keyOfRule } from '../pipeline/flow-entries.js';
import { NO_CLASS } from '../pipeline/names.js';
import { FlowIndex, NOT_FOUND } from '../traffic/flow-index.js';
import { type Family, FlowKey, KEY_LAYOUT } from '../traffic/flow-key.js';
import { byPriority } from './forest-tables.js';
import type { MatchTable, Stored } from './match-table.js';

/** The flow rules of both families. */
export class RuleLookup {
  private readonly index = new FlowIndex();
  private readonly rules: Stored[] = [];
  private readonly classes: number[] = [];
  private readonly scratch = new FlowKey();

  follow(table: MatchTable, family: Family): void {
    table.onChange = (before, after) => {
      const changed = after ?? before;
      if (!changed) return;
      const key = keyOfRule(changed.entry, family, this.scratch);
      const flow = before ? this.index.find(key) : this.index.add(key);
      if (!after) return this.index.remove(flow);
      this.rules[flow] = after;
      this.classes[flow] = Number(after.entry.data!.class);
    };
  }

  /** The class of the flow's rule, whose idle time starts again. */
  hit(key: FlowKey): number {
    const flow = this.index.find(key);
    if (flow === NOT_FOUND) return NO_CLASS;
    this.rules[flow].hit = true;
    return this.classes[flow];
  }
}

interface Pattern {
  value: Int32Array;
  mask: Int32Array;
  entry: Entry;
}

/** A ternary or longest-prefix table over some fields of the 5-tuple. */
export class PatternLookup {
  private patterns?: Pattern[];

  constructor(
    private readonly table: MatchTable,
    private readonly family: Family,
  ) {
    table.onChange = () => (this.patterns = undefined);
  }

  find({ words, usedWords }: FlowKey): Entry | undefined {
    for (const { value, mask, entry } of (this.patterns ??= this.compile())) {
      let word = 0;
      while (word < usedWords && (words[word] & mask[word]) === value[word]) word++;
      if (word === usedWords) return entry;
    }
    return undefined;
  }

  private compile(): Pattern[] {
    const prefixLength = ({ key }: Entry) =>
      typeof key!.dst === 'object' && 'length' in key!.dst ? key!.dst.length : 0;
    const entries = byPriority(this.table.entries).sort((a, b) => prefixLength(b) - prefixLength(a));
    return entries.map((entry) => {
      const mask = this.words(entry, (match, bits) =>
        'mask' in match ? match.mask : 'length' in match ? prefixMask(match.length, bits) : 0n,
      );
      const value = this.words(entry, (match) => ('value' in match ? match.value : 0n));
      return { entry, mask, value: value.map((word, index) => word & mask[index]) };
    });
  }

  private words({ key }: Entry, part: (match: Exclude<KeyValue, bigint | string>, bits: number) => bigint): Int32Array {
    const fields = Object.entries(KEY_LAYOUT[this.family]).map(([name, { length }]) => {
      const match = key![name];
      return [name, typeof match === 'object' ? part(match, 8 * length) : 0n] as const;
    });
    return keyOfRule({ key: Object.fromEntries(fields) }, this.family, new FlowKey()).words;
  }
}
