// Decodes Writes and Reads, whose many items have few shapes.
import { takeRepeated } from '../bfrt/raw.js';
import { type Shape, Shapes } from '../bfrt/shape.js';
import { codec } from '../bfrt/wire.js';

/** Every item is looked at first, so that a malformed request is refused whole. */
function decoder<Header, Item>(
  field: Parameters<typeof takeRepeated>[1],
  decodeHeader: (bytes: Buffer) => Header,
  decodeItem: (bytes: Buffer) => Item,
) {
  const known = new Shapes(decodeItem);
  return (bytes: Buffer) => {
    const { bounds, rest } = takeRepeated(bytes, field);
    const shapes: Shape<Item>[] = [];
    for (let at = 0; at < bounds.length; at += 2) shapes.push(known.of(bytes, bounds[at], bounds[at + 1]));
    /** An item holds only until the next is asked for. */
    const at = (index: number) => shapes[index].decode(bytes, bounds[2 * index]);
    return { header: decodeHeader(rest), items: { length: shapes.length, at } };
  };
}

export const decodeWrite = decoder(
  'WriteRequest.updates',
  codec('WriteRequest').deserialize,
  codec('Update').deserialize,
);
export const decodeRead = decoder(
  'ReadRequest.entities',
  codec('ReadRequest').deserialize,
  codec('Entity').deserialize,
);

export type WriteCall = ReturnType<typeof decodeWrite>;
export type ReadCall = ReturnType<typeof decodeRead>;
