#include "rules/op/chain.h"

#include "rules/op/map.h"

#include <string.h>

_Static_assert(sizeof(ChainOp) <= sizeof(MapOp), "every call zeroes an Op, so it must not grow");

int chain_count(const ChainOp *chain, Function first, Function last) {
    int count = 0;
    for (int i = 0; i < chain->instructions; i++)
        count += chain->instruction[i].function >= first && chain->instruction[i].function <= last;
    return count;
}

uint8_t chain_output_of(const ChainOp *chain, int value) {
    const uint8_t *found = memchr(chain->stored, value, chain->outputs);
    return found ? (uint8_t)(CHAIN_FIRST_OUTPUT + (found - chain->stored)) : CHAIN_MAX_OPERANDS;
}

bool chain_has_strides(const ChainOp *chain, int operand, int64_t row, int64_t column) {
    return operand == CHAIN_MAX_OPERANDS ||
           (chain->axis[0].stride[operand] == row && chain->axis[1].stride[operand] == column);
}

bool chain_has_rows(const ChainOp *chain) {
    if (chain_count(chain, FUNCTION_SUM, FUNCTION_COLUMN_MEAN))
        return true;
    for (int output = 0; output < chain->outputs; output++)
        if (chain_is_per_row(chain, CHAIN_FIRST_OUTPUT + output))
            return true;
    return false;
}

/* A batch norm with channels first, or a group norm, has one factor for each plane. */
bool chain_keeps_threads_in_rows(const ChainOp *chain) {
    if (chain_has_rows(chain))
        return !chain_has_columns(chain);
    CHAIN_FOR_OPERANDS (operand, chain)
        if (chain->axis[chain->rank - 1].stride[operand] > 1)
            return false;
    for (const ChainInstruction *step = chain->instruction;
         step < chain->instruction + chain->instructions; step++)
        if ((step->function == FUNCTION_NORMALISE || step->function == FUNCTION_GROUP_GRADIENT) &&
            step->input[2] < CHAIN_FIRST_RESULT && chain_is_per_row(chain, step->input[2]))
            return true;
    return false;
}

bool chain_needs_rows_kernel(const ChainOp *chain) {
    return chain_count(chain, FUNCTION_COUNT, STEP_FUNCTION_COUNT) || chain_has_rows(chain);
}

bool chain_is_rolled(const ChainOp *chain, int operand) {
    for (int i = 0; i < chain->instructions && operand < CHAIN_FIRST_OUTPUT; i++)
        if (chain->instruction[i].function == FUNCTION_ROLL &&
            chain->instruction[i].input[0] == operand)
            return true;
    return false;
}

int64_t chain_elements(const ChainOp *chain) {
    int64_t elements = 1;
    for (int axis = 0; axis < chain->rank; axis++)
        elements *= chain->axis[axis].size;
    return elements;
}

void chain_view(const ChainOp *chain, int operand, Layout *view) {
    view->rank = chain->rank;
    view->element_bytes = dtype_bytes[chain->operand[operand].type];
    view->offset = chain->operand[operand].misalignment;
    for (int axis = 0; axis < chain->rank; axis++) {
        view->stride[axis] = chain->axis[axis].stride[operand];
        bool is_summed = operand >= CHAIN_FIRST_OUTPUT && !view->stride[axis];
        view->size[axis] = is_summed ? 1 : chain->axis[axis].size;
    }
}

void chain_set_addresses(ChainOp *chain, const ChainArguments *arguments) {
    CHAIN_FOR_OPERANDS (operand, chain)
        chain->operand[operand].misalignment =
            (uint8_t)((uintptr_t)arguments->base[operand] % CHAIN_VECTOR_BYTES);
}

int64_t chain_operand_bytes(const ChainOp *chain, int operand) {
    int64_t bytes =
        chain_is_position(chain, operand) ? 0 : dtype_bytes[chain->operand[operand].type];
    for (int axis = 0; axis < chain->rank; axis++)
        if (chain->axis[axis].stride[operand])
            bytes *= chain->axis[axis].size;
    return bytes;
}

int64_t chain_bytes_moved(const ChainOp *chain) {
    int64_t total = 0;
    CHAIN_FOR_OPERANDS (operand, chain)
        total += chain_operand_bytes(chain, operand);
    return total;
}

/* The kernels count elements and byte offsets in 32 bits. */
static bool can_be_indexed(const ChainOp *chain) {
    if (chain_elements(chain) > INT32_MAX)
        return false;
    CHAIN_FOR_OPERANDS (operand, chain) {
        int64_t span = 1;
        for (int axis = 0; axis < chain->rank; axis++)
            span += (chain->axis[axis].size - 1) * chain->axis[axis].stride[operand];
        if (span > INT32_MAX || span * dtype_bytes[chain->operand[operand].type] > INT32_MAX)
            return false;
    }
    return true;
}

/* A position is no number, so a mask reads one and nothing else does. */
static bool has_known_types(const ChainOp *chain, const ChainInstruction *instruction) {
    Function function = instruction->function;
    for (int i = 0; i < function_info[function].inputs; i++)
        if (chain_is_position(chain, instruction->input[i]) != (function == FUNCTION_KEEP))
            return false;
    return function_computes_with(instruction->type) &&
           (function < FUNCTION_COUNT || function == FUNCTION_ROLL
                ? function_computes_with(instruction->compute)
                : instruction->compute == DTYPE_F32);
}

Decline chain_check(const ChainOp *chain) {
    for (int i = 0; i < chain->instructions; i++)
        if (!has_known_types(chain, &chain->instruction[i]))
            return DECLINE_TYPES;
    CHAIN_FOR_OPERANDS (place, chain) {
        const ChainOperand *operand = &chain->operand[place];
        if (!function_computes_with(operand->type) && !chain_is_position(chain, place))
            return DECLINE_TYPES;
        if (operand->misalignment & (dtype_bytes[operand->type] - 1))
            return DECLINE_MISALIGNED;
    }
    return chain->tensors || can_be_indexed(chain) ? DECLINE_NONE : DECLINE_TOO_LARGE;
}
