/* Decodes fused_dropout_kernel_vec(input, output, mask, uint32 elements, float share kept,
 * generator), from PyTorch's Dropout.cu. PyTorch uses it for aligned tensors without gaps, and it
 * goes through them in their order in memory. The host has advanced the generator already. */
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"

#include <stdlib.h>

enum {
    INPUT,
    OUTPUT,
    MASK,
    ELEMENTS,
    SHARE_KEPT,
    GENERATOR
};

enum {
    TENSOR_BYTES = 216, /* A tensor's description starts with its address. */
    PHILOX_WORDS = 4,
    MOST_VECTOR = 16
};

/* An offset within a graph follows, which has 64 bits from PyTorch 2.10 on, and then a flag. If
 * that is set, these two are addresses on the device. */
typedef struct {
    uint64_t seed, offset;
} Generator;

/* Any address would do whose low 32 bits are zero. */
static const uintptr_t first_position = (uintptr_t)1 << 32;

/* The template arguments are <element, float, uint32, vector, bool>. Up to PyTorch 2.15 a 1 comes
 * before the vector. */
Decline dropout_recognise(const KernelSignature *signature, AtenTraits *any) {
    DropoutTraits *traits = &any->dropout;
    const char *rest = aten_name_after(signature->name, "24fused_dropout_kernel_vecI");
    if (!rest || !aten_type_from_name(rest, &traits->type) || !dtype_is_arithmetic(traits->type))
        return DECLINE_NO_RULE;
    rest = aten_after_type(rest);
    if (!aten_name_skip(&rest, "fjLi1ELi") && !aten_name_skip(&rest, "fjLi"))
        return DECLINE_NO_RULE;
    char *end;
    long vector = strtol(rest, &end, 10);
    rest = end;
    if (vector < PHILOX_WORDS || MOST_VECTOR % vector || !aten_name_skip(&rest, "EbEEv"))
        return DECLINE_NO_RULE;
    traits->vector = (int)vector;
    any->is_fast_alone = true;
    traits->has_long_offset = any->build.version >= TORCH_VERSION(2, 10);
    size_t generator = sizeof(Generator) + (traits->has_long_offset ? 16 : 8);
    return aten_check_parameters(
        signature, (size_t[]){TENSOR_BYTES, TENSOR_BYTES, TENSOR_BYTES, 4, 4, generator, 0});
}

static Step *add_step(Steps *steps, Function function, const Launch *launch, int output,
                      DType type) {
    Step *step = steps_add(steps, function, 1, ATEN_ARGUMENT(launch, ELEMENTS, int32_t));
    step_add_operand(step, ATEN_ARGUMENT(launch, output, char *), type, 0, 1);
    return step;
}

Decline dropout_steps(const AtenTraits *any, const Launch *launch, Steps *steps) {
    const DropoutTraits *traits = &any->dropout;
    const Generator *generator = launch->arguments[GENERATOR];
    bool is_captured = ((const char *)(generator + 1))[traits->has_long_offset ? 8 : 4];
    int32_t elements = ATEN_ARGUMENT(launch, ELEMENTS, int32_t);
    float share = ATEN_ARGUMENT(launch, SHARE_KEPT, float);
    uint64_t threads = (uint64_t)launch->grid.x * launch->block.x;
    if (elements < 1 || elements % traits->vector || !(share > 0 && share <= 1) || threads < 1 ||
        threads > INT32_MAX || launch->grid.y != 1 || launch->block.y != 1 || is_captured ||
        generator->offset % PHILOX_WORDS)
        return DECLINE_UNKNOWN_LAYOUT;

    Step *mask = add_step(steps, FUNCTION_KEEP, launch, MASK, DTYPE_BOOL);
    step_add_operand(mask, (const void *)first_position, DTYPE_POSITION, 0, 1);
    mask->formula.scalar[0] = share;
    mask->draw = (ChainDraw){generator->seed, generator->offset / PHILOX_WORDS,
                             divider_make((uint32_t)threads),
                             (uint32_t)__builtin_ctz((unsigned)traits->vector / PHILOX_WORDS)};
    /* Only a launch whose threads take several vectors each could show a mistake in their counts.
     */
    mask->variant = (uint64_t)(elements / traits->vector) > threads;

    Step *scaled = add_step(steps, FUNCTION_MASKED_SCALE, launch, OUTPUT, traits->type);
    step_add_operand(scaled, ATEN_ARGUMENT(launch, INPUT, char *), traits->type, 0, 1);
    step_add_operand(scaled, mask->base[0], DTYPE_BOOL, 0, 1);
    scaled->formula = (Formula){FUNCTION_MASKED_SCALE, traits->type, {1 / share}};
    return DECLINE_NONE;
}

void dropout_pointers(const AtenTraits *any, const Launch *launch, VendorPointers *pointers) {
    (void)any;
    int64_t elements = ATEN_ARGUMENT(launch, ELEMENTS, uint32_t);
    aten_add_output(pointers, ATEN_ARGUMENT(launch, OUTPUT, char *), elements);
    aten_add_output(pointers, ATEN_ARGUMENT(launch, MASK, char *), elements);
}
