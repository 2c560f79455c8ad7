/* What the rule for chains knows about a device. */
#pragma once

typedef struct {
    /* A chain with this many elements for each SM fills the GPU even if threads have many quads. */
    int large_sm_elements;
    /* A block that needs more shared memory has fewer warps, so that blocks fill an SM well. */
    int block_shared_bytes;
    int large_row_columns; /* Rows over this long get many quads, since few make the block wait. */
    int most_shared_bytes; /* A block that holds a long row may take this much. */

    /* These are the whole GPU's picoseconds for each element of a thread with few quads, whether
     * the element exists or not. A long function takes its time besides that of its turn. */
    double turn_ps, long_function_ps;
    /* These are for an access in a vector; alone, but near the rest of the warp's; and far from
     * them. */
    double vector_ps, element_ps, scattered_ps;
    double vendor_ps; /* The vendor's strided kernel takes this much longer than a copy. */
    double launch_us; /* The GPU spends this long on a launch, however small. */
    double start_us;  /* The interpreter takes this much longer to start than a plain kernel. */
    double table_us;  /* A table of results takes this long to fill and to load. */

    /* Adding up rows takes this long for each element, and for each float of a vendor's lane. */
    double stage_ps, lane_ps;
    double sum_ps;     /* A plain sum takes this much longer for each element. */
    double draw_ps;    /* An element's random number takes this long, if a quad shares the work. */
    double rows_share; /* A kernel whose blocks wait for their sums reaches this share of a copy. */
    double round_us;   /* A thread that sums over columns takes this long for each round of rows. */

    /* The vendor takes this long for a short row, and for each element that its lanes could hold.
     * The kernels for short rows take this long for each element of a softmax. */
    double vendor_row_ps, vendor_lane_ps, short_softmax_ps;
} ChainLimits;
