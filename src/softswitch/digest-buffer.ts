import protobuf from 'protobufjs/minimal.js';
import { encodeData } from '../bfrt/entries.js';
import { route } from '../bfrt/raw.js';
import type { Digest } from '../bfrt/schema.js';
import { type Template, templateOf } from '../bfrt/templates.js';
import { codec, target } from '../bfrt/wire.js';
import { counterIndex } from '../pipeline/names.js';
import { FlowIndex } from '../traffic/flow-index.js';
import { type Family, type FlowKey, KEY_LAYOUT, type KeyPart } from '../traffic/flow-key.js';
import type { Outcome } from './data-plane.js';

const CAPACITY = 2048;
const [LIST_TAG] = route('StreamMessageResponse.digest');

/** One pipe's digests of one type. The chip drops duplicates until it flushes. */
export class DigestBuffer {
  count = 0;
  private readonly header: Buffer;
  private readonly record: Template;
  /** Room for the header and every record, with all but the values filled in. */
  private readonly list: Buffer;
  /** For each field, where a flow's key has it. */
  private readonly parts: (KeyPart | undefined)[];
  private readonly flows = new FlowIndex();
  /** The class and path of each flow's last record. */
  private readonly latest = new Int32Array(CAPACITY);

  constructor(
    private readonly digest: Digest,
    family: Family,
    pipe: number,
  ) {
    const { id, name, fields } = digest;
    const zeros = Object.fromEntries(fields.map((field) => [field.name, 0n]));
    const layout: Record<string, KeyPart | undefined> = KEY_LAYOUT[family];
    this.header = codec('DigestList').serialize({ digestId: id, target: target(0, pipe) });
    this.record = templateOf(codec('DigestList'), { data: [{ fields: encodeData(fields, zeros, name) }] });
    this.list = Buffer.concat([this.header, Buffer.alloc(CAPACITY * this.record.bytes.length, this.record.bytes)]);
    this.parts = fields.map((field) => layout[field.name]);
  }

  get isFull(): boolean {
    return this.count === CAPACITY;
  }

  add(key: FlowKey, { classId, path, slot }: Outcome): void {
    const { flows, list, parts, record } = this;
    const known = flows.size;
    const flow = flows.numberOf(key);
    if (flow < known && this.latest[flow] === counterIndex(path, classId)) return;
    this.latest[flow] = counterIndex(path, classId);
    const start = this.header.length + this.count++ * record.bytes.length;
    for (let field = 0; field < parts.length; field++) {
      const { name, bytes } = this.digest.fields[field];
      const at = start + record.offsets[field];
      const part = parts[field];
      if (part) for (let index = 0; index < bytes; index++) list[at + index] = key.bytes[part.offset + index];
      else
        list.writeUIntBE(name === 'class' ? classId : name === 'path' ? path : name === 'slot' ? slot : 0, at, bytes);
    }
  }

  /** Empties the buffer into an encoded StreamMessageResponse. */
  take(): Buffer {
    const list = this.list.subarray(0, this.header.length + this.count * this.record.bytes.length);
    this.count = 0;
    this.flows.clear();
    return protobuf.Writer.create().uint32(LIST_TAG).bytes(list).finish() as Buffer;
  }
}
