import { type Entry, fromBytes } from '../bfrt/entries.js';
import { type Family, type FlowKey, KEY_LAYOUT } from '../traffic/flow-key.js';

/** A 5-tuple under the names that the rule tables and the digests share. */
export function tupleFields({ family, bytes }: FlowKey): Record<string, bigint> {
  const fields: Record<string, bigint> = {};
  for (const [name, { offset, length }] of Object.entries(KEY_LAYOUT[family])) {
    fields[name] = fromBytes(bytes.subarray(offset, offset + length));
  }
  return fields;
}

/** Fills `key` from a rule's key. */
export function keyOfRule(rule: Entry, family: Family, key: FlowKey): FlowKey {
  key.family = family;
  for (const [name, { offset, length }] of Object.entries(KEY_LAYOUT[family])) {
    const value = rule.key![name] as bigint;
    if (length <= 6) key.bytes.writeUIntBE(Number(value), offset, length);
    else key.bytes.write(value.toString(16).padStart(2 * length, '0'), offset, 'hex');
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
