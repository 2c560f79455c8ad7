/* Decodes transpose_copy_tiled_kernel of PyTorch's Copy.cu, which makes large copies whose source
 * and destination are contiguous along different axes. PyTorch 2.15 has it for one matrix, and 2.16
 * for a batch of them:
 *
 *   2.15  <Word, packing, access, tile, tall>(from, to, width, height, from_pitch, to_pitch)
 *   2.16  <Word, batched, packing, access, tile>(from, to, TransposeCopyArgs)
 *
 * It moves words, each of which holds `packing` elements, and it does not know their type. */
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

enum {
    SOURCE,
    DESTINATION,
    SHAPE
};

enum {
    MOST_GRID_ROWS = 65535,
    BLOCK_COLUMNS = 32,
    BLOCK_ROWS = 8
};

/* The source has `height` rows of `width`, and the destination the reverse. Multiplied by the
 * packing, all four numbers count elements. */
typedef struct {
    int64_t width, height, source_pitch, destination_pitch;
} Matrix;

/* This is TransposeCopyArgs. */
typedef struct {
    Matrix matrix;
    uint32_t matrices;
    _Alignas(8) AtenSizes sizes;
    struct {
        int64_t destination, source;
    } stride[ATEN_MAX_DIMS];
} Batch;

_Static_assert(sizeof(Batch) == 744, "this is the size of PyTorch's parameter");

static const struct {
    const char *word, *numbers;
    TransposeTraits traits;
} kernels[] = {
    {"j", "Li1ELi1ELi32E", {DTYPE_F32, .packing = 1, .access = 1, .tile = 32}},
    {"j", "Li1ELi4ELi64E", {DTYPE_F32, .packing = 1, .access = 4, .tile = 64}},
    {"t", "Li1ELi1ELi32E", {DTYPE_BF16, .packing = 1, .access = 1, .tile = 32}},
    {"j", "Li2ELi4ELi32E", {DTYPE_BF16, .packing = 2, .access = 4, .tile = 32}},
};

static bool skip_flag(const char **name, bool *flag) {
    *flag = aten_name_skip(name, "Lb1E");
    return *flag || aten_name_skip(name, "Lb0E");
}

Decline transpose_copy_recognise(const KernelSignature *signature, AtenTraits *any) {
    const char *arguments = aten_name_after(signature->name, "27transpose_copy_tiled_kernelI");
    if (!arguments)
        return DECLINE_NO_RULE;
    any->is_fast_alone = true;
    TransposeTraits *traits = &any->transpose;
    for (int i = 0; i < COUNT_OF(kernels); i++) {
        const char *rest = arguments;
        *traits = kernels[i].traits;
        if (!aten_name_skip(&rest, kernels[i].word))
            continue;
        traits->takes_batch = skip_flag(&rest, &traits->is_tall);
        if (!aten_name_skip(&rest, kernels[i].numbers))
            continue;
        if (traits->takes_batch && !strcmp(rest, "EEvPKT_PS3_NS1_17TransposeCopyArgsE"))
            return aten_check_parameters(signature, (size_t[]){8, 8, sizeof(Batch), 0});
        if (!traits->takes_batch && skip_flag(&rest, &traits->is_tall) &&
            !strcmp(rest, "EEvPKT_PS3_llll"))
            return aten_check_parameters(signature, (size_t[]){8, 8, 8, 8, 8, 8, 0});
        return DECLINE_NO_RULE;
    }
    /* Chains hold no elements of 1 or 8 bytes, other than bools, which never come here. */
    return DECLINE_TYPES;
}

/* `lone` gives room for a matrix that comes without a batch. */
static const Batch *read_batch(const TransposeTraits *traits, const Launch *launch, Batch *lone) {
    if (traits->takes_batch)
        return launch->arguments[SHAPE];
    lone->matrix = (Matrix){
        ATEN_ARGUMENT(launch, SHAPE, int64_t), ATEN_ARGUMENT(launch, SHAPE + 1, int64_t),
        ATEN_ARGUMENT(launch, SHAPE + 2, int64_t), ATEN_ARGUMENT(launch, SHAPE + 3, int64_t)};
    lone->matrices = 1;
    lone->sizes.dims = 0;
    return lone;
}

/* The grid has a row for each row of tiles. Where that would be too many, 2.15's kernel loops, and
 * 2.16's goes on along the grid's third axis. */
static bool covers_all_tiles(const TransposeTraits *traits, const Batch *batch,
                             const Launch *launch) {
    int64_t rows = ceil_div(batch->matrix.height, traits->tile) * batch->matrices;
    int64_t layers = traits->takes_batch ? ceil_div(rows, MOST_GRID_ROWS) : 1;
    return (traits->is_tall || (!batch->sizes.dims && rows <= MOST_GRID_ROWS)) &&
           launch->grid.x == ceil_div(batch->matrix.width, traits->tile) &&
           launch->grid.y == MIN(rows, MOST_GRID_ROWS) && launch->grid.z == layers &&
           launch->block.x == (unsigned)(BLOCK_COLUMNS / traits->access) &&
           launch->block.y == (unsigned)(BLOCK_ROWS * traits->access) && launch->block.z == 1;
}

/* Puts an axis in its place by its stride in the destination. Returns false if the step cannot
 * count that far. `reach` has each operand's last element so far. */
static bool add_axis(Step *step, int64_t size, const int64_t stride[2], int64_t reach[2]) {
    if (step->rank == LAYOUT_MAX_RANK ||
        __builtin_mul_overflow(step->elements, size, &step->elements))
        return false;
    for (int operand = 0; operand < 2; operand++) {
        reach[operand] += (size - 1) * stride[operand];
        if (stride[operand] > INT32_MAX || reach[operand] >= INT32_MAX)
            return false;
    }
    int place = step->rank++;
    for (; place > 0 && step->axis[place - 1].stride[0] <= stride[0]; place--)
        step->axis[place] = step->axis[place - 1];
    step->axis[place] = (StepAxis){(uint32_t)size, {(uint32_t)stride[0], (uint32_t)stride[1]}};
    return true;
}

static bool is_count(int64_t value, int64_t least) {
    return value >= least && value <= INT32_MAX;
}

Decline transpose_copy_step(const AtenTraits *any, const Launch *launch, Step *step) {
    const TransposeTraits *traits = &any->transpose;
    Batch lone;
    const Batch *batch = read_batch(traits, launch, &lone);
    const Matrix *matrix = &batch->matrix;
    if (!is_count(matrix->width, 1) || !is_count(matrix->height, 1) ||
        !is_count(matrix->source_pitch, matrix->width) ||
        !is_count(matrix->destination_pitch, matrix->height) ||
        !aten_sizes_are_consistent(&batch->sizes, batch->matrices) ||
        !covers_all_tiles(traits, batch, launch))
        return DECLINE_UNKNOWN_LAYOUT;

    memset(step, 0, offsetof(Step, axis));
    step->formula = (Formula){FUNCTION_COPY, traits->type};
    step->operands = 2;
    step->type[0] = step->type[1] = traits->type;
    step->base[0] = ATEN_ARGUMENT(launch, DESTINATION, char *);
    step->base[1] = ATEN_ARGUMENT(launch, SOURCE, char *);
    step->elements = 1;
    int64_t packing = traits->packing, reach[2] = {0};
    bool fits = add_axis(step, matrix->height * packing,
                         (int64_t[]){1, matrix->source_pitch * packing}, reach) &&
                add_axis(step, matrix->width * packing,
                         (int64_t[]){matrix->destination_pitch * packing, 1}, reach);
    for (int dim = 0; fits && dim < batch->sizes.dims; dim++) {
        int64_t to = batch->stride[dim].destination, from = batch->stride[dim].source;
        fits = is_count(to, 0) && is_count(from, 0) &&
               add_axis(step, batch->sizes.size[dim].divisor,
                        (int64_t[]){to * packing, from * packing}, reach);
    }
    return fits ? DECLINE_NONE : DECLINE_TOO_LARGE;
}

void transpose_copy_pointers(const AtenTraits *any, const Launch *launch,
                             VendorPointers *pointers) {
    const TransposeTraits *traits = &any->transpose;
    Batch lone;
    const Batch *batch = read_batch(traits, launch, &lone);
    int64_t squares = batch->matrix.width * batch->matrix.height * batch->matrices;
    aten_add_output(pointers, ATEN_ARGUMENT(launch, DESTINATION, void *),
                    squares * traits->packing * traits->packing);
}
