#include "rules/op/step.h"

#include <string.h>

Step *steps_add(Steps *steps, Function function, int32_t rows, int32_t columns) {
    Step *step = memset(&steps->step[steps->count++], 0, offsetof(Step, axis[2]));
    step->formula = (Formula){function, DTYPE_F32};
    step->row_axis = function_takes_rows(function) ? 2 : 0;
    step->elements = rows * columns;
    step->rank = 2;
    step->axis[0].size = (uint32_t)rows;
    step->axis[1].size = (uint32_t)columns;
    return step;
}

void step_add_operand(Step *step, const void *base, DType type, uint32_t row_stride,
                      uint32_t column_stride) {
    int operand = step->operands++;
    step->base[operand] = (char *)base;
    step->type[operand] = type;
    step->axis[0].stride[operand] = row_stride;
    step->axis[1].stride[operand] = column_stride;
}

bool step_can_chain(const Step *step) {
    uint32_t columns = step->row_axis ? step->axis[step->row_axis - 1].size : 2;
    if (columns < 2 ||
        (columns > STEP_MAX_COLUMNS && !function_is_column_sum(step->formula.function)))
        return false;
    for (int operand = 0; operand < step->operands; operand++)
        if ((!function_computes_with(step->type[operand]) && !step_is_position(step, operand)) ||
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
    if (operand == 0 && !step_stride_in_row(step, 0))
        view->size[step->row_axis - 1] = 1;
    if (operand == 0 && function_is_parameter_gradient(step->formula.function))
        for (int axis = 0; axis < step->rank; axis++)
            view->size[axis] = view->stride[axis] ? view->size[axis] : 1;
}
