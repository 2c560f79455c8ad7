/* A MapOp as an Op: its key and its line.
 *
 *   permute shape=48x300x12 dims=2,0,1 dtype=f32        x.permute(dims).contiguous()
 *   permute fn=add shape=8x64 dtype=f32 a=64x1 b=0x1 b_dtype=bf16
 *
 * In the second form each operand (out, a, b, c) may give its strides, its type and its offset from
 * a 16-byte boundary. What is left out is contiguous, of type dtype, and aligned. */
#include "rules/op.h"

#include <string.h>

static const char *const function_names[MAP_FUNCTION_COUNT] = {"copy", "neg", "add",
                                                               "mul",  "div", "where"};
static const char *const scalar_names[MAP_SCALAR_COUNT] = {"none", "left", "right"};
static const char *const overlap_names[] = {"none", "in_place", "partial"};

static const struct {
    const char *strides, *type, *offset;
} operand_fields[MAP_MAX_OPERANDS] = {{"out", "out_dtype", "out_offset"},
                                      {"a", "a_dtype", "a_offset"},
                                      {"b", "b_dtype", "b_offset"},
                                      {"c", "c_dtype", "c_offset"}};

size_t map_op_key_bytes(const Op *op) {
    return offsetof(Op, map.axis) + (size_t)op->map.rank * sizeof(MapAxis);
}

int64_t map_op_bytes_moved(const Op *op) {
    return map_bytes_moved(&op->map);
}

static DType usual_type(const MapOp *map, int operand) {
    return map->function == MAP_WHERE && operand == 1 ? DTYPE_BOOL : (DType)map->compute;
}

static void print_operand(const MapOp *map, int operand, TextBuffer *line) {
    Layout view;
    Layout dense;
    map_view(map, operand, &view);
    if (!layout_dense(view.rank, view.size, view.element_bytes, &dense) ||
        memcmp(view.stride, dense.stride, (size_t)view.rank * sizeof *view.stride) != 0)
        fields_print_numbers(line, operand_fields[operand].strides, view.stride, view.rank);
    if (map->type[operand] != usual_type(map, operand))
        text_append(line, " %s=%s", operand_fields[operand].type, dtype_names[map->type[operand]]);
    if (map->misalignment[operand])
        text_append(line, " %s=%d", operand_fields[operand].offset, map->misalignment[operand]);
}

void map_op_print(const Op *op, TextBuffer *line) {
    const MapOp *map = &op->map;
    Layout output;
    map_view(map, 0, &output);
    text_append(line, " fn=%s", function_names[map->function]);
    if (map->scalar != MAP_SCALAR_NONE)
        text_append(line, " scalar=%s", scalar_names[map->scalar]);
    fields_print_numbers(line, "shape", output.size, output.rank);
    text_append(line, " dtype=%s", dtype_names[map->compute]);
    for (int operand = 0; operand < map_operands(map); operand++)
        print_operand(map, operand, line);
    if (map->overlap != OVERLAP_NONE)
        text_append(line, " overlap=%s", overlap_names[map->overlap]);
}

static bool parse_choice(Fields *fields, const char *name, const char *const *words, int count,
                         uint8_t *choice) {
    int index = *choice;
    if (fields_has(fields, name) && !fields_word(fields, name, words, count, &index))
        return false;
    *choice = (uint8_t)index;
    return true;
}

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

static bool parse_operand(Fields *fields, MapOp *map, int operand, Layout *view) {
    const char *strides = operand_fields[operand].strides;
    const char *offset_name = operand_fields[operand].offset;
    int64_t offset = 0;
    map->type[operand] = (uint8_t)usual_type(map, operand);
    if (!parse_choice(fields, operand_fields[operand].type, dtype_names, DTYPE_COUNT,
                      &map->type[operand]) ||
        (fields_has(fields, offset_name) &&
         !fields_number(fields, offset_name, 0, PERMUTE_VECTOR_BYTES - 1, &offset)) ||
        (fields_has(fields, strides) && !parse_per_axis(fields, strides, view->rank, view->stride)))
        return false;
    map->misalignment[operand] = (uint8_t)offset;
    view->element_bytes = dtype_bytes[map->type[operand]];
    return layout_is_valid(view) || fields_fail(fields, "%s= must span under 2^56 bytes", strides);
}

bool map_op_parse(Fields *fields, Op *op) {
    MapOp *map = &op->map;
    int64_t shape[LAYOUT_MAX_RANK];
    int rank;
    DType type;
    if (!fields_numbers(fields, "shape", LAYOUT_MAX_RANK, shape, &rank) ||
        !fields_dtype(fields, "dtype", &type) ||
        !parse_choice(fields, "fn", function_names, MAP_FUNCTION_COUNT, &map->function) ||
        !parse_choice(fields, "overlap", overlap_names, COUNT_OF(overlap_names), &map->overlap) ||
        (map_operands(map) == 3 &&
         !parse_choice(fields, "scalar", scalar_names, MAP_SCALAR_COUNT, &map->scalar)))
        return false;
    map->compute = (uint8_t)type;

    Layout permuted;
    if (!layout_dense(rank, shape, dtype_bytes[type], &permuted))
        return fields_fail(fields, "shape= needs sizes of 1 or more, and under 2^56 bytes in all");
    if (!parse_dims(fields, &permuted))
        return false;
    Layout views[MAP_MAX_OPERANDS];
    int last = map_operands(map) - 1;
    for (int operand = 0; operand <= last; operand++) {
        views[operand] = permuted;
        if (operand < last)
            layout_dense(rank, permuted.size, permuted.element_bytes, &views[operand]);
        if (!parse_operand(fields, map, operand, &views[operand]))
            return false;
    }
    map_set_views(map, views);
    return true;
}
