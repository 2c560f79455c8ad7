/* Plans a chain that ends in sums over columns. kernels/chain/columns.cu has a picture. */
#include "rules/chain/cost.h"
#include "rules/chain/fuse_map.h"
#include "rules/chain/fuse_rows.h"
#include "rules/chain/geometry.h"
#include "rules/chain/program.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

enum {
    MOST_BLOCKS = 1024, /* One block adds the sums of so many at the end. */
    LEAST_LANES_X = 8,
    QUAD_BYTES = CHAIN_QUAD * sizeof(float)
};

/* Each sum must be stored once, along the last axis, and no other result may be. */
static Decline covers(const Op *op) {
    const ChainOp *chain = &op->chain;
    int sums = chain_count(chain, FUNCTION_COLUMN_SUM, FUNCTION_COLUMN_MEAN);
    if (chain->rank < 2 || sums > CHAIN_MAX_COLUMN_SUMS ||
        sums != chain_count(chain, FUNCTION_COUNT, STEP_FUNCTION_COUNT))
        return DECLINE_OPERANDS;
    uint32_t stored_sums = 0;
    for (int output = 0; output < chain->outputs; output++) {
        int index = chain->stored[output] - CHAIN_FIRST_RESULT;
        bool is_sum = function_is_column_sum(chain->instruction[index].function);
        if (is_sum != chain_is_per_row(chain, CHAIN_FIRST_OUTPUT + output) ||
            (is_sum &&
             (stored_sums >> index & 1 || !dtype_is_arithmetic(chain->instruction[index].type))))
            return DECLINE_OPERANDS;
        stored_sums |= (uint32_t)is_sum << index;
    }
    for (int i = 0; i < chain->instructions; i++)
        for (int input = 0; input < function_info[chain->instruction[i].function].inputs; input++)
            if ((uint64_t)stored_sums << CHAIN_FIRST_RESULT >> chain->instruction[i].input[input] &
                1)
                return DECLINE_OPERANDS;
    if (__builtin_popcount(stored_sums) != sums)
        return DECLINE_OPERANDS;
    return chain->column_order.blocks > MOST_BLOCKS ? DECLINE_TOO_LARGE : DECLINE_NONE;
}

static int64_t contiguous_bytes(const ChainOp *chain, int axis) {
    int64_t bytes = 0;
    CHAIN_FOR_OPERANDS (operand, chain)
        bytes += chain->axis[axis].stride[operand] == 1 ? chain_operand_bytes(chain, operand) : 0;
    return bytes;
}

/* Moves the kept axis along which most bytes are contiguous behind the one that is summed over. */
static ChainOp with_columns_last(const ChainOp *chain) {
    int best = chain->rank - 2;
    for (int axis = best - 1; axis >= 0; axis--)
        best = contiguous_bytes(chain, axis) > contiguous_bytes(chain, best) ? axis : best;
    ChainOp tiled = *chain;
    memmove(&tiled.axis[best], &tiled.axis[best + 1],
            (size_t)(chain->rank - 1 - best) * sizeof *tiled.axis);
    tiled.axis[chain->rank - 1] = chain->axis[best];
    return tiled;
}

/* The vendor's order fixes the number of strands. If those are too few to fill the GPU, each
 * running sum gets a thread of its own. */
static ColumnShare choose_share(const ChainOp *tiled, const Device *device) {
    int64_t rows = tiled->axis[tiled->rank - 2].size;
    bool has_quads = tiled->axis[tiled->rank - 1].size % CHAIN_QUAD == 0;
    CHAIN_FOR_OPERANDS (operand, tiled)
        if (tiled->axis[tiled->rank - 1].stride[operand] == 1 &&
            tiled->axis[tiled->rank - 2].stride[operand])
            has_quads &= chain_has_aligned_quads(tiled, operand, tiled->rank - 1);
    if (!has_quads)
        return COLUMN_STRAND_OF_SINGLE;
    int64_t strands = (int64_t)tiled->column_order.lanes * tiled->column_order.blocks;
    int64_t threads = chain_elements(tiled) / rows / CHAIN_QUAD * strands;
    bool fills_gpu = threads >= (int64_t)device->sm_count * CHAIN_ROW_THREADS;
    return fills_gpu || rows < strands * REDUCE_TURNS * CHAIN_FEW_QUADS ? COLUMN_STRAND_OF_QUAD
                                                                        : COLUMN_RUNNING_QUAD;
}

static ChainPoint point(int64_t x, int64_t y) {
    return (ChainPoint){(uint32_t)x, (uint32_t)y};
}

static int64_t plan_tiles(const ChainOp *tiled, ColumnGeometry *columns, ChainGeometry *geometry) {
    ReduceOrder order = columns->order;
    int64_t strands = (int64_t)order.lanes * order.blocks;
    int64_t size = tiled->axis[tiled->rank - 1].size, rows = tiled->axis[tiled->rank - 2].size;
    int64_t width = columns->share == COLUMN_STRAND_OF_SINGLE ? 1 : CHAIN_QUAD;
    int64_t lanes_y = order.lanes * (columns->share == COLUMN_RUNNING_QUAD ? REDUCE_TURNS : 1L);
    int64_t most_lanes =
        MIN(MAX(CHAIN_THREADS / lanes_y, (int64_t)LEAST_LANES_X * CHAIN_QUAD / width),
            COLUMN_THREADS / lanes_y);
    int64_t tiles_x = ceil_div(size / width, most_lanes);
    int64_t lanes_x =
        MIN(round_up(ceil_div(size / width, tiles_x), tiles_x > 1 ? LEAST_LANES_X : 1), most_lanes);
    geometry->size = point(size, rows);
    geometry->lanes_x = divider_make((uint32_t)lanes_x);
    geometry->lanes_y = divider_make((uint32_t)lanes_y);
    geometry->tiles_x = divider_make((uint32_t)tiles_x);
    geometry->tiles_y = divider_make(order.blocks);
    geometry->tile_step = point(lanes_x * width, order.lanes);
    geometry->lane_step = point(width, 1);
    geometry->element_step = width == 1 ? point(0, strands) : point(1, 0);
    geometry->quad_step =
        point(0, strands * (columns->share == COLUMN_STRAND_OF_QUAD ? 1 : REDUCE_TURNS));
    chain_set_strides(tiled, tiled->rank - 2, geometry);
    columns->round_rows = geometry->quad_step.y * CHAIN_FEW_QUADS;
    columns->rounds = (uint32_t)ceil_div(rows, columns->round_rows);
    return chain_elements(tiled) / (size * rows) * tiles_x;
}

static Decline plan_columns(const Op *op, Plan *any) {
    ChainPlan *plan = &any->chain;
    Decline decline = chain_compile(&op->chain, &plan->program);
    if (decline)
        return decline;
    ChainOp tiled = with_columns_last(&op->chain);
    ColumnGeometry *columns = &plan->columns;
    ChainGeometry *geometry = &plan->geometry;
    *columns = (ColumnGeometry){tiled.column_order, choose_share(&tiled, op->device)};
    int64_t tiles = plan_tiles(&tiled, columns, geometry);
    int64_t blocks = columns->order.blocks;
    int64_t tile_threads = (int64_t)geometry->lanes_x.divisor * geometry->lanes_y.divisor;
    int64_t busy_threads = tile_threads * (blocks > 1 ? 1 : MAX(CHAIN_THREADS / tile_threads, 1));
    int64_t threads = round_up(busy_threads, CHAIN_WARP);
    int64_t all_threads = tiles * blocks * tile_threads;
    int64_t slot_bytes = threads * plan->program.units * (int64_t)CHAIN_UNIT_BYTES(CHAIN_FEW_QUADS);
    plan->quads = CHAIN_FEW_QUADS;
    plan->scratch_bytes =
        blocks > 1 ? tiles * plan->program.sums * blocks * geometry->lanes_x.divisor * QUAD_BYTES
                   : 0;
    geometry->threads = (uint32_t)all_threads;
    columns->busy_threads = (uint32_t)busy_threads;
    columns->first_byte = (uint32_t)slot_bytes;
    plan->launch = (KernelLaunch){
        KERNEL_chain_columns, (uint32_t)ceil_div(all_threads, busy_threads), (uint32_t)threads,
        (uint32_t)(slot_bytes + threads * QUAD_BYTES), op->device->launch_early};
    if (all_threads > INT32_MAX - COLUMN_THREADS ||
        (blocks > 1 && tiles > REDUCE_MAX_SPLIT_TILES) ||
        plan->launch.shared_bytes > (uint32_t)op->device->chain.most_shared_bytes)
        return DECLINE_TOO_LARGE;
    return plan->scratch_bytes > op->chain.scratch_bytes ? DECLINE_SCRATCH_CAP : DECLINE_NONE;
}

/* Each thread waits for its loads in every round, however few threads there are. */
static Decline pays(const Op *op, const Plan *plan) {
    const Device *device = op->device;
    if (chain_launches(&op->chain) == 1)
        return DECLINE_VENDOR_IS_FAST;
    double unfused_us =
        (double)chain_unfused_bytes(&op->chain) / (double)device->copy_bytes_per_us +
        chain_launches(&op->chain) * device->chain.launch_us;
    if (plan->chain.columns.rounds * device->chain.round_us > unfused_us)
        return DECLINE_NO_GAIN;
    ChainOp tiled = with_columns_last(&op->chain);
    return chain_pays_as(&op->chain, &tiled, device, &plan->chain);
}

static void describe(const Plan *plan, PlanFields *fields) {
    chain_describe(&plan->chain, fields);
    plan_add_number(fields, "rounds", plan->chain.columns.rounds);
    plan_add_number(fields, "scratch_bytes", plan->chain.scratch_bytes);
}

const Chooser columns_chooser = {
    .covers = covers, .plan = plan_columns, .pays = pays, .describe = describe};
