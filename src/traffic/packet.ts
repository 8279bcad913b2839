import { FLAG_MASKS, HEADER_FEATURES } from './features.js';
import { FlowKey, KEY_LAYOUT, PROTOCOLS } from './flow-key.js';
import { type Frame, LINK } from './frame.js';

/** Only a whole TCP or UDP packet belongs to a flow. */
export type PacketKind = 'flow' | 'fragment' | 'other';

/** What the slots need of a packet. A recording of packets can supply it without their bytes. */
export interface TrackedPacket {
  readonly key: Pick<FlowKey, 'slotHash' | 'id'>;
  readonly header: Uint16Array;
  readonly now: number;
}

const ETHER_TYPE = { ipv4: 0x0800, ipv6: 0x86dd, vlan: 0x8100, serviceVlan: 0x88a8 };
const IPV6_FRAGMENT = 44;
const IPV6_HEADER_BYTES = 40;
/** How much of each header the pipeline's parser takes. */
const PARSED_BYTES = { ipv4: 20, tcp: 16, udp: 8 };

const [IP_LEN, TTL, PROTOCOL, IP_HEADER_LEN, SRC_PORT, DST_PORT, TCP_WINDOW, TCP_HEADER_LEN, UDP_LEN, FIRST_FLAG] =
  HEADER_FEATURES.keys();
const FLAGS = Object.values(FLAG_MASKS);
const KEY_ADDRESSES = KEY_LAYOUT[4].src.offset;
const KEY_PORTS = KEY_LAYOUT[4].src_port.offset;
const KEY_PROTOCOL = KEY_LAYOUT[4].protocol.offset;

const uint16 = (bytes: Buffer, at: number) => (bytes[at] << 8) | bytes[at + 1];

/** A frame's headers, read as the pipeline's parser reads them. One object serves packet after packet. */
export class Packet {
  /** The IP version, or 0 without a whole IP header. With one, `key` has the addresses. */
  family: 0 | 4 | 6 = 0;
  ipOffset = 0;
  /** The rest holds only for packets of a flow. */
  readonly key = new FlowKey();
  /** The header features, in the order of HEADER_FEATURES. */
  readonly header = new Uint16Array(HEADER_FEATURES.length);
  tcpFlags = 0;
  /** The switch's 32-bit clock. A field that starts as NaN keeps its layout, and its compiled code, past 2^31. */
  now = NaN;

  /** `readsIpv6` is false for a pipeline that was built without it. */
  constructor(private readonly readsIpv6 = true) {}

  parse(frame: Frame): PacketKind {
    this.family = 0;
    this.now = frame.ticks >>> 0;
    const etherType = this.findNetworkHeader(frame);
    if (etherType === ETHER_TYPE.ipv4) return this.parseIpv4(frame);
    return etherType === ETHER_TYPE.ipv6 && this.readsIpv6 ? this.parseIpv6(frame) : 'other';
  }

  private findNetworkHeader({ bytes, start, link }: Frame): number {
    if (link === LINK.linuxCooked2) {
      this.ipOffset = start + 20;
      return uint16(bytes, start);
    }
    if (link !== LINK.ethernet && link !== LINK.linuxCooked) {
      this.ipOffset = link === LINK.loopback ? start + 4 : start;
      return bytes[this.ipOffset] >> 4 === 6 ? ETHER_TYPE.ipv6 : ETHER_TYPE.ipv4;
    }
    let at = start + (link === LINK.ethernet ? 12 : 14);
    let type = uint16(bytes, at);
    if (type === ETHER_TYPE.vlan || type === ETHER_TYPE.serviceVlan) {
      type = uint16(bytes, (at += 4));
      if (type === ETHER_TYPE.vlan) type = uint16(bytes, (at += 4));
    }
    this.ipOffset = at + 2;
    return type;
  }

  private parseIpv4(frame: Frame): PacketKind {
    const { bytes, end } = frame;
    const at = this.ipOffset;
    if (at + PARSED_BYTES.ipv4 > end) return 'other';
    this.takeAddresses(4, bytes, at + 12, 8);
    const headerBytes = (bytes[at] & 0xf) * 4;
    if (bytes[at] >> 4 !== 4 || headerBytes < PARSED_BYTES.ipv4 || at + headerBytes > end) return 'other';
    if (uint16(bytes, at + 6) & 0x3fff) return 'fragment';
    this.header[IP_LEN] = uint16(bytes, at + 2);
    this.header[TTL] = bytes[at + 8];
    return this.parseTransport(frame, headerBytes, bytes[at + 9]);
  }

  private parseIpv6(frame: Frame): PacketKind {
    const { bytes, end } = frame;
    const at = this.ipOffset;
    if (at + IPV6_HEADER_BYTES > end) return 'other';
    this.takeAddresses(6, bytes, at + 8, 32);
    if (bytes[at] >> 4 !== 6) return 'other';
    if (bytes[at + 6] === IPV6_FRAGMENT) return 'fragment';
    this.header[IP_LEN] = Math.min(uint16(bytes, at + 4) + IPV6_HEADER_BYTES, 0xffff);
    this.header[TTL] = bytes[at + 7];
    return this.parseTransport(frame, IPV6_HEADER_BYTES, bytes[at + 6]);
  }

  private takeAddresses(family: 4 | 6, bytes: Buffer, at: number, length: number): void {
    const key = this.key.bytes;
    this.family = this.key.family = family;
    for (let index = 0; index < length; index++) key[KEY_ADDRESSES + index] = bytes[at + index];
  }

  private parseTransport({ bytes, end }: Frame, ipHeaderBytes: number, protocol: number): PacketKind {
    const at = this.ipOffset + ipHeaderBytes;
    const tcp = protocol === PROTOCOLS.tcp;
    if (!tcp && protocol !== PROTOCOLS.udp) return 'other';
    if (at + (tcp ? PARSED_BYTES.tcp : PARSED_BYTES.udp) > end) return 'other';
    const { header } = this;
    const key = this.key.bytes;
    key[KEY_PROTOCOL] = header[PROTOCOL] = protocol;
    for (let index = 0; index < 4; index++) key[KEY_PORTS + index] = bytes[at + index];
    header[IP_HEADER_LEN] = ipHeaderBytes;
    header[SRC_PORT] = uint16(bytes, at);
    header[DST_PORT] = uint16(bytes, at + 2);
    header[TCP_WINDOW] = tcp ? uint16(bytes, at + 14) : 0;
    header[TCP_HEADER_LEN] = tcp ? bytes[at + 12] >> 4 : 0;
    header[UDP_LEN] = tcp ? 0 : uint16(bytes, at + 4);
    const flags = (this.tcpFlags = tcp ? bytes[at + 13] : 0);
    for (let flag = 0; flag < FLAGS.length; flag++) header[FIRST_FLAG + flag] = flags & FLAGS[flag] ? 1 : 0;
    return 'flow';
  }
}

/** Writes the checksum of the IPv4 header at `at`. */
export function setIpv4Checksum(bytes: Buffer, at: number): void {
  bytes.writeUInt16BE(0, at + 10);
  let sum = 0;
  for (let offset = 0; offset < (bytes[at] & 0xf) * 4; offset += 2) sum += uint16(bytes, at + offset);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >>> 16);
  bytes.writeUInt16BE(~sum & 0xffff, at + 10);
}
