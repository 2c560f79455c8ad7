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
    CONV_TILE_COLUMNS = 2,
    CONV_PIECE_TAPS = 4
};

/* A tile has fewer rows where its patch would not fit in registers. */
#define CONV_TILE_ROWS(pass, tap_rows, stride)                                                     \
    ((tap_rows) > 5 || ((pass) != CONV_INPUT_GRADIENT && (tap_rows) > 1 && (stride) > 1) ? 4 : 8)

/* The tiles of an input's gradient start where the usual padding of half the taps puts column 0.
 * This is that place, modulo the stride. */
#define CONV_PHASE(taps, stride) ((taps) / 2 % (stride))

typedef struct {
    int32_t height, width;
} Extent;

/* In each pass, one of the first three is the result, and the other two are read. */
typedef struct {
    char *input, *output, *weight;
    const char *bias; /* This may be NULL. */
} ConvArguments;

/* Tiles cover the planes of the input for its gradient, and otherwise those of the output. */
typedef struct {
    Extent input, output, taps, stride, padding, dilation;
    Extent origin; /* The first tile starts here, at 0 or -1. */
    /* A tile's rows lie this far apart. A plane of one row is folded, so that they lie along it. */
    Extent row_step;
    Divider column_tiles, row_tiles;
    Divider groups, channels, multiplier; /* The input has `groups` channels. */
    /* For a weight's gradient, this counts one channel's tiles, and otherwise those of all. */
    uint32_t tiles;
    /* No patch of these planes reaches beyond the tensor that the patches come from. */
    uint32_t first_inner_plane, inner_planes;

    /* So many warps share each piece of a channel's weights, of which a row has `row_pieces`. */
    Divider splits, row_pieces, pieces;
} ConvGeometry;

typedef struct {
    ConvArguments arguments;
    ConvGeometry geometry;
    float *partials; /* Each split has a whole gradient of the weights here. */
} ConvParams;

/* A row gives a stencil's name, its rows and columns of taps, and its stride. A stencil of one row
 * is a piece, and is applied as often as it takes to cover the weights. */
#define CONV_STENCILS(X, ...)                                                                      \
    X(__VA_ARGS__, 3x3, 3, 3, 1)                                                                   \
    X(__VA_ARGS__, 5x5, 5, 5, 1)                                                                   \
    X(__VA_ARGS__, 7x7, 7, 7, 1)                                                                   \
    X(__VA_ARGS__, 3x3by2, 3, 3, 2)                                                                \
    X(__VA_ARGS__, 5x5by2, 5, 5, 2)                                                                \
    X(__VA_ARGS__, pieces, 1, CONV_PIECE_TAPS, 1)                                                  \
    X(__VA_ARGS__, piecesby2, 1, CONV_PIECE_TAPS, 2)                                               \
    X(__VA_ARGS__, taps, 1, 1, 1)

#define CONV_STENCIL_KERNELS(X, prefix, pass, name, ...)                                           \
    KERNELS_OF_TYPES(X, prefix##_##name, pass, __VA_ARGS__)

#define CONV_FORWARD_KERNELS(X) CONV_STENCILS(CONV_STENCIL_KERNELS, X, conv, CONV_FORWARD)
#define CONV_INPUT_KERNELS(X)                                                                      \
    CONV_STENCILS(CONV_STENCIL_KERNELS, X, conv_input, CONV_INPUT_GRADIENT)
#define CONV_WEIGHT_KERNELS(X)                                                                     \
    CONV_STENCILS(CONV_STENCIL_KERNELS, X, conv_weight, CONV_WEIGHT_GRADIENT)
#define CONV_FINISH_KERNELS(X) KERNELS_OF_TYPES(X, conv_finish, CONV_THREADS)

#define CONV_KERNELS(X)                                                                            \
    CONV_FORWARD_KERNELS(X) CONV_INPUT_KERNELS(X) CONV_WEIGHT_KERNELS(X) CONV_FINISH_KERNELS(X)
