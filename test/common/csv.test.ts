import { stringify } from 'csv-stringify/sync';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatCsv } from '../../src/common/csv.js';

test('a table is written as the library writes it, with formulas escaped and numbers as they are', () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab1_ .:/-=+@,;"\t\r\né＝'), maxLength: 5 });
  const rows = fc.array(fc.array(fc.oneof(text, fc.integer(), fc.double({ noNaN: true })), { minLength: 1 }));
  const cast = { string: (value) => ({ value, escape_formulas: true }) };
  fc.assert(
    fc.property(rows, (table) => void expect(formatCsv(table)).toBe(stringify(table, { cast }))),
    { numRuns: 500 },
  );
  expect(formatCsv([['=1+1', -1, '-1', 'a,b']])).toBe(`'=1+1,-1,'-1,"a,b"\n`);
});
