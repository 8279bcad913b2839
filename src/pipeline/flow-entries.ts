import { type Entry, fromBytes, type Prefix, prefixMask, type Ternary, writeBigEndian } from '../bfrt/entries.js';
import { type Family, FlowKey, KEY_LAYOUT } from '../traffic/flow-key.js';

const KEY_PARTS = { 4: Object.entries(KEY_LAYOUT[4]), 6: Object.entries(KEY_LAYOUT[6]) };

/** A 5-tuple under the names that the rule tables and the digests share. */
export function tupleFields({ family, bytes }: FlowKey): Record<string, bigint> {
  const fields: Record<string, bigint> = {};
  for (const [name, { offset, length }] of KEY_PARTS[family]) {
    fields[name] = fromBytes(bytes.subarray(offset, offset + length));
  }
  return fields;
}

/** Fills `key` from a rule's key. */
export function keyOfRule(rule: Entry, family: Family, key: FlowKey): FlowKey {
  key.family = family;
  for (const [name, { offset, length }] of KEY_PARTS[family]) {
    writeBigEndian(rule.key![name] as bigint, key.bytes, offset, length);
  }
  return key;
}

export function ruleEntry(key: FlowKey, classId: number, ttlMs: number): Entry {
  return { key: tupleFields(key), action: 'classify', data: { class: BigInt(classId), $ENTRY_TTL: BigInt(ttlMs) } };
}

/** Writing this to the leases frees a slot. The next flow to claim it resets the other registers. */
export function freeLease(slot: number): Entry {
  return { key: { $REGISTER_INDEX: BigInt(slot) }, data: { owner: 0n, expires: 0n } };
}

/** Matches 5-tuples against an entry whose key is ternary or a prefix. */
export class FlowPattern {
  private readonly value: Int32Array;
  private readonly mask: Int32Array;

  constructor(
    readonly entry: Entry,
    family: Family,
  ) {
    const values: Entry['key'] = {};
    const masks: Entry['key'] = {};
    for (const [name, { length }] of KEY_PARTS[family]) {
      const match = (entry.key![name] ?? { value: 0n, mask: 0n }) as Ternary | Prefix;
      const mask = 'mask' in match ? match.mask : prefixMask(match.length, 8 * length);
      masks[name] = mask;
      values[name] = match.value & mask;
    }
    this.value = keyOfRule({ key: values }, family, new FlowKey()).words;
    const mask = keyOfRule({ key: masks }, family, new FlowKey());
    mask.bytes[0] = 0xff; // the family
    this.mask = mask.words;
  }

  matches({ words, usedWords }: FlowKey): boolean {
    for (let word = 0; word < usedWords; word++) if ((words[word] & this.mask[word]) !== this.value[word]) return false;
    return true;
  }
}
