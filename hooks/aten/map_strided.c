/* Decodes elementwise_kernel<128, V>(int n, closure), PyTorch's kernel for operands that are not
 * all contiguous. The closure comes from gpu_kernel_impl or gpu_kernel_impl_nocast in
 * CUDALoops.cuh. */
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

/* Operand 0 is the output. The strides are in bytes, and are stored dimension by dimension. In a
 * casting kernel, a type byte for each operand follows the functor. */
#define CLOSURE(operands)                                                                          \
    struct {                                                                                       \
        AtenSizes sizes;                                                                           \
        uint32_t stride[ATEN_MAX_DIMS * (operands)];                                               \
        char *data[operands];                                                                      \
        char functor[];                                                                            \
    }

typedef CLOSURE(1) FillClosure;
typedef CLOSURE(2) UnaryClosure;
typedef CLOSURE(3) BinaryClosure;
typedef CLOSURE(4) TernaryClosure;

_Static_assert(offsetof(FillClosure, data) == 408 && offsetof(FillClosure, functor) == 416, "");
_Static_assert(offsetof(UnaryClosure, data) == 504 && offsetof(UnaryClosure, functor) == 520, "");
_Static_assert(offsetof(BinaryClosure, data) == 608 && offsetof(BinaryClosure, functor) == 632, "");
_Static_assert(offsetof(TernaryClosure, data) == 704 && offsetof(TernaryClosure, functor) == 736,
               "");

static const struct {
    size_t data, functor;
} offsets[FUNCTION_MAX_OPERANDS + 1] = {
    [1] = {offsetof(FillClosure, data), offsetof(FillClosure, functor)},
    [2] = {offsetof(UnaryClosure, data), offsetof(UnaryClosure, functor)},
    [3] = {offsetof(BinaryClosure, data), offsetof(BinaryClosure, functor)},
    [4] = {offsetof(TernaryClosure, data), offsetof(TernaryClosure, functor)},
};

Decline strided_elementwise_recognise(const KernelSignature *signature, AtenTraits *any) {
    static const char prefix[] = "_ZN2at6native18elementwise_kernelILi128ELi";
    MapTraits *traits = &any->map;
    if (strncmp(signature->name, prefix, sizeof prefix - 1) != 0)
        return DECLINE_NO_RULE;
    const char *rest = signature->name + sizeof prefix - 1;
    static const char casting[] = "EZNS0_15gpu_kernel_implI";
    traits->casts = strstr(rest, casting) == rest + 1;
    const char *caller = traits->casts ? casting : "EZNS0_22gpu_kernel_impl_nocastI";
    if (*rest < '1' || *rest > '9' || strstr(rest, caller) != rest + 1)
        return DECLINE_NO_RULE;
    traits->thread_elements = (uint8_t)(*rest - '0');
    Decline decline = aten_map_recognise(rest + 1 + strlen(caller), any->build, traits);
    if (decline)
        return decline;
    int operands = traits->functor.operands;
    int64_t used =
        (int64_t)offsets[operands].functor + traits->functor.bytes + (traits->casts ? operands : 0);
    /* nvcc ends a host-and-device lambda with a pointer that only the host uses. */
    size_t closure_bytes = (size_t)round_up(used, sizeof(void *)) + sizeof(void *);
    traits->pointers =
        (PointerPlace){2, 1, (uint16_t)closure_bytes, (uint16_t)offsets[operands].data};
    return aten_check_parameters(signature, (size_t[]){sizeof(int32_t), closure_bytes, 0});
}

/* PyTorch splits a call until every byte offset fits 31 bits, so a larger offset means that the
 * parameters have an unknown layout. */
bool aten_map_read_axes(const AtenSizes *sizes, const uint32_t *stride, Step *step) {
    if (sizes->dims < 1 || !aten_sizes_are_consistent(sizes, step->elements))
        return false;
    step->rank = sizes->dims;
    for (int dim = 0; dim < sizes->dims; dim++)
        step->axis[sizes->dims - 1 - dim] = (StepAxis){sizes->size[dim].divisor};
    for (int operand = 0; operand < step->operands; operand++) {
        int shift = __builtin_ctz((unsigned)dtype_bytes[step->type[operand]]);
        int64_t last = 0;
        for (int dim = 0; dim < sizes->dims; dim++) {
            StepAxis *axis = &step->axis[sizes->dims - 1 - dim];
            uint32_t bytes = stride[dim * step->operands + operand];
            axis->stride[operand] = bytes >> shift;
            last += (int64_t)(axis->size - 1) * bytes;
            if (axis->stride[operand] << shift != bytes || last > INT32_MAX)
                return false;
        }
    }
    return true;
}

Decline strided_elementwise_step(const AtenTraits *any, const Launch *launch, Step *step) {
    const MapTraits *traits = &any->map;
    const AtenSizes *sizes = launch->arguments[1];
    if (aten_map_start_step(traits, launch, step))
        return DECLINE_UNKNOWN_LAYOUT;
    const char *functor = (const char *)sizes + offsets[traits->functor.operands].functor;
    const int8_t *codes = traits->casts ? (const int8_t *)functor + traits->functor.bytes : NULL;
    Decline decline = functor_read(&traits->functor, functor, codes, step);
    if (decline)
        return decline;
    return aten_map_read_axes(sizes, (const uint32_t *)(sizes + 1), step) ? DECLINE_NONE
                                                                          : DECLINE_UNKNOWN_LAYOUT;
}

void strided_elementwise_pointers(const AtenTraits *any, const Launch *launch,
                                  VendorPointers *pointers) {
    aten_map_pointers(&any->map, launch, pointers);
}
