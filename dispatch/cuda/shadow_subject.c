/* What a shadow check compares, for each kind of op that runs on Shunt's own kernels. */
#include "dispatch/cuda/backend.h"

static void describe_map(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    const MapOp *map = &op->map;
    Layout *output = &subject->output.layout;
    map_view(map, 0, output);
    output->offset = (int64_t)(uintptr_t)call->map.base[0];
    subject->output.type = map->type[0];
    subject->in_place = map->overlap != OVERLAP_NONE;
    subject->granule = layout_elements(output) / output->size[0];
}

static void (*const describers[OP_KIND_COUNT])(const CudaCall *, const Op *, ShadowSubject *) = {
    [OP_MAP] = describe_map,
};

Checked cuda_check(const Substitute *substitute) {
    const CudaCall *call = substitute->call;
    const Op *op = substitute->op;
    if (!describers[op->kind])
        return (Checked){.failure = substitute_run(substitute)};
    ShadowSubject subject = {0};
    describers[op->kind](call, op, &subject);
    return cuda_shadow_check(&call->queue, &subject, &call->vendor, substitute);
}
