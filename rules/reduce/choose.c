/* reduce.tma and reduce.direct cut a sum into tiles in the same way. The first fetches them with
 * TMA, the GPU's engine for bulk copies, and the second with plain loads. */
#include "rules/reduce/pays.h"
#include "rules/reduce/tiling.h"
#include "rules/tensor/arithmetic.h"

enum {
    LINE_BYTES = 128,
    TMA_MIN_CAPABILITY = 90,
    MAX_FOLDED_VECTORS = 128,
    TYPE_COUNT = 3
};

/* A variant has a kernel for each DType that loads `width` elements at a time, or KERNEL_COUNT
 * where there is none. */
typedef struct {
    int width;
    KernelId kernel[TYPE_COUNT];
} Variant;

_Static_assert(DTYPE_F32 == 0 && DTYPE_F16 == 1 && DTYPE_BF16 == 2, "the order of the tables");

/* Each table lists the widest loads first. */
static const Variant sum_variants[] = {
    {8, {KERNEL_COUNT, KERNEL_reduce_direct8_f16, KERNEL_reduce_direct8_bf16}},
    {4, {KERNEL_reduce_direct4_f32, KERNEL_COUNT, KERNEL_COUNT}},
    {2, {KERNEL_reduce_direct2_f32, KERNEL_reduce_direct2_f16, KERNEL_reduce_direct2_bf16}},
    {1, {KERNEL_reduce_direct1_f32, KERNEL_reduce_direct1_f16, KERNEL_reduce_direct1_bf16}},
};
static const Variant affine_variants[] = {
    {4, {KERNEL_reduce_affine4_f32, KERNEL_reduce_affine4_f16, KERNEL_reduce_affine4_bf16}},
    {1, {KERNEL_reduce_affine1_f32, KERNEL_reduce_affine1_f16, KERNEL_reduce_affine1_bf16}},
};
static const Variant ordered_variants[] = {
    {8, {KERNEL_COUNT, KERNEL_reduce_direct8_ordered_f16, KERNEL_reduce_direct8_ordered_bf16}},
    {4, {KERNEL_reduce_direct4_ordered_f32, KERNEL_COUNT, KERNEL_COUNT}},
    {2, {KERNEL_reduce_direct2_ordered_f32, KERNEL_COUNT, KERNEL_COUNT}},
};
static const KernelId tma_kernels[TYPE_COUNT] = {KERNEL_reduce_tma4_f32, KERNEL_reduce_tma8_f16,
                                                 KERNEL_reduce_tma8_bf16};
static const KernelId ordered_tma_kernels[TYPE_COUNT] = {KERNEL_reduce_tma4_ordered_f32,
                                                         KERNEL_reduce_tma8_ordered_f16,
                                                         KERNEL_reduce_tma8_ordered_bf16};

/* Returns the kernel with the widest loads that the rows' alignment allows, or KERNEL_COUNT, and
 * sets the shape to that width. A width of 1 always fits. */
static KernelId vectorise(const Op *op, const Variant *variants, int count, bool may_fold,
                          ReduceShape *shape) {
    for (const Variant *variant = variants; variant < variants + count; variant++)
        if (variant->kernel[op->reduce.source_type] != KERNEL_COUNT &&
            reduce_shape_vectorise(op, variant->width,
                                   may_fold ? MAX_FOLDED_VECTORS * variant->width : 0, shape) &&
            shape->fold * shape->columns.size % shape->width == 0)
            return variant->kernel[op->reduce.source_type];
    return KERNEL_COUNT;
}

/* Narrow rows keep the vendor's order if it has one block, since its running sums then repeat after
 * a few rows. */
static KernelId fold_in_order(const Op *op, ReduceShape *shape, Tiling *tiling) {
    ReduceOrder order = op->reduce.order;
    int width = REDUCE_VECTOR_BYTES / shape->element_bytes;
    Tiling folded;
    if (order.blocks != 1 ||
        !reduce_shape_fold(op, width, (int64_t)order.lanes * REDUCE_TURNS, shape) ||
        !tiling_choose_folded(op, shape, &folded))
        return KERNEL_COUNT;
    *tiling = folded;
    return sum_variants[op->reduce.source_type == DTYPE_F32].kernel[op->reduce.source_type];
}

/* Plans tiles that keep the vendor's order of addition and returns their kernel, or returns
 * KERNEL_COUNT if that order is not to be kept. */
static KernelId tile_in_order(const Op *op, ReduceShape *shape, Tiling *tiling) {
    Tiling ordered = {0};
    KernelId kernel = vectorise(op, ordered_variants, COUNT_OF(ordered_variants), false, shape);
    if (kernel == KERNEL_COUNT || !tiling_choose_ordered(op, shape, &ordered))
        return fold_in_order(op, shape, tiling);
    *tiling = ordered;
    return kernel;
}

static KernelId tile_direct(const Op *op, ReduceShape *shape, Tiling *tiling) {
    if (op->reduce.function == REDUCE_AFFINE) {
        KernelId kernel = vectorise(op, affine_variants, COUNT_OF(affine_variants), false, shape);
        tiling_choose_affine(op, shape, tiling);
        return kernel;
    }
    KernelId kernel = tile_in_order(op, shape, tiling);
    if (kernel != KERNEL_COUNT)
        return kernel;
    kernel = vectorise(op, sum_variants, COUNT_OF(sum_variants), true, shape);
    tiling_choose_free(op->device, shape, tiling);
    return kernel;
}

static Decline plan_plain_loads(const Op *op, ReduceShape *shape, ReducePlan *plan) {
    Tiling tiling = {0};
    KernelId kernel = tile_direct(op, shape, &tiling);
    Decline decline = reduce_fill_plan(op, shape, &tiling, kernel, plan);
    /* The blocks that share a tile of a norm's gradients meet at a counter in scratch, and there is
     * a fixed number of counters. */
    bool lacks_counters = op->reduce.function == REDUCE_AFFINE && tiling.splits > 1 &&
                          tiling.tiles > REDUCE_MAX_SPLIT_TILES;
    return !decline && lacks_counters ? DECLINE_TOO_LARGE : decline;
}

/* Both rules judge a large sum by a draft of its plan. The draft is judged even if it would not fit
 * in scratch, so that a sum that cannot gain is never reported as one that needs more scratch. */
static Decline direct_worth_planning(const Op *op) {
    if (op_is_small(op, op->device->reduce.size_scale))
        return DECLINE_TOO_SMALL;
    ReduceShape shape;
    Decline decline = reduce_shape(op, &shape);
    if (decline)
        return decline;
    ReducePlan draft = {0};
    plan_plain_loads(op, &shape, &draft);
    return reduce_pays(op, &shape, &draft);
}

static Decline direct_plan(const Op *op, Plan *plan) {
    ReduceShape shape;
    Decline decline = reduce_shape(op, &shape);
    return decline ? decline : plan_plain_loads(op, &shape, &plan->reduce);
}

static bool straddles_lines(const ReduceShape *shape) {
    return shape->rows.source_stride * shape->element_bytes % LINE_BYTES;
}

/* In the vendor's order, one step is eight small TMA boxes, each of which must start on a 128-byte
 * line of shared memory. Plain loads are faster if the rows straddle cache lines, or if much of
 * what the boxes fetch is of no use: rows past the last one, or rows that spare lanes fetch a
 * second time. */
static bool suits_ordered_boxes(const Device *device, const ReduceShape *shape,
                                const Tiling *tiling) {
    const OrderLimits *limits = &device->reduce.order;
    double lanes = (double)(tiling->groups * tiling->lanes);
    return tiling->tile * tiling->lanes * REDUCE_VECTOR_BYTES % LINE_BYTES == 0 &&
           !straddles_lines(shape) &&
           tiling->order.lanes * tiling->order.blocks >= limits->tma_lane_fill * lanes &&
           (double)shape->rows.size >=
               limits->tma_row_fill * lanes * (double)tiling->steps * REDUCE_DEPTH;
}

/* If plain loads would keep the vendor's order, TMA must keep it too or leave the sum to them. */
static bool tile_boxes(const Op *op, ReduceShape *shape, Tiling *tiling) {
    bool ordered = tile_in_order(op, shape, tiling) != KERNEL_COUNT;
    *tiling = (Tiling){.boxed = true};
    if (!reduce_shape_vectorise(op, REDUCE_VECTOR_BYTES / shape->element_bytes,
                                ordered ? 0 : TMA_MAX_BOX, shape))
        return false;
    if (ordered)
        return tiling_choose_ordered(op, shape, tiling) &&
               suits_ordered_boxes(op->device, shape, tiling);
    tiling_choose_free(op->device, shape, tiling);
    return true;
}

/* reduce.tma passes whatever it does not take on to reduce.direct, which gives the reason. */
static Decline tma_covers(const Op *op) {
    bool covered = op->device->compute_capability >= TMA_MIN_CAPABILITY &&
                   op->reduce.function != REDUCE_AFFINE && !reduce_covers(op);
    return covered ? DECLINE_NONE : DECLINE_NO_RULE;
}

static Decline tma_worth_planning(const Op *op) {
    bool pays = !op_is_small(op, op->device->reduce.tma_size_scale) && !direct_worth_planning(op);
    return pays ? DECLINE_NONE : DECLINE_NO_RULE;
}

static Decline tma_plan(const Op *op, Plan *plan) {
    ReduceShape shape;
    Tiling tiling;
    const Device *device = op->device;
    if (reduce_shape(op, &shape) || !tile_boxes(op, &shape, &tiling))
        return DECLINE_NO_RULE;

    ReducePlan *reduce = &plan->reduce;
    int64_t threads = tiling.tile * tiling.lanes;
    bool ordered = tiling.order.lanes;
    int most_steps = straddles_lines(&shape) ? device->reduce.tma_max_straddling_steps
                                             : device->reduce.tma_max_steps;
    /* TMA beats plain loads only if a block takes enough steps for loading to overlap adding, and
     * not so many that plain loads keep the memory busy anyway. */
    if (tiling.block_steps < device->reduce.tma_min_steps || tiling.block_steps > most_steps ||
        threads < REDUCE_MIN_THREADS / 2 ||
        !reduce_describe_tensor(&shape, &tiling, &reduce->tensor))
        return DECLINE_NO_RULE;
    /* An ordered sum joins its lanes while later boxes arrive, so it cannot reuse their room. */
    int64_t stages = MIN(device->reduce.tma_stages, tiling.block_steps);
    tiling.shared_bytes = stages * threads * REDUCE_DEPTH * REDUCE_VECTOR_BYTES +
                          REDUCE_MAX_STAGES * (int64_t)sizeof(uint64_t) +
                          (ordered ? tiling.shared_bytes : 0);
    const KernelId *kernels = ordered ? ordered_tma_kernels : tma_kernels;
    Decline decline =
        reduce_fill_plan(op, &shape, &tiling, kernels[op->reduce.source_type], reduce);
    reduce->geometry.stages = (uint32_t)stages;
    return decline;
}

static bool keeps_order(const Op *op, const Plan *plan) {
    bool is_affine = op->reduce.function == REDUCE_AFFINE;
    return is_affine ? op->reduce.order.lanes : plan->reduce.geometry.order.lanes;
}

const Chooser reduce_direct_chooser = {.covers = reduce_covers,
                                       .worth_planning = direct_worth_planning,
                                       .plan = direct_plan,
                                       .describe = reduce_describe,
                                       .keeps_bits = keeps_order};

const Chooser reduce_tma_chooser = {.covers = tma_covers,
                                    .worth_planning = tma_worth_planning,
                                    .plan = tma_plan,
                                    .describe = reduce_describe,
                                    .keeps_bits = keeps_order};
