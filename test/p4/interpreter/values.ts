// P4's unsigned values and their operators. Widths are checked, as the compiler checks them.

export const maskOf = (width) => (1n << BigInt(width)) - 1n;

/** Never changed. A literal has no width until it meets a value that has one. */
export class Bits {
  constructor(width, value) {
    this.width = width;
    this.value = width === undefined ? value : BigInt.asUintN(width, value);
  }

  slice(high, low) {
    if (high >= this.width) throw new Error(`bit ${high} of a bit<${this.width}>`);
    return new Bits(high - low + 1, this.value >> BigInt(low));
  }

  withSlice(high, low, part) {
    const flipped = this.slice(high, low).value ^ asWidth(part, high - low + 1).value;
    return new Bits(this.width, this.value ^ (flipped << BigInt(low)));
  }

  toBytes() {
    return Buffer.from(this.value.toString(16).padStart(this.width / 4, '0'), 'hex');
  }
}

/** A struct, or a header if `valid` is defined. */
export class Composite {
  constructor(fields, valid) {
    this.fields = fields;
    this.valid = valid;
  }

  isValid() {
    return this.valid;
  }

  setValid() {
    this.valid = true;
  }

  setInvalid() {
    this.valid = false;
  }
}

export function asWidth(bits, width) {
  const fits = bits.width === undefined ? bits.value <= maskOf(width) : bits.width === width;
  if (!fits) throw new Error(`expected a bit<${width}>, found ${bits.value} of width ${bits.width}`);
  return new Bits(width, bits.value);
}

export const concatenate = (parts) =>
  parts.reduce((left, right) => new Bits(left.width + right.width, (left.value << BigInt(right.width)) | right.value));

const least = (a, b) => (a < b ? a : b);
const most = (a, b) => (a > b ? a : b);

const OPERATORS = {
  '==': (a, b) => a === b,
  '!=': (a, b) => a !== b,
  '>': (a, b) => a > b,
  '<': (a, b) => a < b,
  '>=': (a, b) => a >= b,
  '<=': (a, b) => a <= b,
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '|+|': (a, b, width) => least(a + b, maskOf(width)),
  '|-|': (a, b) => most(a - b, 0n),
  min: least,
  max: most,
};

export function operate(operator, left, right) {
  if (operator === '++') return concatenate([left, right]);
  const width = left.width ?? right.width;
  const [a, b] = left.width === right.width ? [left, right] : [asWidth(left, width), asWidth(right, width)];
  const result = OPERATORS[operator](a.value, b.value, width);
  return typeof result === 'boolean' ? result : new Bits(width, result);
}
