/** Link-layer header types, as pcap numbers them. */
export const LINK = {
  loopback: 0,
  ethernet: 1,
  raw: 101,
  linuxCooked: 113,
  rawIpv4: 228,
  rawIpv6: 229,
  linuxCooked2: 276,
} as const;

/** One captured packet: a stretch of a buffer, which may end before the packet did. */
export interface Frame {
  bytes: Buffer;
  start: number;
  end: number;
  wireLength: number;
  link: number;
  /** Never less than the previous frame's. */
  ticks: number;
}

export function ethernetFrame(bytes: Buffer, ticks: number, wireLength = bytes.length): Frame {
  return { bytes, start: 0, end: bytes.length, wireLength, link: LINK.ethernet, ticks };
}
