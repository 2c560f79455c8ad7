/* Some of the vendor's kernels move bits without knowing their type. Their steps are decoded with
 * any type that fits, and take another if the steps around them use that one. */
#include "rules/op/step.h"

/* A bool is no plain byte, since storing one turns it into 0 or 1. */
static bool only_moves_bits(const Step *step) {
    Function function = step->formula.function;
    DType type = step->formula.compute;
    if ((function != FUNCTION_COPY && function != FUNCTION_WHERE) || type == DTYPE_BOOL)
        return false;
    for (int operand = 1; operand < step->operands; operand++)
        if (step->type[operand] != function_input_type(function, type, operand - 1))
            return false;
    return step->type[0] == type;
}

/* A copy can count in another unit if it moves contiguous rows of whole units. */
static bool can_recount(const Step *step, int64_t old_bytes, int64_t new_bytes) {
    const StepAxis *row = &step->axis[step->rank - 1];
    if (step->formula.function != FUNCTION_COPY || row->size * old_bytes % new_bytes ||
        step->elements * old_bytes / new_bytes > INT32_MAX)
        return false;
    for (int operand = 0; operand < step->operands; operand++) {
        int64_t span = row->size;
        if (row->stride[operand] != 1 || (uintptr_t)step->base[operand] % (uintptr_t)new_bytes)
            return false;
        for (const StepAxis *axis = step->axis; axis < row; axis++) {
            int64_t bytes = axis->stride[operand] * old_bytes;
            if (bytes % new_bytes || bytes / new_bytes > INT32_MAX)
                return false;
            span += (int64_t)(axis->size - 1) * axis->stride[operand];
        }
        if (span * old_bytes / new_bytes > INT32_MAX)
            return false;
    }
    return true;
}

static void recount(Step *step, int64_t old_bytes, int64_t new_bytes) {
    StepAxis *row = &step->axis[step->rank - 1];
    step->elements = (int32_t)(step->elements * old_bytes / new_bytes);
    row->size = (uint32_t)(row->size * old_bytes / new_bytes);
    for (StepAxis *axis = step->axis; axis < row; axis++)
        for (int operand = 0; operand < step->operands; operand++)
            axis->stride[operand] = (uint32_t)(axis->stride[operand] * old_bytes / new_bytes);
}

bool step_retype(Step *step, DType type) {
    if (!only_moves_bits(step) || type == DTYPE_BOOL)
        return false;
    int old_bytes = dtype_bytes[step->formula.compute], new_bytes = dtype_bytes[type];
    if (old_bytes != new_bytes) {
        if (!can_recount(step, old_bytes, new_bytes))
            return false;
        recount(step, old_bytes, new_bytes);
    }
    step->formula.compute = step->type[0] = type;
    for (int operand = 1; operand < step->operands; operand++)
        step->type[operand] = function_input_type(step->formula.function, type, operand - 1);
    return true;
}
