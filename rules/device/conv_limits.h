/* What conv.depthwise knows about a device. */
#pragma once

typedef struct {
    int least_plane;      /* A plane of the result needs this many elements. */
    int sm_warps;         /* A weight's gradient aims at this many warps for each SM, */
    int least_lane_tiles; /* as long as each lane gets this many tiles. */
} ConvLimits;
