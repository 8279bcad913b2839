# Small, to share a switch with other work: one tree, IPv4 only, no time features.
version: 1
chip: tofino
banks: 2
trees: 1
leaves: 255
slots: 16384
rules: { ipv4: 16384 }
tcpFlags: true
features:
  ip_len: { rows: 252, codeBits: 24 }
  ttl: { codeBits: 8 }
  src_port: { rows: 252, codeBits: 16 }
  dst_port: { rows: 252, codeBits: 16 }
  tcp_window: { rows: 252, codeBits: 24 }
  len_max: { rows: 252, codeBits: 8 }
  len_total: { rows: 252, codeBits: 16 }
