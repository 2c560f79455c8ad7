/* Decodes vectorized_elementwise_kernel<V>(int n, functor, pointers), PyTorch's kernel for
 * contiguous and aligned operands that need no cast. */
#include "hooks/aten/family.h"

#include <string.h>

enum {
    COUNT,
    FUNCTOR,
    POINTERS,
    PARAMETER_COUNT
};

/* This follows elems_per_thread in CUDALoops.cuh. */
static uint8_t thread_elements(const Functor *functor, int version) {
    int bytes = 0;
    for (int operand = 0; operand < functor->operands; operand++)
        bytes += dtype_bytes[functor->type[operand]];
    return bytes == 1 ? 16 : bytes < 4 || version >= TORCH_VERSION(2, 7) ? 8 : 4;
}

Decline vectorized_elementwise_recognise(const KernelSignature *signature, AtenTraits *any) {
    static const char prefix[] = "_ZN2at6native29vectorized_elementwise_kernelILi";
    MapTraits *traits = &any->map;
    if (strncmp(signature->name, prefix, sizeof prefix - 1) != 0)
        return DECLINE_NO_RULE;
    const char *width = signature->name + sizeof prefix - 1;
    if (*width < '2' || *width > '8' || width[1] != 'E')
        return DECLINE_NO_RULE;
    Decline decline = aten_map_recognise(width + 2, any->build, traits);
    if (decline)
        return decline;
    /* From PyTorch 2.15 on, a last template flag gives some GPUs another amount of work. */
    if (strstr(width, "ELb1EEEvi"))
        return DECLINE_UNKNOWN_LAYOUT;
    any->is_fast_alone = true;
    traits->thread_elements = thread_elements(&traits->functor, any->build.version);
    size_t pointer_bytes = traits->functor.operands * sizeof(char *);
    traits->pointers = (PointerPlace){PARAMETER_COUNT, POINTERS, (uint16_t)pointer_bytes, 0};
    return aten_check_parameters(
        signature, (size_t[]){sizeof(int32_t), traits->functor.bytes, pointer_bytes, 0});
}

Decline vectorized_elementwise_step(const AtenTraits *any, const Launch *launch, Step *step) {
    Decline decline = aten_map_start_step(&any->map, launch, step);
    return decline ? decline
                   : functor_read(&any->map.functor, launch->arguments[FUNCTOR], NULL, step);
}

void vectorized_elementwise_pointers(const AtenTraits *any, const Launch *launch,
                                     VendorPointers *pointers) {
    aten_map_pointers(&any->map, launch, pointers);
}
