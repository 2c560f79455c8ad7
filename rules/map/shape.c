#include "rules/map/shape.h"

#include "rules/tensor/arithmetic.h"

/* Kernels index with signed 32-bit byte offsets, and look a few vectors past either end. */
static const int64_t max_span_bytes = INT32_MAX - 4 * MAP_VECTOR_BYTES;

static bool is_plain_copy(const MapOp *map) {
    return map->function == FUNCTION_COPY && map->type[0] == map->type[1] &&
           map->type[0] == map->compute;
}

static bool has_kernels(Function function) {
#define IS(id) function == FUNCTION_##id ||
    return MAP_UNARY_FUNCTIONS(IS) MAP_BINARY_FUNCTIONS(IS) function == FUNCTION_COPY ||
           function == FUNCTION_WHERE;
#undef IS
}

static bool all_types_are(const MapOp *map, bool (*test)(DType)) {
    bool all = test(map->compute);
    for (int operand = 0; operand < map_operands(map); operand++)
        all &= test(map->type[operand]);
    return all;
}

bool map_needs_interpreter(const MapOp *map) {
    if (map->function == FUNCTION_WHERE)
        return map->type[1] != DTYPE_BOOL || map->type[0] != map->compute ||
               map->type[2] != map->compute || map->type[3] != map->compute;
    return !has_kernels(map->function) ||
           !(is_plain_copy(map) || all_types_are(map, dtype_is_arithmetic));
}

static bool types_are_covered(const MapOp *map) {
    for (int operand = 0; operand < map_operands(map); operand++)
        if (map->misalignment[operand] % dtype_bytes[map->type[operand]])
            return false;
    return !map_needs_interpreter(map) || all_types_are(map, function_computes_with);
}

static int contiguous_axis(const Layout *view) {
    int axis = view->rank - 1;
    while (axis >= 0 && view->stride[axis] != 1)
        axis--;
    return axis;
}

void map_ordered_views(const MapOp *map, Layout *view) {
    int operands = map_operands(map);
    int order[LAYOUT_MAX_RANK];
    for (int operand = 0; operand < operands; operand++)
        map_view(map, operand, &view[operand]);
    layout_physical_order(&view[0], order);
    for (int operand = 0; operand < operands; operand++)
        layout_permute(&view[operand], order);
    layout_merge(view, operands);
    for (Layout *each = view; each < view + operands; each++)
        if (each->rank == 0)
            each->size[each->rank++] = each->stride[0] = 1;
}

/* If each row of a copy fits in one vector, the row can be treated as one wider element. What is
 * left may then be a plain transpose. */
static void widen_elements(MapShape *shape) {
    int64_t length = shape->view[0].size[shape->inner];
    int64_t bytes = length * shape->view[0].element_bytes;
    if (shape->inner == 0 || MAP_VECTOR_BYTES % bytes)
        return;
    MapShape wide = *shape;
    wide.inner--;
    for (int operand = 0; operand < shape->operands; operand++) {
        Layout *view = &wide.view[operand];
        if (view->stride[shape->inner] != 1 || !map_is_aligned(shape, operand, shape->inner, bytes))
            return;
        view->rank--;
        view->element_bytes = (int)bytes;
        for (int axis = 0; axis < view->rank; axis++)
            view->stride[axis] /= length;
        if (contiguous_axis(view) < 0)
            return;
    }
    *shape = wide;
}

static Decline find_staged(MapShape *shape) {
    if (shape->view[0].stride[shape->inner] != 1)
        return DECLINE_NO_INNER_AXIS;
    for (int operand = 1; operand < shape->operands; operand++) {
        if (shape->view[operand].stride[shape->inner] <= 1)
            continue;
        if (shape->staged)
            return DECLINE_MANY_ORDERS;
        shape->staged = operand;
        shape->staged_axis = contiguous_axis(&shape->view[operand]);
        if (shape->staged_axis < 0)
            return DECLINE_NO_INNER_AXIS;
    }
    return DECLINE_NONE;
}

typedef enum {
    FUNCTOR_COPY,
    FUNCTOR_WHERE,
    FUNCTOR_UNARY,
    FUNCTOR_BINARY,
    FUNCTOR_COUNT
} Functor;

#define KERNELS(name)                                                                              \
    {                                                                                              \
        KERNEL_permute_rows_##name, KERNEL_permute_ragged_##name, KERNEL_permute_short_##name,     \
            KERNEL_permute_tile_##name                                                             \
    }
/* Rows of elements that each fill a vector are always aligned, so they need only two kernels. */
#define WHOLE_KERNELS(name)                                                                        \
    { KERNEL_permute_rows_##name, KERNEL_COUNT, KERNEL_COUNT, KERNEL_permute_tile_##name }

/* The second index is the size in bytes of the op's widest element. */
static const MapKernels kernels[FUNCTOR_COUNT][MAP_VECTOR_BYTES + 1] = {
    [FUNCTOR_COPY] = {[1] = KERNELS(copy1),
                      [2] = KERNELS(copy2),
                      [4] = KERNELS(copy4),
                      [8] = KERNELS(copy8),
                      [16] = WHOLE_KERNELS(copy16)},
    [FUNCTOR_WHERE] = {[1] = KERNELS(where1),
                       [2] = KERNELS(where2),
                       [4] = KERNELS(where4),
                       [8] = KERNELS(where8),
                       [16] = WHOLE_KERNELS(where16)},
    [FUNCTOR_UNARY] = {[2] = KERNELS(unary2), [4] = KERNELS(unary4)},
    [FUNCTOR_BINARY] = {[2] = KERNELS(binary2), [4] = KERNELS(binary4)},
};

static Functor functor_of(const MapOp *map) {
    if (is_plain_copy(map))
        return FUNCTOR_COPY;
    if (map->function == FUNCTION_WHERE)
        return FUNCTOR_WHERE;
    return map_operands(map) == 2 ? FUNCTOR_UNARY : FUNCTOR_BINARY;
}

static void choose_kernels(const MapOp *map, MapShape *shape) {
    int widest = 1;
    for (int operand = 0; operand < shape->operands; operand++) {
        const Layout *view = &shape->view[operand];
        widest = MAX(widest, view->element_bytes);
        shape->math.operand[operand] = (MapOperand){
            .type = map->type[operand],
            .bytes = (uint32_t)view->element_bytes,
            .inner_stride = map_stride_bytes(shape, operand, shape->inner),
            .span = (uint32_t)layout_span_bytes(view),
        };
    }
    /* A cast must round only once, when it stores, so it computes in float. */
    if (map->function == FUNCTION_COPY && !is_plain_copy(map) && map->compute == map->type[0])
        shape->math.compute = DTYPE_F32;
    shape->width = MAP_VECTOR_BYTES / widest;
    shape->kernels = kernels[functor_of(map)][widest];
}

Decline map_covers(const Op *op) {
    const MapOp *map = &op->map;
    if (map->dynamic)
        return DECLINE_DYNAMIC;
    if (!types_are_covered(map))
        return DECLINE_TYPES;
    Layout view;
    for (int operand = 0; operand < map_operands(map); operand++) {
        map_view(map, operand, &view);
        if (layout_span_bytes(&view) > max_span_bytes)
            return DECLINE_TOO_LARGE;
    }
    map_view(map, 0, &view);
    return map->overlap == OVERLAP_PARTIAL || !layout_is_injective(&view) ? DECLINE_OVERLAP
                                                                          : DECLINE_NONE;
}

Decline map_worth_planning(const Op *op) {
    bool small = !op->map.is_piece && map_bytes_moved(&op->map) < op->device->min_bytes;
    return small ? DECLINE_TOO_SMALL : DECLINE_NONE;
}

Decline map_shape(const Op *op, MapShape *shape) {
    const MapOp *map = &op->map;
    *shape = (MapShape){.operands = map_operands(map), .math = {map->function, map->compute}};
    map_ordered_views(map, shape->view);
    shape->inner = shape->view[0].rank - 1;
    if (is_plain_copy(map) && map->compute != DTYPE_BOOL)
        widen_elements(shape);
    choose_kernels(map, shape);
    return find_staged(shape);
}

bool map_is_aligned(const MapShape *shape, int operand, int axis, int64_t bytes) {
    for (int other = 0; other <= shape->inner; other++)
        if (other != axis && map_stride_bytes(shape, operand, other) % bytes)
            return false;
    return shape->view[operand].offset % bytes == 0;
}

/* Both ends of a misaligned row are stored element by element, and each such store writes only part
 * of a 32-byte sector, whereas the vendor's warp writes the row at once. The pieces of a cat or
 * roll are launched one by one, so pieces that share a cache line each fetch it again. The
 * vendor's cat and roll take their time by the element, so few wide elements cannot repay that. */
bool map_rows_are_too_short(const Op *op, const MapShape *shape) {
    const MapLimits *limits = &op->device->map;
    const Layout *output = &shape->view[0];
    int64_t length = output->size[shape->inner];
    if (shape->inner == 0 || output->stride[shape->inner - 1] == length)
        return false;
    bool clipped =
        length % shape->width ||
        !map_is_aligned(shape, 0, shape->inner, (int64_t)shape->width * output->element_bytes);
    int64_t row_bytes = length * MAP_VECTOR_BYTES / shape->width;
    if (clipped && row_bytes < limits->clipped_row_bytes)
        return true;
    return op->map.is_piece && (row_bytes < limits->piece_row_bytes ||
                                (clipped && length < limits->clipped_piece_elements));
}

uint32_t map_stride_bytes(const MapShape *shape, int operand, int axis) {
    const Layout *view = &shape->view[operand];
    return (uint32_t)(view->stride[axis] * view->element_bytes);
}

int64_t map_outer_axes(const MapShape *shape, int skipped, MapAxes *axes) {
    int64_t product = 1;
    for (int axis = shape->inner - 1; axis >= 0; axis--) {
        if (axis == skipped)
            continue;
        MapKernelAxis *outer = &axes->axis[axes->count++];
        outer->size = divider_make((uint32_t)shape->view[0].size[axis]);
        for (int operand = 0; operand < shape->operands; operand++)
            outer->stride[operand] = map_stride_bytes(shape, operand, axis);
        product *= outer->size.divisor;
    }
    return product;
}
