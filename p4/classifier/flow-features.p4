// The features of a flow's packets so far: one register for each that the profile names.

// A restart sets the countdown just as a claim does.
#define JEWEL_FIRST_PACKET (meta.remaining == meta.settings.countdown)

// Declares a feature's register, and what each packet after the first does to its `value`.
#define JEWEL_REGISTER(feature, type, update)                               \
    Register<type, jewel_slot_t>(JEWEL_SLOTS) feature;                      \
    RegisterAction<type, jewel_slot_t, type>(feature) feature##_update = {  \
        void apply(inout type value, out type result) {                     \
            update;                                                         \
            result = value;                                                 \
        }                                                                   \
    };

#define JEWEL_ACCUMULATE(feature, initial)                                  \
    if (JEWEL_FIRST_PACKET) {                                               \
        feature.write(meta.slot, initial);                                  \
    } else {                                                                \
        meta.features.feature = feature##_update.execute(meta.slot);        \
    }

#define JEWEL_HAS_TIME (JEWEL_HAS_IAT_MIN || JEWEL_HAS_IAT_MAX || JEWEL_HAS_DURATION)

control JewelFlowFeatures(inout jewel_metadata_t meta) {
#if JEWEL_HAS_LEN_MIN
    JEWEL_REGISTER(len_min, bit<16>, value = min(value, meta.features.ip_len))
#endif
#if JEWEL_HAS_LEN_MAX
    JEWEL_REGISTER(len_max, bit<16>, value = max(value, meta.features.ip_len))
#endif
#if JEWEL_HAS_LEN_TOTAL
    JEWEL_REGISTER(len_total, bit<16>, value = value |+| meta.features.ip_len)
#endif
#if JEWEL_HAS_UDP_LEN_MIN
    JEWEL_REGISTER(udp_len_min, bit<16>, value = min(value, meta.features.udp_len))
#endif
#if JEWEL_HAS_UDP_LEN_MAX
    JEWEL_REGISTER(udp_len_max, bit<16>, value = max(value, meta.features.udp_len))
#endif

    // Until its register answers, a count's field holds this packet's flag.
#if JEWEL_HAS_SYN_COUNT
    JEWEL_REGISTER(syn_count, bit<8>, value = value |+| meta.features.syn_count)
#endif
#if JEWEL_HAS_ACK_COUNT
    JEWEL_REGISTER(ack_count, bit<8>, value = value |+| meta.features.ack_count)
#endif
#if JEWEL_HAS_PSH_COUNT
    JEWEL_REGISTER(psh_count, bit<8>, value = value |+| meta.features.psh_count)
#endif
#if JEWEL_HAS_FIN_COUNT
    JEWEL_REGISTER(fin_count, bit<8>, value = value |+| meta.features.fin_count)
#endif
#if JEWEL_HAS_RST_COUNT
    JEWEL_REGISTER(rst_count, bit<8>, value = value |+| meta.features.rst_count)
#endif
#if JEWEL_HAS_ECE_COUNT
    JEWEL_REGISTER(ece_count, bit<8>, value = value |+| meta.features.ece_count)
#endif

#if JEWEL_HAS_TIME
    Register<jewel_ticks_t, jewel_slot_t>(JEWEL_SLOTS) arrivals;
    RegisterAction<jewel_ticks_t, jewel_slot_t, jewel_ticks_t>(arrivals) arrive = {
        void apply(inout jewel_ticks_t last, out jewel_ticks_t gap) {
            gap = meta.now - last;
            last = meta.now;
        }
    };
#endif
    // A time feature's table matches a window of its bits. A ceiling is the last value that the
    // window can show, or the largest of all where the window is to wrap.
#if JEWEL_HAS_IAT_MIN
    JEWEL_REGISTER(iat_min, jewel_ticks_t, value = min(value, meta.gap))
#endif
#if JEWEL_HAS_IAT_MAX
    JEWEL_REGISTER(iat_max, jewel_ticks_t,
        if (meta.gap > JEWEL_IAT_MAX_CEILING) { value = JEWEL_IAT_MAX_CEILING; }
        else { value = max(value, meta.gap); })
#endif
#if JEWEL_HAS_DURATION
    // Starts with the bits above its ceiling set, so that the register's saturation is the window's.
    JEWEL_REGISTER(duration, jewel_ticks_t, value = value |+| meta.gap)
#endif

    apply {
#if JEWEL_HAS_TIME
        meta.gap = arrive.execute(meta.slot);
#endif
#if JEWEL_HAS_IAT_MIN
        JEWEL_ACCUMULATE(iat_min, JEWEL_IAT_MIN_CEILING)
#endif
#if JEWEL_HAS_IAT_MAX
        JEWEL_ACCUMULATE(iat_max, 0)
#endif
#if JEWEL_HAS_DURATION
        JEWEL_ACCUMULATE(duration, ~JEWEL_DURATION_CEILING)
#endif
#if JEWEL_HAS_LEN_MIN
        JEWEL_ACCUMULATE(len_min, meta.features.ip_len)
#endif
#if JEWEL_HAS_LEN_MAX
        JEWEL_ACCUMULATE(len_max, meta.features.ip_len)
#endif
#if JEWEL_HAS_LEN_TOTAL
        JEWEL_ACCUMULATE(len_total, meta.features.ip_len)
#endif
#if JEWEL_HAS_UDP_LEN_MIN
        JEWEL_ACCUMULATE(udp_len_min, meta.features.udp_len)
#endif
#if JEWEL_HAS_UDP_LEN_MAX
        JEWEL_ACCUMULATE(udp_len_max, meta.features.udp_len)
#endif
#if JEWEL_HAS_SYN_COUNT
        JEWEL_ACCUMULATE(syn_count, meta.features.syn_count)
#endif
#if JEWEL_HAS_ACK_COUNT
        JEWEL_ACCUMULATE(ack_count, meta.features.ack_count)
#endif
#if JEWEL_HAS_PSH_COUNT
        JEWEL_ACCUMULATE(psh_count, meta.features.psh_count)
#endif
#if JEWEL_HAS_FIN_COUNT
        JEWEL_ACCUMULATE(fin_count, meta.features.fin_count)
#endif
#if JEWEL_HAS_RST_COUNT
        JEWEL_ACCUMULATE(rst_count, meta.features.rst_count)
#endif
#if JEWEL_HAS_ECE_COUNT
        JEWEL_ACCUMULATE(ece_count, meta.features.ece_count)
#endif
    }
}
