// Decides who holds a packet's slot, and how far that flow is from its verdict.

#define JEWEL_MINE (lease.owner == meta.flow_id)

struct jewel_lease_t {
    bit<32> owner;
    jewel_ticks_t expires; // 0 in a free slot
}

struct jewel_progress_t {
    bit<8> remaining; // 0 once the verdict is stored
    bit<8> generation;
}

control JewelSlots(inout jewel_metadata_t meta) {
    // After the clock wraps, old leases seem to expire far in the future. The claim has no
    // comparison left to notice that, so each slot remembers when it was last visited.
    Register<bit<16>, jewel_slot_t>(JEWEL_SLOTS) visits;
    RegisterAction<bit<16>, jewel_slot_t, bit<1>>(visits) visit = {
        void apply(inout bit<16> last, out bit<1> went_back) {
            went_back = 0;
            if (last > meta.now[31:16]) {
                went_back = 1;
            }
            last = meta.now[31:16];
        }
    };

    // Ownership and timeout in one step: no recirculation, and one write frees the slot.
    Register<jewel_lease_t, jewel_slot_t>(JEWEL_SLOTS) leases;
    RegisterParam<jewel_ticks_t>(15259) timeout; // one second
    RegisterAction<jewel_lease_t, jewel_slot_t, jewel_predicate_t>(leases) claim = {
        void apply(inout jewel_lease_t lease, out jewel_predicate_t result) {
            result = this.predicate(JEWEL_MINE, meta.now >= lease.expires);
            if (JEWEL_MINE || meta.now >= lease.expires) {
                lease.owner = meta.flow_id;
                lease.expires = meta.now + timeout.read();
            }
        }
    };
    RegisterAction<jewel_lease_t, jewel_slot_t, jewel_predicate_t>(leases) seize = {
        void apply(inout jewel_lease_t lease, out jewel_predicate_t result) {
            result = this.predicate(JEWEL_MINE, true);
            lease.owner = meta.flow_id;
            lease.expires = meta.now + timeout.read();
        }
    };
    // For packets that claim nothing. They count as visits too, so they must end a lease from before the wrap.
    RegisterAction<jewel_lease_t, jewel_slot_t, jewel_predicate_t>(leases) peek = {
        void apply(inout jewel_lease_t lease, out jewel_predicate_t result) {
            result = this.predicate(JEWEL_MINE, true);
        }
    };
    RegisterAction<jewel_lease_t, jewel_slot_t, jewel_predicate_t>(leases) expire = {
        void apply(inout jewel_lease_t lease, out jewel_predicate_t result) {
            result = this.predicate(JEWEL_MINE, true);
            lease.expires = 0;
        }
    };

    // Counting down cannot overflow, however long the flow.
    Register<jewel_progress_t, jewel_slot_t>(JEWEL_SLOTS) progress;
    RegisterAction<jewel_progress_t, jewel_slot_t, bit<8>>(progress) begin = {
        void apply(inout jewel_progress_t flow, out bit<8> unfinished) {
            unfinished = flow.remaining;
            flow.remaining = meta.settings.countdown;
            flow.generation = meta.settings.generation;
        }
    };
    RegisterAction<jewel_progress_t, jewel_slot_t, bit<8>>(progress) advance = {
        void apply(inout jewel_progress_t flow, out bit<8> remaining) {
            if (flow.remaining != 0 && flow.generation != meta.settings.generation) {
                flow.remaining = meta.settings.countdown;
            } else {
                flow.remaining = flow.remaining |-| 1;
            }
            flow.generation = meta.settings.generation;
            remaining = flow.remaining;
        }
    };
    RegisterAction<jewel_progress_t, jewel_slot_t, bit<8>>(progress) look = {
        void apply(inout jewel_progress_t flow, out bit<8> remaining) {
            remaining = flow.remaining;
        }
    };

    // Slots taken from a flow that had no verdict yet.
    Counter<bit<64>, bit<1>>(1, CounterType_t.PACKETS) takeovers;

    JewelFlowFeatures() features;

    apply {
        bit<1> clock_wrapped = visit.execute(meta.slot);
        if (JEWEL_NEEDS_INFERENCE && meta.settings.tracks == 1) {
            if (clock_wrapped == 1) {
                meta.claim = seize.execute(meta.slot);
            } else {
                meta.claim = claim.execute(meta.slot);
            }
            if (meta.claim != JEWEL_COLLIDED) {
                if (meta.claim == JEWEL_CLAIMED) {
                    bit<8> unfinished = begin.execute(meta.slot);
                    if (unfinished != 0) {
                        takeovers.count(0);
                    }
                } else {
                    meta.remaining = advance.execute(meta.slot);
                }
                features.apply(meta);
            }
        } else {
            jewel_predicate_t holder;
            if (clock_wrapped == 1) {
                holder = expire.execute(meta.slot);
            } else {
                holder = peek.execute(meta.slot);
            }
            // A stored verdict outlives a swap to a model that tracks no flows.
            if (holder == JEWEL_BOTH) {
                meta.remaining = look.execute(meta.slot);
            }
        }
        if (JEWEL_HAS_VERDICT) {
            meta.JEWEL_MATURE = 1;
        }
    }
}
