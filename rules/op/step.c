#include "rules/op/step.h"

bool step_can_chain(const Step *step) {
    for (int operand = 0; operand < step->operands; operand++)
        if (!function_computes_with(step->type[operand]) ||
            (uintptr_t)step->base[operand] & (uintptr_t)(dtype_bytes[step->type[operand]] - 1))
            return false;
    return true;
}

void step_view(const Step *step, int operand, Layout *view) {
    view->rank = step->rank;
    view->element_bytes = dtype_bytes[step->type[operand]];
    view->offset = (int64_t)(uintptr_t)step->base[operand];
    for (int axis = 0; axis < step->rank; axis++) {
        view->size[axis] = step->axis[axis].size;
        view->stride[axis] = step->axis[axis].stride[operand];
    }
}
