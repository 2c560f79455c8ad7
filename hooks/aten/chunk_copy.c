/* Decodes the elementwise_kernel<128, 4> that maybe_strided_chunk_copy launches in PyTorch's
 * Copy.cu. It makes large copies whose rows are contiguous on both sides, such as permutes of
 * attention heads. It counts in chunks of 16 bytes, and does not know their elements' type. */
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"

#include <string.h>

enum {
    CHUNK_BYTES = 16,
    THREAD_CHUNKS = 4,
    CHUNK_ELEMENTS = CHUNK_BYTES / sizeof(uint16_t)
};

typedef struct {
    AtenSizes sizes;
    uint32_t stride[ATEN_MAX_DIMS][2];
    char *destination;
    const char *source;
} Closure;

_Static_assert(sizeof(Closure) == 520, "this is the size of PyTorch's parameter");

Decline chunk_copy_recognise(const KernelSignature *signature, AtenTraits *any) {
    static const char prefix[] = "_ZN2at6native18elementwise_kernelILi128ELi4EZ";
    const char *rest = aten_name_after(signature->name, "24maybe_strided_chunk_copyE");
    if (strncmp(signature->name, prefix, sizeof prefix - 1) != 0 || !rest ||
        strcmp(rest, "RNS_18TensorIteratorBaseEEUliE_EEviT1_") != 0)
        return DECLINE_NO_RULE;
    any->is_fast_alone = true;
    any->map = (MapTraits){.functor.operands = 2,
                           .thread_elements = THREAD_CHUNKS,
                           .pointers = {2, 1, sizeof(Closure), offsetof(Closure, destination)}};
    return aten_check_parameters(signature, (size_t[]){sizeof(int32_t), sizeof(Closure), 0});
}

Decline chunk_copy_step(const AtenTraits *any, const Launch *launch, Step *step) {
    const Closure *closure = launch->arguments[1];
    if (aten_map_start_step(&any->map, launch, step))
        return DECLINE_UNKNOWN_LAYOUT;
    step->formula.function = FUNCTION_COPY;
    step->operands = 2;
    step->formula.compute = step->type[0] = step->type[1] = DTYPE_C128;
    if (!aten_map_read_axes(&closure->sizes, closure->stride[0], step))
        return DECLINE_UNKNOWN_LAYOUT;
    return step_retype(step, DTYPE_BF16) ? DECLINE_NONE : DECLINE_UNKNOWN_LAYOUT;
}

void chunk_copy_pointers(const AtenTraits *any, const Launch *launch, VendorPointers *pointers) {
    (void)any;
    const Closure *closure = launch->arguments[1];
    aten_add_output(pointers, closure->destination,
                    (int64_t)ATEN_ARGUMENT(launch, 0, int32_t) * CHUNK_ELEMENTS);
}
