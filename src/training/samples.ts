// Rows as the tree grower takes them: identical ones merged into a weight, and sorted once by every column.

export interface Samples {
  classCount: number;
  /** Values from -1 to 65,535. */
  columns: Int32Array[];
  label: Uint8Array;
  weight: Float64Array;
}

export interface SortedSamples extends Samples {
  /** For each column, the samples in its rising order. */
  orders: Uint32Array[];
}

function hashInto(hashes: Int32Array, kept: Uint32Array, column: Int32Array): void {
  for (let at = 0; at < kept.length; at++) {
    const hash = Math.imul(hashes[at] ^ column[kept[at]], 0x9e3779b1);
    hashes[at] = hash ^ (hash >>> 15);
  }
}

function gather(column: Int32Array, rows: Uint32Array): Int32Array {
  const gathered = new Int32Array(rows.length);
  for (let at = 0; at < rows.length; at++) gathered[at] = column[rows[at]];
  return gathered;
}

/** Adds up the weights of identical samples, and drops those of weight 0. */
export function merge({ classCount, columns, label, weight }: Samples): Samples {
  let kept = new Uint32Array(label.length);
  const hashes = new Int32Array(label.length);
  let count = 0;
  for (let row = 0; row < label.length; row++) {
    if (weight[row] === 0) continue;
    hashes[count] = label[row] << 20;
    kept[count++] = row;
  }
  kept = kept.subarray(0, count);
  for (const column of columns) hashInto(hashes, kept, column);

  const mask = 2 ** (33 - Math.clz32(count)) - 1;
  const table = new Int32Array(mask + 1).fill(-1);
  const [labels, weights] = [new Uint8Array(count), new Float64Array(count)];
  let distinct = 0;
  for (let at = 0; at < count; at++) {
    const row = kept[at];
    let slot = hashes[at] & mask;
    for (; table[slot] >= 0; slot = (slot + 1) & mask) {
      const other = kept[table[slot]];
      let same = label[other] === label[row];
      for (let column = 0; same && column < columns.length; column++)
        same = columns[column][other] === columns[column][row];
      if (same) break;
    }
    if (table[slot] < 0) {
      kept[distinct] = row;
      labels[distinct] = label[row];
      table[slot] = distinct++;
    }
    weights[table[slot]] += weight[row];
  }
  const firsts = kept.subarray(0, distinct);
  return {
    classCount,
    columns: columns.map((column) => gather(column, firsts)),
    label: labels.subarray(0, distinct),
    weight: weights.subarray(0, distinct),
  };
}

const RADIX_BITS = 9;
const RADIX_MASK = 2 ** RADIX_BITS - 1;

function radixPass(column: Int32Array, from: Uint32Array, shift: number): Uint32Array {
  const starts = new Uint32Array(RADIX_MASK + 2);
  for (let row = 0; row < column.length; row++) starts[(((column[row] + 1) >> shift) & RADIX_MASK) + 1]++;
  for (let digit = 0; digit <= RADIX_MASK; digit++) starts[digit + 1] += starts[digit];
  const to = new Uint32Array(from.length);
  for (let at = 0; at < from.length; at++) to[starts[((column[from[at]] + 1) >> shift) & RADIX_MASK]++] = from[at];
  return to;
}

export function sorted(samples: Samples): SortedSamples {
  const rows = new Uint32Array(samples.label.length);
  for (let row = 0; row < rows.length; row++) rows[row] = row;
  const orders = samples.columns.map((column) => radixPass(column, radixPass(column, rows, 0), RADIX_BITS));
  return { ...samples, orders };
}
