// The classifier: a packet's class from its flow's rule, its flow's slot, or the forest.
// `jewel p4` writes profile.p4 and forest.p4 beside this file.

#include "profile.p4"
#include "headers.p4"
#include "metadata.p4"
#include "parser.p4"
#include "lookup.p4"
#include "flow-features.p4"
#include "slots.p4"
#include "forest.p4"
#include "vote.p4"
#include "policy.p4"
#include "deparser.p4"

control JewelClassifier(
        inout jewel_headers_t hdr,
        inout jewel_metadata_t meta,
        in ingress_intrinsic_metadata_from_parser_t from_parser,
        inout ingress_intrinsic_metadata_for_deparser_t for_deparser,
        inout ingress_intrinsic_metadata_for_tm_t for_tm) {
    action configure(
#if JEWEL_BANKS == 2
            bit<1> bank,
#endif
            bit<1> tracks, bit<1> guesses, bit<1> traces, bit<8> countdown, bit<8> generation) {
#if JEWEL_BANKS == 2
        meta.settings.bank = bank;
        meta.JEWEL_FLOW_BANK = bank;
#endif
        meta.JEWEL_MATURE = 0;
        meta.settings.tracks = tracks;
        meta.settings.guesses = guesses;
        meta.settings.traces = traces;
        meta.settings.countdown = countdown;
        meta.settings.generation = generation;
        meta.remaining = countdown;
    }

    // One write to this table's default entry swaps the model. Nothing is classified until the first.
    table jewel_settings {
        actions = { configure; }
#if JEWEL_BANKS == 2
        default_action = configure(0, 0, 0, 0, 1, 0);
#else
        default_action = configure(0, 0, 0, 1, 0);
#endif
        size = 1;
    }

    Register<jewel_class_t, jewel_slot_t>(JEWEL_SLOTS) verdicts;
    RegisterAction<jewel_class_t, jewel_slot_t, jewel_class_t>(verdicts) keep_first = {
        void apply(inout jewel_class_t stored, out jewel_class_t verdict) {
            if (stored == JEWEL_NO_CLASS) {
                stored = meta.class;
            }
            verdict = stored;
        }
    };

    JewelLookup() lookup;
    JewelSlots() slots;
    JewelForest() forest;
    JewelVote() vote;
    JewelPolicy() policy;

    apply {
        jewel_settings.apply();
        @in_hash { meta.now = from_parser.global_tstamp[47:16]; }

        // Reading parser_err also keeps the chip from dropping packets that are cut short.
        if (from_parser.parser_err == PARSER_ERROR_OK && hdr.ports.isValid()) {
            lookup.apply(hdr, meta);
            slots.apply(meta);
            // For every packet, so that the compiler may place the header features' tables ahead of the slots.
            forest.apply(meta);
            if (JEWEL_NEEDS_INFERENCE) {
                if (meta.settings.guesses == 1 || JEWEL_HAS_VERDICT) {
                    vote.apply(meta.votes, meta.class);
                }
                if (JEWEL_HAS_VERDICT) {
                    meta.class = keep_first.execute(meta.slot);
                    meta.path = JEWEL_PATH_FLOW;
                } else if (meta.claim == JEWEL_CLAIMED) {
                    verdicts.write(meta.slot, JEWEL_NO_CLASS);
                } else if (meta.claim == JEWEL_COLLIDED) {
                    meta.path = JEWEL_PATH_COLLIDED;
                }
            } else if (meta.class != JEWEL_NO_CLASS) {
                meta.path = JEWEL_PATH_RULE;
            }
        }

        // A verdict's digest repeats until the flow's rule is in, so a lost one heals.
        if (meta.path == JEWEL_PATH_FLOW || (meta.settings.traces == 1 && meta.class != JEWEL_NO_CLASS)) {
            if (hdr.ipv4.isValid()) {
                for_deparser.digest_type = JEWEL_DIGEST_IPV4;
            }
#if JEWEL_IPV6
            else {
                for_deparser.digest_type = JEWEL_DIGEST_IPV6;
            }
#endif
        }
        policy.apply(hdr, meta, for_deparser, for_tm);
    }
}
