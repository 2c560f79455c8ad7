/* Decodes a launch of multi_tensor_apply_kernel into the pieces of tensors that it covers. */
#include "hooks/aten/family.h"
#include "rules/tensor/arithmetic.h"

#include <math.h>
#include <string.h>

enum {
    THREADS = 512,
    CHUNK_ELEMENTS = 65536
};

/* A launch's variant has a bit for each kind of number that it holds. The first two can hide a
 * wrong reading, and lerp computes otherwise for weights below a half. */
enum {
    NUMBER_ZERO = 1,
    NUMBER_ONE = 2,
    NUMBER_SMALL_WEIGHT = 4,
    NUMBER_OTHER = 8
};

/* Reads an entry of the array at this offset in the first parameter. */
#define ENTRY(lists, offset, Type, index) (((Type const *)((lists) + (offset)))[index])

static int tensor_of_block(const ForeachLayout *layout, const char *lists, int block) {
    return layout->index_bytes == 1 ? ENTRY(lists, layout->block_tensor, uint8_t, block)
                                    : ENTRY(lists, layout->block_tensor, uint16_t, block);
}

static float number_of(const ForeachTraits *traits, const Launch *launch, int tensor) {
    const char *lists = launch->arguments[FOREACH_LISTS];
    switch (traits->argument) {
    case FOREACH_SCALAR_LIST:
        return ENTRY(lists, traits->layout.scalars, float, tensor);
    case FOREACH_SCALAR:
        return ATEN_ARGUMENT(launch, FOREACH_FIRST_NUMBER, float);
    case FOREACH_DEVICE_SCALAR:
        return ATEN_ARGUMENT(launch, FOREACH_FIRST_NUMBER + 1, float);
    case FOREACH_IN_OPERATOR:
        return ATEN_ARGUMENT(launch, FOREACH_OPERATOR, float);
    default:
        return 0;
    }
}

static uint8_t kind_of_number(const ForeachTraits *traits, float number) {
    if (number == 0 || number == 1)
        return number == 0 ? NUMBER_ZERO : NUMBER_ONE;
    bool is_small_weight = traits->function == FUNCTION_LERP_SCALAR && fabsf(number) < 0.5F;
    return is_small_weight ? NUMBER_SMALL_WEIGHT : NUMBER_OTHER;
}

static bool make_formula(const ForeachTraits *traits, float number, Formula *formula) {
    *formula = (Formula){traits->function, traits->type};
    if (traits->scalar_use == FOREACH_MUST_BE_ONE)
        return number == 1;
    if (traits->function == FUNCTION_ADDCMUL && traits->fuses_unit_product && number == 1) {
        formula->function = FUNCTION_MULTIPLY_ADD;
        return true;
    }
    formula->scalar[0] = traits->scalar_use == FOREACH_AS_MINUS_S ? -number : number;
    if (traits->scalar_use == FOREACH_ADDED || traits->scalar_use == FOREACH_SUBTRACTED)
        formula->scalar[1] = traits->scalar_use == FOREACH_ADDED ? 1 : -1;
    return true;
}

static bool read_addresses(const ForeachTraits *traits, const Launch *launch, int tensor,
                           ForeachPiece *piece) {
    const char *lists = launch->arguments[FOREACH_LISTS];
    int inputs = function_info[traits->function].inputs;
    memset(piece->base, 0, sizeof piece->base);
    for (int operand = 0; operand <= inputs; operand++) {
        int list = operand ? operand - 1 : traits->result;
        char *base = traits->argument == FOREACH_DEVICE_SCALAR && operand == inputs
                         ? ATEN_ARGUMENT(launch, FOREACH_FIRST_NUMBER, char *)
                         : ENTRY(lists, 0, char *, list * traits->layout.tensors + tensor);
        if (!base || (uintptr_t)base & (uintptr_t)(dtype_bytes[traits->type] - 1))
            return false;
        piece->base[operand] = base;
    }
    return true;
}

/* Finds the elements that the blocks from `*block` on cover in this tensor, and moves past those
 * blocks. They take the chunks in order. Only the first tensor can begin in an earlier launch, and
 * only the last can go on in a later one. */
static bool read_range(const ForeachLayout *layout, const Launch *launch, int tensor, int *block,
                       ForeachPiece *piece) {
    const char *lists = launch->arguments[FOREACH_LISTS];
    int blocks = (int)launch->grid.x;
    int64_t first = ENTRY(lists, layout->block_chunk, int32_t, *block);
    int64_t end = first;
    for (; *block < blocks && tensor_of_block(layout, lists, *block) == tensor; ++*block, end++)
        if (ENTRY(lists, layout->block_chunk, int32_t, *block) != end)
            return false;
    piece->elements = ENTRY(lists, layout->elements, int64_t, tensor);
    if (piece->elements < 1 || piece->elements > (int64_t)INT32_MAX * CHUNK_ELEMENTS)
        return false;
    int64_t chunks = ceil_div(piece->elements, CHUNK_ELEMENTS);
    piece->first = first * CHUNK_ELEMENTS;
    piece->end = MIN(end * CHUNK_ELEMENTS, piece->elements);
    return first >= 0 && end > first && (first == 0 || tensor == 0) &&
           (end == chunks || (end < chunks && *block == blocks));
}

Decline foreach_list(const AtenTraits *any, const Launch *launch, ForeachStep *step) {
    const ForeachTraits *traits = &any->foreach;
    dim3 grid = launch->grid;
    dim3 threads = launch->block;
    if (grid.x < 1 || grid.x > traits->layout.blocks || grid.y != 1 || grid.z != 1 ||
        threads.x != THREADS || threads.y != 1 || threads.z != 1)
        return DECLINE_UNKNOWN_LAYOUT;
    step->operands = function_info[traits->function].inputs + 1;
    step->broadcast = traits->broadcast;
    step->variant = 0;
    step->count = 0;
    for (int block = 0; block < (int)grid.x; step->count++) {
        int tensor = step->count;
        ForeachPiece *piece = &step->piece[tensor];
        if (tensor == traits->layout.tensors ||
            !read_range(&traits->layout, launch, tensor, &block, piece) ||
            !read_addresses(traits, launch, tensor, piece))
            return DECLINE_UNKNOWN_LAYOUT;
        float number = number_of(traits, launch, tensor);
        if (!make_formula(traits, number, &piece->formula))
            return DECLINE_OPERANDS;
        step->variant |= kind_of_number(traits, number);
    }
    return DECLINE_NONE;
}
