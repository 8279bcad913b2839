// Picks the output port and rewrites nothing. The longest destination prefix wins, then the
// input port's pair. A packet that matches neither has no output port, and the chip drops it.

#define PORT_PAIRS 512
#define PREFIXES 510

control Forwarding(
        in jewel_headers_t hdr,
        in PortId_t ingress_port,
        inout ingress_intrinsic_metadata_for_tm_t for_tm) {
    action send(PortId_t port) {
        for_tm.ucast_egress_port = port;
    }

    table pairs {
        key = { ingress_port : exact @name("port"); }
        actions = { send; @defaultonly NoAction; }
        const default_action = NoAction();
        size = PORT_PAIRS;
    }

    table prefixes4 {
        key = { hdr.addresses4.dst : lpm @name("dst"); }
        actions = { send; @defaultonly NoAction; }
        const default_action = NoAction();
        size = PREFIXES;
    }

#if JEWEL_IPV6
    table prefixes6 {
        key = { hdr.ipv6.dst : lpm @name("dst"); }
        actions = { send; @defaultonly NoAction; }
        const default_action = NoAction();
        size = PREFIXES;
    }
#endif

    apply {
        pairs.apply();
        if (hdr.addresses4.isValid()) {
            prefixes4.apply();
        }
#if JEWEL_IPV6
        else if (hdr.ipv6.isValid()) {
            prefixes6.apply();
        }
#endif
    }
}
