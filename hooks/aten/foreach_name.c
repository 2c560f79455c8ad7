/* Recognises multi_tensor_apply_kernel. Its name holds a functor, which says where the arguments
 * come from, and an operator, which says what is computed from them:
 *
 *     <TensorListMetadata<3>, BinaryOpListAlphaFunctor<float, 3, 2, 2>, std::plus<float>, float>
 *
 * The functor's numbers are the lists, the lists that it reads, and the list that it writes. */
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

typedef enum {
    UNARY,
    WITH_NUMBER, /* op(a, s) */
    WITH_ALPHA,  /* op(a, s * b) */
    POINTWISE,   /* a + s * op(b, c) */
    BY_NUMBER,   /* op(a, b, s) */
    BY_TENSOR,   /* op(a, b, c) */
} Form;

static const struct {
    const char *name;
    Form form;
    ForeachArgument argument;
    uint8_t broadcast;
} functors[] = {
    {"14UnaryOpFunctorI", UNARY, FOREACH_TENSORS},
    {"21BinaryOpScalarFunctorI", WITH_NUMBER, FOREACH_SCALAR},
    {"25BinaryOpScalarListFunctorI", WITH_NUMBER, FOREACH_SCALAR_LIST},
    {"24BinaryOpListAlphaFunctorI", WITH_ALPHA, FOREACH_SCALAR},
    {"27BinaryOpScalarTensorFunctorI", WITH_ALPHA, FOREACH_DEVICE_SCALAR, 1 << 2},
    {"24PointwiseOpScalarFunctorI", POINTWISE, FOREACH_SCALAR},
    {"28PointwiseOpScalarListFunctorI", POINTWISE, FOREACH_SCALAR_LIST},
    {"32PointwiseOpScalar0dTensorFunctorI", POINTWISE, FOREACH_SCALAR, 1 << 2},
    {"22TernaryOpScalarFunctorI", BY_NUMBER, FOREACH_SCALAR},
    {"26TernaryOpScalarListFunctorI", BY_NUMBER, FOREACH_SCALAR_LIST},
    {"20TernaryOpListFunctorI", BY_TENSOR, FOREACH_TENSORS},
};

/* Each row was checked against the device code of every supported release. */
static const struct {
    Form form;
    const char *name;
    Function function;
    ForeachScalarUse scalar_use;
} operators[] = {
    {UNARY, "NS0_4SqrtIfEE", FUNCTION_SQRT},
    {UNARY, "NS0_5RsqrtIfEE", FUNCTION_RSQRT},
    {UNARY, "NS0_10ReciprocalIfEE", FUNCTION_RECIPROCAL, FOREACH_MUST_BE_ONE},
    {UNARY, "NS0_3AbsIfEE", FUNCTION_ABS},
    {UNARY, "NS0_4SignIfEE", FUNCTION_SIGN},
    {UNARY, "St6negateIfE", FUNCTION_NEGATE},
    {WITH_NUMBER, "St4plusIfE", FUNCTION_ADD_SCALAR, FOREACH_ADDED},
    {WITH_NUMBER, "St5minusIfE", FUNCTION_ADD_SCALAR, FOREACH_SUBTRACTED},
    {WITH_NUMBER, "St10multipliesIfE", FUNCTION_MULTIPLY_SCALAR},
    {WITH_NUMBER, "St7dividesIfE", FUNCTION_DIVIDE_SCALAR},
    {WITH_NUMBER, "NS0_7maximumIfEE", FUNCTION_LARGER_SCALAR},
    {WITH_NUMBER, "NS0_7minimumIfEE", FUNCTION_SMALLER_SCALAR},
    {WITH_ALPHA, "St4plusIfE", FUNCTION_ADD},
    {WITH_ALPHA, "St5minusIfE", FUNCTION_ADD, FOREACH_AS_MINUS_S},
    {WITH_ALPHA, "St10multipliesIfE", FUNCTION_MULTIPLY, FOREACH_MUST_BE_ONE},
    {WITH_ALPHA, "St7dividesIfE", FUNCTION_DIVIDE, FOREACH_MUST_BE_ONE},
    {WITH_ALPHA, "NS0_7maximumIfEE", FUNCTION_LARGER, FOREACH_MUST_BE_ONE},
    {WITH_ALPHA, "NS0_7minimumIfEE", FUNCTION_SMALLER, FOREACH_MUST_BE_ONE},
    {POINTWISE, "St10multipliesIfE", FUNCTION_ADDCMUL},
    {POINTWISE, "St7dividesIfE", FUNCTION_ADDCDIV},
    {BY_NUMBER, "NS0_11LerpFunctorIfEE", FUNCTION_LERP_SCALAR},
    {BY_TENSOR, "NS0_11LerpFunctorIfEE", FUNCTION_LERP},
};

static bool read_digit(const char **name, int *digit) {
    if (!aten_name_skip(name, "Li") || **name < '0' || **name > '9')
        return false;
    *digit = *(*name)++ - '0';
    return aten_name_skip(name, "E");
}

/* Lays out TensorListMetadata or TensorListScalarListMetadata of MultiTensorApply.cuh. From 2.12,
 * builds for CUDA 13 have room for seven times as much. */
static ForeachLayout lay_out(int lists, bool has_scalars, bool is_large) {
    static const int tensors_by_lists[] = {0, 110, 64, 48, 36};
    int scale = is_large ? 7 : 1;
    int tensors = scale * (has_scalars && lists == 1 ? 96 : tensors_by_lists[lists]);
    int blocks = scale * 320;
    int index_bytes = is_large ? 2 : 1;
    int elements = lists * tensors * (int)sizeof(char *);
    int scalars = elements + tensors * (int)sizeof(int64_t);
    int block_tensor = scalars + (has_scalars ? tensors * (int)sizeof(float) : 0);
    int block_chunk = block_tensor + blocks * index_bytes;
    int end = block_chunk + (blocks + !has_scalars) * (int)sizeof(int32_t);
    return (ForeachLayout){tensors,      blocks,      elements,         scalars,
                           block_tensor, block_chunk, round_up(end, 8), index_bytes};
}

static Decline check_parameters(const KernelSignature *signature, int lists,
                                ForeachTraits *traits) {
    bool has_scalars = traits->argument == FOREACH_SCALAR_LIST;
    traits->layout = lay_out(lists, has_scalars, false);
    if (signature_parameter_bytes(signature, FOREACH_LISTS) != traits->layout.bytes)
        traits->layout = lay_out(lists, has_scalars, true);
    size_t expected[FOREACH_FIRST_NUMBER + 3] = {traits->layout.bytes, 1, 1};
    if (traits->argument == FOREACH_IN_OPERATOR)
        expected[FOREACH_OPERATOR] = sizeof(float);
    size_t *next = expected + FOREACH_FIRST_NUMBER;
    if (traits->argument == FOREACH_DEVICE_SCALAR)
        *next++ = sizeof(char *);
    if (traits->argument == FOREACH_DEVICE_SCALAR || traits->argument == FOREACH_SCALAR)
        *next = sizeof(float);
    return aten_check_parameters(signature, expected);
}

/* Checks the types of the parameters that follow the operator, and that the name ends there. */
static bool ends_as_expected(const char *name, ForeachArgument argument) {
    if (argument == FOREACH_DEVICE_SCALAR && !aten_name_skip(&name, "Pf") &&
        !aten_name_skip(&name, "PS7_"))
        return false;
    if ((argument == FOREACH_DEVICE_SCALAR || argument == FOREACH_SCALAR) &&
        !aten_name_skip(&name, "f"))
        return false;
    return strcmp(name, "EEEvT_T0_DpT1_") == 0;
}

Decline foreach_recognise(const KernelSignature *signature, AtenTraits *any) {
    const char *name = aten_name_after(signature->name, "25multi_tensor_apply_kernelINS1_");
    if (!name)
        return DECLINE_NO_RULE;
    bool has_scalars = aten_name_skip(&name, "28TensorListScalarListMetadataIf");
    int lists;
    if ((!has_scalars && !aten_name_skip(&name, "18TensorListMetadataI")) ||
        !read_digit(&name, &lists) || !aten_name_skip(&name, "EENS1_"))
        return DECLINE_NO_RULE;
    int functor = 0;
    while (functor < COUNT_OF(functors) && !aten_name_skip(&name, functors[functor].name))
        functor++;
    DType type;
    if (functor == COUNT_OF(functors) || !aten_type_from_name(name, &type) ||
        !dtype_is_arithmetic(type))
        return DECLINE_NO_RULE;
    name = aten_after_type(name);
    int functor_lists, lists_read, result;
    if (!read_digit(&name, &functor_lists) || !read_digit(&name, &lists_read) ||
        !read_digit(&name, &result) || !aten_name_skip(&name, "EEJ"))
        return DECLINE_UNKNOWN_LAYOUT;
    int row = 0;
    while (row < COUNT_OF(operators) && !(operators[row].form == functors[functor].form &&
                                          aten_name_skip(&name, operators[row].name)))
        row++;
    if (row == COUNT_OF(operators))
        return DECLINE_NO_RULE;

    any->is_fast_alone = true;
    ForeachTraits *traits = &any->foreach;
    *traits = (ForeachTraits){.function = operators[row].function,
                              .type = type,
                              .argument = functors[functor].argument,
                              .scalar_use = operators[row].scalar_use,
                              .result = (uint8_t)result,
                              .broadcast = functors[functor].broadcast,
                              .fuses_unit_product = any->build.version >= TORCH_VERSION(2, 11)};
    if (traits->function == FUNCTION_RECIPROCAL)
        traits->argument = FOREACH_IN_OPERATOR;
    int inputs = function_info[traits->function].inputs;
    int input_lists = inputs - (traits->argument == FOREACH_DEVICE_SCALAR);
    /* The kernel writes over its first list, or to one more. */
    bool lists_agree = functor_lists == lists && lists == input_lists + (result != 0) &&
                       (result == 0 || result == input_lists) &&
                       lists_read == inputs - (traits->broadcast != 0);
    if (!lists_agree || has_scalars != (traits->argument == FOREACH_SCALAR_LIST) ||
        !ends_as_expected(name, traits->argument))
        return DECLINE_UNKNOWN_LAYOUT;
    return check_parameters(signature, lists, traits);
}
