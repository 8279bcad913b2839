import type { Entry, Range, Ternary } from '../bfrt/entries.js';
import { PRIORITY } from '../bfrt/schema.js';
import { TCP_FLAGS } from '../pipeline/forest-code.js';
import { codeParamName, featureTableName, NO_CLASS, treeTableName, valueKeyName } from '../pipeline/names.js';
import type { Envelope, TableFeature } from '../pipeline/profile.js';
import { ABSENT, featureBits } from '../traffic/features.js';

const MISS = 0;
const FLAG_VALUES = Array.from({ length: 256 }, (_, flags) => BigInt(flags));

/** Those that win first. */
export function byPriority(entries: Entry[]): Entry[] {
  const priority = ({ key }: Entry) => Number(key![PRIORITY] ?? 0);
  return entries.toSorted((a, b) => priority(a) - priority(b));
}

/** A feature's table, worked out for every value. */
class FeatureLookup {
  /** The number of the entry that each value hits, from 1. */
  readonly hits: Uint16Array;
  private readonly entries: Entry[];

  constructor(feature: TableFeature, entries: Entry[]) {
    this.entries = byPriority(entries.filter(({ key }) => key!.mature !== 0n));
    this.hits = new Uint16Array(2 ** featureBits(feature));
    const valueKey = valueKeyName(feature);
    for (let index = this.entries.length; index > 0; index--) {
      const match = this.entries[index - 1].key![valueKey] as bigint | Range;
      const { low, high } = typeof match === 'bigint' ? { low: match, high: match } : match;
      this.hits.fill(index, Number(low), Number(high) + 1);
    }
  }

  /** What a miss and then each entry hands to a tree. */
  codes(tree: number): bigint[] {
    return [0n, ...this.entries.map(({ data }) => data![codeParamName(tree)] as bigint)];
  }
}

interface TreeInput {
  key: string;
  bits: number;
  /** The codes that can arrive in this key field. */
  codes: bigint[];
  /** Where a lookup finds which of them has. */
  source: number;
}

/** A tree's table. For each code that can arrive, it has the set of rows that accept it; a lookup intersects those. */
class TreeLookup {
  private readonly classes: number[];
  private readonly words: number;
  private readonly accepting: Int32Array;
  private readonly sources: Int32Array;
  private readonly firstSet: Int32Array;
  private readonly chosen: Int32Array;

  constructor(entries: Entry[], inputs: TreeInput[]) {
    const rows = byPriority(entries);
    this.classes = rows.map(({ data }) => Number(data!.class));
    this.words = Math.ceil(rows.length / 32);
    const tested = inputs.filter(({ key }) => rows.some((row) => (row.key![key] as Ternary | undefined)?.mask));
    this.sources = Int32Array.from(tested, ({ source }) => source);
    this.firstSet = new Int32Array(tested.length);
    this.chosen = new Int32Array(tested.length);
    this.accepting = new Int32Array(tested.reduce((sum, { codes }) => sum + codes.length, 0) * this.words).fill(-1);
    for (let input = 0, at = 0; input < tested.length; at += tested[input++].codes.length * this.words) {
      this.firstSet[input] = at;
      this.strikeOut(rows, tested[input], at);
    }
  }

  vote(hits: Int32Array): number {
    const { accepting, chosen, words } = this;
    for (let input = 0; input < chosen.length; input++)
      chosen[input] = this.firstSet[input] + hits[this.sources[input]] * words;
    for (let word = 0; word < words; word++) {
      let matching = -1;
      for (let input = 0; matching && input < chosen.length; input++) matching &= accepting[chosen[input] + word];
      if (matching) return this.classes[32 * word + 31 - Math.clz32(matching & -matching)] ?? NO_CLASS;
    }
    return NO_CLASS;
  }

  /** Removes from each code's set the rows that one of its bits contradicts. */
  private strikeOut(rows: Entry[], { key, bits, codes }: TreeInput, at: number): void {
    const { accepting, words } = this;
    const eachWord = (value: bigint, first: number) => Number(BigInt.asIntN(32, value >> BigInt(first)));
    for (let first = 0; first < bits; first += 32) {
      // For each bit and each of its two values.
      const refusing = new Int32Array(64 * words);
      let used = 0;
      for (const [row, entry] of rows.entries()) {
        const { value = 0n, mask = 0n } = (entry.key![key] ?? {}) as Partial<Ternary>;
        const wanted = eachWord(value, first);
        for (let rest = eachWord(mask, first); rest; rest &= rest - 1) {
          const bit = 31 - Math.clz32(rest & -rest);
          used |= 1 << bit;
          refusing[(2 * bit + ((~wanted >>> bit) & 1)) * words + (row >> 5)] |= 1 << (row & 31);
        }
      }
      for (const [index, code] of codes.entries()) {
        const arriving = eachWord(code, first);
        for (let rest = used; rest; rest &= rest - 1) {
          const bit = 31 - Math.clz32(rest & -rest);
          const refused = (2 * bit + ((arriving >>> bit) & 1)) * words;
          for (let word = 0; word < words; word++) accepting[at + index * words + word] &= ~refusing[refused + word];
        }
      }
    }
  }
}

/** Executes one bank of the model's tables. It knows their entries, and nothing of the model. */
export class ForestTables {
  private readonly features: FeatureLookup[];
  private readonly trees: TreeLookup[];
  private readonly hits: Int32Array;
  private readonly cast: Uint8Array;

  /** `entriesOf` gives the bank's entries of a table, by the table's name within the classifier. */
  constructor({ features, trees }: Envelope, entriesOf: (table: string) => Entry[]) {
    this.features = features.map((feature) => new FeatureLookup(feature, entriesOf(featureTableName(feature.name))));
    this.trees = Array.from({ length: trees }, (_, tree) => {
      const inputs = features.flatMap(({ name, codeBits }, source) =>
        codeBits[tree] ? [{ key: name, bits: codeBits[tree], codes: this.features[source].codes(tree), source }] : [],
      );
      const flags = { key: TCP_FLAGS, bits: 8, codes: FLAG_VALUES, source: features.length };
      return new TreeLookup(entriesOf(treeTableName(tree)), [...inputs, flags]);
    });
    this.hits = new Int32Array(features.length + 1);
    this.cast = new Uint8Array(trees);
  }

  /** Each tree's class id, until the next call. `values` has one for each of the envelope's features, or ABSENT. */
  votes(values: ArrayLike<number>, tcpFlags: number): Uint8Array {
    const { features, trees, hits, cast } = this;
    for (let index = 0; index < features.length; index++)
      hits[index] = values[index] === ABSENT ? MISS : features[index].hits[values[index]];
    hits[features.length] = tcpFlags;
    for (let tree = 0; tree < trees.length; tree++) cast[tree] = trees[tree].vote(hits);
    return cast;
  }
}
