/* The host and chain.cu share these types. That file has a picture. */
#pragma once

#include "kernels/chain/program.h"
#include "kernels/common/divider.h"

enum {
    CHAIN_THREADS = 128,
    CHAIN_MAX_OUTER_AXES = CHAIN_MAX_RANK - 2
};

/* x is the innermost axis, and y one other. The remaining axes number the planes. */
typedef struct {
    uint32_t x, y;
} ChainPoint;

/* These are an operand's distances in bytes. */
typedef struct {
    uint32_t x, y;
    uint32_t element, quad; /* These follow from the geometry's element_step and quad_step. */
    uint32_t outer[CHAIN_MAX_OUTER_AXES];
    uint32_t outermost; /* This repeats the last of `outer` that is in use. */
} ChainStrides;

/* A block of chain_rows takes whole rows, and passes them through the stage to add them up. The
 * stage lies in shared memory after the slots. It has the rows, a factor for each, and their
 * totals. */
typedef struct {
    uint32_t busy_threads; /* A block's other threads only help to add. */
    uint32_t rows, pitch;  /* The pitch counts floats. */
    uint32_t first_byte;
    RowOrder sum, softmax, norm, maximum;
} ChainStage;

enum {
    CHAIN_ROW_THREADS = 768,       /* A block of chain_rows has at most this many. */
    CHAIN_LARGE_ROW_THREADS = 640, /* This leaves each thread of chain_rows_large 96 registers. */
    CHAIN_TOTAL_FLOATS = 3,        /* A set's total has at most this many. */
    CHAIN_NORM_SETS = 4
};

typedef struct {
    uint32_t threads;
    uint32_t is_one_row; /* If this is set, a thread skips most of the divisions below. */
    ChainPoint size;
    /* A thread's number is split by each of these in turn. That gives its lane in a tile and the
     * tile's place. The planes of axes that lie between x and y in memory come before tiles_y. */
    Divider lanes_x, lanes_y, tiles_x, inner_planes, tiles_y;
    /* These are the distances between tiles, between a tile's threads, between a thread's quads,
     * and between a quad's elements. */
    ChainPoint tile_step, lane_step, quad_step, element_step;
    uint32_t outer_axes;
    Divider outer[CHAIN_MAX_OUTER_AXES]; /* The innermost comes first. */
    ChainStage stage;
    uint32_t vector_inputs; /* A bit is set for each input whose quads are aligned vectors. */
    ChainStrides strides[CHAIN_MAX_OPERANDS];
} ChainGeometry;

typedef struct {
    ChainArguments arguments;
    ChainGeometry geometry;
    ChainProgram program;
} ChainParams;

/* A row gives a kernel's name and the quads of each of its threads. Many quads spread the cost of
 * interpreting. Few let more warps run at once, and make a square that a thread can
 * transpose. */
#define CHAIN_KERNELS(X)                                                                           \
    X(chain_small, CHAIN_FEW_QUADS)                                                                \
    X(chain_large, CHAIN_MANY_QUADS)

#define CHAIN_ROW_KERNELS(X)                                                                       \
    X(chain_rows, CHAIN_FEW_QUADS, CHAIN_ROW_THREADS)                                              \
    X(chain_rows_large, CHAIN_MANY_QUADS, CHAIN_LARGE_ROW_THREADS)

enum {
    CHAIN_FEW_QUADS = 4,
    CHAIN_MANY_QUADS = 8
};
