/* A plan says what to run instead of a call. It is plain data with no addresses, so it can be
 * cached. */
#pragma once

#include "kernels/catalog.h"
#include "rules/op/agmm.h"
#include "rules/plan/matmul.h"
#include "rules/plan/partials.h"
#include "rules/rule_list.h"

typedef struct {
    KernelLaunch launch;
    int quads; /* Each thread has this many. */
    ChainGeometry geometry;
    ChainProgram program;
    ColumnGeometry columns; /* Only a chain that sums over columns has this. */
    /* If this has any blocks, it looks the results up in a table that `launch` has filled. */
    KernelLaunch lookup;
    uint32_t lookup_elements;
    int64_t scratch_bytes;
} ChainPlan;

typedef struct {
    KernelLaunch launch;
    ShortRowsGeometry geometry;
} ShortRowsPlan;

typedef struct {
    KernelLaunch launch;
    RaggedGeometry geometry;
    /* These are places among the chain's operands, or CHAIN_MAX_OPERANDS for none. */
    uint8_t input, weight, bias, mean, rstd, result;
} RaggedNormPlan;

typedef struct {
    KernelLaunch launch;
    GradientsGeometry geometry;
    int64_t scratch_bytes;
    /* These are places, as above. */
    uint8_t gradient, input, rstd, mean, weight, addend;
    uint8_t result, narrow_result, weight_result, bias_result;
} NormGradientsPlan;

/* These are the block sizes for a transpose on a device such as Ascend, in elements. Both are 0 if
 * an extent is not known until run time. */
typedef struct {
    /* If this is set, the plan is only these sizes and launches no kernel of Shunt's. */
    bool chosen;
    int64_t x_block, r_block;
} BufferedBlocks;

typedef struct {
    KernelLaunch launch;
    MapMath math;
    BufferedBlocks buffered;
    bool is_interpreted; /* If this is set, the map runs as a chain, and only `chain` is in use. */
    union {
        ChainPlan chain;
        RowsGeometry rows;
        TileGeometry tile;
    };
} MapPlan;

/* Describes the source of a sum to TMA, the GPU's engine for bulk copies. The four axes are
 * columns, rows, planes and slabs, which kernels/reduce/reduce.h explains. */
typedef struct {
    uint32_t element_bytes;
    uint32_t box[4];
    uint64_t size[4];
    uint64_t stride[3]; /* These are in bytes. The columns are contiguous and need none. */
} ReduceTensor;

typedef struct {
    KernelLaunch launch;
    uint32_t width; /* A thread's vector holds this many elements. */
    uint32_t scratch_bytes;
    ReduceGeometry geometry;
    ReduceTensor tensor;
    PartialsPlan partials; /* This second launch runs only if it has any blocks. */
} ReducePlan;

typedef struct {
    KernelLaunch launch;
    NormGeometry geometry;
} NormPlan;

typedef struct {
    KernelLaunch launch;
    AcrossGeometry geometry;
    uint32_t merging_blocks; /* Only a plan with several chunks has this and the next. */
    int64_t scratch_bytes;
} AcrossPlan;

typedef struct {
    KernelLaunch launch;
    KernelLaunch finish; /* Only a weight's gradient has this second launch, and scratch. */
    ConvGeometry geometry;
    int64_t scratch_bytes;
} ConvPlan;

typedef struct {
    KernelLaunch launch;
    ProductGeometry geometry;
} ProductPlan;

typedef struct {
    KernelLaunch launch;
    KernelLaunch input_gradient; /* This second launch runs only if it has any blocks. */
    ChannelGeometry geometry;
    /* Scratch holds the blocks' partial sums, and then the totals that the second launch reads. */
    int64_t scratch_bytes, totals_offset;
} ChannelPlan;

typedef struct {
    KernelLaunch launch;
    IndexGeometry geometry;
} IndexPlan;

typedef struct {
    RuleId rule;
    union {
        AgmmPlan agmm;
        MapPlan map;
        ReducePlan reduce;
        NormPlan norm;
        ChannelPlan channels;
        IndexPlan index;
        AcrossPlan across;
        ConvPlan conv;
        ProductPlan product;
        MatmulPlan matmul;
        ChainPlan chain;
        ShortRowsPlan short_rows;
        RaggedNormPlan ragged_norm;
        NormGradientsPlan norm_gradients;
    };
} Plan;

extern const char *const kernel_names[KERNEL_COUNT];
