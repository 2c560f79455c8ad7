/* Gives the IndexOp its cache key, and its line for `shunt explain`, such as this:
 *
 *   index fn=gather shape=1000000x16 dtype=f32 rows=200000
 *
 * Unless the line says otherwise, the last axis is a dense row, and the one before it is indexed.
 */
#include "rules/op/fields_view.h"
#include "rules/op/op.h"

#include <inttypes.h>

static const char *const function_names[INDEX_FUNCTION_COUNT] = {
    "gather", "bag_sum", "bag_mean", "add", "add_sorted", "sum_partials"};
static const char *const order_names[SEGMENT_ORDER_COUNT] = {"in_turn", "by_warp", "rounding"};

size_t index_op_key_bytes(const Op *op) {
    return offsetof(Op, index) + sizeof op->index;
}

/* Each element of the list is read or written once, and so is its partner in the table. */
int64_t index_op_bytes_moved(const Op *op) {
    const IndexOp *index = &op->index;
    int64_t elements = 1, indices = 1;
    for (const IndexAxis *axis = index->axis; axis < index->axis + index->rank; axis++) {
        elements *= axis->size;
        indices *= axis->index ? axis->size : 1;
    }
    int64_t partners = index_is_bag(index) ? index->terms * index->axis[1].size : elements;
    return (elements + partners) * dtype_bytes[index->type] +
           (index_is_bag(index) ? 2 * index->terms : indices) * dtype_bytes[index->index_type];
}

void index_op_print(const Op *op, TextBuffer *line) {
    const IndexOp *index = &op->index;
    int64_t table[INDEX_AXES], indices[INDEX_AXES];
    Layout list;
    index_list_view(index, &list);
    for (int axis = 0; axis < index->rank; axis++) {
        table[axis] = index->axis[axis].table;
        indices[axis] = index->axis[axis].index;
    }
    text_append(line, " fn=%s", function_names[index->function]);
    fields_print_numbers(line, "shape", list.size, list.rank);
    text_append(line, " dtype=%s rows=%" PRId64 " row_stride=%" PRId64, dtype_names[index->type],
                index->rows, index->row_stride);
    fields_print_strides(line, "list", &list);
    fields_print_numbers(line, "table", table, index->rank);
    fields_print_numbers(line, "index", indices, index->rank);
    if (index->index_type != DTYPE_I64)
        text_append(line, " index_dtype=%s", dtype_names[index->index_type]);
    if (index->terms)
        text_append(line, " terms=%" PRId64, index->terms);
    if (index->order)
        text_append(line, " order=%s", order_names[index->order]);
    if (index->misalignment)
        text_append(line, " offset=%d", index->misalignment);
    text_append(line, "%s%s%s", index->wraps ? " wraps=1" : "",
                index->by_blocks ? " by_blocks=1" : "", index->overlaps ? " overlap=1" : "");
}

static bool parse_count(Fields *fields, const char *name, int64_t *value) {
    return !fields_has(fields, name) || fields_number(fields, name, 0, INT32_MAX, value);
}

static bool parse_axes(Fields *fields, Layout *list, IndexOp *index) {
    int last = list->rank - 1;
    Layout table = *list, indices = *list;
    for (int axis = 0; axis <= last; axis++) {
        table.stride[axis] = last && axis == last;
        indices.stride[axis] = axis == (last ? last - 1 : 0);
    }
    index->row_stride = last ? list->size[last] : 1;
    if (!fields_strides(fields, "list", list) || !fields_strides(fields, "table", &table) ||
        !fields_strides(fields, "index", &indices))
        return false;
    for (index->rank = 0; index->rank <= last; index->rank++)
        index->axis[index->rank] =
            (IndexAxis){list->size[index->rank], list->stride[index->rank],
                        table.stride[index->rank], indices.stride[index->rank]};
    return true;
}

bool index_op_parse(Fields *fields, Op *op) {
    IndexOp *index = &op->index;
    DType type;
    Layout list;
    if (!fields_dense_view(fields, &type, &list))
        return false;
    if (list.rank > INDEX_AXES)
        return fields_fail(fields, "an index op has at most %d axes", INDEX_AXES);
    index->type = (uint8_t)type;
    index->index_type = DTYPE_I64;
    return parse_axes(fields, &list, index) &&
           fields_choice(fields, "fn", function_names, INDEX_FUNCTION_COUNT, &index->function) &&
           fields_choice(fields, "index_dtype", dtype_names, DTYPE_COUNT, &index->index_type) &&
           fields_choice(fields, "order", order_names, SEGMENT_ORDER_COUNT, &index->order) &&
           parse_count(fields, "rows", &index->rows) &&
           parse_count(fields, "row_stride", &index->row_stride) &&
           parse_count(fields, "terms", &index->terms) &&
           fields_flag(fields, "wraps", &index->wraps) &&
           fields_flag(fields, "by_blocks", &index->by_blocks) &&
           fields_flag(fields, "overlap", &index->overlaps) &&
           fields_misalignment(fields, "offset", &index->misalignment);
}
