import fc from 'fast-check';

/** The bytes with a few of them overwritten, and sometimes cut short. */
export function damaged(bytes) {
  const position = fc.noBias(fc.nat(bytes.length - 1));
  const change = fc.tuple(position, fc.oneof(fc.nat(255), fc.constantFrom(0, 0x7f, 0x80, 0xff)));
  return fc
    .tuple(fc.array(change, { minLength: 1, maxLength: 6 }), fc.oneof(position, fc.constant(bytes.length)))
    .map(([changes, length]) => {
      const copy = Buffer.from(bytes);
      for (const [at, value] of changes) copy[at] = value;
      return copy.subarray(0, length);
    });
}
