import { createReadStream } from 'node:fs';
import { Writable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { CsvError, parse } from 'csv-parse';
import { parse as parseAll } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import { blamePath, InputError } from './errors.js';
import { MEBIBYTE } from './files.js';
import { plainName } from './names.js';

const DELIMITERS = [',', ';', '\t', '|'];
const HEADER_SEARCH = { bytes: 64 * 1024, lines: 20 };
const OPTIONS = {
  bom: true,
  info: true,
  trim: true,
  relax_column_count: true,
  relax_quotes: true,
  record_delimiter: ['\r\n', '\n', '\r'],
  skip_records_with_empty_values: true,
  max_record_size: MEBIBYTE,
};

interface Row {
  record: string[];
  info: { lines: number };
}

/** `where` is the file and line, for messages. */
export type RowHandler = (cells: string[], where: string) => void;

function findHeader(head: Buffer, recognise: (columns: string[]) => RowHandler | undefined) {
  const candidates = DELIMITERS.flatMap((delimiter) => {
    const options = { ...OPTIONS, delimiter, to: HEADER_SEARCH.lines, skip_records_with_error: true };
    return (parseAll(head, options) as unknown as Row[]).map((row) => ({ ...row, delimiter }));
  });
  candidates.sort((a, b) => a.info.lines - b.info.lines || b.record.length - a.record.length);
  for (const { record, info, delimiter } of candidates) {
    const onRow = recognise(record.map(plainName));
    if (onRow) return { onRow, delimiter, line: info.lines, width: record.length };
  }
  return undefined;
}

/**
 * Streams a table as spreadsheets save it: any usual separator, title lines, empty rows.
 * `recognise` sees each candidate header's plain names, and returns the handler for the rows below the right one.
 */
export async function readTable(
  path: string,
  expectedHeader: string,
  recognise: (columns: string[]) => RowHandler | undefined,
): Promise<void> {
  try {
    const header = findHeader(await buffer(createReadStream(path, { end: HEADER_SEARCH.bytes })), recognise);
    if (!header) throw new InputError(`${path}: expected a header line with ${expectedHeader}`);
    const handle = ({ record, info }: Row) => {
      if (info.lines <= header.line) return;
      const where = `${path}:${info.lines}`;
      if (record.some((cell) => cell.includes('\uFFFD'))) {
        throw new InputError(`${where}: expected UTF-8 text; save it with that encoding`);
      }
      if (record.slice(header.width).some(Boolean)) {
        throw new InputError(
          `${where}: more cells than the header's ${header.width}; quote a cell that holds the separator`,
        );
      }
      while (record.length < header.width) record.push('');
      header.onRow(record, where);
    };
    const sink = new Writable({
      objectMode: true,
      write(row: Row, _encoding, done) {
        try {
          handle(row);
        } catch (error) {
          return done(error as Error);
        }
        done();
      },
    });
    await pipeline(createReadStream(path), parse({ ...OPTIONS, delimiter: header.delimiter }), sink);
  } catch (error) {
    throw error instanceof CsvError ? new InputError(`${path}: ${error.message}`) : blamePath(path, error);
  }
}

const PLAIN_TEXT = /^(\w[\w .:/-]*)?$/;

/** The library takes many times longer over a cell than it takes to see that there is nothing to escape. */
function formatCell(cell: string | number): string | number {
  if (typeof cell === 'number' || PLAIN_TEXT.test(cell)) return cell;
  return stringify([[cell]], { escape_formulas: true, eof: false });
}

/** Text that a spreadsheet would run as a formula gets a leading apostrophe; numbers stay as they are. */
export function formatCsv(rows: (string | number)[][]): string {
  return rows.map((row) => `${row.map(formatCell).join(',')}\n`).join('');
}
