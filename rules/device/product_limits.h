/* What matmul.small knows about a device. */
#pragma once

typedef struct {
    int size_scale;       /* A product must move this many times the device's min_bytes. */
    int stage_bytes;      /* A block aims to copy this much to shared memory. */
    int most_stage_bytes; /* Matrices that need more are read in place, or copied in tiles. */
    int least_tile_unit;  /* Tiles pay only if rows are aligned to this many bytes. */
    int most_tile_k;      /* They gain nothing with a longer K. */
    /* Read in place, a row of the long side may take this many multiplications. */
    int most_in_place_products;
    int most_in_place_pitch; /* And those rows may lie this many bytes apart. */
} ProductLimits;
