#include "rules/op/function.h"

#include <string.h>

#define ROW(id, name, side, inputs, scalars, result)                                               \
    {name, SCALAR_SIDE_##side, inputs, scalars, RESULT_##result},

const FunctionInfo function_info[STEP_FUNCTION_COUNT] = {STEP_FUNCTIONS(ROW)};

static bool can_return_an_input(Function function) {
    switch (function) {
    case FUNCTION_LARGER:
    case FUNCTION_LARGER_SCALAR:
    case FUNCTION_SMALLER:
    case FUNCTION_SMALLER_SCALAR:
    case FUNCTION_LEAKY_RELU_BACKWARD:
    case FUNCTION_HARDTANH_BACKWARD:
    case FUNCTION_SOFTPLUS_BACKWARD:
        return true;
    default:
        return function_info[function].result == RESULT_PICKED;
    }
}

bool function_input_needs_cast(Function function, DType from, DType to) {
    return function_cast_is_needed(from, to) && (to != DTYPE_F32 || can_return_an_input(function));
}

typedef union {
    uint32_t bits;
    float value;
} FloatBits;

/* Moving an f16's bits to a float's places gives its value over 2^112, unless it is not finite. A
 * subnormal is converted from its integer, since the job may have set the CPU to flush those. */
static float hold_half(uint32_t half) {
    uint32_t exponent = half >> 10 & 31;
    uint32_t moved = (half & 0x7fff) << 13;
    FloatBits held = {exponent == 31 ? moved | 0x7f800000 : moved + (112 << 23)};
    if (!exponent)
        held.value = (float)(half & 1023) * 0x1p-24F;
    held.bits |= (half & 0x8000) << 16;
    return held.value;
}

float function_hold(const void *element, DType type) {
    FloatBits held = {0};
    memcpy(&held.bits, element, (size_t)dtype_bytes[type]);
    if (type == DTYPE_F16)
        return hold_half(held.bits);
    if (type == DTYPE_BOOL)
        return held.bits ? 1 : 0;
    held.bits <<= type == DTYPE_BF16 ? 16 : 0;
    return held.value;
}
