// The hot path's protobuf: values are read from encoded bytes, with no objects between. Field numbers come from the schema.
import protobuf from 'protobufjs/minimal.js';
import type { Field } from './schema.js';
import { Layout } from './shape.js';
import { fieldNumber } from './wire.js';

type Reader = protobuf.Reader;
type FieldPath = Parameters<typeof fieldNumber>[0];

const VARINT = 0;
const DELIMITED = 2;
const tagOf = (path: FieldPath, wireType = DELIMITED) => (fieldNumber(path) << 3) | wireType;

const KEY = tagOf('TableEntry.key');
const DATA = tagOf('TableEntry.data');
const KEY_FIELD = {
  item: tagOf('TableKey.fields'),
  id: tagOf('KeyField.fieldId', VARINT),
  value: tagOf('KeyField.exact'),
};
const DATA_FIELD = {
  item: tagOf('TableData.fields'),
  id: tagOf('DataField.fieldId', VARINT),
  value: tagOf('DataField.stream'),
};
const EXACT_VALUE = tagOf('KeyField.Exact.value');

/** The way from an outer message down to the records in it. */
export function route(...steps: FieldPath[]): number[] {
  return steps.map((step) => tagOf(step));
}

function endOfNext(reader: Reader): number {
  const length = reader.uint32();
  if (reader.pos + length > reader.len) throw new RangeError('a protobuf field runs past its message');
  return reader.pos + length;
}

/** Calls `visit` with the bounds of each message at the end of a route. */
export function eachMessage(bytes: Buffer, tags: number[], visit: (start: number, end: number) => void): void {
  const reader = protobuf.Reader.create(bytes);
  const descend = (depth: number, end: number) => {
    while (reader.pos < end) {
      const tag = reader.uint32();
      if (tag !== tags[depth]) {
        reader.skipType(tag & 7);
        continue;
      }
      const innerEnd = endOfNext(reader);
      if (depth + 1 < tags.length) descend(depth + 1, innerEnd);
      else visit(reader.pos, innerEnd);
      reader.pos = innerEnd;
    }
  };
  descend(0, bytes.length);
}

/** Takes a repeated field out of a message. Returns its items' bounds in pairs, and the rest of the message. */
export function takeRepeated(bytes: Buffer, field: FieldPath): { bounds: number[]; rest: Buffer } {
  const [reader, wanted] = [protobuf.Reader.create(bytes), tagOf(field)];
  const bounds: number[] = [];
  const others: Buffer[] = [];
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const tag = reader.uint32();
    if (tag === wanted) {
      const end = endOfNext(reader);
      bounds.push(reader.pos, (reader.pos = end));
    } else {
      others.push(bytes.subarray(start, reader.skipType(tag & 7).pos));
    }
  }
  return { bounds, rest: Buffer.concat(others) };
}

/** Makes a function that reads one number from the message at the end of a route; 0 if it is left out. */
export function numberReader(tags: number[], field: FieldPath): (bytes: Buffer) => number {
  const wanted = tagOf(field, VARINT);
  return (bytes) => {
    const reader = protobuf.Reader.create(bytes);
    let value = 0;
    eachMessage(bytes, tags, (start, end) => {
      for (reader.pos = start; reader.pos < end;) {
        const tag = reader.uint32();
        if (tag === wanted) value = reader.uint32();
        else reader.skipType(tag & 7);
      }
    });
    return value;
  };
}

/** Finds where the values of some exact key fields and integer data fields lie in an encoded record. */
export class ValueFinder {
  /** For each key field, then each data field. */
  readonly offsets: Int32Array;
  private readonly fields: Field[];
  private readonly keyCount: number;
  private reader = protobuf.Reader.create(Buffer.alloc(0));
  private found = 0;
  private last?: { layout: Layout; offsets: Int32Array };

  constructor(keys: Field[], data: Field[]) {
    this.fields = [...keys, ...data];
    this.keyCount = keys.length;
    this.offsets = new Int32Array(this.fields.length);
  }

  /** Searches a TableData, such as a digest. False unless every field is there, at its full width. */
  inData(bytes: Buffer, start: number, end: number): boolean {
    const { last } = this;
    if (last?.layout.fits(bytes, start, end)) {
      for (let index = 0; index < this.offsets.length; index++) this.offsets[index] = start + last.offsets[index];
      return true;
    }
    this.seek(bytes, start);
    this.searchList(end, false);
    if (this.found !== (1 << this.fields.length) - 1) return false;
    const offsets = this.offsets.map((offset) => offset - start);
    const widths = Int32Array.from(this.fields, (field) => field.bytes);
    this.last = { layout: new Layout(bytes.subarray(start, end), { offsets, widths }), offsets };
    return true;
  }

  /** Searches a TableEntry. */
  inEntry(bytes: Buffer, start: number, end: number): boolean {
    const reader = this.seek(bytes, start);
    while (reader.pos < end) {
      const tag = reader.uint32();
      if (tag === KEY || tag === DATA) this.searchList(endOfNext(reader), tag === KEY);
      else reader.skipType(tag & 7);
    }
    return this.found === (1 << this.fields.length) - 1;
  }

  private seek(bytes: Buffer, start: number): Reader {
    if (this.reader.buf !== bytes) this.reader = protobuf.Reader.create(bytes);
    this.reader.pos = start;
    this.found = 0;
    return this.reader;
  }

  private searchList(end: number, ofKeys: boolean): void {
    const { reader, fields } = this;
    const tags = ofKeys ? KEY_FIELD : DATA_FIELD;
    const last = ofKeys ? this.keyCount : fields.length;
    while (reader.pos < end) {
      const itemTag = reader.uint32();
      if (itemTag !== tags.item) {
        reader.skipType(itemTag & 7);
        continue;
      }
      let id = 0;
      let start = 0;
      let length = 0;
      for (const itemEnd = endOfNext(reader); reader.pos < itemEnd;) {
        const tag = reader.uint32();
        if (tag === tags.id) id = reader.uint32();
        else if (tag !== tags.value) reader.skipType(tag & 7);
        else {
          const valueEnd = endOfNext(reader);
          if (ofKeys && reader.pos < valueEnd && reader.uint32() === EXACT_VALUE) reader.uint32();
          start = reader.pos;
          length = valueEnd - start;
          reader.pos = valueEnd;
        }
      }
      let index = ofKeys ? 0 : this.keyCount;
      while (index < last && fields[index].id !== id) index++;
      if (index === last || length !== fields[index].bytes) continue;
      this.offsets[index] = start;
      this.found |= 1 << index;
    }
  }
}
