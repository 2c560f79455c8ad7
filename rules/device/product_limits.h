/* What matmul.small knows about a device. */
#pragma once

typedef struct {
    int size_scale; /* A product must move this many times the device's min_bytes. */
    int stage_bytes,
        most_stage_bytes; /* A block aims to stage the first, and may stage the second. */
    int least_tile_unit,
        most_tile_k; /* Matrices that are too large for that must be within these. */
} ProductLimits;
