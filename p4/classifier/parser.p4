// Parses from the IP header on. Apply it to every packet: it also gives the metadata its first values.

@noWarn("uninitialized-out-param")
parser JewelParser(
        packet_in pkt,
        in bit<16> ether_type,
        out jewel_headers_t hdr,
        out jewel_metadata_t meta) {
    state start {
        meta.class = JEWEL_NO_CLASS;
        meta.path = JEWEL_PATH_OTHER;
        meta.claim = 0;
        meta.features.ip_header_len = 0;
        meta.features.syn_count = 0;
        meta.features.ack_count = 0;
        meta.features.psh_count = 0;
        meta.features.fin_count = 0;
        meta.features.rst_count = 0;
        meta.features.ece_count = 0;
        transition select(ether_type) {
            JEWEL_ETHER_TYPE_IPV4: ipv4;
#if JEWEL_IPV6
            JEWEL_ETHER_TYPE_IPV6: ipv6;
#endif
            default: accept;
        }
    }

    state ipv4 {
        pkt.extract(hdr.ipv4);
        pkt.extract(hdr.old_checksum);
        pkt.extract(hdr.addresses4);
        transition select(hdr.ipv4.version, hdr.ipv4.ihl) {
            (4, 5): ipv4_payload;
            (4, 6): option1;
            (4, 7): option2;
            (4, 8): option3;
            (4, 9): option4;
            (4, 10): option5;
            (4, 11): option6;
            (4, 12): option7;
            (4, 13): option8;
            (4, 14): option9;
            (4, 15): option10;
            default: accept;
        }
    }

    state option10 { pkt.extract(hdr.option10); transition option9; }
    state option9 { pkt.extract(hdr.option9); transition option8; }
    state option8 { pkt.extract(hdr.option8); transition option7; }
    state option7 { pkt.extract(hdr.option7); transition option6; }
    state option6 { pkt.extract(hdr.option6); transition option5; }
    state option5 { pkt.extract(hdr.option5); transition option4; }
    state option4 { pkt.extract(hdr.option4); transition option3; }
    state option3 { pkt.extract(hdr.option3); transition option2; }
    state option2 { pkt.extract(hdr.option2); transition option1; }
    state option1 { pkt.extract(hdr.option1); transition ipv4_payload; }

    state ipv4_payload {
        transition select(hdr.ipv4.fragment, hdr.ipv4.protocol) {
            (0, JEWEL_PROTOCOL_TCP): tcp;
            (0, JEWEL_PROTOCOL_UDP): udp;
            (0, _): accept;
            default: fragment;
        }
    }

#if JEWEL_IPV6
    state ipv6 {
        pkt.extract(hdr.ipv6);
        transition select(hdr.ipv6.version, hdr.ipv6.next_header) {
            (6, JEWEL_PROTOCOL_TCP): tcp;
            (6, JEWEL_PROTOCOL_UDP): udp;
            (6, JEWEL_PROTOCOL_IPV6_FRAGMENT): fragment;
            default: accept;
        }
    }
#endif

    // Even a first fragment: it has ports, but its length is not its packet's.
    state fragment {
        meta.path = JEWEL_PATH_FRAGMENT;
        transition accept;
    }

    state tcp {
        pkt.extract(hdr.ports);
        pkt.extract(hdr.tcp);
        transition accept;
    }

    state udp {
        pkt.extract(hdr.ports);
        pkt.extract(hdr.udp);
        transition accept;
    }
}
