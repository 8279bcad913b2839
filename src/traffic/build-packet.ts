import { type Flow, FlowKey, KEY_LAYOUT, PROTOCOLS } from './flow-key.js';
import { setIpv4Checksum } from './packet.js';

export interface PacketSpec extends Flow {
  /** The IP packet's whole length; at least its headers'. */
  length?: number;
  ttl?: number;
  tcpFlags?: number;
  tcpWindow?: number;
  /** In 32-bit words. */
  tcpHeaderLength?: number;
  ipOptionWords?: number;
  /** IPv4's flags and offset. */
  fragment?: number;
  vlans?: number[];
}

/** An Ethernet frame, cut off after its transport header as a snap length would. */
export function buildPacket(spec: PacketSpec, key = FlowKey.of(spec)): { bytes: Buffer; wireLength: number } {
  const { ttl = 64, vlans = [], ipOptionWords = 0, tcpHeaderLength = 5 } = spec;
  const tcp = spec.protocol === PROTOCOLS.tcp;
  const ip = 14 + 4 * vlans.length;
  const ipHeaderBytes = key.family === 4 ? 20 + 4 * ipOptionWords : 40;
  const transport = ip + ipHeaderBytes;
  const bytes = Buffer.alloc(transport + (tcp ? 4 * tcpHeaderLength : 8));
  const length = Math.max(spec.length ?? 0, bytes.length - ip);
  const { src, dst } = KEY_LAYOUT[key.family];
  const addresses = key.bytes.subarray(src.offset, dst.offset + dst.length);

  bytes.write('020000000002020000000001', 'hex');
  vlans.forEach((vlan, index) => bytes.writeUInt32BE(0x81000000 + vlan, 12 + 4 * index));
  bytes.writeUInt16BE(key.family === 4 ? 0x0800 : 0x86dd, ip - 2);
  if (key.family === 4) {
    bytes[ip] = 0x40 | (ipHeaderBytes / 4);
    bytes.writeUInt16BE(length, ip + 2);
    bytes.writeUInt16BE(spec.fragment ?? 0, ip + 6);
    bytes.set([ttl, spec.protocol], ip + 8);
    bytes.set(addresses, ip + 12);
    bytes.fill(1, ip + 20, transport); // "no operation" options
    setIpv4Checksum(bytes, ip);
  } else {
    bytes[ip] = 0x60;
    bytes.writeUInt16BE(length - ipHeaderBytes, ip + 4);
    bytes.set([spec.protocol, ttl], ip + 6);
    bytes.set(addresses, ip + 8);
  }
  bytes.writeUInt16BE(spec.srcPort, transport);
  bytes.writeUInt16BE(spec.dstPort, transport + 2);
  if (tcp) {
    bytes.set([tcpHeaderLength << 4, spec.tcpFlags ?? 0], transport + 12);
    bytes.writeUInt16BE(spec.tcpWindow ?? 0, transport + 14);
  } else {
    bytes.writeUInt16BE(length - ipHeaderBytes, transport + 4);
  }
  return { bytes, wireLength: ip + length };
}
