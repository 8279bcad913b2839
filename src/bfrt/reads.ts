import { forEachGently } from '../common/breathe.js';
import { decodeEntry, encodeEntry, type Entry } from './entries.js';
import { eachMessage, route, ValueFinder } from './raw.js';
import { named, type Table } from './schema.js';
import { Shapes } from './shape.js';
import { EntryEncoder } from './templates.js';
import { codec } from './wire.js';

export const READ_ENTRIES = route('ReadResponse.entities', 'Entity.tableEntry');

const requests = new EntryEncoder(codec('ReadRequest'));
const shapes = new Shapes(codec('TableEntry').deserialize);

/** Part of a ReadRequest: for `only` these entries, or else for the whole table. */
export function encodeReads(table: Table, only: Entry[] | undefined, fromHw: boolean): Buffer {
  const asking = (entry: object) => ({ entities: [{ tableEntry: { ...entry, tableFlags: { fromHw } } }] });
  if (!only) return codec('ReadRequest').serialize(asking({ tableId: table.id }));
  return Buffer.concat(
    only.map(({ key }) => requests.encode(table, { key }, String(fromHw), () => asking(encodeEntry(table, { key })))),
  );
}

/** `where` leaves out, before decoding them, the entries whose one-byte exact key field has another value. */
export async function entriesIn(
  response: Buffer,
  table: Table,
  where?: readonly [field: string, value: number],
): Promise<Entry[]> {
  const bounds: [start: number, end: number][] = [];
  eachMessage(response, READ_ENTRIES, (start, end) => bounds.push([start, end]));
  const finder = where && new ValueFinder([named(table.keys, where[0], table.name)], []);
  const entries: Entry[] = [];
  await forEachGently(bounds, ([start, end]) => {
    if (finder && !(finder.inEntry(response, start, end) && response[finder.offsets[0]] === where[1])) return;
    entries.push(decodeEntry(table, shapes.of(response, start, end).decode(response, start)));
  });
  return entries;
}
