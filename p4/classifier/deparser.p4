// Sends the digests, and mends the checksum of a marked packet. Apply it before emitting the headers.

struct jewel_digest4_t {
    bit<32> src;
    bit<32> dst;
    bit<16> src_port;
    bit<16> dst_port;
    bit<8> protocol;
    jewel_class_t class;
    bit<3> path;
    jewel_slot_t slot;
}

struct jewel_digest6_t {
    bit<128> src;
    bit<128> dst;
    bit<16> src_port;
    bit<16> dst_port;
    bit<8> protocol;
    jewel_class_t class;
    bit<3> path;
    jewel_slot_t slot;
}

control JewelDeparser(
        inout jewel_headers_t hdr,
        in jewel_metadata_t meta,
        in ingress_intrinsic_metadata_for_deparser_t for_deparser) {
    Digest<jewel_digest4_t>() jewel_digest4;
#if JEWEL_IPV6
    Digest<jewel_digest6_t>() jewel_digest6;
#endif
    Checksum() ipv4_checksum;

    apply {
        if (for_deparser.digest_type == JEWEL_DIGEST_IPV4) {
            jewel_digest4.pack({
                hdr.addresses4.src, hdr.addresses4.dst, hdr.ports.src, hdr.ports.dst, hdr.ipv4.protocol,
                meta.class, meta.path, meta.slot });
        }
#if JEWEL_IPV6
        if (for_deparser.digest_type == JEWEL_DIGEST_IPV6) {
            jewel_digest6.pack({
                hdr.ipv6.src, hdr.ipv6.dst, hdr.ports.src, hdr.ports.dst, hdr.ipv6.next_header,
                meta.class, meta.path, meta.slot });
        }
#endif
        // Option words that were never parsed add nothing to the sum.
        hdr.new_checksum.value = ipv4_checksum.update({
            hdr.ipv4.version, hdr.ipv4.ihl, hdr.ipv4.dscp, hdr.ipv4.ecn, hdr.ipv4.total_len,
            hdr.ipv4.identification, hdr.ipv4.flags, hdr.ipv4.fragment,
            hdr.ipv4.ttl, hdr.ipv4.protocol, hdr.addresses4.src, hdr.addresses4.dst,
            hdr.option10.data, hdr.option9.data, hdr.option8.data, hdr.option7.data,
            hdr.option6.data, hdr.option5.data, hdr.option4.data, hdr.option3.data,
            hdr.option2.data, hdr.option1.data });
    }
}
