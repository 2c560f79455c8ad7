/* Gives the ReduceOp its cache key, and its line for `shunt explain`, such as these:
 *
 *   reduce shape=65536x256 dim=0 dtype=bf16                 x.sum(dim)
 *   reduce shape=48x300x12 dims=2,0,1 dim=-1 dtype=f32      x.permute(dims).sum(dim)
 *   reduce fn=mean shape=900x70 strides=72x1 offset=4 dim=0 dtype=f16 out=2 out_dtype=f32
 *
 * What is left out is contiguous, of type dtype, and aligned. */
#include "rules/op/fields_view.h"
#include "rules/op/op.h"

static const char *const function_names[REDUCE_FUNCTION_COUNT] = {"sum", "mean", "affine"};

size_t reduce_op_key_bytes(const Op *op) {
    return offsetof(Op, reduce.axis) + (size_t)op->reduce.rank * sizeof(ReduceAxis);
}

int64_t reduce_op_bytes_moved(const Op *op) {
    Layout source;
    Layout result;
    reduce_views(&op->reduce, &source, &result);
    for (int axis = 0; axis < source.rank; axis++)
        if (!source.stride[axis])
            source.size[axis] = 1;
    int64_t bytes = layout_elements(&source) * source.element_bytes +
                    layout_elements(&result) * result.element_bytes;
    return op->reduce.function == REDUCE_AFFINE ? 2 * bytes : bytes;
}

/* Makes a view of the result without its reduced axes. */
static void kept_view(const ReduceOp *reduce, Layout *kept) {
    *kept = (Layout){.element_bytes = dtype_bytes[reduce->result_type]};
    for (const ReduceAxis *axis = reduce->axis; axis < reduce->axis + reduce->rank; axis++) {
        kept->size[kept->rank] = axis->size;
        kept->stride[kept->rank] = axis->result_stride;
        kept->rank += axis->result_stride != 0;
    }
}

void reduce_op_print(const Op *op, TextBuffer *line) {
    const ReduceOp *reduce = &op->reduce;
    Layout source;
    Layout result;
    reduce_views(reduce, &source, &result);
    kept_view(reduce, &result);
    if (reduce->function != REDUCE_SUM)
        text_append(line, " fn=%s", function_names[reduce->function]);
    fields_print_numbers(line, "shape", source.size, source.rank);
    fields_print_strides(line, "strides", &source);
    for (int axis = 0, count = 0; axis < reduce->rank; axis++)
        if (!reduce->axis[axis].result_stride)
            text_append(line, "%s%d", count++ ? "," : " dim=", axis);
    text_append(line, " dtype=%s", dtype_names[reduce->source_type]);
    if (reduce->source_misalignment)
        text_append(line, " offset=%d", reduce->source_misalignment);
    fields_print_strides(line, "out", &result);
    if (reduce->result_type != reduce->source_type)
        text_append(line, " out_dtype=%s", dtype_names[reduce->result_type]);
    if (reduce->result_misalignment)
        text_append(line, " out_offset=%d", reduce->result_misalignment);
    fields_print_scratch(line, reduce->scratch_bytes);
    if (reduce->order.lanes)
        fields_print_numbers(line, "order", (int64_t[]){reduce->order.lanes, reduce->order.blocks},
                             2);
    if (reduce->accumulates)
        text_append(line, " accumulate=1");
    if (reduce->overlaps)
        text_append(line, " overlap=1");
}

/* Reads a list such as "0,2" or "-1" as a set of axes. */
static bool parse_reduced(Fields *fields, int rank, uint32_t *reduced) {
    Text list;
    if (!fields_text(fields, "dim", &list))
        return false;
    for (Text piece; text_next(&list, ",", &piece);) {
        size_t minus = piece.start[0] == '-';
        int64_t axis = -1;
        if (text_to_count((Text){piece.start + minus, piece.length - minus}, &axis) && minus)
            axis = rank - axis;
        if (axis < 0 || axis >= rank || *reduced >> axis & 1)
            return fields_fail(fields, "dim= must name different axes from %d to %d", -rank,
                               rank - 1);
        *reduced |= 1U << axis;
    }
    return *reduced || fields_fail(fields, "dim= names no axis");
}

static bool parse_result_strides(Fields *fields, ReduceOp *reduce) {
    Layout kept;
    kept_view(reduce, &kept);
    if (!fields_strides(fields, "out", &kept))
        return false;
    const int64_t *stride = kept.stride;
    for (ReduceAxis *axis = reduce->axis; axis < reduce->axis + reduce->rank; axis++)
        if (axis->result_stride && !(axis->result_stride = *stride++))
            return fields_fail(fields, "out= needs strides of 1 or more");
    return true;
}

static bool parse_order(Fields *fields, ReduceOrder *order) {
    int64_t numbers[2];
    int count;
    if (!fields_has(fields, "order"))
        return true;
    if (!fields_numbers(fields, "order", COUNT_OF(numbers), numbers, &count))
        return false;
    return (count == 2 && reduce_set_order(numbers[0], numbers[1], order)) ||
           fields_fail(fields, "order= must be LANESxBLOCKS: a power of two up to %d, and 1 to %d",
                       REDUCE_MAX_ORDER_LANES, REDUCE_MAX_ORDER_BLOCKS);
}

bool reduce_op_parse(Fields *fields, Op *op) {
    ReduceOp *reduce = &op->reduce;
    DType type;
    Layout source;
    uint32_t reduced = 0;
    if (!fields_view(fields, &type, &source) || !fields_strides(fields, "strides", &source) ||
        !parse_reduced(fields, source.rank, &reduced))
        return false;
    reduce->source_type = reduce->result_type = (uint8_t)type;
    reduce_set_source(reduce, &source, reduced);
    return fields_choice(fields, "fn", function_names, REDUCE_FUNCTION_COUNT, &reduce->function) &&
           fields_choice(fields, "out_dtype", dtype_names, DTYPE_COUNT, &reduce->result_type) &&
           fields_flag(fields, "accumulate", &reduce->accumulates) &&
           fields_flag(fields, "overlap", &reduce->overlaps) &&
           fields_misalignment(fields, "offset", &reduce->source_misalignment) &&
           fields_misalignment(fields, "out_offset", &reduce->result_misalignment) &&
           fields_scratch(fields, &reduce->scratch_bytes) && parse_order(fields, &reduce->order) &&
           parse_result_strides(fields, reduce);
}
