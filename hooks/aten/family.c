#include "hooks/aten/family.h"

#include "dispatch/settings/settings.h"
#include "rules/map/gate.h"

#include <string.h>

#define ROW(prefix, oldest, newest)                                                                \
    {#prefix, oldest, newest, prefix##_recognise, prefix##_pointers, prefix##_decode},
#define UNTRIED_ROW(prefix, oldest, newest, rule)                                                  \
    {#prefix,                                                                                      \
     oldest,                                                                                       \
     newest,                                                                                       \
     prefix##_recognise,                                                                           \
     prefix##_pointers,                                                                            \
     prefix##_decode,                                                                              \
     .needs = RULE_BIT(rule)},
#define STEP_ROW(prefix, oldest, newest)                                                           \
    {#prefix, oldest, newest, prefix##_recognise, prefix##_pointers, .decode_step = prefix##_step},
#define LIST_ROW(prefix, oldest, newest)                                                           \
    {#prefix, oldest, newest, prefix##_recognise, .decode_list = prefix##_list},

const AtenFamily aten_families[] = {ATEN_STEP_FAMILIES(STEP_ROW) ATEN_FAMILIES(
    ROW) ATEN_LIST_FAMILIES(LIST_ROW) ATEN_UNTRIED_FAMILIES(UNTRIED_ROW)};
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
        if (family->needs & ~settings.enabled)
            continue;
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

Decline aten_decode(const AtenKernel *kernel, const Launch *launch, const Device *device, Op *op,
                    CudaCall *call) {
    const AtenFamily *family = kernel->family;
    if (family->decode)
        return family->decode(&kernel->traits, launch, device, op, call);
    if (kernel->traits.is_fast_alone)
        return DECLINE_VENDOR_IS_FAST;
    Step step;
    Decline decline = aten_decode_step(kernel, launch, &step);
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
