/* What conv.depthwise knows about a device. */
#pragma once

typedef struct {
    int least_plane, least_staged_plane;  /* A plane of the result needs this many elements. */
    int least_threads, most_shared_bytes; /* These bound a block that stages its planes. */
    double larger_block_gain; /* A larger block must put this many times the share of its threads to
                                 use. */
    int sm_warps;             /* A weight's gradient aims at this many warps for each SM, */
    int least_lane_tiles;     /* as long as each lane gets this many tiles. */
    int least_sm_warps;       /* It has this many even so. */
} ConvLimits;
