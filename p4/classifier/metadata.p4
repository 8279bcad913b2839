// What the classifier knows about one packet.

// How a packet came by its class, or why it has none.
#define JEWEL_PATH_OTHER 0    // not TCP or UDP, or cut short
#define JEWEL_PATH_FRAGMENT 1
#define JEWEL_PATH_IGNORED 2  // not a target
#define JEWEL_PATH_EARLY 3    // a guess from its headers, before the flow's verdict
#define JEWEL_PATH_COLLIDED 4 // the same, while another flow holds the slot
#define JEWEL_PATH_FLOW 5     // the verdict in the flow's slot
#define JEWEL_PATH_RULE 6     // the flow's rule

#define JEWEL_NO_CLASS 0

// A target that no rule has matched. Valid until JewelClassifier settles the path.
#define JEWEL_NEEDS_INFERENCE (meta.path == JEWEL_PATH_EARLY && meta.class == JEWEL_NO_CLASS)

// The packet is its flow's nth or a later one.
#define JEWEL_HAS_VERDICT (meta.remaining == 0)

// Beside a 16-bit range, a TCAM block has room for one byte of key. For the flow features' tables,
// these two bits share it. The other tables read the bank from the settings, so as not to wait for the slots.
#define JEWEL_FLOW_BANK flow_key[0:0]
#define JEWEL_MATURE flow_key[1:1]

// A stateful ALU reports its two comparisons as one bit of four: 1 << (second * 2 + first).
// Keep it in exactly four bits, as the compiler leaves any others as they were.
typedef bit<4> jewel_predicate_t;
#define JEWEL_COLLIDED 1 // neither this flow's nor expired
#define JEWEL_CLAIMED 4  // not this flow's, but expired or free
#define JEWEL_BOTH 8     // this flow's, and the second comparison holds too

// Put JEWEL_CONTAINERS(meta.jewel) before the struct that holds the classifier's metadata, with your own path to it.
// A stateful ALU reads each of its inputs from one whole container, and a digest sends whole containers.
#define JEWEL_PIN(field, ...) @pa_container_size("ingress", #field, __VA_ARGS__)
#define JEWEL_CONTAINERS(meta) \
    JEWEL_PIN(meta.flow_id, 32) JEWEL_PIN(meta.now, 32) \
    JEWEL_PIN(meta.class, 8) JEWEL_PIN(meta.path, 8) JEWEL_PIN(meta.slot, 16) \
    JEWEL_PIN_KEYS(meta)

#ifndef JEWEL_DIGEST_IPV4
#define JEWEL_DIGEST_IPV4 1
#define JEWEL_DIGEST_IPV6 2
#endif

typedef bit<8> jewel_class_t;
typedef bit<JEWEL_SLOT_BITS> jewel_slot_t;
// Units of 2^16 ns (65.5 us). The clock wraps every 78 hours.
typedef bit<32> jewel_ticks_t;

struct jewel_settings_t {
    bit<1> bank;
    bit<1> tracks;     // flows take slots and get verdicts
    bit<1> guesses;    // packets without a verdict are classified
    bit<1> traces;     // each classified packet sends a digest
    bit<8> countdown;  // n - 1, and never 0
    bit<8> generation; // changes with n or the mode
}

struct jewel_features_t {
    bit<16> ip_len;
    bit<8> ttl;
    bit<8> protocol;
    bit<8> ip_header_len;
    bit<16> src_port;
    bit<16> dst_port;
    bit<16> tcp_window;
    bit<4> tcp_header_len;
    bit<8> tcp_flags;
    bit<16> udp_len;
    // The rest describe packets 1 to n, and mean nothing unless the flow is mature.
    bit<16> len_min;
    bit<16> len_max;
    bit<16> len_total;
    bit<16> udp_len_min;
    bit<16> udp_len_max;
    jewel_ticks_t iat_min;
    jewel_ticks_t iat_max;
    jewel_ticks_t duration;
    bit<8> syn_count;
    bit<8> ack_count;
    bit<8> psh_count;
    bit<8> fin_count;
    bit<8> rst_count;
    bit<8> ece_count;
}

struct jewel_votes_t {
    jewel_class_t tree0;
    jewel_class_t tree1;
    jewel_class_t tree2;
    jewel_class_t tree3;
    jewel_class_t tree4;
}

struct jewel_metadata_t {
    // The result, for the program around the classifier.
    jewel_class_t class;
    bit<3> path;

    jewel_settings_t settings;
    jewel_features_t features;
    jewel_codes_t codes;
    jewel_votes_t votes;
    jewel_ticks_t now;
    jewel_ticks_t gap; // since the flow's last packet
    bit<32> flow_id;
    jewel_slot_t slot;
    jewel_predicate_t claim;
    bit<8> remaining; // packets until this flow's verdict
    bit<8> flow_key;
}
