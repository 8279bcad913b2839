# For Tofino 2, whose 20 stages have room for five trees and more flow features.
version: 1
chip: tofino2
banks: 2
trees: 5
leaves: 511
slots: 32768
rules: { ipv4: 65536, ipv6: 16384 }
tcpFlags: true
features:
  ip_len: { rows: 508, codeBits: 24 }
  ttl: { codeBits: 8 }
  src_port: { rows: 508, codeBits: 24 }
  dst_port: { rows: 508, codeBits: 24 }
  tcp_window: { rows: 508, codeBits: 24 }
  tcp_header_len: { codeBits: 8 }
  len_min: { rows: 252, codeBits: 16 }
  len_max: { rows: 252, codeBits: 16 }
  len_total: { rows: 508, codeBits: 16 }
  iat_min: { rows: 252, codeBits: 8, shift: 16 }
  iat_max: { rows: 252, codeBits: 16, shift: 16 }
  duration: { rows: 252, codeBits: 16, shift: 16 }
  ack_count: { codeBits: 8 }
  psh_count: { codeBits: 8 }
