// Finds a packet's flow: whether it is a target, its rule if it has one, and its slot.

#define JEWEL_TARGETS 510
#define JEWEL_TUPLE4 { hdr.addresses4.src, hdr.addresses4.dst, hdr.ports.src, hdr.ports.dst, hdr.ipv4.protocol }
#define JEWEL_TUPLE6 { hdr.ipv6.src, hdr.ipv6.dst, hdr.ports.src, hdr.ports.dst, hdr.ipv6.next_header }

control JewelLookup(in jewel_headers_t hdr, inout jewel_metadata_t meta) {
    action inspect() {
        meta.path = JEWEL_PATH_EARLY;
    }

    action ignore() {
        meta.path = JEWEL_PATH_IGNORED;
    }

    action classify(jewel_class_t class) {
        meta.class = class;
    }

    table targets4 {
        key = {
            hdr.addresses4.src : ternary @name("src");
            hdr.addresses4.dst : ternary @name("dst");
            hdr.ports.src : ternary @name("src_port");
            hdr.ports.dst : ternary @name("dst_port");
            hdr.ipv4.protocol : ternary @name("protocol");
        }
        actions = { inspect; ignore; }
        const default_action = ignore();
        size = JEWEL_TARGETS;
    }

    // One rule to a word: p4c's assembler rejects some of the tighter packings that p4c picks.
    @pack(1)
    table rules4 {
        key = {
            hdr.addresses4.src : exact @name("src");
            hdr.addresses4.dst : exact @name("dst");
            hdr.ports.src : exact @name("src_port");
            hdr.ports.dst : exact @name("dst_port");
            hdr.ipv4.protocol : exact @name("protocol");
        }
        actions = { classify; @defaultonly NoAction; }
        const default_action = NoAction();
        size = JEWEL_RULES4;
        idle_timeout = true;
    }

    Hash<bit<32>>(HashAlgorithm_t.CRC32) id_hash4;
    Hash<jewel_slot_t>(HashAlgorithm_t.CRC16) slot_hash4;

    // One action takes at most 32 bits from the hash units, and then no constants.
    action find_id4() {
        meta.flow_id = id_hash4.get(JEWEL_TUPLE4);
    }

    action find_slot4() {
        meta.slot = slot_hash4.get(JEWEL_TUPLE4);
    }

    action read_header4() {
        meta.features.ip_len = hdr.ipv4.total_len;
        meta.features.ttl = hdr.ipv4.ttl;
        meta.features.protocol = hdr.ipv4.protocol;
        meta.features.ip_header_len[5:2] = hdr.ipv4.ihl;
    }

#if JEWEL_IPV6
    table targets6 {
        key = {
            hdr.ipv6.src : ternary @name("src");
            hdr.ipv6.dst : ternary @name("dst");
            hdr.ports.src : ternary @name("src_port");
            hdr.ports.dst : ternary @name("dst_port");
            hdr.ipv6.next_header : ternary @name("protocol");
        }
        actions = { inspect; ignore; }
        const default_action = ignore();
        size = JEWEL_TARGETS;
    }

    @pack(1)
    table rules6 {
        key = {
            hdr.ipv6.src : exact @name("src");
            hdr.ipv6.dst : exact @name("dst");
            hdr.ports.src : exact @name("src_port");
            hdr.ports.dst : exact @name("dst_port");
            hdr.ipv6.next_header : exact @name("protocol");
        }
        actions = { classify; @defaultonly NoAction; }
        const default_action = NoAction();
        size = JEWEL_RULES6;
        idle_timeout = true;
    }

    Hash<bit<32>>(HashAlgorithm_t.CRC32) id_hash6;
    Hash<jewel_slot_t>(HashAlgorithm_t.CRC16) slot_hash6;

    action find_id6() {
        meta.flow_id = id_hash6.get(JEWEL_TUPLE6);
    }

    action find_slot6() {
        meta.slot = slot_hash6.get(JEWEL_TUPLE6);
    }

    action read_header6() {
        meta.features.ip_len = hdr.ipv6.payload_len |+| JEWEL_IPV6_HEADER_BYTES;
        meta.features.ttl = hdr.ipv6.hop_limit;
        meta.features.protocol = hdr.ipv6.next_header;
        meta.features.ip_header_len = JEWEL_IPV6_HEADER_BYTES;
    }
#endif

    // Not in the parser, which fills whole containers and so would overwrite the fields beside these.
    action read_tcp() {
        meta.features.src_port = hdr.ports.src;
        meta.features.dst_port = hdr.ports.dst;
        meta.features.tcp_window = hdr.tcp.window;
        meta.features.tcp_header_len = hdr.tcp.data_offset;
        meta.features.tcp_flags = hdr.tcp.flags;
        meta.features.udp_len = 0;
        meta.features.syn_count[0:0] = hdr.tcp.flags[1:1];
        meta.features.ack_count[0:0] = hdr.tcp.flags[4:4];
        meta.features.psh_count[0:0] = hdr.tcp.flags[3:3];
        meta.features.fin_count[0:0] = hdr.tcp.flags[0:0];
        meta.features.rst_count[0:0] = hdr.tcp.flags[2:2];
        meta.features.ece_count[0:0] = hdr.tcp.flags[6:6];
    }

    action read_udp() {
        meta.features.src_port = hdr.ports.src;
        meta.features.dst_port = hdr.ports.dst;
        meta.features.tcp_window = 0;
        meta.features.tcp_header_len = 0;
        meta.features.tcp_flags = 0;
        meta.features.udp_len = hdr.udp.len;
    }

    apply {
        if (hdr.tcp.isValid()) {
            read_tcp();
        } else {
            read_udp();
        }
        // Only a target looks for its rule, so the rules of a removed target stop applying and age out.
        if (hdr.ipv4.isValid()) {
            read_header4();
            find_slot4();
            find_id4();
            switch (targets4.apply().action_run) {
                inspect: { rules4.apply(); }
            }
        }
#if JEWEL_IPV6
        else {
            read_header6();
            find_slot6();
            find_id6();
            switch (targets6.apply().action_run) {
                inspect: { rules6.apply(); }
            }
        }
#endif
    }
}
