/* Decodes roll_cuda_kernel(in, out, N, dim, start, size, stride, dims), from PyTorch's
 * TensorTransformations.cu. It rotates a dense tensor along one axis, so that `start` comes
 * first. */
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"
#include "rules/map/gate.h"
#include "rules/tensor/arithmetic.h"

Decline roll_recognise(const KernelSignature *signature, AtenTraits *traits) {
    static const size_t parameters[] = {8, 8, 8, 8, 8, 8, 8, 8, 0};
    const char *rest = aten_name_after(signature->name, "_ZN2at6native16roll_cuda_kernelI");
    DType type;
    if (!rest || !aten_type_from_name(rest, &type))
        return DECLINE_NO_RULE;
    traits->copy.element_bytes = dtype_bytes[type];
    traits->copy.type = type;
    return aten_check_parameters(signature, parameters);
}

typedef struct {
    char *input, *output;
    int64_t elements;
    int64_t period, wrapped; /* Of each `period` elements, the first `wrapped` move to the end. */
    uint8_t variant;
} Roll;

static bool read_roll(const Launch *launch, Roll *roll) {
    *roll = (Roll){ATEN_ARGUMENT(launch, 0, char *), ATEN_ARGUMENT(launch, 1, char *),
                   ATEN_ARGUMENT(launch, 2, int64_t)};
    int64_t start = ATEN_ARGUMENT(launch, 4, int64_t);
    int64_t size = ATEN_ARGUMENT(launch, 5, int64_t);
    int64_t stride = ATEN_ARGUMENT(launch, 6, int64_t);
    if (roll->elements < 1 || start < 0 || start >= size || stride < 1 || launch->block.x < 1 ||
        launch->grid.x != ceil_div(roll->elements, launch->block.x) ||
        __builtin_mul_overflow(size, stride, &roll->period) || roll->elements % roll->period)
        return false;
    roll->wrapped = start * stride;
    /* A roll by nothing or by half would hide a misread direction, and a stride of 1 would hide a
     * misread stride, so probation tries those separately. */
    roll->variant = (uint8_t)((start == 0 || start == size - start) | (stride == 1) << 1);
    return true;
}

/* The tensor is seen as rows that each hold one turn of the axis. The end of each row is copied to
 * the front, and its start behind that. */
Decline roll_decode(const AtenTraits *traits, const Launch *launch, const Device *device, Op *op,
                    CudaCall *call) {
    Roll roll;
    if (!read_roll(launch, &roll))
        return DECLINE_UNKNOWN_LAYOUT;
    int bytes = traits->copy.element_bytes;
    int64_t period = roll.period, wrapped = roll.wrapped;
    op_init(op, OP_CONCAT, device);
    op->concat = (ConcatOp){
        .element_bytes = bytes,
        .rank = 2,
        .axis = 1,
        .piece_count = wrapped ? 2 : 1,
        .size = {roll.elements / period, period},
        .stride = {period, 1},
        .piece = {{0, period - wrapped, {period, 1}}, {period - wrapped, wrapped, {period, 1}}},
    };
    call->concat = (ConcatArguments){roll.output, {roll.input + wrapped * bytes, roll.input}};
    call->variant = roll.variant;
    return concat_gate(device, &op->concat);
}

Decline roll_steps(const AtenTraits *traits, const Launch *launch, Steps *steps) {
    Roll roll;
    if (!read_roll(launch, &roll))
        return DECLINE_UNKNOWN_LAYOUT;
    DType type = traits->copy.type;
    int bytes = traits->copy.element_bytes;
    if (!dtype_is_arithmetic(type) || roll.elements > INT32_MAX / bytes ||
        roll.input == roll.output)
        return DECLINE_NO_RULE;
    Step *step = steps_add(steps, FUNCTION_ROLL, 1, (int32_t)roll.elements);
    step_add_operand(step, roll.output, type, 0, 1);
    step_add_operand(step, roll.input, type, 0, 1);
    step->formula.compute = type;
    step->roll = (ChainRoll){roll.input, divider_make((uint32_t)(roll.period * bytes)),
                             (uint32_t)(roll.wrapped * bytes)};
    step->variant = ATEN_VARIANT_OF_STEPS + roll.variant;
    return DECLINE_NONE;
}

void roll_pointers(const AtenTraits *traits, const Launch *launch, VendorPointers *pointers) {
    (void)traits;
    aten_add_output(pointers, ATEN_ARGUMENT(launch, 1, char *), ATEN_ARGUMENT(launch, 2, int64_t));
}
