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
  orders: Int32Array[];
}

function hashInto(hashes: Int32Array, kept: Int32Array, column: Int32Array): void {
  for (let at = 0; at < kept.length; at++) {
    const hash = Math.imul(hashes[at] ^ column[kept[at]], 0x9e3779b1);
    hashes[at] = hash ^ (hash >>> 15);
  }
}

function gather(column: Int32Array, rows: Int32Array): Int32Array {
  const gathered = new Int32Array(rows.length);
  for (let at = 0; at < rows.length; at++) gathered[at] = column[rows[at]];
  return gathered;
}

/** `firsts` has the first of the given samples that went into each merged one. */
function mergeRows({ classCount, columns, label, weight }: Samples): { merged: Samples; firsts: Int32Array } {
  let kept = new Int32Array(label.length);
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
  const labels = new Uint8Array(count);
  const weights = new Float64Array(count);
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
  const merged = {
    classCount,
    // Unlike `map`, this gives one kind of array however hot the code is, which keeps its readers compiled.
    columns: Array.from(columns, (column) => gather(column, firsts)),
    label: labels.subarray(0, distinct),
    weight: weights.subarray(0, distinct),
  };
  return { merged, firsts };
}

/** Adds up the weights of identical samples, and drops those of weight 0. */
export function merge(samples: Samples): Samples {
  return mergeRows(samples).merged;
}

export function countUp(count: number): Int32Array {
  const numbers = new Int32Array(count);
  for (let at = 0; at < count; at++) numbers[at] = at;
  return numbers;
}

/** Where the next sample of each digit goes. */
const places = new Int32Array(2 ** 9 + 1);

/** A stable counting sort by one digit of the values, counted from -1. */
function sortByDigit(order: Int32Array, column: Int32Array, shift: number, mask: number): Int32Array {
  places.fill(0);
  for (let at = 0; at < column.length; at++) places[(((column[at] + 1) >> shift) & mask) + 1]++;
  if (places.includes(column.length)) return order;
  for (let digit = 1; digit <= mask; digit++) places[digit] += places[digit - 1];
  const next = new Int32Array(order.length);
  for (let at = 0; at < order.length; at++) next[places[((column[order[at]] + 1) >> shift) & mask]++] = order[at];
  return next;
}

export function sorted(samples: Samples): SortedSamples {
  const unsorted = countUp(samples.label.length);
  const sort = (column: Int32Array) => sortByDigit(sortByDigit(unsorted, column, 0, 0xff), column, 8, 0x1ff);
  return { ...samples, orders: samples.columns.map(sort) };
}

export function withColumns({ classCount, columns, label, weight }: Samples, chosen: readonly number[]): Samples {
  return { classCount, columns: Array.from(chosen, (at) => columns[at]), label, weight };
}

/** `numbers` has each sample's new number plus 1, or 0 to leave it out. */
function renumber(order: Int32Array, numbers: Int32Array, count: number): Int32Array {
  const kept = new Int32Array(count);
  for (let at = 0, next = 0; next < count; at++) {
    const number = numbers[order[at]];
    kept[next] = number - 1;
    next += -number >>> 31;
  }
  return kept;
}

/** The same samples as seen by only some of their columns, which makes more of them identical. */
export function project(samples: SortedSamples, chosen: readonly number[]): SortedSamples {
  const { merged, firsts } = mergeRows(withColumns(samples, chosen));
  const numbers = new Int32Array(samples.label.length);
  firsts.forEach((first, at) => (numbers[first] = at + 1));
  return { ...merged, orders: chosen.map((at) => renumber(samples.orders[at], numbers, firsts.length)) };
}
