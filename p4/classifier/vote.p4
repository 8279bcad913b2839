// The class with the most votes wins; among equals, the one that the earliest tree names.
// The daemon has each unused tree vote for an id of its own, which therefore never wins.

#define JEWEL_AGREE(a, b) (votes.tree##a == votes.tree##b)

control JewelVote(in jewel_votes_t votes, inout jewel_class_t class) {
    apply {
#if JEWEL_TREES <= 2
        class = votes.tree0;
#elif JEWEL_TREES == 3
        if (JEWEL_AGREE(1, 2)) { class = votes.tree1; }
        else { class = votes.tree0; }
#elif JEWEL_TREES == 4
        if (JEWEL_AGREE(0, 1) || JEWEL_AGREE(0, 2) || JEWEL_AGREE(0, 3)) { class = votes.tree0; }
        else if (JEWEL_AGREE(1, 2) || JEWEL_AGREE(1, 3)) { class = votes.tree1; }
        else if (JEWEL_AGREE(2, 3)) { class = votes.tree2; }
        else { class = votes.tree0; }
#else
        // Three votes without tree 0, then pairs in the order of their first tree.
        if (JEWEL_AGREE(1, 2) && JEWEL_AGREE(1, 3)) { class = votes.tree1; }
        else if (JEWEL_AGREE(1, 2) && JEWEL_AGREE(1, 4)) { class = votes.tree1; }
        else if (JEWEL_AGREE(1, 3) && JEWEL_AGREE(1, 4)) { class = votes.tree1; }
        else if (JEWEL_AGREE(2, 3) && JEWEL_AGREE(2, 4)) { class = votes.tree2; }
        else if (JEWEL_AGREE(0, 1) || JEWEL_AGREE(0, 2)) { class = votes.tree0; }
        else if (JEWEL_AGREE(0, 3) || JEWEL_AGREE(0, 4)) { class = votes.tree0; }
        else if (JEWEL_AGREE(1, 2) || JEWEL_AGREE(1, 3) || JEWEL_AGREE(1, 4)) { class = votes.tree1; }
        else if (JEWEL_AGREE(2, 3) || JEWEL_AGREE(2, 4)) { class = votes.tree2; }
        else if (JEWEL_AGREE(3, 4)) { class = votes.tree3; }
        else { class = votes.tree0; }
#endif
    }
}
