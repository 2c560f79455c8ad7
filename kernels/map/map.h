/* The host and the map kernels share these types. A map computes each output element from the
 * matching element of each input. Strides and offsets are in bytes, and fit in 32 bits. */
#pragma once

#include "kernels/common/divider.h"
#include "kernels/common/functions.h"

enum {
    MAP_MAX_OPERANDS = 4, /* The output is operand 0. */
    MAP_MAX_AXES = 25,
    MAP_VECTOR_BYTES = 16,
    MAP_THREADS = 256,
    MAP_ROW_LANES = 8, /* In the tile kernel, this many neighbouring threads write to one row. */
    /* This many shared bytes come before a tile. They hold a barrier, and give room to reads whose
     * values are discarded. */
    MAP_TILE_MARGIN = 32
};

/* Besides copies, casts and `where`, the map kernels have these Functions of one input and of
 * two. */
#define MAP_UNARY_FUNCTIONS(X)                                                                     \
    X(NEGATE)                                                                                      \
    X(ADD_SCALAR)                                                                                  \
    X(SCALAR_ADD)                                                                                  \
    X(MULTIPLY_SCALAR)                                                                             \
    X(SCALAR_MULTIPLY)                                                                             \
    X(DIVIDE_SCALAR)                                                                               \
    X(SCALAR_DIVIDE)
#define MAP_BINARY_FUNCTIONS(X) X(ADD) X(MULTIPLY) X(DIVIDE)

typedef struct {
    uint32_t type;         /* This is a DType. */
    uint32_t bytes;        /* This is the size of an element. */
    uint32_t inner_stride; /* This stride is along the output's contiguous axis. */
    uint32_t span;         /* No load may go beyond this many bytes from the operand's base. */
} MapOperand;

/* The plan fixes this part of a launch. */
typedef struct {
    uint32_t function; /* This is a Function. */
    uint32_t compute;  /* The inputs and the result are rounded to this DType. */
    MapOperand operand[MAP_MAX_OPERANDS];
} MapMath;

/* This part of a launch changes from call to call. */
typedef struct {
    char *base[MAP_MAX_OPERANDS];
    float scalar[FUNCTION_MAX_SCALARS];
} MapArguments;

typedef struct {
    Divider size;
    uint32_t stride[MAP_MAX_OPERANDS];
} MapKernelAxis;

/* A flat index is split into coordinates along these axes, the fastest first. */
typedef struct {
    uint32_t count;
    MapKernelAxis axis[MAP_MAX_AXES];
} MapAxes;

/* This is the geometry of rows.cu, ragged.cu and short.cu. An item is one vector of the output. It
 * lies within one row, except in short.cu. */
typedef struct {
    uint32_t items;
    uint32_t row_length; /* The length is in elements. */
    Divider per_row;     /* A row has this many items or, in short.cu, elements. */
    uint32_t elements;   /* The whole output has this many elements. Only short.cu reads it. */
    /* For short.cu, a bit is set for each input that is laid out as the output is. */
    uint32_t flat_operands;
    MapAxes outer;
} RowsGeometry;

/* This is the geometry of tile.cu, which has a picture. The output is contiguous along x, and one
 * input, the staged one, along y. A run is a contiguous piece of that input. A block copies runs to
 * shared memory as they are, and then writes whole output vectors from there. A group is as many
 * neighbouring x positions as a vector has elements. An item is the vectors that one thread writes
 * at a fixed distance from each other. */
typedef struct {
    uint32_t staged;     /* This operand goes through shared memory. */
    uint32_t prefetched; /* A bit is set for each other input that is prefetched to L2. */
    uint32_t size_x, size_y;
    uint32_t tile_x, tile_y;
    Divider tiles_x, tiles_y;
    uint32_t stride_y[MAP_MAX_OPERANDS];

    uint32_t flat_source; /* If this is set, a run covers a whole group instead of one x. */
    /* This many x positions before the tile are staged too, because a misaligned output row begins
     * its first vector there. */
    uint32_t halo;
    uint32_t tma;                  /* If this is set, TMA copies the runs. */
    Divider run_chunks;            /* This many 16-byte chunks are staged for each run. */
    uint32_t x_pitch, group_pitch; /* These are distances in shared memory. */

    /* If this is set, the tile's rows follow each other in the output, and are written as one
     * row. */
    uint32_t flat_output;
    /* If this is set, a warp takes its items from four places, to avoid bank conflicts. */
    uint32_t quartered;
    /* The items start in this many different rows. With a flat output, this is size_x instead. */
    Divider item_rows;
    uint32_t items;
    /* An item has this many vectors. The next three fields are the distance from one to the
     * next. */
    uint32_t steps;
    uint32_t step_along_row, step_rows, step_shared;

    MapAxes outer;
} TileGeometry;

typedef struct {
    MapArguments arguments;
    MapMath math;
    RowsGeometry geometry;
} RowsParams;

typedef struct {
    MapArguments arguments;
    MapMath math;
    TileGeometry geometry;
} TileParams;

/* A row gives a kernel's name and its functor from kernels/map/math.cuh. The number in a name is
 * the size of the widest element. Every list of map kernels has these rows, in this order. */
#define MAP_FUNCTORS(X, prefix)                                                                    \
    X(prefix##_copy1, Copy<1>)                                                                     \
    X(prefix##_copy2, Copy<2>)                                                                     \
    X(prefix##_copy4, Copy<4>)                                                                     \
    X(prefix##_copy8, Copy<8>)                                                                     \
    X(prefix##_where1, Where<1>)                                                                   \
    X(prefix##_where2, Where<2>)                                                                   \
    X(prefix##_where4, Where<4>)                                                                   \
    X(prefix##_where8, Where<8>)                                                                   \
    X(prefix##_unary2, Unary<2>)                                                                   \
    X(prefix##_unary4, Unary<4>)                                                                   \
    X(prefix##_binary2, Binary<2>)                                                                 \
    X(prefix##_binary4, Binary<4>)

/* A 16-byte element is a whole vector, so the ragged and short kernels need no variant for it. */
#define MAP_WHOLE_FUNCTORS(X, prefix)                                                              \
    MAP_FUNCTORS(X, prefix)                                                                        \
    X(prefix##_copy16, Copy<16>)                                                                   \
    X(prefix##_where16, Where<16>)

#define MAP_ALIGNED_KERNELS(X) MAP_WHOLE_FUNCTORS(X, permute_rows)
#define MAP_RAGGED_KERNELS(X) MAP_FUNCTORS(X, permute_ragged)
#define MAP_SHORT_KERNELS(X) MAP_FUNCTORS(X, permute_short)
#define MAP_TILE_KERNELS(X) MAP_WHOLE_FUNCTORS(X, permute_tile)

/* A thread of rows.cu or ragged.cu loads this many vectors of each input before it uses any. */
#define MAP_ROWS_UNROLL(inputs, ragged) ((inputs) == 1 && !(ragged) ? 4 : 2)
