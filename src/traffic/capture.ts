import { closeSync, openSync, readSync } from 'node:fs';
import { pipeline } from 'node:stream';
import { constants, createGunzip } from 'node:zlib';
import { blamePath, codeOf, InputError, messageOf } from '../common/errors.js';
import { type CaptureFormat, detectFormat, FILE_HEADER_BYTES, MIN_RECORD_BYTES } from './capture-formats.js';
import { msToTicks } from './clock.js';
import { ethernetFrame, type Frame } from './frame.js';

const CHUNK_BYTES = 256 * 1024;
/** Time that goes back further than this is another recording joined on, not a packet out of order. */
const REORDER_TICKS = msToTicks(1000);
const NOT_A_CAPTURE = 'expected a pcap or pcapng capture';

/** Frames one after another. The next one overwrites `frame`. */
export interface FrameCursor {
  readonly frame: Frame;
  next(): boolean;
}

export type Warn = (message: string) => void;
/** Told how many more of the file's bytes have been read. */
export type OnBytes = (bytes: number) => void;

const viewOf = (bytes: Buffer) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** Left by the last decoder for the next, as a new one for each of many small files costs more than reading them. */
let spareWindow: Buffer | undefined;

/** Cuts chunks of a capture into frames. */
class CaptureDecoder implements FrameCursor {
  readonly frame = ethernetFrame(spareWindow ?? Buffer.allocUnsafeSlow(2 * CHUNK_BYTES), NaN);
  packets = 0;
  format?: CaptureFormat;
  private view = viewOf(this.frame.bytes);
  private at = 0;
  private end = 0;
  private lastTicks = 0;
  private offsetTicks = 0;

  constructor(private readonly path: string) {
    spareWindow = undefined;
  }

  get unreadBytes(): number {
    return this.end - this.at;
  }

  push(chunk: Buffer): this {
    const { frame, unreadBytes } = this;
    if (this.at > 0) frame.bytes.copyWithin(0, this.at, this.end);
    this.at = 0;
    this.end = unreadBytes + chunk.length;
    if (this.end > frame.bytes.length) this.view = viewOf((frame.bytes = Buffer.concat([frame.bytes], 2 * this.end)));
    frame.bytes.set(chunk, unreadBytes);
    if (this.format || this.end < FILE_HEADER_BYTES) return this;
    try {
      this.format = detectFormat(this.view);
      if (!this.format) throw new InputError(NOT_A_CAPTURE);
    } catch (error) {
      throw this.located(error);
    }
    this.at = this.format.firstRecord;
    return this;
  }

  next(): boolean {
    const { format, view, frame, end } = this;
    try {
      for (let { at } = this; format && at + MIN_RECORD_BYTES <= end; at = this.at) {
        const length = format.recordLength(view, at);
        if (at + length > end) break;
        this.at = at + length;
        if (!format.read(view, at, length, frame)) continue;
        this.keepTimeRising();
        this.packets++;
        return true;
      }
      return false;
    } catch (error) {
      throw this.located(error);
    }
  }

  close(): void {
    spareWindow = this.frame.bytes;
  }

  private located(error: unknown): unknown {
    if (!(error instanceof InputError)) return error;
    return new InputError(`${this.path}: ${error.message}${this.packets ? ` (after packet ${this.packets})` : ''}`);
  }

  /** A switch's clock never runs backwards, and the features rely on that. */
  private keepTimeRising(): void {
    const ticks = this.frame.ticks + this.offsetTicks;
    if (ticks > this.lastTicks) this.lastTicks = ticks;
    else if (ticks < this.lastTicks - REORDER_TICKS) this.offsetTicks += this.lastTicks - ticks;
    this.frame.ticks = this.lastTicks;
  }
}

const scratch = Buffer.allocUnsafeSlow(CHUNK_BYTES);

/**
 * The next call overwrites the chunk, which is empty at the file's end.
 * It reads synchronously: with hundreds of small files, the thread pool would cost more than the parsing.
 */
function readChunk(file: number, onBytes?: OnBytes): Buffer {
  const length = readSync(file, scratch, 0, CHUNK_BYTES, null);
  if (length > 0) onBytes?.(length);
  return scratch.subarray(0, length);
}

async function* unzip(first: Buffer, read: () => Buffer): AsyncGenerator<Buffer> {
  const chunks = (function* (chunk) {
    for (; chunk.length > 0; chunk = Buffer.from(read())) yield chunk;
  })(Buffer.from(first));
  try {
    // Z_SYNC_FLUSH hands over what a cut-off file has.
    yield* pipeline(chunks, createGunzip({ chunkSize: CHUNK_BYTES, finishFlush: constants.Z_SYNC_FLUSH }), () => {});
  } finally {
    // The pipeline may ask for one more chunk, by when the descriptor could be another file's.
    chunks.return();
  }
}

/**
 * Streams a pcap or pcapng file, gzipped or not. Read each cursor to its end before asking for the next.
 * It opens the path once and never seeks, so that it may be a pipe.
 */
export async function* openCapture(path: string, warn: Warn, onBytes?: OnBytes): AsyncGenerator<FrameCursor> {
  const decoder = new CaptureDecoder(path);
  let file;
  try {
    const opened = (file = openSync(path, 'r'));
    const read = () => readChunk(opened, onBytes);
    const first = read();
    if (first[0] === 0x1f && first[1] === 0x8b) for await (const chunk of unzip(first, read)) yield decoder.push(chunk);
    else for (let chunk = first; chunk.length > 0; chunk = read()) yield decoder.push(chunk);
  } catch (error) {
    const fromGzip = String(codeOf(error)).startsWith('Z_');
    throw fromGzip ? new InputError(`${path}: damaged gzip data: ${messageOf(error)}`) : blamePath(path, error);
  } finally {
    decoder.close();
    if (file !== undefined) closeSync(file);
  }
  if (!decoder.format) throw new InputError(`${path}: ${NOT_A_CAPTURE}, found ${decoder.unreadBytes || 'no'} bytes`);
  if (!decoder.unreadBytes) return;
  if (!decoder.packets) throw new InputError(`${path}: cut off before its first packet`);
  warn(`${path}: cut off in its last packet; using the ${decoder.packets} before it`);
}
