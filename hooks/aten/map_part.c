/* Cuts a map's launch down to some of its elements. A shadow check of an in-place call needs this
 * when scratch cannot hold the whole output. */
#include "hooks/aten/family.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

/* A thread finds its element from its index alone. So a smaller count runs the front of the output,
 * and moving the pointers along the outermost axis as well runs any other part. */
bool aten_run_part(const AtenKernel *kernel, const Launch *launch, const Op *op,
                   const ElementRange *part) {
    if (kernel->family->decode_step != strided_elementwise_step &&
        kernel->family->decode_step != unrolled_elementwise_step)
        return false;
    const MapTraits *traits = &kernel->traits.map;
    const MapOp *map = &op->map;
    _Alignas(16) char copy[ATEN_MAP_MAX_ARGUMENT_BYTES];
    memcpy(copy, launch->arguments[traits->pointers.argument], traits->pointers.argument_bytes);
    char *data[MAP_MAX_OPERANDS];
    memcpy(data, copy + traits->pointers.offset, traits->functor.operands * sizeof *data);
    int64_t outermost = part->first;
    for (int axis = 1; axis < map->rank; axis++)
        outermost /= map->axis[axis].size;
    for (int i = 0; i < traits->functor.operands; i++)
        data[i] += outermost * map->axis[0].stride[i] * dtype_bytes[map->type[i]];
    memcpy(copy + traits->pointers.offset, data, traits->functor.operands * sizeof *data);

    int32_t count = (int32_t)part->count;
    void *arguments[SIGNATURE_MAX_PARAMETERS];
    memcpy(arguments, launch->arguments, traits->pointers.argument_count * sizeof *arguments);
    arguments[0] = &count;
    arguments[traits->pointers.argument] = copy;
    Launch shorter = *launch;
    shorter.arguments = arguments;
    shorter.grid.x = (unsigned)ceil_div(count, (int64_t)ATEN_MAP_THREADS * traits->thread_elements);
    return launch_as_given(&shorter);
}
