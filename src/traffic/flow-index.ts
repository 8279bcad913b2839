import { randomInt } from 'node:crypto';
import { type FlowKey, KEY_WORDS } from './flow-key.js';

export const NOT_FOUND = -1;

type Column = Uint8Array | Uint16Array | Int16Array | Uint32Array | Int32Array | Float64Array;

/** The same column, or a longer copy if `index` lies past its end. */
export function withRoom<T extends Column>(column: T, index: number): T {
  if (index < column.length) return column;
  const longer = new (column.constructor as new (length: number) => T)(Math.max(index + 1, column.length * 2));
  longer.set(column);
  return longer;
}

/**
 * Gives each flow a small number, so that callers can keep its state in typed arrays.
 * Numbers count up from 0, and those of removed flows are used again.
 */
export class FlowIndex {
  size = 0;
  private keys = new Int32Array(64 * KEY_WORDS);
  private hashes = new Int32Array(64);
  /** Chains of flows that share a bucket. */
  private next = new Int32Array(64);
  private buckets = new Int32Array(64).fill(NOT_FOUND);
  private unused: number[] = [];
  // Senders choose the keys, so they must not be able to predict the buckets.
  private readonly seed = randomInt(2 ** 31);

  /** One past the highest number that it has given. */
  get end(): number {
    return this.size + this.unused.length;
  }

  find(key: FlowKey): number {
    const { keys, next } = this;
    const { words, usedWords } = key;
    let index = this.buckets[this.hash(key) & (this.buckets.length - 1)];
    for (; index !== NOT_FOUND; index = next[index]) {
      let word = 0;
      while (word < usedWords && keys[index * KEY_WORDS + word] === words[word]) word++;
      if (word === usedWords) break;
    }
    return index;
  }

  /** Numbers a flow that `find` does not know. */
  add(key: FlowKey): number {
    if (this.size === this.buckets.length) this.grow();
    const index = this.unused.pop() ?? this.size;
    for (let word = 0; word < key.usedWords; word++) this.keys[index * KEY_WORDS + word] = key.words[word];
    this.hashes[index] = this.hash(key);
    this.link(index);
    this.size++;
    return index;
  }

  /** The flow's number, which is new if the flow is. */
  numberOf(key: FlowKey): number {
    const index = this.find(key);
    return index === NOT_FOUND ? this.add(key) : index;
  }

  remove(index: number): void {
    const { buckets, next } = this;
    const bucket = this.hashes[index] & (buckets.length - 1);
    if (buckets[bucket] === index) {
      buckets[bucket] = next[index];
    } else {
      let before = buckets[bucket];
      while (next[before] !== index) before = next[before];
      next[before] = next[index];
    }
    this.unused.push(index);
    this.size--;
  }

  /** Takes as long as the flows that it holds, however many it once had. */
  clear(): void {
    const { buckets, hashes } = this;
    for (let index = this.end - 1; index >= 0; index--) buckets[hashes[index] & (buckets.length - 1)] = NOT_FOUND;
    this.size = this.unused.length = 0;
  }

  /** Fills `key` with a flow's 5-tuple. */
  keyOf(index: number, key: FlowKey): FlowKey {
    key.words[0] = this.keys[index * KEY_WORDS];
    for (let word = 1; word < key.usedWords; word++) key.words[word] = this.keys[index * KEY_WORDS + word];
    return key;
  }

  private hash({ words, usedWords }: FlowKey): number {
    let hash = this.seed;
    for (let word = 0; word < usedWords; word++) {
      hash = Math.imul(hash ^ words[word], 0x9e3779b1);
      hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
      hash ^= hash >>> 13;
    }
    return hash;
  }

  private link(index: number): void {
    const bucket = this.hashes[index] & (this.buckets.length - 1);
    this.next[index] = this.buckets[bucket];
    this.buckets[bucket] = index;
  }

  /** Called only when every number is in use. */
  private grow(): void {
    this.keys = withRoom(this.keys, this.keys.length);
    this.hashes = withRoom(this.hashes, this.size);
    this.next = withRoom(this.next, this.size);
    this.buckets = new Int32Array(this.size * 2).fill(NOT_FOUND);
    for (let index = 0; index < this.size; index++) this.link(index);
  }
}
