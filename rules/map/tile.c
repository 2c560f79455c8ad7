/* permute.gather and permute.trans take a map in which one input is transposed against the output.
 * That input is staged: it goes through shared memory, one tile for each block. x is the output's
 * contiguous axis, and y the staged input's. If either is short, permute.gather takes it whole, so
 * that a tile is one stretch of memory on that side. permute.trans cuts both. kernels/map/map.h
 * explains the other terms (run, group, item). */
#include "kernels/common/threads.h"
#include "rules/chain/fuse_map.h"
#include "rules/map/buffered.h"
#include "rules/map/interpreted.h"
#include "rules/map/shape.h"
#include "rules/tensor/arithmetic.h"

enum {
    PERIOD = 16,          /* A step of this many elements keeps the alignment of any type. */
    BLOCKS_PER_SM = 4,    /* A small op gets smaller tiles, until each SM has this many. */
    SMALLEST_TILE = 4096, /* These bytes give each thread one vector. */
    /* An input whose elements are each used more often than this is not prefetched. */
    MOST_PREFETCHED_USES = 32
};

typedef struct {
    const Device *device;
    MapShape shape;
    int64_t size_x, size_y;
    int64_t staged_bytes, output_bytes; /* These are the sizes of one element. */
    int64_t tile_elements;              /* A block should take about this many elements. */
    TileGeometry *tile;
} Tiling;

/* Such a device runs none of Shunt's kernels, so their limits do not apply. See buffered.h. */
static bool is_buffered(const Op *op) {
    return op->device->buffered.buffer_bytes > 0;
}

static Decline covers(const Op *op) {
    return is_buffered(op) ? DECLINE_NONE : map_covers(op);
}

static Decline worth_planning(const Op *op) {
    return is_buffered(op) ? DECLINE_NONE : map_worth_planning(op);
}

static Decline tiling_start(const Op *op, Plan *plan, Tiling *tiling) {
    MapShape *shape = &tiling->shape;
    Decline decline = map_shape(op, shape);
    if (decline || !shape->staged)
        return decline ? decline : DECLINE_NO_RULE;
    tiling->device = op->device;
    tiling->size_x = shape->view[0].size[shape->inner];
    tiling->size_y = shape->view[0].size[shape->staged_axis];
    tiling->staged_bytes = shape->view[shape->staged].element_bytes;
    tiling->output_bytes = shape->view[0].element_bytes;
    tiling->tile = &plan->map.tile;

    int64_t widest = MAP_VECTOR_BYTES / shape->width;
    int64_t share =
        layout_elements(&shape->view[0]) * widest / BLOCKS_PER_SM / op->device->sm_count;
    tiling->tile_elements = MIN(op->device->map.tile_bytes, MAX(share, SMALLEST_TILE)) / widest;
    if (tiling->size_x * tiling->size_y * widest < op->device->map.min_tile_bytes)
        return DECLINE_SHORT_RUNS;
    return DECLINE_NONE;
}

static bool is_narrow_source(const Tiling *tiling) {
    return tiling->size_y * tiling->staged_bytes < tiling->device->map.gate_bytes;
}

/* The output counts as narrow if its rows are short and lie end to end. They must also lie end to
 * end in each input that is not staged. */
static bool is_narrow_output(const Tiling *tiling) {
    const MapShape *shape = &tiling->shape;
    for (int operand = 0; operand < shape->operands; operand++) {
        const int64_t *stride = shape->view[operand].stride;
        if (operand != shape->staged &&
            stride[shape->staged_axis] != stride[shape->inner] * tiling->size_x)
            return false;
    }
    const MapLimits *limits = &tiling->device->map;
    return tiling->size_x * tiling->output_bytes <
           (tiling->size_x % shape->width ? limits->ragged_gate_bytes : limits->gate_bytes);
}

/* A pitch of an odd number of 16-byte chunks puts neighbouring rows in different banks of shared
 * memory. */
static int64_t odd_chunks(int64_t bytes) {
    return (ceil_div(bytes, MAP_VECTOR_BYTES) | 1) * MAP_VECTOR_BYTES;
}

/* Lays out a tile in shared memory, and decides how it is copied there. A run is a contiguous
 * stretch of the staged input that is copied as one. */
static void plan_runs(const Tiling *tiling) {
    const MapShape *shape = &tiling->shape;
    TileGeometry *tile = tiling->tile;
    const Layout *staged = &shape->view[shape->staged];
    int64_t row_bytes = tile->tile_y * tiling->staged_bytes;
    int64_t whole_row_bytes = tiling->size_y * tiling->staged_bytes;
    tile->flat_source = !tile->flat_output && tile->tile_y == tiling->size_y &&
                        staged->stride[shape->inner] == tiling->size_y;
    int64_t run_bytes = tile->flat_source ? row_bytes * shape->width : row_bytes;

    /* The alignment check steps from run to run, so it is given a view whose rows are one run
     * long. */
    MapShape runs = *shape;
    if (tile->flat_source)
        runs.view[shape->staged].stride[shape->inner] *= shape->width;
    bool aligned = map_is_aligned(&runs, shape->staged, shape->staged_axis, MAP_VECTOR_BYTES) &&
                   (tile->tile_y >= tiling->size_y || row_bytes % MAP_VECTOR_BYTES == 0);
    int64_t lead = aligned ? 0 : MAP_VECTOR_BYTES - tiling->staged_bytes;
    int64_t chunks = ceil_div(lead + run_bytes, MAP_VECTOR_BYTES);
    int64_t run_pitch = chunks * MAP_VECTOR_BYTES;
    tile->run_chunks = divider_make((uint32_t)chunks);
    tile->x_pitch = (uint32_t)(tile->flat_source   ? row_bytes
                               : tile->flat_output ? odd_chunks(run_pitch)
                                                   : run_pitch);
    tile->group_pitch =
        (uint32_t)odd_chunks(tile->flat_source ? run_pitch : (int64_t)tile->x_pitch * shape->width);

    bool whole_chunks = tile->flat_source ? tiling->size_x % shape->width == 0
                                          : whole_row_bytes % MAP_VECTOR_BYTES == 0;
    int tma_run_bytes = tiling->device->map.tma_run_bytes;
    tile->tma = tiling->device->compute_capability >= 90 && tma_run_bytes &&
                run_bytes >= tma_run_bytes && aligned && whole_chunks;
}

/* The output is written row by row. A column is the stretch of a row that neighbouring threads
 * write together. */
static void plan_row_output(const Tiling *tiling, int64_t tile_y) {
    const MapShape *shape = &tiling->shape;
    TileGeometry *tile = tiling->tile;
    tile->tile_y = (uint32_t)tile_y;
    if (!map_is_aligned(shape, 0, shape->inner, shape->width * tiling->output_bytes))
        tile->halo = (uint32_t)shape->width;
    plan_runs(tiling);

    int64_t column = MAX((int64_t)MAP_ROW_LANES * shape->width, PERIOD);
    int64_t lanes = column / shape->width;
    int64_t row_columns = ceil_div(tiling->size_x + MAX(tile->halo, 1) - 1, column);
    /* Short runs are padded in shared memory, so a tile of them must have fewer elements. */
    int64_t x_elements = MAX(tile_y, tile->x_pitch / (2 * tiling->staged_bytes));
    int64_t wanted =
        MAX((tiling->tile_elements + column * x_elements / 2) / (column * x_elements), 1);
    int64_t columns = ceil_div(row_columns, ceil_div(row_columns, wanted));

    int64_t item_columns = columns;
    int64_t item_rows = tile_y;
    if (tile_y > WARP_THREADS) {
        item_rows = MAX(MAP_THREADS / (lanes * columns * PERIOD), 1) * PERIOD;
        tile->steps = (uint32_t)ceil_div(tile_y, item_rows);
        tile->step_rows = (uint32_t)item_rows;
        tile->step_shared = (uint32_t)(item_rows * tiling->staged_bytes);
    } else {
        int64_t steps = ceil_div(columns, MAX(MAP_THREADS / (lanes * tile_y), 1));
        item_columns = ceil_div(columns, steps);
        columns = item_columns * steps;
        tile->steps = (uint32_t)steps;
        tile->step_along_row = (uint32_t)(item_columns * column);
        tile->step_shared = (uint32_t)(item_columns * lanes) * tile->group_pitch;
    }
    tile->item_rows = divider_make((uint32_t)item_rows);
    tile->items = (uint32_t)(item_rows * item_columns * lanes);
    tile->tile_x = (uint32_t)(columns * column);
    tile->tiles_x = divider_make((uint32_t)ceil_div(row_columns, columns));
}

/* The tile's output is written as one stretch of memory. The number of items is a multiple of
 * size_x, so every vector that one item writes starts at the same x. */
static void plan_flat_output(const Tiling *tiling) {
    TileGeometry *tile = tiling->tile;
    int64_t width = tiling->shape.width;
    int64_t repeats = MIN(MAX(MAP_THREADS / tiling->size_x, 1), ceil_div(tiling->size_y, width));
    int64_t step_y = repeats * width;
    int64_t row_steps = ceil_div(tiling->size_y, step_y);
    /* A thread's set-up costs more for a wider vector, so it must then take more steps to be worth
     * it. */
    int64_t wanted = MAX(tiling->tile_elements / (step_y * tiling->size_x), ceil_div(width, 3));
    int64_t steps = ceil_div(row_steps, ceil_div(row_steps, wanted));
    tile->flat_output = true;
    tile->quartered = repeats == 1 && tiling->staged_bytes < 4;
    tile->tile_x = (uint32_t)tiling->size_x;
    tile->tile_y = (uint32_t)(steps * step_y);
    tile->tiles_x = divider_make(1);
    tile->item_rows = divider_make(tile->tile_x);
    tile->items = (uint32_t)(repeats * tiling->size_x);
    tile->steps = (uint32_t)steps + 1; /* A misaligned tile spills into one more vector. */
    tile->step_along_row = (uint32_t)(step_y * tiling->size_x);
    tile->step_shared = (uint32_t)(step_y * tiling->staged_bytes);
    plan_runs(tiling);
}

/* Returns how many elements of the output use each element of an input. It is 1 unless the input is
 * broadcast. */
static int64_t uses_of_each(const Layout *input) {
    int64_t uses = 1;
    for (int axis = 0; axis < input->rank; axis++)
        if (!input->stride[axis])
            uses *= input->size[axis];
    return uses;
}

/* A prefetch goes past L1 to the one slice of L2 that has its address, so prefetches of a broadcast
 * input queue up there. Such an input is in the cache anyway. */
static bool is_worth_prefetching(const MapShape *shape, int operand) {
    return operand != shape->staged && uses_of_each(&shape->view[operand]) <= MOST_PREFETCHED_USES;
}

static Decline tiling_finish(const Tiling *tiling, Plan *plan) {
    const MapShape *shape = &tiling->shape;
    TileGeometry *tile = tiling->tile;
    if (!tile->flat_output &&
        tiling->size_x * MAP_VECTOR_BYTES / shape->width < tiling->device->map.min_row_bytes)
        return DECLINE_SHORT_RUNS;
    tile->staged = (uint32_t)shape->staged;
    tile->size_x = (uint32_t)tiling->size_x;
    tile->size_y = (uint32_t)tiling->size_y;
    tile->tiles_y = divider_make((uint32_t)ceil_div(tiling->size_y, tile->tile_y));
    for (int operand = 0; operand < shape->operands; operand++)
        tile->stride_y[operand] = map_stride_bytes(shape, operand, shape->staged_axis);
    for (int operand = 1; operand < shape->operands; operand++)
        tile->prefetched |= (uint32_t)is_worth_prefetching(shape, operand) << operand;

    int64_t planes = map_outer_axes(shape, shape->staged_axis, &tile->outer);
    int64_t groups = ceil_div(tile->halo + tile->tile_x, shape->width);
    int64_t passes = ceil_div(tile->items, MAP_THREADS);
    plan->map.math = shape->math;
    plan->map.launch = (KernelLaunch){
        .kernel = shape->kernels.tile,
        .blocks = (uint32_t)(planes * tile->tiles_x.divisor * tile->tiles_y.divisor),
        .threads = (uint32_t)round_up(ceil_div(tile->items, passes), WARP_THREADS),
        .shared_bytes = (uint32_t)(groups * tile->group_pitch) + 2 * MAP_TILE_MARGIN,
        .early = tiling->device->launch_early,
    };
    return DECLINE_NONE;
}

/* The vendor's kernel gives every thread an element, and reads through L1. The tile kernel loses to
 * it if much of each tile lies past the edges of the tensor, or if the staged input is so small
 * that all blocks fetch the same few lines of L2. With further inputs the bar is higher, because a
 * thread waits for each of their vectors and only other threads can hide that wait. */
static Decline pays(const Op *op, const Plan *plan) {
    if (is_buffered(op))
        return DECLINE_NONE;
    if (plan->map.is_interpreted)
        return map_interpreted_pays(op, plan);
    const MapLimits *limits = &op->device->map;
    const TileGeometry *tile = &plan->map.tile;
    const KernelLaunch *launch = &plan->map.launch;
    MapShape shape;
    map_shape(op, &shape);
    const Layout *staged = &shape.view[shape.staged];
    if (layout_elements(staged) / uses_of_each(staged) * staged->element_bytes < limits->hot_bytes)
        return DECLINE_NO_GAIN;
    if (!tile->flat_output && map_rows_are_too_short(op, &shape))
        return DECLINE_SHORT_RUNS;

    double block_elements = (double)layout_elements(&shape.view[0]) / launch->blocks;
    if (block_elements < limits->block_elements)
        return DECLINE_SHORT_RUNS;
    double fill = block_elements / tile->tile_x / tile->tile_y;
    if (shape.operands == 2)
        return fill < limits->one_input_fill ? DECLINE_SHORT_RUNS : DECLINE_NONE;
    double thread_vectors = block_elements / launch->threads / shape.width;
    if (fill < limits->many_inputs_fill || thread_vectors < limits->many_inputs_vectors)
        return DECLINE_SHORT_RUNS;
    return (int64_t)launch->blocks < op->device->sm_count ? DECLINE_TOO_SMALL : DECLINE_NONE;
}

/* y is cut into chunks, unless it is shorter than two: half of the blocks would then be nearly
 * empty. */
static int64_t trans_tile_y(const Tiling *tiling) {
    const MapLimits *limits = &tiling->device->map;
    int64_t widest = MAP_VECTOR_BYTES / tiling->shape.width;
    int64_t chunk = MIN(limits->trans_run_bytes / widest, limits->trans_max_chunk);
    return tiling->size_y < 2 * chunk ? tiling->size_y : chunk;
}

/* Plans for whichever of the two rules plan->rule names. */
static Decline plan_tiles(const Op *op, Plan *plan) {
    if (is_buffered(op))
        return map_buffered_plan(op, plan);
    if (map_needs_interpreter(&op->map))
        return map_interpreted_plan(op, plan);
    Tiling tiling;
    Decline decline = tiling_start(op, plan, &tiling);
    if (decline)
        return decline;
    bool narrow_source = is_narrow_source(&tiling);
    bool narrow_output = is_narrow_output(&tiling);
    if ((narrow_source || narrow_output) != (plan->rule == RULE_PERMUTE_GATHER))
        return DECLINE_NO_RULE;
    if (narrow_output && (!narrow_source || tiling.size_x <= tiling.size_y))
        plan_flat_output(&tiling);
    else
        plan_row_output(&tiling, narrow_source ? tiling.size_y : trans_tile_y(&tiling));
    return tiling_finish(&tiling, plan);
}

static void describe(const Plan *plan, PlanFields *fields) {
    const MapPlan *map = &plan->map;
    const TileGeometry *tile = &map->tile;
    if (map->buffered.chosen) {
        map_buffered_describe(&map->buffered, fields);
        return;
    }
    if (map->is_interpreted) {
        chain_describe(&map->chain, fields);
        return;
    }
    plan_add_word(fields, "kernel", kernel_names[map->launch.kernel]);
    if (plan->rule == RULE_PERMUTE_GATHER)
        plan_add_word(fields, "narrow", tile->flat_output ? "destination" : "source");
    plan_add_numbers(fields, "tile", (int64_t[]){tile->tile_x, tile->tile_y}, 2);
    plan_add_flag(fields, "tma", tile->tma);
    plan_add_number(fields, "blocks", map->launch.blocks);
    plan_add_number(fields, "threads", map->launch.threads);
    plan_add_number(fields, "shared_bytes", map->launch.shared_bytes);
}

const Chooser map_tile_chooser = {.covers = covers,
                                  .worth_planning = worth_planning,
                                  .plan = plan_tiles,
                                  .pays = pays,
                                  .describe = describe};
