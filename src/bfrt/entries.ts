import type { DataField, DataField__Output } from './generated/bfrt_proto/DataField.js';
import type { KeyField as KeyMessage, KeyField__Output } from './generated/bfrt_proto/KeyField.js';
import type { TableEntry, TableEntry__Output } from './generated/bfrt_proto/TableEntry.js';
import { type Field, type KeyField, named, type Table } from './schema.js';

export type Ternary = { value: bigint; mask: bigint };
export type Prefix = { value: bigint; length: number };
export type Range = { low: bigint; high: bigint };
export type KeyValue = bigint | string | Ternary | Prefix | Range;

/** A register that is read in several pipes has one value for each. */
export type Value = bigint | bigint[] | string | boolean;

/** A table entry by names. Without a key, it is the table's default entry. */
export interface Entry {
  key?: Record<string, KeyValue>;
  action?: string;
  data?: Record<string, Value>;
}

export function writeBigEndian(value: bigint, bytes: Buffer, at: number, width: number): void {
  if (width <= 6) bytes.writeUIntBE(Number(value), at, width);
  else bytes.write(value.toString(16).padStart(2 * width, '0'), at, 'hex');
}

/** Big-endian, in exactly the field's number of bytes. */
export function writeInteger(value: bigint, field: Field, bytes: Buffer, at: number): void {
  if (BigInt.asUintN(field.bits, value) !== value)
    throw new RangeError(`${value} does not fit the ${field.bits} bits of ${field.name}`);
  writeBigEndian(value, bytes, at, field.bytes);
}

function toBytes(value: bigint, field: Field): Buffer {
  const bytes = Buffer.allocUnsafe(field.bytes);
  writeInteger(value, field, bytes, 0);
  return bytes;
}

export function fromBytes(bytes: Buffer): bigint {
  if (bytes.length === 0) return 0n;
  return bytes.length <= 6 ? BigInt(bytes.readUIntBE(0, bytes.length)) : BigInt(`0x${bytes.toString('hex')}`);
}

export function prefixMask(length: number, bits: number): bigint {
  return ((1n << BigInt(length)) - 1n) << BigInt(bits - length);
}

function encodeKey(field: KeyField, key: KeyValue): KeyMessage {
  const fieldId = field.id;
  if (typeof key === 'string') return { fieldId, exact: { value: Buffer.from(key) } };
  if (typeof key === 'bigint') return { fieldId, exact: { value: toBytes(key, field) } };
  if ('low' in key) return { fieldId, range: { low: toBytes(key.low, field), high: toBytes(key.high, field) } };
  const value = toBytes(key.value, field);
  return 'mask' in key
    ? { fieldId, ternary: { value, mask: toBytes(key.mask, field) } }
    : { fieldId, lpm: { value, prefixLen: key.length } };
}

function encodeValue(field: Field, value: Exclude<Value, bigint[]>): DataField {
  if (typeof value === 'bigint') return { fieldId: field.id, stream: toBytes(value, field) };
  return typeof value === 'string' ? { fieldId: field.id, strVal: value } : { fieldId: field.id, boolVal: value };
}

export function encodeData(fields: Field[], data: Record<string, Value>, owner: string): DataField[] {
  const encoded: DataField[] = [];
  for (const name in data) {
    const field = named(fields, name, owner);
    const value = data[name];
    if (Array.isArray(value)) encoded.push(...value.map((item) => encodeValue(field, item)));
    else encoded.push(encodeValue(field, value));
  }
  return encoded;
}

export function encodeEntry(table: Table, { key, action, data }: Entry): TableEntry {
  const message: TableEntry = { tableId: table.id };
  if (key)
    message.key = { fields: Object.keys(key).map((name) => encodeKey(named(table.keys, name, table.name), key[name])) };
  else message.isDefaultEntry = true;
  if (action === undefined && !data) return message;
  const spec = action === undefined ? undefined : named(table.actions, action, table.name);
  const fields = encodeData(spec ? [...spec.params, ...table.data] : table.data, data ?? {}, table.name);
  message.data = spec ? { actionId: spec.id, fields } : { fields };
  return message;
}

/** As the server stores it: an omitted field is zero, and bits outside a mask are cleared. */
function decodeKey(field: KeyField, message: KeyField__Output | undefined): KeyValue {
  const integer = (bytes?: Buffer) => (bytes ? fromBytes(bytes) : 0n);
  switch (field.match) {
    case 'Ternary': {
      const mask = integer(message?.ternary?.mask);
      return { value: integer(message?.ternary?.value) & mask, mask };
    }
    case 'LPM': {
      const length = message?.lpm?.prefixLen ?? 0;
      return { value: integer(message?.lpm?.value) & prefixMask(length, field.bits), length };
    }
    case 'Range':
      return { low: integer(message?.range?.low), high: integer(message?.range?.high) };
    default:
      return field.kind === 'string' ? (message?.exact?.value.toString() ?? '') : integer(message?.exact?.value);
  }
}

export function decodeData(fields: Field[], messages: DataField__Output[]): Record<string, Value> {
  const data: Record<string, Value> = {};
  for (const { fieldId, stream, strVal, boolVal } of messages) {
    const name = fields.find((field) => field.id === fieldId)?.name;
    const value = stream ? fromBytes(stream) : (strVal ?? boolVal);
    if (name === undefined || value === undefined) continue;
    data[name] = name in data ? ([data[name], value].flat() as bigint[]) : value;
  }
  return data;
}

export function decodeEntry(table: Table, message: TableEntry__Output): Entry {
  const entry: Entry = {};
  if (!message.isDefaultEntry) {
    entry.key = {};
    for (const field of table.keys) {
      entry.key[field.name] = decodeKey(
        field,
        message.key?.fields.find(({ fieldId }) => fieldId === field.id),
      );
    }
  }
  const action = table.actions.find(({ id }) => id === message.data?.actionId);
  if (action) entry.action = action.name;
  entry.data = decodeData(action ? [...action.params, ...table.data] : table.data, message.data?.fields ?? []);
  return entry;
}

function keyText(key: KeyValue | undefined): string {
  if (typeof key !== 'object') return String(key ?? 0);
  if ('low' in key) return key.high ? `${key.low}..${key.high}` : '0';
  if ('mask' in key) return key.mask ? `${key.value & key.mask}&${key.mask}` : '0';
  return key.length ? `${key.value}/${key.length}` : '0';
}

/** The same text for two entries exactly if the server takes them for one. The priority is part of it. */
export function entryIdentity(table: Table, { key }: Entry): string {
  return key ? table.keys.map(({ name }) => keyText(key[name])).join(' ') : 'default';
}
