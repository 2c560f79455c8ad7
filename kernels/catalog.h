/* This file lists every prebuilt kernel. Each takes one parameter struct, and its symbol is
 * "shunt_" followed by its name. */
#pragma once

#include "kernels/chain/chain.h"
#include "kernels/chain/columns.h"
#include "kernels/chain/foreach.h"
#include "kernels/chain/ragged_norm.h"
#include "kernels/chain/short_rows.h"
#include "kernels/chain/table.h"
#include "kernels/check/shadow.h"
#include "kernels/check/step_clock.h"
#include "kernels/conv/depthwise.h"
#include "kernels/index/index.h"
#include "kernels/map/map.h"
#include "kernels/matmul/product.h"
#include "kernels/norm/across.h"
#include "kernels/norm/channels.h"
#include "kernels/norm/gradients.h"
#include "kernels/norm/norm.h"
#include "kernels/reduce/reduce.h"

/* A row names the file kernels/FOLDER/NAME.cu, and the macro that lists its kernels. */
#define KERNEL_MODULES(X)                                                                          \
    X(check, step_clock, STEP_CLOCK_KERNELS)                                                       \
    X(check, shadow, SHADOW_KERNELS)                                                               \
    X(map, rows, MAP_ALIGNED_KERNELS)                                                              \
    X(map, short, MAP_SHORT_KERNELS)                                                               \
    X(map, ragged, MAP_RAGGED_KERNELS)                                                             \
    X(reduce, reduce, REDUCE_KERNELS)                                                              \
    X(reduce, ordered, REDUCE_ORDERED_KERNELS)                                                     \
    X(reduce, partials, REDUCE_PARTIALS_KERNELS)                                                   \
    X(reduce, affine, REDUCE_AFFINE_KERNELS)                                                       \
    X(norm, norm, NORM_KERNELS)                                                                    \
    X(norm, gradients, GRADIENTS_KERNELS)                                                          \
    X(norm, softmax, SOFTMAX_KERNELS)                                                              \
    X(norm, channels, CHANNEL_KERNELS)                                                             \
    X(chain, chain, CHAIN_KERNELS)                                                                 \
    X(chain, table, TABLE_KERNELS)                                                                 \
    X(chain, rows, CHAIN_ROW_KERNELS)                                                              \
    X(chain, columns, CHAIN_COLUMN_KERNELS)                                                        \
    X(chain, ragged_norm, RAGGED_NORM_KERNELS)                                                     \
    X(chain, short_rows, SHORT_ROWS_KERNELS)                                                       \
    X(chain, foreach, FOREACH_KERNELS)                                                             \
    X(index, gather, INDEX_GATHER_KERNELS)                                                         \
    X(index, atomic, INDEX_ATOMIC_KERNELS)                                                         \
    X(index, segments, INDEX_SEGMENT_KERNELS)                                                      \
    X(norm, across, ACROSS_KERNELS)                                                                \
    X(conv, staged, CONV_STAGED_KERNELS)                                                           \
    X(conv, pieces, CONV_PIECE_KERNELS)                                                            \
    X(conv, finish, CONV_FINISH_KERNELS)                                                           \
    X(matmul, threads, PRODUCT_THREAD_KERNELS)                                                     \
    X(matmul, warps, PRODUCT_WARP_KERNELS)                                                         \
    X(matmul, tiles, PRODUCT_TILE_KERNELS)                                                         \
    X(map, tile, MAP_TILE_KERNELS)

#define KERNEL_ID(name, ...) KERNEL_##name,
#define KERNEL_MODULE_IDS(folder, name, KERNELS) KERNELS(KERNEL_ID)
typedef enum {
    KERNEL_MODULES(KERNEL_MODULE_IDS) KERNEL_COUNT
} KernelId;
#undef KERNEL_MODULE_IDS
#undef KERNEL_ID

/* Initialises an array of kernels that is indexed by the DType. */
#define KERNELS_BY_TYPE(name)                                                                      \
    {                                                                                              \
        [DTYPE_F32] = KERNEL_##name##_f32, [DTYPE_F16] = KERNEL_##name##_f16,                      \
        [DTYPE_BF16] = KERNEL_##name##_bf16                                                        \
    }

typedef struct {
    KernelId kernel;
    uint32_t blocks;
    uint32_t threads;
    uint32_t shared_bytes;
    /* If this is set, the GPU may start the kernel while the one before it in the stream is still
     * finishing (programmatic dependent launch). The kernel must then call wait_for_earlier_work.
     * It never lets the kernel after it start early. */
    uint32_t early;
} KernelLaunch;
