// The headers that the classifier reads, from IP to the first bytes of TCP or UDP.

#define JEWEL_ETHER_TYPE_IPV4 0x0800
#define JEWEL_ETHER_TYPE_IPV6 0x86dd
#define JEWEL_PROTOCOL_TCP 6
#define JEWEL_PROTOCOL_UDP 17
#define JEWEL_PROTOCOL_IPV6_FRAGMENT 44
#define JEWEL_IPV6_HEADER_BYTES 40

header jewel_ipv4_h {
    bit<4> version;
    bit<4> ihl;
    bit<6> dscp;
    bit<2> ecn;
    bit<16> total_len;
    bit<16> identification;
    bit<2> flags;
    bit<14> fragment; // "more fragments" and the offset: zero in a whole packet
    bit<8> ttl;
    bit<8> protocol;
    bit<16> checksum;
    bit<32> src;
    bit<32> dst;
}

header jewel_option_word_h {
    bit<32> data;
}

header jewel_ipv6_h {
    bit<4> version;
    bit<6> dscp;
    bit<2> ecn;
    bit<20> flow_label;
    bit<16> payload_len;
    bit<8> next_header;
    bit<8> hop_limit;
    bit<128> src;
    bit<128> dst;
}

header jewel_ports_h {
    bit<16> src;
    bit<16> dst;
}

header jewel_tcp_h {
    bit<32> seq;
    bit<32> ack;
    bit<4> data_offset;
    bit<4> reserved;
    bit<8> flags;
    bit<16> window;
}

header jewel_udp_h {
    bit<16> len;
    bit<16> checksum;
}

struct jewel_headers_t {
    jewel_ipv4_h ipv4;
    // IPv4 options, numbered back from their end. Tofino 2's assembler rejects a varbit here.
    jewel_option_word_h option10;
    jewel_option_word_h option9;
    jewel_option_word_h option8;
    jewel_option_word_h option7;
    jewel_option_word_h option6;
    jewel_option_word_h option5;
    jewel_option_word_h option4;
    jewel_option_word_h option3;
    jewel_option_word_h option2;
    jewel_option_word_h option1;
#if JEWEL_IPV6
    jewel_ipv6_h ipv6;
#endif
    jewel_ports_h ports;
    jewel_tcp_h tcp;
    jewel_udp_h udp;
}
