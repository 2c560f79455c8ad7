#include "hooks/aten/map.h"

#include "hooks/aten/family.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

Decline aten_map_recognise(const char *mangled, TorchBuild build, MapTraits *traits) {
    Decline decline = functor_recognise(mangled, build, &traits->functor);
    if (decline || !traits->casts)
        return decline;
    /* A kernel that casts converts to and from the functor's type, which a float must then hold. */
    bool is_held = function_computes_with(traits->functor.compute) && !traits->functor.row->result;
    return is_held ? DECLINE_NONE : DECLINE_TYPES;
}

static const char *addresses_of(const MapTraits *traits, const Launch *launch) {
    return (const char *)launch->arguments[traits->pointers.argument] + traits->pointers.offset;
}

Decline aten_map_start_step(const MapTraits *traits, const Launch *launch, Step *step) {
    int32_t count = ATEN_ARGUMENT(launch, 0, int32_t);
    if (count < 1 || launch->block.x != ATEN_MAP_THREADS ||
        launch->grid.x != ceil_div(count, (int64_t)ATEN_MAP_THREADS * traits->thread_elements) ||
        launch->block.y != 1 || launch->block.z != 1 || launch->grid.y != 1 || launch->grid.z != 1)
        return DECLINE_UNKNOWN_LAYOUT;
    memset(step, 0, offsetof(Step, axis[1]));
    step->elements = count;
    step->rank = 1;
    step->axis[0].size = (uint32_t)count;
    const char *addresses = addresses_of(traits, launch);
    for (int operand = 0; operand < traits->functor.operands; operand++) {
        memcpy(&step->base[operand], addresses + operand * sizeof(char *), sizeof(char *));
        step->axis[0].stride[operand] = 1;
    }
    return DECLINE_NONE;
}

void aten_map_pointers(const MapTraits *traits, const Launch *launch, VendorPointers *pointers) {
    const void *output;
    memcpy(&output, addresses_of(traits, launch), sizeof output);
    aten_add_output(pointers, output, ATEN_ARGUMENT(launch, 0, int32_t));
}
