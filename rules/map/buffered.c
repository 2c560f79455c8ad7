#include "rules/map/buffered.h"

#include "rules/tensor/arithmetic.h"

/* If several axes have stride 1, the shortest counts as contiguous, because an axis of size 1 lies
 * inside all the others. */
static int source_inner_axis(const MapOp *map) {
    int inner = -1;
    for (int axis = 0; axis < map->rank; axis++)
        if (map->axis[axis].stride[1] == 1 &&
            (inner < 0 || map->axis[axis].size < map->axis[inner].size))
            inner = axis;
    return inner;
}

/* Axes are not merged first, because a sum that follows the copy runs over the output's last axis
 * alone. */
static int output_inner_axis(const MapOp *map) {
    int axis = map->rank - 1;
    while (axis >= 0 && map->axis[axis].stride[0] != 1)
        axis--;
    return axis;
}

static int64_t choose_r_block(const BufferedLimits *limits, int64_t extent, int64_t x_block) {
    int64_t in_buffer = limits->buffer_bytes / 2 / (limits->bytes_per_element * x_block);
    int64_t most = MIN(extent, MIN(limits->max_block_elements / x_block, in_buffer));
    return (int64_t)1 << (63 - __builtin_clzll((uint64_t)most));
}

Decline map_buffered_plan(const Op *op, Plan *plan) {
    const MapOp *map = &op->map;
    const MapLimits *limits = &op->device->map;
    if (map->function != FUNCTION_COPY)
        return DECLINE_NO_RULE;
    int source_axis = source_inner_axis(map);
    int output_axis = output_inner_axis(map);
    if (source_axis < 0 || output_axis < 0)
        return DECLINE_NO_INNER_AXIS;
    int64_t h = map->axis[source_axis].size;
    if (source_axis == output_axis || (h == 1 && !map->dynamic))
        return DECLINE_NOT_TRANSPOSED;

    bool gather = !map->dynamic && h * dtype_bytes[map->type[1]] < limits->gate_bytes;
    if (gather != (plan->rule == RULE_PERMUTE_GATHER))
        return DECLINE_NO_RULE;
    BufferedBlocks *blocks = &plan->map.buffered;
    blocks->chosen = true;
    if (map->dynamic)
        return DECLINE_NONE;
    blocks->x_block = MIN(h, gather ? op->device->buffered.max_gather : limits->trans_max_chunk);
    blocks->r_block =
        choose_r_block(&op->device->buffered, map->axis[output_axis].size, blocks->x_block);
    return DECLINE_NONE;
}

void map_buffered_describe(const BufferedBlocks *blocks, PlanFields *fields) {
    if (!blocks->x_block)
        return;
    plan_add_number(fields, "x_block", blocks->x_block);
    plan_add_number(fields, "r_block", blocks->r_block);
}
