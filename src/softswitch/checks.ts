// What the real server demands of an entry's encoding.
import { fromBytes } from '../bfrt/entries.js';
import type { DataField__Output } from '../bfrt/generated/bfrt_proto/DataField.js';
import type { KeyField__Output } from '../bfrt/generated/bfrt_proto/KeyField.js';
import type { TableEntry__Output } from '../bfrt/generated/bfrt_proto/TableEntry.js';
import { type Field, PRIORITY, type Table } from '../bfrt/schema.js';
import { invalid, notFound } from './table.js';

/** The top byte of a priority picks a TCAM group. */
const PRIORITY_LIMIT = 2n ** 24n;

function checkWidth(field: Field, ...values: Buffer[]): void {
  if (field.kind === 'string') return;
  for (const bytes of values) {
    if (bytes.length !== field.bytes) throw invalid(`${field.name} takes ${field.bytes} bytes, not ${bytes.length}`);
    if (field.bits % 8 && bytes[0] >> (field.bits % 8))
      throw invalid(`${field.name} has a bit set above its ${field.bits}`);
  }
}

function checkKeyField(table: Table, { fieldId, exact, ternary, lpm, range }: KeyField__Output): void {
  const field = table.keys.find(({ id }) => id === fieldId);
  if (!field) throw notFound(`${table.name} has no key field ${fieldId}`);
  if (field.match === 'Exact' && exact) {
    checkWidth(field, exact.value);
    if (field.name === PRIORITY && fromBytes(exact.value) >= PRIORITY_LIMIT) throw invalid('the priority is too large');
  } else if (field.match === 'Ternary' && ternary) {
    checkWidth(field, ternary.value, ternary.mask);
  } else if (field.match === 'LPM' && lpm) {
    checkWidth(field, lpm.value);
    if (lpm.prefixLen < 0 || lpm.prefixLen > field.bits)
      throw invalid(`${field.name} has no prefix of ${lpm.prefixLen} bits`);
  } else if (field.match === 'Range' && range) {
    checkWidth(field, range.low, range.high);
    if (range.low.compare(range.high) > 0) throw invalid(`the range of ${field.name} ends before it starts`);
  } else {
    throw invalid(`${field.name} takes a match of kind ${field.match}`);
  }
}

function checkValue(field: Field, { stream, strVal, boolVal }: DataField__Output): void {
  if (field.readOnly) throw invalid(`${field.name} is read-only`);
  if (field.kind === 'integer' && stream) return checkWidth(field, stream);
  if (field.kind === 'bool' && boolVal !== undefined) return;
  if (field.kind === 'string' && strVal !== undefined && (field.choices?.includes(strVal) ?? true)) return;
  throw invalid(`${field.name} does not take this value`);
}

export function checkKey(table: Table, { key, isDefaultEntry }: TableEntry__Output): void {
  if (isDefaultEntry && key?.fields.length) throw invalid('a default entry has no key');
  for (const field of key?.fields ?? []) checkKeyField(table, field);
}

export function checkData(table: Table, { data }: TableEntry__Output): void {
  const action = table.actions.find(({ id }) => id === data?.actionId);
  if (data?.actionId && !action) throw notFound(`${table.name} has no action ${data.actionId}`);
  for (const value of data?.fields ?? []) {
    const isIt = ({ id }: Field) => id === value.fieldId;
    const field = action?.params.find(isIt) ?? table.data.find(isIt);
    if (!field) throw invalid(`${table.name} has no data field ${value.fieldId}`);
    checkValue(field, value);
  }
}
