/* Decodes the last pass of a group norm's backward in PyTorch's group_norm_kernel.cu. It is the
 * kernel of map_strided.c, but has more operands than a map: dX = c1 * dY + c2 * X + c3. */
#include "hooks/aten/family.h"
#include "rules/tensor/arithmetic.h"

enum {
    OPERANDS = 6,
    TENSORS = 3 /* The other operands are floats. */
};

/* The functor holds nothing, and nvcc ends the closure with a pointer that only the host uses. */
typedef struct {
    AtenSizes sizes;
    uint32_t stride[ATEN_MAX_DIMS * OPERANDS];
    char *data[OPERANDS];
    char functor;
    void *host;
} Closure;

static int thread_elements(DType type) {
    return type == DTYPE_F32 ? 2 : 4;
}

Decline group_gradient_recognise(const KernelSignature *signature, AtenTraits *any) {
    DType *type = &any->channels.type;
    const char *rest = signature->name;
    if (!aten_name_skip(&rest, "_ZN2at6native18elementwise_kernelILi128ELi"))
        return DECLINE_NO_RULE;
    rest = aten_name_after(rest, "22gpu_kernel_impl_nocastI");
    rest = rest ? aten_name_after(rest, "35GroupNormBackwardKernelImplInternalI") : NULL;
    if (!rest || !aten_type_from_name(rest, type) || !dtype_is_arithmetic(*type) ||
        !aten_name_after(rest, *type == DTYPE_F32 ? "EUlfffffE" : "EUlS6_S6_fffE"))
        return DECLINE_NO_RULE;
    return aten_check_parameters(signature, (size_t[]){sizeof(int32_t), sizeof(Closure), 0});
}

Decline group_gradient_steps(const AtenTraits *any, const Launch *launch, Steps *steps) {
    DType type = any->channels.type;
    int32_t count = ATEN_ARGUMENT(launch, 0, int32_t);
    const Closure *closure = launch->arguments[1];
    if (count < 1 || launch->block.x != ATEN_MAP_THREADS ||
        launch->grid.x != ceil_div(count, (int64_t)ATEN_MAP_THREADS * thread_elements(type)))
        return DECLINE_UNKNOWN_LAYOUT;
    Step *step = steps_add(steps, FUNCTION_GROUP_GRADIENT, 1, count);
    step->formula.scalar[0] = 1;
    for (int i = 0; i < OPERANDS; i++)
        step_add_operand(step, closure->data[i], i < TENSORS ? type : DTYPE_F32, 0, 0);
    return aten_map_read_axes(&closure->sizes, closure->stride, step) ? DECLINE_NONE
                                                                      : DECLINE_UNKNOWN_LAYOUT;
}

void group_gradient_pointers(const AtenTraits *any, const Launch *launch,
                             VendorPointers *pointers) {
    (void)any;
    const Closure *closure = launch->arguments[1];
    aten_add_output(pointers, closure->data[0], ATEN_ARGUMENT(launch, 0, int32_t));
}
