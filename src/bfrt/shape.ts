// Records on the wire mostly differ only in their values: table ids, field ids and widths repeat.
// So the library handles the first record of each shape, and the others only need their values copied.

type Deserialize<Message> = (bytes: Buffer) => Message;

/** Where each value of a record lies, in their order on the wire. */
export interface Spans {
  offsets: Int32Array;
  widths: Int32Array;
}

/** The library decodes `bytes` fields as views, which shows where they are. `record` must own its memory. */
function spansIn(record: Buffer, message: unknown): Spans {
  const viewsOf = (value: unknown): Uint8Array[] => {
    if (value instanceof Uint8Array) return value.buffer === record.buffer ? [value] : [];
    return typeof value === 'object' && value ? Object.values(value).flatMap(viewsOf) : [];
  };
  const views = viewsOf(message).sort((a, b) => a.byteOffset - b.byteOffset);
  return {
    offsets: Int32Array.from(views, ({ byteOffset }) => byteOffset),
    widths: Int32Array.from(views, ({ length }) => length),
  };
}

/** A record's bytes other than its values. One that has the same has its values in the same places. */
export class Layout {
  private readonly length: number;
  private readonly positions: Int32Array;
  private readonly expected: Uint8Array;

  constructor(record: Buffer, { offsets, widths }: Spans) {
    const isValue = new Uint8Array(record.length);
    offsets.forEach((offset, index) => isValue.fill(1, offset, offset + widths[index]));
    this.length = record.length;
    const positions: number[] = [];
    for (let at = 0; at < record.length; at++) if (!isValue[at]) positions.push(at);
    this.positions = new Int32Array(positions);
    this.expected = new Uint8Array(positions.map((at) => record[at]));
  }

  fits(bytes: Buffer, start: number, end: number): boolean {
    const { positions, expected } = this;
    if (end - start !== this.length) return false;
    for (let index = 0; index < positions.length; index++)
      if (bytes[start + positions[index]] !== expected[index]) return false;
    return true;
  }
}

/** One record as the library decoded it. It serves for every record that differs only in its values. */
export class Shape<Message> {
  readonly bytes: Buffer;
  readonly spans: Spans;
  readonly layout: Layout;
  private readonly message: Message;

  constructor(record: Uint8Array, deserialize: Deserialize<Message>) {
    this.bytes = Buffer.from(new Uint8Array(record).buffer);
    this.message = deserialize(this.bytes);
    this.spans = spansIn(this.bytes, this.message);
    this.layout = new Layout(this.bytes, this.spans);
  }

  /** The record at `start`, which must fit the layout. The next call overwrites its values. */
  decode(source: Buffer, start: number): Message {
    const { bytes } = this;
    const { offsets, widths } = this.spans;
    for (let index = 0; index < offsets.length; index++)
      for (let at = offsets[index], end = at + widths[index]; at < end; at++) bytes[at] = source[start + at];
    return this.message;
  }
}

const REMEMBERED = { belowBytes: 512, ofOneLength: 16 };

/** The shapes of one kind of message that came last. */
export class Shapes<Message> {
  private readonly byLength = new Map<number, Shape<Message>[]>();

  constructor(private readonly deserialize: Deserialize<Message>) {}

  /** Throws what the library does, if the record is malformed. */
  of(bytes: Buffer, start: number, end: number): Shape<Message> {
    const known = this.byLength.get(end - start) ?? [];
    for (const shape of known) if (shape.layout.fits(bytes, start, end)) return shape;
    const shape = new Shape(bytes.subarray(start, end), this.deserialize);
    if (end - start < REMEMBERED.belowBytes)
      this.byLength.set(end - start, [shape, ...known.slice(0, REMEMBERED.ofOneLength - 1)]);
    return shape;
  }
}
