// TNA's externs. Each is built from its declaration: { path, types, args, method, scope, chip }.
import { callAction, create, nested } from './evaluate.js';
import { asWidth, Bits, Composite, concatenate, maskOf } from './values.js';

/** crc_16 and crc_32 of the TNA document's table 5. Both take and give their bits in reverse. */
export const CRCS = {
  CRC16: { width: 16, polynomial: 0x18005n, initial: 0n, xor: 0n },
  CRC32: { width: 32, polynomial: 0x104c11db7n, initial: 0xffffffffn, xor: 0xffffffffn },
};

/** One bit at a time, unlike the software switch. */
export function crcOf(bytes, { width, polynomial, initial, xor }) {
  const reversed = parseInt([...(polynomial & maskOf(width)).toString(2).padStart(width, '0')].reverse().join(''), 2);
  let crc = Number(initial);
  for (const byte of bytes) {
    for (let bit = 0; bit < 8; bit++) crc = (crc ^ (byte >> bit)) & 1 ? (crc >>> 1) ^ reversed : crc >>> 1;
  }
  return BigInt(crc >>> 0) ^ xor;
}

const bytesOf = (list) => concatenate(list.map(({ bits }) => bits)).toBytes();
const zero = () => 0n;

/** Cells in each pipe, as BF Runtime shows them: numbers by field name. */
class Cells {
  #cells = new Map();

  constructor({ path, args: [size], chip }, blank) {
    Object.assign(this, { path, size: Number(size.value), chip, blank });
  }

  peek(pipe, index) {
    return this.#cells.get(pipe * this.size + index) ?? this.blank;
  }

  poke(pipe, index, cell) {
    this.#cells.set(pipe * this.size + index, cell);
  }

  /** A packet passes each stage once, so it gets one access. */
  change({ value }, update) {
    const { pipe, accesses } = this.chip.current;
    const index = Number(value);
    if (index >= this.size || accesses.has(this.path)) throw new Error(`${this.path}: no access to ${index}`);
    accesses.set(this.path, index);
    this.poke(pipe, index, update(this.peek(pipe, index)));
  }
}

const fieldsOf = (value) => (value instanceof Composite ? value.fields : { f1: value });
const mapValues = (object, map) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, map(value, name)]));
const toCell = (value) => mapValues(fieldsOf(value), (bits) => bits.value);

class Register extends Cells {
  constructor(declaration) {
    const empty = create(declaration.types[0], declaration.scope, zero);
    super(declaration, toCell(empty));
    this.empty = empty;
  }

  load(cell) {
    const fields = mapValues(fieldsOf(this.empty), ({ width }, name) => new Bits(width, cell[name]));
    return fields.f1 ?? new Composite(fields);
  }

  write(index, value) {
    this.change(index, () => toCell(asWidth(value, this.empty.width)));
  }
}

class RegisterAction {
  constructor({ path, types, args: [register], method, scope, chip }) {
    Object.assign(this, { path, register, method, chip, resultType: types[2], scope: nested(scope) });
    this.scope.this = { predicate: (low, high) => new Bits(undefined, 1n << BigInt(2 * high + low)) };
  }

  execute(index) {
    let result;
    this.register.change(index, (before) => {
      const stored = this.register.load(before);
      const outputs = new Map(
        callAction(this.method, [stored, create(this.resultType, this.scope)], this.scope).copiedOut,
      );
      const after = toCell(outputs.get(0) ?? stored);
      result = outputs.get(1);
      this.chip.onRegisterAction({
        register: this.register.path,
        action: this.path,
        before,
        after,
        result: result.value,
      });
      return after;
    });
    return result;
  }
}

class RegisterParam {
  constructor({ types, args: [initial], scope }) {
    this.bits = asWidth(initial, create(types[0], scope).width);
  }

  read() {
    return this.bits;
  }

  write({ entry }) {
    this.bits = new Bits(this.bits.width, entry.data.value);
  }
}

class Counter extends Cells {
  constructor(declaration) {
    const bytes = declaration.args[1] === 'PACKETS_AND_BYTES' ? { $COUNTER_SPEC_BYTES: 0n } : {};
    super(declaration, { ...bytes, $COUNTER_SPEC_PKTS: 0n });
  }

  count(index) {
    const amounts = { $COUNTER_SPEC_BYTES: BigInt(this.chip.current.length), $COUNTER_SPEC_PKTS: 1n };
    this.change(index, (cell) => mapValues(cell, (count, name) => count + amounts[name]));
  }
}

class Hash {
  constructor({ types, args: [algorithm], scope }) {
    Object.assign(this, { width: create(types[0], scope).width, crc: CRCS[algorithm] });
  }

  get(list) {
    return new Bits(this.width, crcOf(bytesOf(list), this.crc));
  }
}

class Checksum {
  /** The fields of invalid headers count as zero. */
  update(list) {
    const bytes = bytesOf(list.map(({ bits, absent }) => ({ bits: absent ? new Bits(bits.width, 0n) : bits })));
    let sum = 0;
    for (let at = 0; at < bytes.length; at += 2) sum += bytes.readUInt16BE(at);
    while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
    return new Bits(16, BigInt(~sum));
  }
}

class Digest {
  constructor({ path, types, scope, chip }) {
    Object.assign(this, { path, chip, fields: Object.entries(create(types[0], scope).fields) });
  }

  pack(list) {
    const values = this.fields.map(([name, { width }], at) => [name, asWidth(list[at].bits, width).value]);
    this.chip.current.digests.push({ name: this.path, fields: Object.fromEntries(values) });
  }
}

export const EXTERNS = { Register, RegisterAction, RegisterParam, Counter, Hash, Checksum, Digest };

export class PacketTooShort extends Error {}

export class PacketIn {
  constructor(bytes) {
    this.rest = bytes;
  }

  lookahead({ width }) {
    if (width / 8 > this.rest.length) throw new PacketTooShort();
    return new Bits(width, BigInt(`0x${this.rest.toString('hex', 0, width / 8)}`));
  }

  advance({ value }) {
    this.rest = this.rest.subarray(Number(value) / 8);
  }

  extract(header) {
    const fields = Object.entries(header.fields);
    let left = fields.reduce((sum, [, { width }]) => sum + width, 0);
    const whole = this.lookahead({ width: left });
    this.advance({ value: left });
    for (const [name, { width }] of fields) header.fields[name] = whole.slice(left - 1, (left -= width));
    header.setValid();
  }
}

export class PacketOut {
  parts = [];

  emit({ valid, fields }) {
    if (valid) this.parts.push(concatenate(Object.values(fields)).toBytes());
    else if (valid === undefined) for (const member of Object.values(fields)) this.emit(member);
  }
}
