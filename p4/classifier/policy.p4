// Counts each packet by class and path, and treats it as its class's policy says.

#define JEWEL_COUNTERS 2048 // 3 bits of path, then 8 of class
#define JEWEL_POLICIES 2048 // 4 paths of 256 classes, for each IP version

control JewelPolicy(
        inout jewel_headers_t hdr,
        in jewel_metadata_t meta,
        inout ingress_intrinsic_metadata_for_deparser_t for_deparser,
        inout ingress_intrinsic_metadata_for_tm_t for_tm) {
    Counter<bit<64>, bit<11>>(JEWEL_COUNTERS, CounterType_t.PACKETS_AND_BYTES) traffic;

    action drop() {
        for_deparser.drop_ctl = 1;
    }

    action redirect(PortId_t port) {
        for_tm.ucast_egress_port = port;
    }

    action mark4(bit<6> dscp) {
        hdr.ipv4.dscp = dscp;
        hdr.old_checksum.setInvalid();
        hdr.new_checksum.setValid();
    }

    // Apart from mark4, as the two IP headers may share containers.
#if JEWEL_IPV6
    action mark6(bit<6> dscp) {
        hdr.ipv6.dscp = dscp;
    }
#endif

    table treatments {
        key = {
            meta.class : exact @name("class");
            meta.path : exact @name("path");
            hdr.addresses4.isValid() : exact @name("ipv4");
        }
        actions = {
            drop;
            redirect;
            mark4;
#if JEWEL_IPV6
            mark6;
#endif
            @defaultonly NoAction;
        }
        const default_action = NoAction();
        size = JEWEL_POLICIES;
    }

    apply {
        traffic.count(meta.path ++ meta.class);
        treatments.apply();
    }
}
