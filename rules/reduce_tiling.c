/* reduce.tma and reduce.direct: the same tiles and splits, filled by TMA or by plain loads. */
#include "rules/arithmetic.h"
#include "rules/reduce_shape.h"

enum {
    LINE_BYTES = 128,
    TMA_MAX_BOX = 256,
    TMA_MIN_CAPABILITY = 90,
    MAX_FOLDED_VECTORS = 128,
    MIN_THREADS = 128,
    TYPE_COUNT = 3
};

typedef struct {
    int width;
    KernelId kernel[TYPE_COUNT]; /* by DType; KERNEL_COUNT where there is none */
} Variant;

_Static_assert(DTYPE_F32 == 0 && DTYPE_F16 == 1 && DTYPE_BF16 == 2, "the order of the tables");

/* Widest first. The last of each list fits any alignment. */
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
static const KernelId tma_kernels[TYPE_COUNT] = {KERNEL_reduce_tma4_f32, KERNEL_reduce_tma8_f16,
                                                 KERNEL_reduce_tma8_bf16};

/* What a kernel asks of its tiles, and then what was chosen. */
typedef struct {
    const ReduceTuning *tuning;
    bool boxed;     /* a tile is a TMA box, and so lies within one slab */
    int depth;      /* rows that a thread loads in a step */
    int sums_bytes; /* that a thread holds */
    int64_t tile, lanes, vectors, tiles, plane_steps, steps, splits;
} Tiling;

static int64_t row_vectors(const ReduceShape *shape) {
    return ceil_div(shape->fold * shape->columns.size, shape->width);
}

/* Starts from `tile` items. Lanes fill the block, but no more than the rows and the GPU have use
 * for; a block that is left with few lanes takes more items instead. Where one tile holds
 * whole rows, blocks are larger, so that the last has fewer partial sums to add. */
static void shape_blocks(const Device *device, const ReduceShape *shape, int64_t tile,
                         Tiling *tiling) {
    int64_t vectors = row_vectors(shape);
    int64_t slabs = axes_elements(&shape->slabs);
    bool one_tile = tile == vectors && (slabs == 1 || tile > tiling->tuning->tile_items);
    int64_t threads = (int64_t)tiling->tuning->threads * (one_tile ? 2 : 1);
    int64_t wanted = (int64_t)device->sm_count * tiling->tuning->sm_threads / (vectors * slabs);
    int64_t lanes =
        MIN(MAX(wanted, MAX(MIN_THREADS / tile, 1)), MIN(threads, REDUCE_MAX_THREADS) / tile);
    lanes = MIN(lanes, ceil_div(shape->rows.size, tiling->depth));
    int64_t repeats = MAX(MIN_THREADS / (tile * lanes), 1);
    if (tiling->boxed) {
        tiling->lanes = MIN(lanes, TMA_MAX_BOX / tiling->depth);
        tiling->tile = MIN(tile * repeats, MIN(vectors, TMA_MAX_BOX / shape->width));
        tiling->vectors = round_up(vectors, tiling->tile);
    } else {
        tiling->lanes = lanes;
        tiling->tile = MIN(tile * repeats, vectors * slabs);
        tiling->vectors = vectors;
    }
    tiling->tiles = ceil_div(tiling->vectors * slabs, tiling->tile);
    tiling->plane_steps = ceil_div(shape->rows.size, tiling->lanes * tiling->depth);
    tiling->steps = tiling->plane_steps * axes_elements(&shape->planes);
}

/* Enough blocks to fill the GPU once, short of a queue at the ticket, and more where a thread's sum
 * would grow long and round badly. All splits of a tile take about the same number of steps. */
static void split_rows(const Device *device, Tiling *tiling) {
    int64_t threads = tiling->tiles * tiling->tile * tiling->lanes;
    int64_t filling = (int64_t)device->sm_count * tiling->tuning->sm_threads / threads;
    int64_t splits = MAX(MIN(filling, 2 * (int64_t)device->sm_count),
                         ceil_div(tiling->steps, tiling->tuning->max_steps));
    int64_t room = REDUCE_DEFAULT_SCRATCH / (tiling->tiles * tiling->tile * tiling->sums_bytes);
    splits = tiling->tiles > REDUCE_MAX_SPLIT_TILES ? 1 : MAX(MIN(splits, room), 1);
    tiling->splits = ceil_div(tiling->steps, ceil_div(tiling->steps, splits));
}

static void choose_tiles(const Device *device, const ReduceShape *shape, Tiling *tiling) {
    int64_t vectors = row_vectors(shape);
    int64_t tile = tiling->tuning->tile_items;
    bool whole_rows = shape->fold > 1 || vectors < 2 * tile;
    int64_t items = vectors * axes_elements(&shape->slabs);
    while (tile < MIN(tiling->tuning->wide_tile_items, vectors / 2) &&
           items / (2 * tile) >= 3 * (int64_t)device->sm_count / 2)
        tile *= 2;
    shape_blocks(device, shape, whole_rows ? vectors : tile, tiling);
    split_rows(device, tiling);
    if (whole_rows || tiling->splits != 2)
        return;
    /* Half as wide a tile gives as many blocks, which need not meet. */
    Tiling narrow = *tiling;
    shape_blocks(device, shape, tile / 2, &narrow);
    split_rows(device, &narrow);
    if (narrow.splits == 1)
        *tiling = narrow;
}

static ReduceAxes kernel_axes(const AxisList *list, int source_bytes) {
    ReduceAxes axes = {.count = (uint32_t)list->count};
    for (int i = 0; i < list->count; i++) {
        const ReduceAxis *axis = &list->axis[i];
        axes.size[i] = divider_make((uint32_t)axis->size);
        axes.stride[i] =
            (uint64_t)(source_bytes ? axis->source_stride * source_bytes : axis->result_stride);
    }
    return axes;
}

static bool result_is_packed(const ReduceOp *reduce, const ReduceShape *shape) {
    int bytes = MIN(shape->width * dtype_bytes[reduce->result_type], REDUCE_VECTOR_BYTES);
    bool packed = shape->columns.result_stride == 1 && shape->columns.size % shape->width == 0 &&
                  reduce->result_misalignment % bytes == 0;
    for (int i = 0; i < shape->slabs.count; i++)
        packed &= shape->slabs.axis[i].result_stride % shape->width == 0;
    return packed;
}

/* With less scratch than it was made for, a plan would leave the GPU idle, so it is declined. */
static Decline fill_plan(const Op *op, const ReduceShape *shape, const Tiling *tiling,
                         KernelId kernel, ReducePlan *plan) {
    uint32_t threads = (uint32_t)(tiling->tile * tiling->lanes);
    int64_t blocks = tiling->tiles * tiling->splits;
    plan->launch = (KernelLaunch){kernel, (uint32_t)blocks, threads,
                                  threads * (uint32_t)tiling->sums_bytes, op->device->launch_early};
    plan->width = (uint32_t)shape->width;
    if (tiling->splits > 1)
        plan->scratch_bytes = (uint32_t)(blocks * tiling->tile * tiling->sums_bytes);
    plan->geometry = (ReduceGeometry){
        .tile = divider_make((uint32_t)tiling->tile),
        .lanes = (uint32_t)tiling->lanes,
        .tiles = divider_make((uint32_t)tiling->tiles),
        .splits = (uint32_t)tiling->splits,
        .slabs = (uint32_t)axes_elements(&shape->slabs),
        .vectors = divider_make((uint32_t)tiling->vectors),
        .columns = (uint32_t)shape->columns.size,
        .fold = (uint32_t)shape->fold,
        .rows = (uint32_t)shape->rows.size,
        .plane_steps = divider_make((uint32_t)tiling->plane_steps),
        .steps = (uint32_t)tiling->steps,
        .float_result = op->reduce.result_type == DTYPE_F32,
        .packed_result = result_is_packed(&op->reduce, shape),
        .row_stride = (uint64_t)(shape->rows.source_stride * shape->element_bytes),
        .result_stride = (uint64_t)shape->columns.result_stride,
        .slab_source = kernel_axes(&shape->slabs, shape->element_bytes),
        .slab_result = kernel_axes(&shape->slabs, 0),
        .planes = kernel_axes(&shape->planes, shape->element_bytes),
    };
    return plan->scratch_bytes > op->reduce.scratch_bytes ? DECLINE_SCRATCH_CAP : DECLINE_NONE;
}

static bool has_narrow_loads(const ReduceShape *shape) {
    return shape->width * shape->element_bytes <= 4;
}

static bool has_whole_vectors(const ReduceShape *shape) {
    return shape->width * shape->element_bytes == REDUCE_VECTOR_BYTES;
}

static int64_t result_count(const ReduceShape *shape) {
    return axes_elements(&shape->slabs) * shape->columns.size;
}

static bool is_huge(const Op *op, const ReduceShape *shape) {
    const HugeSum *huge = &op->device->reduce.huge;
    if (shape->columns.result_stride != 1 || shape->planes.count ||
        shape->columns.size * shape->element_bytes < huge->row_bytes)
        return false;
    if (shape->width * shape->element_bytes == 2 && shape->rows.size > huge->odd_rows)
        return true;
    return op_bytes_moved(op) >=
               (has_whole_vectors(shape) ? huge->bytes : huge->misaligned_bytes) &&
           shape->rows.size >= huge->rows &&
           result_count(shape) * shape->element_bytes > huge->result_bytes;
}

/* The vendor gives a thread to each result, which suits many short sums that lie as their source,
 * and a block to every 32 columns of a norm's parameters. Its huge sums are at the memory limit. */
static bool vendor_is_fast(const Op *op, const ReduceShape *shape) {
    const ReduceLimits *limits = &op->device->reduce;
    if (op->reduce.function == REDUCE_AFFINE)
        return shape->columns.size * shape->element_bytes >= limits->wide_affine_bytes;
    if (is_huge(op, shape))
        return true;
    return !has_whole_vectors(shape) && shape->columns.result_stride == 1 &&
           axes_elements(&shape->reduced) / shape->fold < limits->short_rows &&
           result_count(shape) >= limits->many_results;
}

Decline reduce_direct_choose(const Op *op, Plan *plan) {
    ReduceShape shape;
    Decline decline = reduce_shape(op, &shape);
    if (decline)
        return decline;
    const ReduceLimits *limits = &op->device->reduce;
    bool affine = op->reduce.function == REDUCE_AFFINE;
    const Variant *variant = affine ? affine_variants : sum_variants;
    while (variant->kernel[op->reduce.source_type] == KERNEL_COUNT ||
           !reduce_shape_vectorise(op, variant->width,
                                   affine ? 0 : MAX_FOLDED_VECTORS * variant->width, &shape) ||
           shape.fold * shape.columns.size % shape.width)
        variant++;
    if (vendor_is_fast(op, &shape))
        return DECLINE_VENDOR_IS_FAST;

    Tiling tiling = {
        .tuning = has_narrow_loads(&shape) ? &limits->scalar : &limits->direct,
        .depth = affine ? REDUCE_AFFINE_DEPTH : REDUCE_DEPTH,
        .sums_bytes = (affine ? 2 : 1) * shape.width * (int)sizeof(float),
    };
    choose_tiles(op->device, &shape, &tiling);
    return fill_plan(op, &shape, &tiling, variant->kernel[op->reduce.source_type], &plan->reduce);
}

/* False if TMA cannot step along one of the axes. */
static bool describe_tensor(const ReduceShape *shape, const Tiling *tiling, ReduceTensor *tensor) {
    const ReduceAxis none = {1, shape->width};
    const ReduceAxis outer[] = {shape->rows, shape->planes.count ? shape->planes.axis[0] : none,
                                shape->slabs.count ? shape->slabs.axis[0] : none};
    *tensor = (ReduceTensor){
        .element_bytes = (uint32_t)shape->element_bytes,
        .box = {(uint32_t)(tiling->tile * shape->width), (uint32_t)(tiling->lanes * tiling->depth),
                1, 1},
        .size = {(uint64_t)(shape->fold * shape->columns.size)},
    };
    bool possible = shape->planes.count <= 1 && shape->slabs.count <= 1;
    for (int i = 0; i < COUNT_OF(outer); i++) {
        tensor->size[i + 1] = (uint64_t)outer[i].size;
        tensor->stride[i] = (uint64_t)(outer[i].source_stride * shape->element_bytes);
        possible &= tensor->stride[i] > 0 && tensor->stride[i] >> 40 == 0;
    }
    return possible;
}

Decline reduce_tma_choose(const Op *op, Plan *plan) {
    ReduceShape shape;
    const Device *device = op->device;
    if (device->compute_capability < TMA_MIN_CAPABILITY || op->reduce.function == REDUCE_AFFINE ||
        op_bytes_moved(op) / device->reduce.tma_size_scale < device->min_bytes ||
        reduce_shape(op, &shape) ||
        !reduce_shape_vectorise(op, REDUCE_VECTOR_BYTES / shape.element_bytes, TMA_MAX_BOX,
                                &shape) ||
        is_huge(op, &shape))
        return DECLINE_NO_RULE;

    Tiling tiling = {&device->reduce.tma, true, REDUCE_DEPTH, shape.width * (int)sizeof(float)};
    choose_tiles(device, &shape, &tiling);
    ReducePlan *reduce = &plan->reduce;
    int64_t block_steps = ceil_div(tiling.steps, tiling.splits);
    bool straddles = shape.rows.source_stride * shape.element_bytes % LINE_BYTES;
    if (block_steps < device->reduce.tma_min_steps ||
        block_steps > device->reduce.tma_max_steps[straddles] ||
        tiling.tile * tiling.lanes < MIN_THREADS / 2 ||
        !describe_tensor(&shape, &tiling, &reduce->tensor))
        return DECLINE_NO_RULE;
    Decline decline = fill_plan(op, &shape, &tiling, tma_kernels[op->reduce.source_type], reduce);
    reduce->geometry.stages = (uint32_t)MIN(device->reduce.tma_stages, block_steps);
    uint32_t box_bytes = reduce->launch.threads * REDUCE_DEPTH * REDUCE_VECTOR_BYTES;
    reduce->launch.shared_bytes = reduce->geometry.stages * (box_bytes + sizeof(uint64_t));
    return decline;
}

void reduce_describe(const Plan *plan, PlanFields *fields) {
    const ReducePlan *reduce = &plan->reduce;
    const ReduceGeometry *geometry = &reduce->geometry;
    plan_add_word(fields, "kernel", kernel_names[reduce->launch.kernel]);
    plan_add_number(fields, "tile_columns", (int64_t)geometry->tile.divisor * reduce->width);
    plan_add_number(fields, "lanes", geometry->lanes);
    plan_add_number(fields, "fold", geometry->fold);
    plan_add_number(fields, "splits", geometry->splits);
    if (geometry->stages)
        plan_add_number(fields, "stages", geometry->stages);
    plan_add_number(fields, "blocks", reduce->launch.blocks);
    plan_add_number(fields, "threads", reduce->launch.threads);
    plan_add_number(fields, "scratch_bytes", reduce->scratch_bytes);
}
