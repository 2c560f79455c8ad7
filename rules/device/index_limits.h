/* What the rules for indexing know about a device. */
#pragma once

typedef struct {
    int block_row_bytes; /* The vendor's block for each row keeps up with memory from this length
                            on. */
    int sm_blocks;       /* Atomic adds of rows aim at this many blocks for each SM. */
    int least_sorted;    /* So many sorted indices can hold a run that takes the vendor long. */
    int least_repeats;   /* Atomic adds of short rows need this many indices for each row. */
    int long_bag_row;    /* A bag's row of so many elements gains only if loaded as vectors. */
} IndexLimits;
