/* Every prebuilt kernel. Each takes one parameter struct, and its symbol is "shunt_" and its name.
 */
#pragma once

#include "kernels/norm.h"
#include "kernels/permute.h"
#include "kernels/reduce.h"
#include "kernels/shadow.h"
#include "kernels/step_clock.h"

/* kernels/NAME.cu, and the list of its kernels */
#define KERNEL_MODULES(X)                                                                          \
    X(step_clock, STEP_CLOCK_KERNELS)                                                              \
    X(shadow, SHADOW_KERNELS)                                                                      \
    X(permute_rows, PERMUTE_ALIGNED_KERNELS)                                                       \
    X(permute_short, PERMUTE_SHORT_KERNELS)                                                        \
    X(permute_ragged, PERMUTE_RAGGED_KERNELS)                                                      \
    X(reduce, REDUCE_KERNELS)                                                                      \
    X(reduce_ordered, REDUCE_ORDERED_KERNELS)                                                      \
    X(reduce_partials, REDUCE_PARTIALS_KERNELS)                                                    \
    X(reduce_affine, REDUCE_AFFINE_KERNELS)                                                        \
    X(norm, NORM_KERNELS)                                                                          \
    X(softmax, SOFTMAX_KERNELS)                                                                    \
    X(permute_tile, PERMUTE_TILE_KERNELS)

#define KERNEL_ID(name, ...) KERNEL_##name,
#define KERNEL_MODULE_IDS(module, KERNELS) KERNELS(KERNEL_ID)
typedef enum {
    KERNEL_MODULES(KERNEL_MODULE_IDS) KERNEL_COUNT
} KernelId;
#undef KERNEL_MODULE_IDS
#undef KERNEL_ID

typedef struct {
    KernelId kernel;
    uint32_t blocks;
    uint32_t threads;
    uint32_t shared_bytes;
    /* The kernel calls wait_for_earlier_work, so it may be set up while the stream's last kernel
     * drains (programmatic dependent launch). It never releases the next kernel early. */
    uint32_t early;
} KernelLaunch;
