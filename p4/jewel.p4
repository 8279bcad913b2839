// Jewel's own program: plain forwarding with the classifier behind it.
// To classify in another program, include classifier/classifier.p4 and make the
// three calls that this file makes: JewelParser, JewelClassifier and JewelDeparser.
#include <core.p4>
#if __TARGET_TOFINO__ == 2
#include <t2na.p4>
#else
#include <tna.p4>
#endif

#include "classifier/classifier.p4"
#include "ethernet.p4"
#include "forwarding.p4"

struct headers_t {
    link_headers_t link;
    jewel_headers_t jewel;
}

JEWEL_CONTAINERS(meta.jewel)
struct metadata_t {
    jewel_metadata_t jewel;
}

struct none_t {}

@noWarn("uninitialized-out-param")
parser IngressParser(
        packet_in pkt,
        out headers_t hdr,
        out metadata_t meta,
        out ingress_intrinsic_metadata_t intrinsic) {
    EthernetParser() ethernet;
    JewelParser() jewel;

    state start {
        pkt.extract(intrinsic);
        pkt.advance(PORT_METADATA_SIZE);
        ethernet.apply(pkt, hdr.link);
        jewel.apply(pkt, hdr.link.ether_type.value, hdr.jewel, meta.jewel);
        transition accept;
    }
}

control Ingress(
        inout headers_t hdr,
        inout metadata_t meta,
        in ingress_intrinsic_metadata_t intrinsic,
        in ingress_intrinsic_metadata_from_parser_t from_parser,
        inout ingress_intrinsic_metadata_for_deparser_t for_deparser,
        inout ingress_intrinsic_metadata_for_tm_t for_tm) {
    Forwarding() forwarding;
    JewelClassifier() classifier;

    apply {
        // Forwarding comes first, so that a policy's redirect has the last word.
        forwarding.apply(hdr.jewel, intrinsic.ingress_port, for_tm);
        classifier.apply(hdr.jewel, meta.jewel, from_parser, for_deparser, for_tm);
        for_tm.bypass_egress = 1;
    }
}

control IngressDeparser(
        packet_out pkt,
        inout headers_t hdr,
        in metadata_t meta,
        in ingress_intrinsic_metadata_for_deparser_t for_deparser) {
    JewelDeparser() classifier;

    apply {
        classifier.apply(hdr.jewel, meta.jewel, for_deparser);
        pkt.emit(hdr);
    }
}

parser EgressParser(
        packet_in pkt,
        out none_t hdr,
        out none_t meta,
        out egress_intrinsic_metadata_t intrinsic) {
    state start {
        pkt.extract(intrinsic);
        transition accept;
    }
}

control Egress(
        inout none_t hdr,
        inout none_t meta,
        in egress_intrinsic_metadata_t intrinsic,
        in egress_intrinsic_metadata_from_parser_t from_parser,
        inout egress_intrinsic_metadata_for_deparser_t for_deparser,
        inout egress_intrinsic_metadata_for_output_port_t for_port) {
    apply {}
}

control EgressDeparser(
        packet_out pkt,
        inout none_t hdr,
        in none_t meta,
        in egress_intrinsic_metadata_for_deparser_t for_deparser) {
    apply {}
}

Pipeline(IngressParser(), Ingress(), IngressDeparser(), EgressParser(), Egress(), EgressDeparser()) pipe;
Switch(pipe) main;
