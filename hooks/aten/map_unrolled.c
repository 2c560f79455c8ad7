/* Decodes unrolled_elementwise_kernel, PyTorch's kernel for contiguous operands that need a cast,
 * or that are too misaligned for its vectorised kernel. */
#include "hooks/aten/family.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

enum {
    COUNT,
    FUNCTOR,
    POINTERS,
    INPUT_INDEXER,
    OUTPUT_INDEXER,
    LOADER,
    STORER,
    PARAMETER_COUNT
};

/* This is LoadWithCast<N> or StoreWithCast<1> of MemoryAccess.cuh, for N up to 4. The real
 * parameter ends after N sizes, but has at least one. */
typedef struct {
    int8_t code[4];
    uint32_t element_bytes[FUNCTION_MAX_INPUTS];
} Caster;

_Static_assert(offsetof(Caster, element_bytes) == 4, "the sizes follow the padded type bytes");

static size_t caster_bytes(const MapTraits *traits, int operands) {
    size_t sizes = (size_t)MAX(operands, 1);
    return traits->casts ? offsetof(Caster, element_bytes) + sizes * sizeof(uint32_t) : 1;
}

Decline unrolled_elementwise_recognise(const KernelSignature *signature, AtenTraits *any) {
    static const char prefix[] = "_ZN2at6native27unrolled_elementwise_kernelI";
    MapTraits *traits = &any->map;
    if (strncmp(signature->name, prefix, sizeof prefix - 1) != 0)
        return DECLINE_NO_RULE;
    /* The template argument before the indexers is the elements that a thread takes: "Li4E". */
    const char *indexer = strstr(signature->name, "E23TrivialOffsetCalculator");
    traits->casts = strstr(signature->name, "12LoadWithCast");
    if (!indexer || !strstr(indexer, traits->casts ? "13StoreWithCast" : "16StoreWithoutCast"))
        return DECLINE_NO_RULE;
    Decline decline = aten_map_recognise(signature->name + sizeof prefix - 1, any->build, traits);
    if (decline)
        return decline;
    if (!strncmp(indexer - 4, "Li16", 4))
        traits->thread_elements = 16;
    else if (!strncmp(indexer - 3, "Li", 2) && indexer[-1] >= '1' && indexer[-1] <= '9')
        traits->thread_elements = (uint8_t)(indexer[-1] - '0');
    else
        return DECLINE_UNKNOWN_LAYOUT;

    const size_t expected[PARAMETER_COUNT + 1] = {
        [COUNT] = sizeof(int32_t),
        [FUNCTOR] = traits->functor.bytes,
        [POINTERS] = traits->functor.operands * sizeof(char *),
        [INPUT_INDEXER] = 1,
        [OUTPUT_INDEXER] = 1,
        [LOADER] = caster_bytes(traits, traits->functor.operands - 1),
        [STORER] = caster_bytes(traits, 1),
    };
    traits->pointers = (PointerPlace){PARAMETER_COUNT, POINTERS, (uint16_t)expected[POINTERS], 0};
    return aten_check_parameters(signature, expected);
}

Decline unrolled_elementwise_step(const AtenTraits *any, const Launch *launch, Step *step) {
    const MapTraits *traits = &any->map;
    Decline decline = aten_map_start_step(traits, launch, step);
    if (decline)
        return decline;
    int8_t codes[FUNCTION_MAX_OPERANDS] = {0};
    uint32_t element_bytes[FUNCTION_MAX_OPERANDS] = {0};
    for (int operand = 0; traits->casts && operand < traits->functor.operands; operand++) {
        Caster caster;
        int place = operand ? operand - 1 : 0;
        memcpy(&caster, launch->arguments[operand ? LOADER : STORER],
               caster_bytes(traits, place + 1));
        codes[operand] = caster.code[place];
        element_bytes[operand] = caster.element_bytes[place];
    }
    decline = functor_read(&traits->functor, launch->arguments[FUNCTOR],
                           traits->casts ? codes : NULL, step);
    for (int operand = 0; !decline && traits->casts && operand < step->operands; operand++)
        if (element_bytes[operand] != (uint32_t)dtype_bytes[step->type[operand]])
            return DECLINE_UNKNOWN_LAYOUT;
    return decline;
}

void unrolled_elementwise_pointers(const AtenTraits *any, const Launch *launch,
                                   VendorPointers *pointers) {
    aten_map_pointers(&any->map, launch, pointers);
}
