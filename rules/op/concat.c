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
