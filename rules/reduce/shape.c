#include "rules/reduce/shape.h"

#include "rules/tensor/arithmetic.h"

#include <string.h>

int64_t axes_elements(const AxisList *axes) {
    int64_t elements = 1;
    for (int i = 0; i < axes->count; i++)
        elements *= axes->axis[i].size;
    return elements;
}

int64_t result_count(const ReduceShape *shape) {
    return axes_elements(&shape->slabs) * shape->columns.size;
}

int64_t row_vectors(const ReduceShape *shape) {
    return ceil_div(shape->fold * shape->columns.size, shape->width);
}

int vector_bytes(const ReduceShape *shape) {
    return shape->width * shape->element_bytes;
}

/* The axes must come by rising source stride. */
static void axes_append(AxisList *axes, ReduceAxis next) {
    if (next.size == 1)
        return;
    ReduceAxis *last = &axes->axis[MAX(axes->count - 1, 0)];
    if (axes->count && next.source_stride == last->size * last->source_stride &&
        next.result_stride == last->size * last->result_stride)
        last->size *= next.size;
    else
        axes->axis[axes->count++] = next;
}

static ReduceAxis axes_take(AxisList *axes, int index) {
    ReduceAxis taken = axes->axis[index];
    axes->count--;
    memmove(&axes->axis[index], &axes->axis[index + 1],
            (size_t)(axes->count - index) * sizeof taken);
    return taken;
}

/* Returns the index of the axis with this source stride, or -1. */
static int axes_find(const AxisList *axes, int64_t stride) {
    int index = axes->count - 1;
    while (index >= 0 && axes->axis[index].source_stride != stride)
        index--;
    return index;
}

static bool types_are_covered(const ReduceOp *reduce) {
    return dtype_is_arithmetic(reduce->source_type) &&
           (reduce->result_type == reduce->source_type || reduce->result_type == DTYPE_F32) &&
           reduce->source_misalignment % dtype_bytes[reduce->source_type] == 0 &&
           reduce->result_misalignment % dtype_bytes[reduce->result_type] == 0;
}

static Decline find_columns(const ReduceOp *reduce, ReduceShape *shape) {
    int columns = axes_find(&shape->slabs, 1);
    shape->columns = columns < 0 ? (ReduceAxis){1, 1, 1} : axes_take(&shape->slabs, columns);
    if (!shape->reduced.count)
        return DECLINE_NO_RULE;
    if (columns < 0 && axes_find(&shape->reduced, 1) < 0)
        return DECLINE_NO_INNER_AXIS;
    /* The kernels are not made for a sum over the contiguous axis alone, which the vendor's kernel
     * already runs at the memory limit. */
    if (columns < 0 && shape->reduced.count == 1)
        return DECLINE_VENDOR_IS_FAST;
    if (reduce->function == REDUCE_AFFINE && (shape->slabs.count || shape->reduced.count > 1))
        return DECLINE_NO_RULE;
    return DECLINE_NONE;
}

Decline reduce_covers(const Op *op) {
    const ReduceOp *reduce = &op->reduce;
    Layout source;
    Layout result;
    reduce_views(reduce, &source, &result);
    if (!types_are_covered(reduce))
        return DECLINE_TYPES;
    return reduce->overlaps || !layout_is_injective(&result) ? DECLINE_OVERLAP : DECLINE_NONE;
}

Decline reduce_shape(const Op *op, ReduceShape *shape) {
    const ReduceOp *reduce = &op->reduce;
    Layout source;
    Layout result;
    reduce_views(reduce, &source, &result);
    *shape = (ReduceShape){.element_bytes = source.element_bytes};
    int order[LAYOUT_MAX_RANK];
    layout_physical_order(&source, order);
    for (int i = reduce->rank - 1; i >= 0; i--) {
        ReduceAxis axis = reduce->axis[order[i]];
        axes_append(axis.result_stride ? &shape->slabs : &shape->reduced, axis);
    }
    Decline decline = find_columns(reduce, shape);
    if (decline)
        return decline;
    /* The kernels count results, vectors and rows in 31 bits, and may count up to a block past the
     * end. */
    bool fits = shape->slabs.count <= REDUCE_AXES && shape->reduced.count <= REDUCE_AXES + 1 &&
                layout_elements(&source) <= (int64_t)1 << 33 &&
                layout_elements(&result) <= 1 << 30 && axes_elements(&shape->reduced) <= 1 << 30;
    return fits ? DECLINE_NONE : DECLINE_TOO_LARGE;
}

/* Returns how many rows to load as one: the fewest that make an aligned row of `run_bytes`, or else
 * the most that are aligned, or 0 if no number is. It never leaves a thread fewer rows than it can
 * load at once. */
static int64_t choose_fold(const ReduceShape *shape, int64_t adjacent_rows, int64_t run_bytes,
                           int64_t most_elements) {
    int64_t columns = shape->columns.size;
    int64_t rows = axes_elements(&shape->reduced);
    int64_t best = 0;
    for (int64_t fold = 1; fold == 1 || fold * columns <= most_elements; fold++) {
        if (adjacent_rows % fold || fold * columns % shape->width)
            continue;
        if (fold > 1 && rows / fold < REDUCE_DEPTH)
            break;
        best = fold;
        if (fold * columns * shape->element_bytes >= run_bytes)
            break;
    }
    return best;
}

static bool axes_are_aligned(const AxisList *axes, int width) {
    for (int i = 0; i < axes->count; i++)
        if (axes->axis[i].source_stride % width)
            return false;
    return true;
}

/* Chooses the summed axis that a block's lanes divide among them. The longest keeps most lanes
 * busy. But if rows are narrow, neighbouring lanes must read neighbouring rows, or most of each
 * cache line is wasted. */
static int choose_rows(const ReduceShape *shape, int adjacent, int64_t run_bytes) {
    if (adjacent >= 0 && 4 * shape->fold * shape->columns.size * shape->element_bytes <= run_bytes)
        return adjacent;
    int longest = 0;
    for (int i = 1; i < shape->planes.count; i++)
        if (shape->planes.axis[i].size > shape->planes.axis[longest].size)
            longest = i;
    return longest;
}

/* With a `fold` of 0, the least that makes a long enough row is taken. */
static bool vectorise(const Op *op, int width, int64_t most_elements, int64_t fold,
                      ReduceShape *shape) {
    int64_t run_bytes = op->device->reduce.fold_bytes;
    shape->width = width;
    shape->fold = 1;
    shape->planes = shape->reduced;
    int adjacent = axes_find(&shape->planes, shape->columns.size);
    if (adjacent >= 0) {
        ReduceAxis *axis = &shape->planes.axis[adjacent];
        shape->fold = fold ? fold : choose_fold(shape, axis->size, run_bytes, most_elements);
        if (!shape->fold)
            return false;
        axis->size /= shape->fold;
        axis->source_stride *= shape->fold;
        if (axis->size == 1 && shape->planes.count > 1) {
            axes_take(&shape->planes, adjacent);
            adjacent = -1;
        }
    }
    bool aligned = op->reduce.source_misalignment % (width * shape->element_bytes) == 0 &&
                   axes_are_aligned(&shape->planes, width) &&
                   axes_are_aligned(&shape->slabs, width);
    shape->rows = axes_take(&shape->planes, choose_rows(shape, adjacent, run_bytes));
    return aligned;
}

bool reduce_shape_vectorise(const Op *op, int width, int64_t most_elements, ReduceShape *shape) {
    return vectorise(op, width, most_elements, 0, shape);
}

bool reduce_shape_fold(const Op *op, int width, int64_t fold, ReduceShape *shape) {
    const ReduceAxis *rows = shape->reduced.axis;
    return shape->reduced.count == 1 && rows->source_stride == shape->columns.size &&
           rows->size % fold == 0 && fold * shape->columns.size % width == 0 &&
           vectorise(op, width, 0, fold, shape);
}
