import { InputError } from '../common/errors.js';
import { timestampToTicks } from './clock.js';
import { type Frame, LINK } from './frame.js';

/** Far above any real packet or block; a larger length means damage. */
const MAX_RECORD_BYTES = 16 * 2 ** 20;
const LINK_TYPES = new Set<number>(Object.values(LINK));

/** A capture file as a series of records, some of which are packets. */
export interface CaptureFormat {
  readonly firstRecord: number;
  /** The length of the record at `at`, of which at least MIN_RECORD_BYTES are there. */
  recordLength(view: DataView, at: number): number;
  /** Reads a whole record. If it is a packet, fills `frame` and returns true. */
  read(view: DataView, at: number, length: number, frame: Frame): boolean;
}

export const MIN_RECORD_BYTES = 12;
/** pcap's. A pcapng file's first block is longer. */
export const FILE_HEADER_BYTES = 24;

function checkedLink(link: number): number {
  if (LINK_TYPES.has(link)) return link;
  throw new InputError(`link type ${link} is not supported; expected Ethernet, Linux cooked, loopback or raw IP`);
}

function damaged(what: string): InputError {
  return new InputError(`damaged: ${what}`);
}

const PCAP = { microseconds: 0xa1b2c3d4, nanoseconds: 0xa1b23c4d, packetHeader: 16 };
/** Old Linux versions of tcpdump wrote eight more bytes before each packet. */
const MODIFIED_PCAP = { magic: 0xa1b2cd34, packetHeader: 24 };

class Pcap implements CaptureFormat {
  readonly firstRecord = FILE_HEADER_BYTES;
  private readonly link: number;

  constructor(
    header: DataView,
    private readonly little: boolean,
    private readonly nanosecondsPerUnit: number,
    private readonly packetHeader = PCAP.packetHeader,
  ) {
    // The upper half describes the frame check sequence.
    this.link = checkedLink(header.getUint32(20, little) & 0xffff);
  }

  recordLength(view: DataView, at: number): number {
    const captured = view.getUint32(at + 8, this.little);
    if (captured > MAX_RECORD_BYTES) throw damaged(`a packet claims ${captured} bytes`);
    return this.packetHeader + captured;
  }

  read(view: DataView, at: number, length: number, frame: Frame): boolean {
    const { little } = this;
    frame.ticks = timestampToTicks(
      view.getUint32(at, little),
      view.getUint32(at + 4, little) * this.nanosecondsPerUnit,
    );
    frame.wireLength = view.getUint32(at + 12, little);
    frame.start = at + this.packetHeader;
    frame.end = at + length;
    frame.link = this.link;
    return true;
  }
}

const BLOCK = { section: 0x0a0d0d0a, interface: 1, obsoletePacket: 2, simplePacket: 3, enhancedPacket: 6 };
const OPTION = { end: 0, timeResolution: 9, timeOffset: 14 };
const BYTE_ORDER_MAGIC = 0x1a2b3c4d;
/** Where pcap's own clock ends. */
const LAST_TICKS = timestampToTicks(2 ** 32, 0);

interface CaptureInterface {
  link: number;
  snapLength: number;
  unitsPerSecond: number;
  offsetSeconds: number;
}

/** Exact for 64-bit counts, in doubles wherever they suffice. */
function countToTicks(high: number, low: number, { unitsPerSecond, offsetSeconds }: CaptureInterface): number {
  if (high < 2 ** 21 && 1e9 % unitsPerSecond === 0) {
    const count = high * 2 ** 32 + low;
    const fraction = count % unitsPerSecond;
    return timestampToTicks((count - fraction) / unitsPerSecond + offsetSeconds, fraction * (1e9 / unitsPerSecond));
  }
  const count = (BigInt(high) << 32n) | BigInt(low);
  const units = BigInt(unitsPerSecond);
  return timestampToTicks(Number(count / units) + offsetSeconds, Number(((count % units) * 1_000_000_000n) / units));
}

class Pcapng implements CaptureFormat {
  readonly firstRecord = 0;
  private little = true;
  private interfaces: CaptureInterface[] = [];

  recordLength(view: DataView, at: number): number {
    if (view.getUint32(at) === BLOCK.section) this.little = view.getUint32(at + 8, true) === BYTE_ORDER_MAGIC;
    const length = view.getUint32(at + 4, this.little);
    if (length < MIN_RECORD_BYTES || length % 4 || length > MAX_RECORD_BYTES)
      throw damaged(`a block claims ${length} bytes`);
    return length;
  }

  read(view: DataView, at: number, length: number, frame: Frame): boolean {
    const { little } = this;
    const end = at + length - 4;
    if (view.getUint32(end, little) !== length) throw damaged('a block ends with another length than it began with');
    const type = view.getUint32(at, little);
    if (type === BLOCK.section) this.interfaces = [];
    else if (type === BLOCK.interface) this.interfaces.push(this.readInterface(view, at, end));
    else if (type === BLOCK.simplePacket) return this.readSimplePacket(view, at, end, frame);
    if (type !== BLOCK.enhancedPacket && type !== BLOCK.obsoletePacket) return false;

    frame.start = at + 28;
    if (frame.start > end) throw damaged('a packet block is too short');
    frame.end = frame.start + view.getUint32(at + 20, little);
    if (frame.end > end) throw damaged('a packet is longer than its block');
    const id = type === BLOCK.enhancedPacket ? view.getUint32(at + 8, little) : view.getUint16(at + 8, little);
    const source = this.interfaceOf(id);
    frame.ticks = countToTicks(view.getUint32(at + 12, little), view.getUint32(at + 16, little), source);
    if (!(frame.ticks <= LAST_TICKS)) throw damaged('a packet is dated after the year 2106');
    frame.wireLength = view.getUint32(at + 24, little);
    frame.link = source.link;
    return true;
  }

  /** It has no time of its own, and keeps the previous packet's. */
  private readSimplePacket(view: DataView, at: number, end: number, frame: Frame): boolean {
    const { link, snapLength } = this.interfaceOf(0);
    frame.start = at + 12;
    if (frame.start > end) throw damaged('a packet block is too short');
    frame.wireLength = view.getUint32(at + 8, this.little);
    frame.end = Math.min(end, frame.start + Math.min(frame.wireLength, snapLength || Infinity));
    frame.link = link;
    frame.ticks = NaN;
    return true;
  }

  private interfaceOf(id: number): CaptureInterface {
    const source = this.interfaces.at(id);
    if (!source) throw damaged(`a packet names interface ${id}, which no block describes`);
    checkedLink(source.link);
    return source;
  }

  private readInterface(view: DataView, at: number, end: number): CaptureInterface {
    const { little } = this;
    if (at + 16 > end) throw damaged('an interface block is too short');
    const link = view.getUint16(at + 8, little);
    const source = { link, snapLength: view.getUint32(at + 12, little), unitsPerSecond: 1e6, offsetSeconds: 0 };
    for (let option = at + 16; option + 4 <= end;) {
      const code = view.getUint16(option, little);
      const length = view.getUint16(option + 2, little);
      const value = option + 4;
      if (code === OPTION.end) break;
      if (value + length > end) throw damaged('an interface option is longer than its block');
      if (code === OPTION.timeResolution && length === 1) {
        const resolution = view.getUint8(value);
        source.unitsPerSecond = resolution & 0x80 ? 2 ** (resolution & 0x7f) : Number(`1e${resolution}`);
      }
      if (code === OPTION.timeOffset && length === 8) source.offsetSeconds = Number(view.getBigInt64(value, little));
      option = value + Math.ceil(length / 4) * 4;
    }
    return source;
  }
}

/** Tells the format from a file's first FILE_HEADER_BYTES. */
export function detectFormat(view: DataView): CaptureFormat | undefined {
  for (const little of [true, false]) {
    const magic = view.getUint32(0, little);
    if (magic === PCAP.microseconds) return new Pcap(view, little, 1000);
    if (magic === PCAP.nanoseconds) return new Pcap(view, little, 1);
    if (magic === MODIFIED_PCAP.magic) return new Pcap(view, little, 1000, MODIFIED_PCAP.packetHeader);
    if (magic === BLOCK.section && view.getUint32(8, little) === BYTE_ORDER_MAGIC) return new Pcapng();
  }
  return undefined;
}
