#include "rules/op/fields_view.h"

#include "rules/op/reduce.h"
#include <string.h>

static bool parse_per_axis(Fields *fields, const char *name, int rank, int64_t *values) {
    int count;
    return fields_numbers(fields, name, LAYOUT_MAX_RANK, values, &count) &&
           (count == rank || fields_fail(fields, "%s= needs %d numbers, as in shape=", name, rank));
}

/* Applies dims=, if it is there, to the dense view that shape= gave. */
static bool parse_dims(Fields *fields, Layout *view) {
    int64_t dims[LAYOUT_MAX_RANK];
    int order[LAYOUT_MAX_RANK];
    bool seen[LAYOUT_MAX_RANK] = {false};
    if (!fields_has(fields, "dims"))
        return true;
    if (!parse_per_axis(fields, "dims", view->rank, dims))
        return false;
    for (int i = 0; i < view->rank; i++) {
        if (dims[i] >= view->rank || seen[dims[i]])
            return fields_fail(fields, "dims= must name each axis from 0 to %d once",
                               view->rank - 1);
        seen[dims[i]] = true;
        order[i] = (int)dims[i];
    }
    layout_permute(view, order);
    return true;
}

bool fields_dense_view(Fields *fields, DType *type, Layout *view) {
    int64_t shape[LAYOUT_MAX_RANK];
    int rank;
    return fields_numbers(fields, "shape", LAYOUT_MAX_RANK, shape, &rank) &&
           fields_dtype(fields, "dtype", type) &&
           (layout_dense(rank, shape, dtype_bytes[*type], view) ||
            fields_fail(fields, "shape= needs sizes of 1 or more, and under 2^56 bytes in all"));
}

bool fields_view(Fields *fields, DType *type, Layout *view) {
    return fields_dense_view(fields, type, view) && parse_dims(fields, view);
}

bool fields_strides(Fields *fields, const char *name, Layout *view) {
    if (fields_has(fields, name) && !parse_per_axis(fields, name, view->rank, view->stride))
        return false;
    return layout_is_valid(view) || fields_fail(fields, "%s= must span under 2^56 bytes", name);
}

bool fields_misalignment(Fields *fields, const char *name, uint8_t *misalignment) {
    int64_t bytes = 0;
    if (fields_has(fields, name) && !fields_number(fields, name, 0, 15, &bytes))
        return false;
    *misalignment = (uint8_t)bytes;
    return true;
}

void fields_print_strides(TextBuffer *line, const char *name, const Layout *view) {
    Layout dense;
    if (!layout_dense(view->rank, view->size, view->element_bytes, &dense) ||
        memcmp(view->stride, dense.stride, (size_t)view->rank * sizeof *view->stride) != 0)
        fields_print_numbers(line, name, view->stride, view->rank);
}

bool fields_scratch(Fields *fields, int64_t *bytes) {
    *bytes = REDUCE_DEFAULT_SCRATCH;
    return !fields_has(fields, "scratch") || fields_number(fields, "scratch", 0, INT64_MAX, bytes);
}

void fields_print_scratch(TextBuffer *line, int64_t bytes) {
    if (bytes != REDUCE_DEFAULT_SCRATCH)
        fields_print_numbers(line, "scratch", &bytes, 1);
}
