#include "rules/op/function.h"

#define ROW(id, name, side, inputs, scalars, result)                                               \
    {name, SCALAR_SIDE_##side, inputs, scalars, RESULT_##result},

const FunctionInfo function_info[FUNCTION_COUNT] = {FUNCTIONS(ROW)};
