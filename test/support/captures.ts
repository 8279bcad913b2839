import { closeSync, mkdirSync, openSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { formatCsv } from '../../src/common/csv.js';
import { openCapture } from '../../src/traffic/capture.js';
import { TICK_SHIFT } from '../../src/traffic/clock.js';
import { SYNTHETIC_LABELS, syntheticTraffic } from '../../src/traffic/synthetic.js';

const BUFFER_BYTES = 2 ** 20;
/** A second is 1,953,125 × 2^9 ns, which keeps the arithmetic within a double. */
const UNITS = { perSecond: 1_953_125, nanoseconds: 2 ** 9, perTick: 2 ** (TICK_SHIFT - 9) };

/** The frame is overwritten after each call of `onFrame`. */
export async function readCapture(path, warn, onFrame) {
  for await (const cursor of openCapture(path, warn)) while (cursor.next()) onFrame(cursor.frame);
}

/** Streams Ethernet frames into a pcap file with nanosecond times, from which their ticks come back exactly. */
export class PcapWriter {
  buffer = Buffer.alloc(BUFFER_BYTES);
  used = 24;
  file;

  constructor(path) {
    this.file = openSync(path, 'w');
    [0xa1b23c4d, 0x00040002, 0, 0, 0xffff, 1].forEach((word, index) => this.buffer.writeUInt32LE(word, 4 * index));
  }

  write({ bytes, start, end, wireLength, ticks }) {
    if (this.used + 16 + end - start > BUFFER_BYTES) this.flush();
    const { buffer, used } = this;
    const units = ticks * UNITS.perTick;
    buffer.writeUInt32LE(Math.floor(units / UNITS.perSecond), used);
    buffer.writeUInt32LE((units % UNITS.perSecond) * UNITS.nanoseconds, used + 4);
    buffer.writeUInt32LE(end - start, used + 8);
    buffer.writeUInt32LE(wireLength, used + 12);
    this.used += 16 + bytes.copy(buffer, used + 16, start, end);
  }

  flush() {
    writeSync(this.file, this.buffer, 0, this.used);
    this.used = 0;
  }

  close() {
    this.flush();
    closeSync(this.file);
  }
}

export function writePcap(path, frames) {
  const writer = new PcapWriter(path);
  for (const frame of frames) writer.write(frame);
  writer.close();
  return path;
}

/** Writes synthetic traffic as LABEL.pcap for each label, and returns the path of their `file,label` list. */
export function writeSyntheticCaptures(folder, { seed = 1, packets = 20_000, flowsPerSecond = 100 } = {}) {
  mkdirSync(folder, { recursive: true });
  const writers = new Map(SYNTHETIC_LABELS.map((label) => [label, new PcapWriter(join(folder, `${label}.pcap`))]));
  const traffic = syntheticTraffic(seed, flowsPerSecond);
  for (let count = 0; count < packets; count++) {
    const frame = traffic.next().value;
    writers.get(frame.label).write(frame);
  }
  for (const writer of writers.values()) writer.close();
  const list = join(folder, 'list.csv');
  writeFileSync(list, formatCsv([['file', 'label'], ...SYNTHETIC_LABELS.map((label) => [`${label}.pcap`, label])]));
  return list;
}
