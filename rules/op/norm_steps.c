#include "rules/op/norm.h"

static Function function_of(const NormOp *norm, const NormArguments *arguments) {
    bool is_rms = norm->function == NORM_RMS;
    if (norm->backward && arguments->weight)
        return is_rms ? FUNCTION_WEIGHTED_RMS_NORM_BACKWARD : FUNCTION_WEIGHTED_LAYER_NORM_BACKWARD;
    if (norm->backward)
        return is_rms ? FUNCTION_RMS_NORM_BACKWARD : FUNCTION_LAYER_NORM_BACKWARD;
    if (arguments->bias)
        return FUNCTION_AFFINE_LAYER_NORM;
    if (arguments->weight)
        return is_rms ? FUNCTION_WEIGHTED_RMS_NORM : FUNCTION_WEIGHTED_LAYER_NORM;
    return is_rms ? FUNCTION_RMS_NORM : FUNCTION_LAYER_NORM;
}

static void add_if_any(Step *step, const void *base, DType type, uint32_t row_stride,
                       uint32_t column_stride) {
    if (base)
        step_add_operand(step, base, type, row_stride, column_stride);
}

bool norm_as_steps(const NormOp *norm, const NormArguments *arguments, Steps *steps) {
    if (norm->rows * norm->columns > INT32_MAX || norm->columns % NORM_WIDTH ||
        (arguments->bias && !arguments->weight))
        return false;
    int32_t rows = (int32_t)norm->rows, columns = (int32_t)norm->columns;
    Step *step = steps_add(steps, function_of(norm, arguments), rows, columns);
    step_add_operand(step, arguments->result, norm->type, (uint32_t)columns, 1);
    add_if_any(step, arguments->gradient, norm->type, (uint32_t)columns, 1);
    step_add_operand(step, arguments->input, norm->type, (uint32_t)columns, 1);
    if (norm->backward) {
        step_add_operand(step, arguments->rstd, DTYPE_F32, 1, 0);
        add_if_any(step, arguments->mean, DTYPE_F32, 1, 0);
    }
    add_if_any(step, arguments->weight, norm->type, 0, 1);
    add_if_any(step, arguments->bias, norm->type, 0, 1);
    if (norm->backward)
        return true;
    step->formula.scalar[0] = arguments->epsilon;
    step = steps_add(steps, FUNCTION_NORM_RSTD, rows, columns);
    step_add_operand(step, arguments->rstd, DTYPE_F32, 1, 0);
    if (arguments->mean) {
        step = steps_add(steps, FUNCTION_NORM_MEAN, rows, columns);
        step_add_operand(step, arguments->mean, DTYPE_F32, 1, 0);
    }
    return true;
}
