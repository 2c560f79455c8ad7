/* What the rules for maps know about a device. The staged input is the one that a kernel transposes
 * through shared memory. A piece is one of the copies that make up a cat or a roll. */
#pragma once

#include <stdint.h>

typedef struct {
    /* Rows under `gate_bytes` are gathered whole, and longer ones are transposed in tiles. The
     * second gate is for output rows that are not a whole number of vectors. */
    int gate_bytes, ragged_gate_bytes;
    int tile_bytes; /* One block takes this much of the staged input. */
    /* A transpose cuts the staged input's rows into chunks of at most so many bytes and elements.
     */
    int trans_run_bytes, trans_max_chunk;
    int min_tile_bytes;  /* Smaller tiles leave too few bytes in flight. */
    int min_row_bytes;   /* A shorter misaligned row has too few whole vectors. */
    int short_row_bytes; /* Vectors may cross the ends of shorter rows, if these have no gaps. */
    int tma_run_bytes;   /* TMA stages aligned runs of at least this length, or none if it is 0. */
    int piece_scale;     /* The mean piece needs this many elements for each of `min_bytes`. */
    int piece_run_bytes; /* The mean run that the pieces write must be this long. */

    /* Short of these limits, a kernel would use the GPU worse than the vendor's does. */
    int clipped_row_bytes; /* Misaligned output rows with gaps between them must be this long. */
    int piece_row_bytes;   /* A piece's rows must be this long, whatever their alignment. */
    int clipped_piece_elements; /* A piece's misaligned rows must have so many elements. */
    double short_row_lines;     /* Short rows may be loaded from so many cache lines an element. */
    double short_row_inputs;    /* A warp may find the elements of so many inputs one by one. */
    int hot_bytes;              /* A smaller staged input keeps only a few slices of L2 busy. */
    int block_elements;         /* With fewer in the mean block, starting blocks takes longer. */
    double one_input_fill, many_inputs_fill; /* An op must fill this share of its tiles. */
    double many_inputs_vectors; /* With several inputs, the mean thread must write so many. */
} MapLimits;

/* These describe cores that work out of one unified buffer, as Ascend's do. */
typedef struct {
    int64_t buffer_bytes;       /* It is 0 on other devices. */
    int64_t bytes_per_element;  /* Each element takes this much, with its temporaries. */
    int64_t max_block_elements; /* This limits x_block times r_block. */
    int64_t max_gather;         /* This limits a gather's x_block. */
} BufferedLimits;
