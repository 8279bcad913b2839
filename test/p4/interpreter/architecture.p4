// Stands in for tna.p4 and t2na.p4: only the types and fields that p4/ names.
#define PARSER_ERROR_OK 0
#if __TARGET_TOFINO__ == 2
#define PORT_METADATA_SIZE 192
#else
#define PORT_METADATA_SIZE 64
#endif

typedef bit<9> PortId_t;

header ingress_intrinsic_metadata_t {
    bit<7> flags;
    PortId_t ingress_port;
    bit<48> ingress_mac_tstamp;
}

struct ingress_intrinsic_metadata_from_parser_t {
    bit<48> global_tstamp;
    bit<16> parser_err;
}

struct ingress_intrinsic_metadata_for_deparser_t {
    bit<3> drop_ctl;
    bit<3> digest_type;
}

struct ingress_intrinsic_metadata_for_tm_t {
    PortId_t ucast_egress_port;
    bit<1> bypass_egress;
}
