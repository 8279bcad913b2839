import { setImmediate } from 'node:timers/promises';

/** Well under the time in which a verdict should become a rule. */
const MAX_BUSY_MS = 0.3;
const ITEMS_BETWEEN_BREATHS = 16;

let busySince = 0;

/** Await this often in long work: it lets digests and requests in whenever the work has had its turn. */
export async function breathe(): Promise<void> {
  if (performance.now() - busySince < MAX_BUSY_MS) return;
  await setImmediate();
  busySince = performance.now();
}

export function* chunks<T>(items: readonly T[], size: number): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

/** A loop that breathes. */
export async function forEachGently<T>(items: readonly T[], visit: (item: T) => unknown): Promise<void> {
  for (let index = 0; index < items.length; index++) {
    visit(items[index]);
    if (index % ITEMS_BETWEEN_BREATHS === ITEMS_BETWEEN_BREATHS - 1) await breathe();
  }
}
