import { once } from 'node:events';
import type { WriteStream } from 'node:fs';
import { open } from 'node:fs/promises';
import type { Logger } from 'pino';
import { formatCsv } from '../../common/csv.js';
import { blamePath } from '../../common/errors.js';
import { MEBIBYTE } from '../../common/files.js';
import type { Config } from '../settings/config.js';
import type { FlowEvent } from './events.js';

const MAX_UNWRITTEN_BYTES = 8 * MEBIBYTE;
/** Those of the papers' controller. */
const CSV_COLUMNS = [
  'source_addr',
  'destin_addr',
  'source_port',
  'destin_port',
  'protocol',
  'pkt_count',
  'flow_packet_class',
];

/** Appends a line for each verdict. A slow or full disk costs lines, never rules. */
export class VerdictLog {
  private constructor(
    private readonly stream: WriteStream,
    private readonly format: 'jsonl' | 'csv',
  ) {}

  static async open({ file, format }: NonNullable<Config['verdictLog']>, log: Logger): Promise<VerdictLog> {
    const handle = await open(file, 'a', 0o640).catch((error) => {
      throw blamePath(file, error);
    });
    const isNew = (await handle.stat()).size === 0;
    const stream = handle.createWriteStream();
    stream.on('error', ({ message }) => log.error({ file }, `the verdict log stops until the next reload: ${message}`));
    if (isNew && format === 'csv') stream.write(formatCsv([CSV_COLUMNS]));
    return new VerdictLog(stream, format);
  }

  /** `packet` is its number in the flow, where that is known. Returns false if the line was lost. */
  write({ type, ...event }: FlowEvent, packet: number | ''): boolean {
    if (!this.stream.writable || this.stream.writableLength > MAX_UNWRITTEN_BYTES) return false;
    const { src, dst, srcPort, dstPort, protocol } = event;
    this.stream.write(
      this.format === 'csv'
        ? formatCsv([[src, dst, srcPort, dstPort, protocol, packet, event.class]])
        : `${JSON.stringify({ time: new Date(), type, ...event })}\n`,
    );
    return true;
  }

  async close(): Promise<void> {
    if (!this.stream.closed) await once(this.stream.end(), 'close').catch(() => {});
  }
}
