# The default: header and flow features, IPv4 and IPv6, and swaps that no packet notices.
# docs/pipeline.md explains each key and gives the compiler's figures.
version: 1
chip: tofino
banks: 2
trees: 3
leaves: 511
slots: 65536
rules: { ipv4: 65536, ipv6: 16384 }
tcpFlags: true
features:
  ip_len: { rows: 508, codeBits: 32 }
  ttl: { codeBits: 8 }
  src_port: { rows: 508, codeBits: 24 }
  dst_port: { rows: 508, codeBits: 24 }
  tcp_window: { rows: 508, codeBits: 24 }
  tcp_header_len: { codeBits: 8 }
  len_min: { rows: 252, codeBits: 16 }
  len_max: { rows: 252, codeBits: 16 }
  len_total: { rows: 508, codeBits: 16 }
  iat_max: { rows: 252, codeBits: 16, shift: 16 }
  duration: { rows: 252, codeBits: 16, shift: 16 }
