#include "hooks/aten/pieces.h"

bool pieces_are_worth_launches(const Pieces *pieces, const Device *device) {
    int64_t moved = 0;
    for (const Piece *piece = pieces->piece; piece < pieces->piece + pieces->count; piece++) {
        int64_t bytes = 2 * (int64_t)pieces->element_bytes;
        for (int axis = 0; axis < pieces->rank; axis++)
            bytes *= piece->size[axis];
        moved += bytes;
    }
    int scale = pieces->vendor_is_vectorised ? device->permute.vector_piece_scale
                                             : device->permute.piece_scale;
    return moved > 0 && moved / pieces->count / scale >= device->min_bytes;
}

void pieces_make_copy(const Pieces *pieces, int index, const Device *device, Op *op,
                      PermuteArguments *arguments) {
    static const DType by_size[] = {DTYPE_U8, DTYPE_I16, DTYPE_I32, DTYPE_I64, DTYPE_C128};
    const Piece *piece = &pieces->piece[index];
    op_init(op, OP_MAP, device);
    MapOp *map = &op->map;
    map->function = MAP_COPY;
    map->is_piece = true;
    map->compute = by_size[__builtin_ctz((unsigned)pieces->element_bytes)];
    map->type[0] = map->type[1] = map->compute;
    map->rank = pieces->rank;
    for (int axis = 0; axis < pieces->rank; axis++)
        map->axis[axis] =
            (MapAxis){piece->size[axis], {piece->stride[0][axis], piece->stride[1][axis]}};
    *arguments = (PermuteArguments){.base = {piece->base[0], piece->base[1]}};
    map_set_addresses(map, arguments->base);
}
