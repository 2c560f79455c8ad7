#include "dispatch/cuda/step.h"

#include <string.h>

_Static_assert((int)FUNCTION_MAX_OPERANDS == MAP_MAX_OPERANDS, "an elementwise step is a map");

void step_as_map(const Step *step, const Device *device, Op *op, CudaCall *call) {
    op_init(op, OP_MAP, device);
    MapOp *map = &op->map;
    map->function = step->formula.function;
    map->compute = step->formula.compute;
    memcpy(map->type, step->type, sizeof map->type);
    map->rank = step->rank;
    for (int axis = 0; axis < step->rank; axis++) {
        map->axis[axis].size = step->axis[axis].size;
        for (int operand = 0; operand < step->operands; operand++)
            map->axis[axis].stride[operand] = step->axis[axis].stride[operand];
    }
    memcpy(call->map.base, step->base, sizeof call->map.base);
    memcpy(call->map.scalar, step->formula.scalar, sizeof step->formula.scalar);
    call->variant = step->variant;
    map_set_addresses(map, call->map.base);
}
