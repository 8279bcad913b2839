import ipaddr from 'ipaddr.js';

export type Family = 4 | 6;

/** A one-way 5-tuple, as people and the API see it. */
export interface Flow {
  src: string;
  dst: string;
  srcPort: number;
  dstPort: number;
  protocol: number;
}

export const PROTOCOLS = { tcp: 6, udp: 17 } as const;
export const KEY_WORDS = 10;

export interface KeyPart {
  offset: number;
  length: number;
}

const layout = (addressBytes: number) => ({
  src: { offset: 8, length: addressBytes },
  dst: { offset: 8 + addressBytes, length: addressBytes },
  src_port: { offset: 4, length: 2 },
  dst_port: { offset: 6, length: 2 },
  protocol: { offset: 1, length: 1 },
});

/** Where each field lies in a key's bytes, in the order that the switch hashes them. Byte 0 is the family. */
export const KEY_LAYOUT = { 4: layout(4), 6: layout(16) };

function hashOrder(family: Family): Uint8Array {
  const parts = Object.values(KEY_LAYOUT[family]);
  return Uint8Array.from(parts.flatMap(({ offset, length }) => Array.from({ length }, (_, index) => offset + index)));
}

function reflectedCrcTable(polynomial: number): Int32Array {
  return Int32Array.from({ length: 256 }, (_, crc) => {
    for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >>> 1) ^ polynomial : crc >>> 1;
    return crc;
  });
}

const HASH_ORDER_4 = hashOrder(4);
const HASH_ORDER_6 = hashOrder(6);
const CRC16_ARC = reflectedCrcTable(0xa001);
const CRC32 = reflectedCrcTable(0xedb88320);

/** A 5-tuple as raw bytes. Hot loops refill one key rather than allocate. */
export class FlowKey {
  readonly words = new Int32Array(KEY_WORDS);
  readonly bytes = Buffer.from(this.words.buffer);

  static of(flow: Flow): FlowKey {
    const key = new FlowKey();
    const [src, dst] = [flow.src, flow.dst].map((address) => ipaddr.parse(address).toByteArray());
    key.family = src.length === 4 ? 4 : 6;
    const parts = KEY_LAYOUT[key.family];
    key.bytes.set(src, parts.src.offset);
    key.bytes.set(dst, parts.dst.offset);
    key.bytes.writeUInt16BE(flow.srcPort, parts.src_port.offset);
    key.bytes.writeUInt16BE(flow.dstPort, parts.dst_port.offset);
    key.bytes[parts.protocol.offset] = flow.protocol;
    return key;
  }

  get family(): Family {
    return this.bytes[0] as Family;
  }

  set family(family: Family) {
    this.bytes[0] = family;
  }

  /** The words beyond these hold leftovers. */
  get usedWords(): number {
    return this.bytes[0] === 4 ? 4 : KEY_WORDS;
  }

  /** The CRC-16 whose low bits pick the flow's slot. */
  slotHash(): number {
    return this.crc(CRC16_ARC, 0);
  }

  /** The CRC-32 that says who owns a slot. */
  id(): number {
    return ~this.crc(CRC32, -1) >>> 0;
  }

  toFlow(): Flow {
    const parts = KEY_LAYOUT[this.family];
    const address = ({ offset, length }: KeyPart) =>
      ipaddr.fromByteArray([...this.bytes.subarray(offset, offset + length)]).toString();
    return {
      src: address(parts.src),
      dst: address(parts.dst),
      srcPort: this.bytes.readUInt16BE(parts.src_port.offset),
      dstPort: this.bytes.readUInt16BE(parts.dst_port.offset),
      protocol: this.bytes[parts.protocol.offset],
    };
  }

  private crc(table: Int32Array, crc: number): number {
    const { bytes } = this;
    const order = bytes[0] === 4 ? HASH_ORDER_4 : HASH_ORDER_6;
    for (let index = 0; index < order.length; index++) crc = table[(crc ^ bytes[order[index]]) & 0xff] ^ (crc >>> 8);
    return crc;
  }
}
