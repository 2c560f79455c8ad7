#include "rules/op/concat.h"

_Static_assert(sizeof(ConcatOp) <= sizeof(MapOp), "every call zeroes an Op, so it must not grow");

void concat_make_piece(const ConcatOp *concat, const ConcatArguments *addresses, int index,
                       MapOp *map, MapArguments *arguments) {
    static const DType by_size[] = {DTYPE_U8, DTYPE_I16, DTYPE_I32, DTYPE_I64, DTYPE_C128};
    const ConcatPiece *piece = &concat->piece[index];
    map->function = FUNCTION_COPY;
    map->is_piece = true;
    map->compute = by_size[__builtin_ctz((unsigned)concat->element_bytes)];
    map->type[0] = map->type[1] = map->compute;
    map->rank = concat->rank;
    for (int axis = 0; axis < concat->rank; axis++)
        map->axis[axis] = (MapAxis){concat_piece_size(concat, index, axis),
                                    {concat->stride[axis], piece->stride[axis]}};
    int64_t offset = piece->start * concat->stride[concat->axis] * concat->element_bytes;
    *arguments = (MapArguments){.base = {addresses->output + offset, addresses->input[index]}};
    map_set_addresses(map, arguments->base);
}

/* The type only stands for a size, until a neighbour in the window gives the step its own. */
static bool piece_as_step(const ConcatOp *concat, const ConcatArguments *addresses, int index,
                          Step *step) {
    MapOp map = {0};
    MapArguments arguments;
    concat_make_piece(concat, addresses, index, &map, &arguments);
    DType type = concat->element_bytes == 2 ? DTYPE_BF16 : DTYPE_F32;
    *step = (Step){{FUNCTION_COPY, type}, .operands = 2,
                   .type = {type, type},  .base = {arguments.base[0], arguments.base[1]},
                   .elements = 1,         .rank = map.rank};
    for (int axis = 0; axis < map.rank; axis++) {
        const MapAxis *from = &map.axis[axis];
        step->axis[axis] = (StepAxis){(uint32_t)from->size,
                                      {(uint32_t)from->stride[0], (uint32_t)from->stride[1]}};
        if (__builtin_mul_overflow(step->elements, from->size, &step->elements))
            return false;
    }
    return concat->piece[index].extent == concat->piece->extent;
}

bool concat_as_steps(const ConcatOp *concat, const ConcatArguments *addresses, Steps *steps) {
    if (concat->piece_count < 1 || concat->piece_count > LAUNCH_MAX_STEPS ||
        (concat->element_bytes != 2 && concat->element_bytes != 4))
        return false;
    for (; steps->count < concat->piece_count; steps->count++)
        if (!piece_as_step(concat, addresses, steps->count, &steps->step[steps->count]))
            return false;
    return true;
}
