#include "rules/op/map.h"

#include "rules/tensor/arithmetic.h"

int map_operands(const MapOp *map) {
    return 1 + function_info[map->function].inputs;
}

void map_view(const MapOp *map, int operand, Layout *view) {
    view->rank = map->rank;
    view->element_bytes = dtype_bytes[map->type[operand]];
    view->offset = map->misalignment[operand];
    for (int axis = 0; axis < map->rank; axis++) {
        view->size[axis] = map->axis[axis].size;
        view->stride[axis] = map->axis[axis].stride[operand];
    }
}

void map_set_views(MapOp *map, const Layout *views) {
    map->rank = views->rank;
    for (int axis = 0; axis < map->rank; axis++) {
        map->axis[axis] = (MapAxis){.size = views->size[axis]};
        for (int operand = 0; operand < map_operands(map); operand++)
            map->axis[axis].stride[operand] = views[operand].stride[axis];
    }
}

void map_set_addresses(MapOp *map, char *const *address) {
    Layout output;
    Layout input;
    map->overlap = OVERLAP_NONE;
    for (int operand = 0; operand < map_operands(map); operand++) {
        Layout *view = operand ? &input : &output;
        map_view(map, operand, view);
        view->offset = (int64_t)(uintptr_t)address[operand];
        map->misalignment[operand] = (uint8_t)((uintptr_t)address[operand] % MAP_VECTOR_BYTES);
        Overlap overlap = operand ? layout_overlap(&output, &input) : OVERLAP_NONE;
        map->overlap = (uint8_t)MAX((Overlap)map->overlap, overlap);
    }
}

int64_t map_bytes_moved(const MapOp *map) {
    int64_t total = 0;
    for (int operand = 0; operand < map_operands(map); operand++) {
        int64_t bytes = dtype_bytes[map->type[operand]];
        for (int axis = 0; axis < map->rank; axis++)
            if (map->axis[axis].stride[operand])
                bytes *= map->axis[axis].size;
        total += bytes;
    }
    return total;
}
