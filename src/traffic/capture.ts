import { closeSync, openSync, readSync } from 'node:fs';
import { pipeline } from 'node:stream';
import { constants, createGunzip } from 'node:zlib';
import { blamePath, codeOf, InputError, messageOf } from '../common/errors.js';
import { type CaptureFormat, detectFormat, MIN_RECORD_BYTES } from './capture-formats.js';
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

/** Cuts chunks of a capture into frames. */
class CaptureDecoder implements FrameCursor {
  readonly frame = ethernetFrame(Buffer.alloc(0), 0);
  packets = 0;
  format?: CaptureFormat;
  private view: DataView = new DataView(new ArrayBuffer(0));
  private at = 0;
  private lastTicks = 0;
  private offsetTicks = 0;

  constructor(private readonly path: string) {}

  get unreadBytes(): number {
    return this.frame.bytes.length - this.at;
  }

  push(chunk: Buffer): void {
    const bytes = this.unreadBytes ? Buffer.concat([this.frame.bytes.subarray(this.at), chunk]) : chunk;
    this.frame.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.at = 0;
  }

  next(): boolean {
    try {
      while (this.unreadBytes >= MIN_RECORD_BYTES) {
        const format = (this.format ??= detectFormat(this.view));
        if (!format) throw new InputError(NOT_A_CAPTURE);
        const { at, view } = this;
        const length = format.recordLength(view, at);
        if (length > this.unreadBytes) break;
        this.at += length;
        if (!format.read(view, at, length, this.frame)) continue;
        this.keepTimeRising();
        this.packets++;
        return true;
      }
      return false;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      throw new InputError(`${this.path}: ${error.message}${this.packets ? ` (after packet ${this.packets})` : ''}`);
    }
  }

  /** A switch's clock never runs backwards, and the features rely on that. */
  private keepTimeRising(): void {
    const ticks = this.frame.ticks + this.offsetTicks;
    if (ticks > this.lastTicks) this.lastTicks = ticks;
    else if (ticks < this.lastTicks - REORDER_TICKS) this.offsetTicks += this.lastTicks - ticks;
    this.frame.ticks = this.lastTicks;
  }
}

/** Chunks are copied out of it at their own size, so that a small file allocates little. */
const scratch = Buffer.allocUnsafeSlow(CHUNK_BYTES);

/** Reads synchronously: with hundreds of small files, the thread pool would cost more than the parsing. */
function* readChunks(file: number): Generator<Buffer, void> {
  for (let length = readSync(file, scratch); length > 0; length = readSync(file, scratch)) {
    yield Buffer.from(scratch.subarray(0, length));
  }
}

/** Opens the path once and never seeks, so that it may be a pipe. */
async function* readUnzipped(path: string): AsyncGenerator<Buffer> {
  const file = openSync(path, 'r');
  const rest = readChunks(file);
  try {
    const { value: first } = rest.next();
    if (!first) return;
    const chunks = (function* () {
      yield first;
      yield* rest;
    })();
    if (first[0] !== 0x1f || first[1] !== 0x8b) return yield* chunks;
    // Z_SYNC_FLUSH hands over what a cut-off file has.
    yield* pipeline(chunks, createGunzip({ chunkSize: CHUNK_BYTES, finishFlush: constants.Z_SYNC_FLUSH }), () => {});
  } finally {
    // The pipeline may ask for one more chunk, by when the descriptor could be another file's.
    rest.return();
    closeSync(file);
  }
}

/** Streams a pcap or pcapng file, gzipped or not. Read each cursor to its end before asking for the next. */
export async function* openCapture(path: string, warn: Warn): AsyncGenerator<FrameCursor> {
  const decoder = new CaptureDecoder(path);
  try {
    for await (const chunk of readUnzipped(path)) {
      decoder.push(chunk);
      yield decoder;
    }
  } catch (error) {
    const fromGzip = String(codeOf(error)).startsWith('Z_');
    throw fromGzip ? new InputError(`${path}: damaged gzip data: ${messageOf(error)}`) : blamePath(path, error);
  }
  if (!decoder.format) throw new InputError(`${path}: ${NOT_A_CAPTURE}, found ${decoder.unreadBytes || 'no'} bytes`);
  if (!decoder.unreadBytes) return;
  if (!decoder.packets) throw new InputError(`${path}: cut off before its first packet`);
  warn(`${path}: cut off in its last packet; using the ${decoder.packets} before it`);
}

/** Calls `onFrame` for each frame. The frame is overwritten after the call. */
export async function readCapture(path: string, warn: Warn, onFrame: (frame: Frame) => void): Promise<void> {
  for await (const cursor of openCapture(path, warn)) {
    while (cursor.next()) onFrame(cursor.frame);
  }
}
