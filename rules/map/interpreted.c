#include "rules/map/interpreted.h"

#include "rules/chain/cost.h"
#include "rules/chain/fuse_map.h"
#include "rules/chain/geometry.h"
#include "rules/map/shape.h"

bool map_as_chain(const MapOp *map, ChainOp *chain) {
    Layout view[MAP_MAX_OPERANDS];
    map_ordered_views(map, view);
    if (view->rank > CHAIN_MAX_RANK)
        return false;
    *chain = (ChainOp){.inputs = function_info[map->function].inputs,
                       .outputs = 1,
                       .instructions = 1,
                       .rank = (uint8_t)view->rank,
                       .stored = {CHAIN_FIRST_RESULT},
                       .instruction = {{map->function, map->compute, map->type[0], {0, 1, 2}}}};
    for (int operand = 0; operand <= chain->inputs; operand++) {
        int place = operand ? operand - 1 : CHAIN_FIRST_OUTPUT;
        chain->operand[place] = (ChainOperand){map->type[operand], map->misalignment[operand]};
        for (int axis = 0; axis < chain->rank; axis++) {
            chain->axis[axis].size = view->size[axis];
            chain->axis[axis].stride[place] = (uint32_t)view[operand].stride[axis];
        }
    }
    return true;
}

Decline map_interpreted_plan(const Op *op, Plan *plan) {
    ChainOp chain;
    if (!map_as_chain(&op->map, &chain))
        return DECLINE_TOO_LARGE;
    if (plan->rule != (chain_transposed_axis(&chain) < 0 ? RULE_PERMUTE_ROWS : RULE_PERMUTE_TRANS))
        return DECLINE_NO_RULE;
    plan->map.is_interpreted = true;
    return chain_plan(&chain, op->device, &plan->map.chain);
}

Decline map_interpreted_pays(const Op *op, const Plan *plan) {
    ChainOp chain;
    map_as_chain(&op->map, &chain);
    return chain_pays(&chain, op->device, &plan->map.chain);
}
