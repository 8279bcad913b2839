// Encodes entries by writing their values into copies of what the library encoded for the first of their shape.
import { type Entry, writeInteger } from './entries.js';
import { type Field, named, type Table } from './schema.js';
import { Shape } from './shape.js';

const MAX_TEMPLATES = 256;

/** An encoded message. Values have fixed widths, so a copy with other values is as valid. */
export interface Template {
  bytes: Buffer;
  /** Of each value: those of the key and then those of the data, as the entry lists them. */
  offsets: Int32Array;
}

interface Codec<Message> {
  serialize(message: Message): Buffer;
  deserialize(bytes: Buffer): unknown;
}

export function templateOf<Message>(codec: Codec<Message>, message: Message): Template {
  const { bytes, spans } = new Shape(codec.serialize(message), (encoded) => codec.deserialize(encoded));
  return { bytes, offsets: spans.offsets };
}

/** Lists an entry's integers in their order on the wire, and returns a text that stands for all the rest. */
function takeApart({ key, action, data }: Entry, integers: bigint[]): string {
  let rest = `${action} ${key ? 'key' : 'default'}`;
  for (const name in key) {
    const match = key[name];
    rest += ` ${name}`;
    if (typeof match === 'bigint') integers.push(match);
    else if (typeof match === 'string') rest += JSON.stringify(match);
    else if ('low' in match) rest += (integers.push(match.low, match.high), '..');
    else if ('mask' in match) rest += (integers.push(match.value, match.mask), '&');
    else rest += (integers.push(match.value), `/${match.length}`);
  }
  if (data) rest += ' data';
  for (const name in data) {
    const value = data[name];
    rest += ` ${name}`;
    if (typeof value === 'bigint') integers.push(value);
    else if (Array.isArray(value)) rest += (integers.push(...value), `*${value.length}`);
    else rest += JSON.stringify([value]);
  }
  return rest;
}

/** The field of each integer that `takeApart` lists. */
function fieldsOf(table: Table, { key = {}, action, data = {} }: Entry): Field[] {
  const params = table.actions.find(({ name }) => name === action)?.params ?? [];
  const repeat = (field: Field, part: Entry) => {
    const integers: bigint[] = [];
    takeApart(part, integers);
    return integers.map(() => field);
  };
  return [
    ...Object.keys(key).flatMap((name) => repeat(named(table.keys, name, table.name), { key: { [name]: key[name] } })),
    ...Object.keys(data).flatMap((name) =>
      repeat(named([...params, ...table.data], name, table.name), { data: { [name]: data[name] } }),
    ),
  ];
}

/** Encodes entries within messages of one kind. */
export class EntryEncoder<Message> {
  private readonly templates = new WeakMap<Table, Map<string, Template & { fields: Field[] }>>();

  constructor(private readonly codec: Codec<Message>) {}

  /** `wrapping` tells apart all that `toMessage` puts around the entry. */
  encode(table: Table, entry: Entry, wrapping: string, toMessage: () => Message): Buffer {
    const integers: bigint[] = [];
    const shape = wrapping + takeApart(entry, integers);
    const known = this.templates.get(table) ?? this.templates.set(table, new Map()).get(table)!;
    let template = known.get(shape);
    if (!template) {
      if (known.size === MAX_TEMPLATES) known.clear();
      template = { ...templateOf(this.codec, toMessage()), fields: fieldsOf(table, entry) };
      // A text in the key takes a place among the values, so its entry has no template.
      if (template.offsets.length !== integers.length) return template.bytes;
      known.set(shape, template);
    }
    const { offsets, fields } = template;
    const bytes = Buffer.from(template.bytes);
    for (let index = 0; index < integers.length; index++)
      writeInteger(integers[index], fields[index], bytes, offsets[index]);
    return bytes;
  }
}
