/* Makes altered copies of a map's launch, for shadow checks and for probation. */
#include "hooks/aten/family.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

enum {
    SIDE = 32, /* A rehearsal has this many rows and columns. */
    WIDEST_ELEMENT_BYTES = 8
};

_Static_assert(2 * SIDE * SIDE * WIDEST_ELEMENT_BYTES <= ATEN_REHEARSAL_OPERAND_BYTES,
               "any stride of a rehearsal may be taken for any other");

/* Returns the copy's addresses. */
static char **copy_launch(const MapTraits *traits, const Launch *launch, int32_t count,
                          AlteredLaunch *copy) {
    const PointerPlace *place = &traits->pointers;
    copy->count = count;
    memcpy(copy->closure, launch->arguments[place->argument], place->argument_bytes);
    memcpy(copy->arguments, launch->arguments, place->argument_count * sizeof *copy->arguments);
    copy->arguments[0] = &copy->count;
    copy->arguments[place->argument] = copy->closure;
    copy->launch = *launch;
    copy->launch.arguments = copy->arguments;
    copy->launch.grid.x =
        (unsigned)ceil_div(count, (int64_t)ATEN_MAP_THREADS * traits->thread_elements);
    return copy->closure + place->offset / sizeof *copy->closure;
}

static bool is_strided_or_unrolled(const AtenKernel *kernel) {
    return kernel->family->decode_step == strided_elementwise_step ||
           kernel->family->decode_step == unrolled_elementwise_step;
}

/* A thread finds its element from its index alone. So a smaller count runs the front of the output,
 * and moving the pointers along the outermost axis as well runs any other part. */
bool aten_run_part(const AtenKernel *kernel, const Launch *launch, const Op *op,
                   const ElementRange *part) {
    if (!is_strided_or_unrolled(kernel))
        return false;
    const MapOp *map = &op->map;
    AlteredLaunch shorter;
    char **data = copy_launch(&kernel->traits.map, launch, (int32_t)part->count, &shorter);
    int64_t outermost = part->first;
    for (int axis = 1; axis < map->rank; axis++)
        outermost /= map->axis[axis].size;
    for (int i = 0; i < kernel->traits.map.functor.operands; i++)
        data[i] += outermost * map->axis[0].stride[i] * dtype_bytes[map->type[i]];
    return launch_as_given(&shorter.launch);
}

bool aten_takes_mask(const AtenKernel *kernel, const Step *step) {
    bool has_mask = false;
    for (int operand = 1; operand < step->operands; operand++)
        has_mask |= step->type[operand] == DTYPE_BOOL;
    return has_mask && (is_strided_or_unrolled(kernel) ||
                        kernel->family->decode_step == vectorized_elementwise_step);
}

/* No size or stride of the job's is left, so even a misread kernel stays inside the operands. A
 * mask has one value for each row, which tries its strides too. */
static void lay_out_square(const Step *step, size_t bytes_before_addresses, void *closure) {
    memset(closure, 0, bytes_before_addresses);
    AtenSizes sizes = {2, {divider_make(SIDE), divider_make(SIDE)}};
    uint32_t strides[2 * FUNCTION_MAX_OPERANDS];
    for (int operand = 0; operand < step->operands; operand++) {
        bool is_mask = operand && step->type[operand] == DTYPE_BOOL;
        uint32_t bytes = (uint32_t)dtype_bytes[step->type[operand]];
        strides[operand] = is_mask ? 0 : bytes;
        strides[step->operands + operand] = is_mask ? bytes : SIDE * bytes;
    }
    memcpy(closure, &sizes, sizeof sizes);
    memcpy((char *)closure + sizeof sizes, strides, 2 * (size_t)step->operands * sizeof *strides);
}

void aten_make_rehearsal(const AtenKernel *kernel, const Launch *launch, const Step *step,
                         char *operands, AlteredLaunch *rehearsal) {
    const MapTraits *traits = &kernel->traits.map;
    char **data = copy_launch(traits, launch, SIDE * SIDE, rehearsal);
    for (int i = 0; i < traits->functor.operands; i++)
        data[i] = operands + (size_t)i * ATEN_REHEARSAL_OPERAND_BYTES;
    if (kernel->family->decode_step == strided_elementwise_step)
        lay_out_square(step, traits->pointers.offset, rehearsal->closure);
}
