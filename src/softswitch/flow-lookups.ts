// The data plane's views of the tables that match on a packet's 5-tuple.
import type { Entry, Prefix } from '../bfrt/entries.js';
import { FlowPattern, keyOfRule } from '../pipeline/flow-entries.js';
import { NO_CLASS } from '../pipeline/names.js';
import { FlowIndex, NOT_FOUND } from '../traffic/flow-index.js';
import { type Family, FlowKey } from '../traffic/flow-key.js';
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

/** A ternary or longest-prefix table over some fields of the 5-tuple. */
export class PatternLookup {
  private patterns?: FlowPattern[];

  constructor(
    private readonly table: MatchTable,
    private readonly family: Family,
  ) {
    table.onChange = () => (this.patterns = undefined);
  }

  find(key: FlowKey): Entry | undefined {
    for (const pattern of (this.patterns ??= this.compile())) if (pattern.matches(key)) return pattern.entry;
    return undefined;
  }

  private compile(): FlowPattern[] {
    const prefixLength = ({ key }: Entry) => (key!.dst as Partial<Prefix> | undefined)?.length ?? 0;
    const entries = byPriority(this.table.entries).sort((a, b) => prefixLength(b) - prefixLength(a));
    return entries.map((entry) => new FlowPattern(entry, this.family));
  }
}
