#include "rules/chain/geometry.h"

#include "rules/tensor/arithmetic.h"

enum {
    NO_AXIS = -1,
    /* A warp's access should cover this many neighbouring elements, to use whole sectors. */
    LEAST_RUN = 32,
    SECTOR_BYTES = 32
};

/* This is how one axis is cut into tiles. */
typedef struct {
    int64_t lanes, tiles;
    int64_t lane_step, tile_step, quad_step, element_step;
} Cut;

typedef struct {
    int y_axis;
    Cut x, y;
    int64_t threads;
} Tiling;

typedef struct {
    const ChainOp *chain;
    int x_axis;
    int64_t elements, quads;
    int64_t width; /* A thread owns this many neighbours along x: a quad, or one element. */
} Shape;

static int64_t size_of(const ChainOp *chain, int axis) {
    return axis == NO_AXIS ? 1 : chain->axis[axis].size;
}

static uint32_t stride_bytes(const ChainOp *chain, int operand, int axis) {
    uint32_t bytes = (uint32_t)dtype_bytes[chain->operand[operand].type];
    return axis == NO_AXIS ? 0 : chain->axis[axis].stride[operand] * bytes;
}

int chain_transposed_axis(const ChainOp *chain) {
    CHAIN_FOR_OPERANDS (operand, chain) {
        if (chain->axis[chain->rank - 1].stride[operand] <= 1)
            continue;
        for (int axis = chain->rank - 2; axis >= 0; axis--)
            if (chain->axis[axis].stride[operand] == 1 && chain->axis[axis].size > 1)
                return axis;
    }
    return NO_AXIS;
}

bool chain_has_aligned_quads(const ChainOp *chain, int operand, int along) {
    uint32_t strides = 0;
    for (int axis = 0; axis < chain->rank; axis++)
        strides |= axis == along ? 0 : chain->axis[axis].stride[operand];
    int quad_bytes = CHAIN_QUAD * dtype_bytes[chain->operand[operand].type];
    return chain->axis[along].stride[operand] == 1 && strides % CHAIN_QUAD == 0 &&
           (chain->operand[operand].misalignment & (quad_bytes - 1)) == 0;
}

/* Misaligned quads would be stored element by element, and each store would write a quarter of
 * every sector. Loads suffer less, because L1 keeps the rest of the sector. */
static bool outputs_suit_quads(const ChainOp *chain, bool transposes) {
    for (int operand = CHAIN_FIRST_OUTPUT; operand < CHAIN_FIRST_OUTPUT + chain->outputs; operand++)
        if (!chain_has_aligned_quads(chain, operand, chain->rank - 1) &&
            !chain_is_per_row(chain, operand) &&
            !(transposes && chain->axis[chain->rank - 1].stride[operand] > 1))
            return false;
    return true;
}

/* Shares `count` threads evenly among the fewest tiles of at most `most` lanes. */
static Cut cut_evenly(int64_t count, int64_t most, int64_t multiple) {
    int64_t tiles = ceil_div(count, most);
    return (Cut){round_up(ceil_div(count, tiles), multiple), tiles};
}

/* Makes each thread repeat along this axis, after all the lanes have had `each` elements. */
static void repeat_along(const Shape *shape, int64_t each, Cut *cut) {
    int64_t round = cut->lanes * each;
    cut->lane_step = each;
    cut->element_step = shape->width == 1 ? round : 0;
    cut->quad_step = round * (CHAIN_QUAD / shape->width);
    cut->tile_step = cut->quad_step * shape->quads;
}

static Tiling finish(const Shape *shape, int y_axis, Cut x, Cut y) {
    const ChainOp *chain = shape->chain;
    int64_t planes = shape->elements / (size_of(chain, shape->x_axis) * size_of(chain, y_axis));
    if (shape->width > 1)
        x.element_step = 1;
    return (Tiling){y_axis, x, y, x.lanes * x.tiles * y.lanes * y.tiles * planes};
}

static Tiling along_rows(const Shape *shape, bool keeps_rows_whole) {
    int64_t count = ceil_div(size_of(shape->chain, shape->x_axis), shape->quads * CHAIN_QUAD);
    Cut x =
        keeps_rows_whole ? (Cut){count, 1} : cut_evenly(count, CHAIN_WARP, LEAST_RUN / CHAIN_QUAD);
    repeat_along(shape, shape->width, &x);
    int y_axis = shape->x_axis - 1;
    return finish(shape, y_axis, x, (Cut){1, size_of(shape->chain, y_axis), .tile_step = 1});
}

/* Rows that are too short for a warp share it with the rows that follow them. */
static Tiling down_rows(const Shape *shape, int y_axis) {
    Cut x = {ceil_div(size_of(shape->chain, shape->x_axis), shape->width), 1, shape->width};
    int64_t count =
        ceil_div(size_of(shape->chain, y_axis), shape->quads * CHAIN_QUAD / shape->width);
    Cut y = cut_evenly(count, y_axis == shape->x_axis - 1 ? ceil_div(CHAIN_WARP, x.lanes) : 1, 1);
    repeat_along(shape, 1, &y);
    return finish(shape, y_axis, x, y);
}

/* Tells whether some output is contiguous along this axis, in rows that start within sectors. */
static bool splits_sectors(const ChainOp *chain, int along, int across) {
    for (int operand = CHAIN_FIRST_OUTPUT; operand < CHAIN_FIRST_OUTPUT + chain->outputs; operand++)
        if (chain->axis[along].stride[operand] == 1 &&
            stride_bytes(chain, operand, across) % SECTOR_BYTES)
            return true;
    return false;
}

/* Returns the most lanes that a tile has along x and y. A warp writes part of a sector at each end
 * of a row that splits sectors, so it should reach further along such rows. */
static ChainPoint transposing_lanes(const Shape *shape, int y_axis) {
    if (splits_sectors(shape->chain, shape->x_axis, y_axis))
        return (ChainPoint){16, 2};
    return splits_sectors(shape->chain, y_axis, shape->x_axis) ? (ChainPoint){4, 32}
                                                               : (ChainPoint){8, 16};
}

static Tiling transposing(const Shape *shape, int y_axis) {
    ChainPoint most = transposing_lanes(shape, y_axis);
    int64_t columns = ceil_div(size_of(shape->chain, shape->x_axis), CHAIN_QUAD);
    Cut x = {MIN(columns, most.x), ceil_div(columns, most.x), shape->width};
    x.tile_step = x.lanes * CHAIN_QUAD;
    x.element_step = x.lanes;
    int64_t count = ceil_div(size_of(shape->chain, y_axis), shape->quads);
    Cut y = cut_evenly(count, (int64_t)most.x * most.y / x.lanes, 1);
    y.quad_step = 1;
    y.lane_step = shape->quads;
    y.tile_step = y.lanes * shape->quads;
    return finish(shape, y_axis, x, y);
}

/* Tries the tilings from the one that keeps a warp closest together in memory. A later one must
 * leave clearly fewer lanes idle. */
static Tiling fullest_tiling(const Shape *shape) {
    Tiling best = along_rows(shape, false);
    for (int y_axis = shape->x_axis - 1; y_axis >= 0; y_axis--) {
        if (best.threads * shape->quads * CHAIN_QUAD < shape->elements + shape->elements / 8)
            break;
        Tiling other = down_rows(shape, y_axis);
        if (other.threads + other.threads / 8 < best.threads)
            best = other;
        if (size_of(shape->chain, shape->x_axis) < LEAST_RUN)
            break;
    }
    return best;
}

static ChainPoint point(int64_t x, int64_t y) {
    return (ChainPoint){(uint32_t)x, (uint32_t)y};
}

void chain_set_strides(const ChainOp *chain, int y_axis, ChainGeometry *geometry) {
    CHAIN_FOR_OPERANDS (operand, chain) {
        ChainStrides *strides = &geometry->strides[operand];
        strides->x = stride_bytes(chain, operand, chain->rank - 1);
        strides->y = stride_bytes(chain, operand, y_axis);
        strides->element =
            geometry->element_step.x * strides->x + geometry->element_step.y * strides->y;
        strides->quad = geometry->quad_step.x * strides->x + geometry->quad_step.y * strides->y;
        if (operand < chain->inputs && geometry->element_step.x == 1 &&
            geometry->lane_step.x == CHAIN_QUAD &&
            chain_has_aligned_quads(chain, operand, chain->rank - 1) &&
            !chain_is_position(chain, operand) && !chain_is_rolled(chain, operand))
            geometry->vector_inputs |= 1U << operand;
    }
    int64_t inner_planes = 1;
    for (int axis = chain->rank - 2; axis >= 0; axis--) {
        if (axis == y_axis)
            continue;
        inner_planes *= axis > y_axis ? chain->axis[axis].size : 1;
        CHAIN_FOR_OPERANDS (operand, chain)
            geometry->strides[operand].outermost =
                geometry->strides[operand].outer[geometry->outer_axes] =
                    stride_bytes(chain, operand, axis);
        geometry->outer[geometry->outer_axes++] = divider_make((uint32_t)chain->axis[axis].size);
    }
    geometry->inner_planes = divider_make((uint32_t)inner_planes);
}

Decline chain_plan_geometry(const ChainOp *chain, int quads, ChainGeometry *geometry) {
    bool stays_in_row = chain_keeps_threads_in_rows(chain);
    int transposed = stays_in_row ? NO_AXIS : chain_transposed_axis(chain);
    Shape shape = {chain, chain->rank - 1, chain_elements(chain), quads,
                   outputs_suit_quads(chain, transposed != NO_AXIS) ? CHAIN_QUAD : 1};
    Tiling tiling = stays_in_row            ? along_rows(&shape, true)
                    : transposed == NO_AXIS ? fullest_tiling(&shape)
                                            : transposing(&shape, transposed);
    if (tiling.threads > INT32_MAX - CHAIN_ROW_THREADS)
        return DECLINE_TOO_LARGE;
    const Cut *x = &tiling.x;
    const Cut *y = &tiling.y;
    geometry->threads = (uint32_t)tiling.threads;
    geometry->is_one_row = chain->rank == 1;
    geometry->size = point(size_of(chain, shape.x_axis), size_of(chain, tiling.y_axis));
    geometry->lanes_x = divider_make((uint32_t)x->lanes);
    geometry->lanes_y = divider_make((uint32_t)y->lanes);
    geometry->tiles_x = divider_make((uint32_t)x->tiles);
    geometry->tiles_y = divider_make((uint32_t)y->tiles);
    geometry->tile_step = point(x->tile_step, y->tile_step);
    geometry->lane_step = point(x->lane_step, y->lane_step);
    geometry->quad_step = point(x->quad_step, y->quad_step);
    geometry->element_step = point(x->element_step, y->element_step);
    chain_set_strides(chain, tiling.y_axis, geometry);
    return DECLINE_NONE;
}
