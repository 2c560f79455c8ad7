#include "hooks/aten/family.h"

#include "rules/map/gate.h"

#include <string.h>

#define FAMILY(prefix, oldest, newest)                                                             \
#prefix, TORCH_VERSION(2, oldest), TORCH_VERSION(2, newest), prefix##_recognise
#define OF_OPS(prefix, ...) FAMILY(prefix, __VA_ARGS__), prefix##_pointers, prefix##_decode
#define OF_MAPS(prefix, ...)                                                                       \
    FAMILY(prefix, __VA_ARGS__), prefix##_pointers, .decode_step = prefix##_step,                  \
                                                    .fused_by = RULE_FUSE_MAP
#define WITH_STEPS(prefix, rule) .decode_steps = prefix##_steps, .fused_by = RULE_##rule

/* The two numbers are minor versions of PyTorch 2. */
const AtenFamily aten_families[] = {
    {OF_MAPS(strided_elementwise, 6, 16)},
    {OF_MAPS(unrolled_elementwise, 6, 16)},
    {OF_MAPS(vectorized_elementwise, 6, 16)},
    {OF_MAPS(transpose_copy, 15, 16)},
    {OF_MAPS(chunk_copy, 16, 16)},
    {OF_OPS(sum, 6, 16), WITH_STEPS(sum, FUSE_ROWS), .list_bystander = sum_bystander},
    {OF_OPS(layer_norm, 6, 15), WITH_STEPS(layer_norm, FUSE_ROWS)},
    {OF_OPS(norm_parameters, 9, 16), WITH_STEPS(norm_parameters, FUSE_ROWS),
     .list_bystander = norm_parameters_bystander},
    {FAMILY(ragged_norm, 6, 16), ragged_norm_pointers, WITH_STEPS(ragged_norm, FUSE_ROWS)},
    {OF_OPS(log_softmax, 6, 16)},
    {FAMILY(warp_softmax, 6, 16), warp_softmax_pointers, WITH_STEPS(warp_softmax, FUSE_ROWS)},
    {FAMILY(dropout, 6, 16), dropout_pointers, WITH_STEPS(dropout, FUSE_ROWS)},
    {OF_OPS(cat, 6, 16), WITH_STEPS(cat, FUSE_MAP)},
    {OF_OPS(roll, 6, 16), WITH_STEPS(roll, FUSE_ROWS)},
    {FAMILY(foreach, 6, 16), .decode_list = foreach_list},
    {OF_OPS(batch_norm, 6, 16), WITH_STEPS(batch_norm, FUSE_ROWS)},
    {OF_OPS(group_norm, 6, 14)},
    {FAMILY(group_gradient, 6, 14), group_gradient_pointers, WITH_STEPS(group_gradient, FUSE_ROWS)},
    {OF_OPS(index, 6, 16)},
    {OF_OPS(embedding, 6, 16)},
    {OF_OPS(spatial_softmax, 6, 16)},
    {OF_OPS(depthwise, 6, 16)},
};
const int aten_family_count = COUNT_OF(aten_families);

const char *aten_name_after(const char *name, const char *marker) {
    const char *found = strstr(name, marker);
    return found ? found + strlen(marker) : NULL;
}

bool aten_name_skip(const char **name, const char *text) {
    size_t length = strlen(text);
    if (strncmp(*name, text, length) != 0)
        return false;
    *name += length;
    return true;
}

void aten_add_output(VendorPointers *pointers, const void *address, int64_t elements) {
    for (int i = 0; i < pointers->output_count; i++)
        if (pointers->output[i].address == address)
            return;
    if (address)
        pointers->output[pointers->output_count++] = (VendorOutput){address, elements};
}

Decline aten_check_parameters(const KernelSignature *signature, const size_t *bytes) {
    for (int index = 0; bytes[index]; index++)
        if (signature_parameter_bytes(signature, index) != bytes[index])
            return DECLINE_UNKNOWN_LAYOUT;
    return DECLINE_NONE;
}

Decline aten_match(const KernelSignature *signature, TorchBuild build, AtenKernel *kernel) {
    for (const AtenFamily *family = aten_families; family < aten_families + aten_family_count;
         family++) {
        memset(&kernel->traits, 0, sizeof kernel->traits);
        kernel->traits.build = build;
        Decline decline = family->recognise(signature, &kernel->traits);
        if (decline == DECLINE_NO_RULE)
            continue;
        kernel->family = family;
        bool checked = build.version >= family->oldest && build.version <= family->newest;
        return checked ? decline : DECLINE_FRAMEWORK_VERSION;
    }
    return DECLINE_NO_RULE;
}

Decline aten_recognise(const KernelSignature *signature, const Launch *launch, AtenKernel *kernel) {
    TorchBuild build;
    if (!launch->runtime || !aten_library_at(launch->caller, &build))
        return DECLINE_NO_RULE;
    return aten_match(signature, build, kernel);
}

Decline aten_decode_steps(const AtenKernel *kernel, const Launch *launch, Steps *steps) {
    const AtenFamily *family = kernel->family;
    steps->count = family->decode_step != NULL;
    if (family->decode_step)
        return family->decode_step(&kernel->traits, launch, steps->step);
    return family->decode_steps ? family->decode_steps(&kernel->traits, launch, steps)
                                : DECLINE_NO_RULE;
}

Decline aten_decode(const AtenKernel *kernel, const Launch *launch, const Device *device, Op *op,
                    CudaCall *call) {
    const AtenFamily *family = kernel->family;
    if (kernel->traits.is_fast_alone)
        return DECLINE_VENDOR_IS_FAST;
    if (family->decode)
        return family->decode(&kernel->traits, launch, device, op, call);
    if (!family->decode_step)
        return DECLINE_NO_RULE;
    Step step;
    Decline decline = family->decode_step(&kernel->traits, launch, &step);
    if (decline)
        return decline;
    int64_t element_bytes = 0;
    for (int operand = 0; operand < step.operands; operand++)
        element_bytes += dtype_bytes[step.type[operand]];
    decline = map_gate(device, step.elements * element_bytes);
    if (!decline)
        step_as_map(&step, device, op, call);
    return decline;
}
