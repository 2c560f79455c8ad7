#include "rules/op/index.h"

bool index_add_axis(IndexOp *index, IndexAxis axis) {
    if (axis.size == 1)
        return true;
    if (index->rank) {
        const IndexAxis *last = &index->axis[index->rank - 1];
        if (last->list == axis.list * axis.size && last->table == axis.table * axis.size &&
            last->index == axis.index * axis.size)
            axis.size *= index->axis[--index->rank].size;
    }
    if (index->rank == INDEX_AXES)
        return false;
    index->axis[index->rank++] = axis;
    return true;
}

void index_list_view(const IndexOp *index, Layout *view) {
    *view = (Layout){index->rank, dtype_bytes[index->type]};
    for (int axis = 0; axis < index->rank; axis++) {
        view->size[axis] = index->axis[axis].size;
        view->stride[axis] = index->axis[axis].list;
    }
}

int64_t index_table_span(const IndexOp *index) {
    int64_t span = 1 + (index->rows ? index->rows - 1 : 0) * index->row_stride;
    for (int axis = 0; axis < index->rank; axis++)
        span += (index->axis[axis].size - 1) * index->axis[axis].table;
    return span;
}

static bool ranges_meet(const char *a, int64_t a_bytes, const char *b, int64_t b_bytes) {
    return (uintptr_t)a - (uintptr_t)b < (uintptr_t)b_bytes ||
           (uintptr_t)b - (uintptr_t)a < (uintptr_t)a_bytes;
}

/* Bags and segments always get fresh tensors from the vendor. */
void index_set_addresses(IndexOp *index, const IndexArguments *arguments) {
    Layout list;
    index_list_view(index, &list);
    int64_t list_bytes = layout_span_bytes(&list), index_span = 1;
    int64_t table_bytes = index_table_span(index) * list.element_bytes;
    for (int axis = 0; axis < index->rank; axis++)
        index_span += (index->axis[axis].size - 1) * index->axis[axis].index;
    bool writes_list = index->function == INDEX_GATHER;
    index->misalignment =
        (uint8_t)(((uintptr_t)arguments->list | (uintptr_t)arguments->table) % 16);
    index->overlaps = (writes_list || index->function == INDEX_ADD) &&
                      (ranges_meet(arguments->list, list_bytes, arguments->table, table_bytes) ||
                       ranges_meet(writes_list ? arguments->list : arguments->table,
                                   writes_list ? list_bytes : table_bytes, arguments->index,
                                   index_span * dtype_bytes[index->index_type]) ||
                       (writes_list && !layout_is_injective(&list)));
}
