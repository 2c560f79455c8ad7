/* The host shares these types with the kernels for depthwise convolutions. */
#pragma once

#include "kernels/common/divider.h"
#include "kernels/common/dtype.h"

typedef enum {
    CONV_FORWARD,
    CONV_INPUT_GRADIENT,
    CONV_WEIGHT_GRADIENT,
    CONV_PASS_COUNT
} ConvPass;

enum {
    CONV_THREADS = 128,
    CONV_PIECE_ROWS = 8,
    CONV_PIECE_COLUMNS = 2,
    CONV_PIECE_TAPS = 4,
    CONV_MOST_STAGED_THREADS = 256,
    CONV_FINISHED_WEIGHTS = 8, /* A block adds up the splits of so many weights. */
    CONV_QUAD = 4,         /* An aligned row is read from shared memory in this many elements. */
    CONV_LINE_COLUMNS = 14 /* At 16 bits, neighbouring threads then start in different banks. */
};

/* A staged tile has fewer rows where its code or its patch would be too large. A weight's gradient
 * in f32 would show a longer running sum. */
#define CONV_TILE_ROWS(pass, tap_rows, stride, type)                                               \
    ((tap_rows) == 1 ? 1                                                                           \
     : (tap_rows) > 5 || (stride) > 1 || ((pass) == CONV_WEIGHT_GRADIENT && (type) == DTYPE_F32)   \
         ? 4                                                                                       \
         : 8)

/* Each tile's patch starts a whole number of quads after the last one's. */
#define CONV_TILE_COLUMNS(pass, tap_rows, stride)                                                  \
    ((tap_rows) == 1 ? CONV_LINE_COLUMNS                                                           \
                     : CONV_QUAD * ((pass) == CONV_INPUT_GRADIENT ? (stride) : 1))

typedef struct {
    int32_t height, width;
} Extent;

/* In each pass, one of the first three is the result, and the other two are read. */
typedef struct {
    char *input, *output, *weight;
    const char *bias; /* This may be NULL. */
} ConvArguments;

typedef struct {
    Extent input, output, stride, padding, dilation;
    /* A tile's rows lie this far apart. A plane of one row is folded, so that they lie along it. */
    Extent row_step;
    Divider row_tiles, groups, multiplier; /* The input has `groups` channels. */
    /* For a weight's gradient, this counts one channel's tiles, and otherwise those of all. */
    uint32_t tiles;
    /* No patch of these planes reaches beyond the tensor that the patches come from. */
    uint32_t first_inner_plane, inner_planes;
    Divider row_pieces;
} PieceGeometry;

/* A strip is a row of tiles across a plane, or one tile of a line. Strip s has `length` elements of
 * its plane from `first + s * step` on, as far as they exist. */
typedef struct {
    Extent plane;
    int32_t first, step, length;
    uint32_t room; /* A block's copy lies this far into shared memory. */
} ConvStrips;

/* A block takes `block_strips` strips, which may run on into later planes. For a weight's gradient
 * they are a band of one plane, or all of each of `block_planes`. */
typedef struct {
    ConvStrips tiled, source;
    Extent anchor; /* The first tile's patch is measured from this place of the source. */
    uint32_t images, strip_tiles, block_strips, block_planes;
    Divider plane_strips, bands;
    Divider plane_threads; /* A block has at most so many threads for one plane. */
} StagedGeometry;

/* Tiles cover the planes of the input for its gradient, and otherwise those of the output. Their
 * patches lie in the other tensor, which is the source. */
typedef struct {
    Extent taps;
    Extent origin; /* The first tile starts here, at 0 or -1. */
    Divider column_tiles, channels;
    /* So many warps or blocks share each piece of a channel's weights. */
    Divider splits, pieces;
    union {
        PieceGeometry in_pieces;
        StagedGeometry staged;
    };
} ConvGeometry;

typedef struct {
    ConvArguments arguments;
    ConvGeometry geometry;
    float *partials; /* Each split has a whole gradient of the weights here. */
} ConvParams;

/* A row gives a stencil's name, its rows and columns of taps, and its stride. A stencil of one row
 * is applied as often as it takes to cover the weights. */
#define CONV_STAGED_STENCILS(X, ...)                                                               \
    X(__VA_ARGS__, 3x3, 3, 3, 1)                                                                   \
    X(__VA_ARGS__, 5x5, 5, 5, 1)                                                                   \
    X(__VA_ARGS__, 7x7, 7, 7, 1)                                                                   \
    X(__VA_ARGS__, 3x3by2, 3, 3, 2)                                                                \
    X(__VA_ARGS__, 5x5by2, 5, 5, 2)                                                                \
    X(__VA_ARGS__, line4, 1, 4, 1)                                                                 \
    X(__VA_ARGS__, line16, 1, 16, 1)

#define CONV_PIECE_STENCILS(X, ...)                                                                \
    X(__VA_ARGS__, pieces, 1, CONV_PIECE_TAPS, 1)                                                  \
    X(__VA_ARGS__, piecesby2, 1, CONV_PIECE_TAPS, 2)                                               \
    X(__VA_ARGS__, taps, 1, 1, 1)

#define CONV_STENCIL_KERNELS(X, name, ...)                                                         \
    KERNELS_OF_TYPES(X, conv_##name, convolve, CONV_FORWARD, __VA_ARGS__)                          \
    KERNELS_OF_TYPES(X, conv_input_##name, convolve, CONV_INPUT_GRADIENT, __VA_ARGS__)             \
    KERNELS_OF_TYPES(X, conv_weight_##name, sum_for_weights, CONV_WEIGHT_GRADIENT, __VA_ARGS__)

#define CONV_STAGED_KERNELS(X) CONV_STAGED_STENCILS(CONV_STENCIL_KERNELS, X)
#define CONV_PIECE_KERNELS(X) CONV_PIECE_STENCILS(CONV_STENCIL_KERNELS, X)
#define CONV_FINISH_KERNELS(X) KERNELS_OF_TYPES(X, conv_finish, CONV_THREADS)
