/* Gives the MapOp its cache key, and its line for `shunt explain`, such as these:
 *
 *   permute shape=48x300x12 dims=2,0,1 dtype=f32        x.permute(dims).contiguous()
 *   permute fn=add shape=8x64 dtype=f32 a=64x1 b=0x1 b_dtype=bf16
 *
 * In the second form each operand (out, a, b, c) may give its strides, its type and its offset from
 * a 16-byte boundary. What is left out is contiguous, of type dtype, and aligned. With dynamic=1
 * the size of the source's contiguous axis is only an example; shape=48x300x? says the same. */
#include "rules/op/fields_view.h"
#include "rules/op/op.h"

#include <string.h>

static const char *const scalar_names[SCALAR_SIDE_COUNT] = {"none", "left", "right"};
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
    return operand ? function_input_type(map->function, map->compute, operand - 1)
                   : function_result_type(map->function, map->compute);
}

static void print_operand(const MapOp *map, int operand, TextBuffer *line) {
    Layout view;
    map_view(map, operand, &view);
    fields_print_strides(line, operand_fields[operand].strides, &view);
    if (map->type[operand] != usual_type(map, operand))
        text_append(line, " %s=%s", operand_fields[operand].type, dtype_names[map->type[operand]]);
    if (map->misalignment[operand])
        text_append(line, " %s=%d", operand_fields[operand].offset, map->misalignment[operand]);
}

void map_op_print(const Op *op, TextBuffer *line) {
    const MapOp *map = &op->map;
    Layout output;
    map_view(map, 0, &output);
    const FunctionInfo *function = &function_info[map->function];
    text_append(line, " fn=%s", function->name);
    if (function->side != SCALAR_SIDE_NONE)
        text_append(line, " scalar=%s", scalar_names[function->side]);
    fields_print_numbers(line, "shape", output.size, output.rank);
    text_append(line, " dtype=%s", dtype_names[map->compute]);
    for (int operand = 0; operand < map_operands(map); operand++)
        print_operand(map, operand, line);
    if (map->is_piece)
        text_append(line, " piece=1");
    if (map->overlap != OVERLAP_NONE)
        text_append(line, " overlap=%s", overlap_names[map->overlap]);
    if (map->dynamic)
        text_append(line, " dynamic=1");
}

static bool parse_operand(Fields *fields, MapOp *map, int operand, Layout *view) {
    map->type[operand] = (uint8_t)usual_type(map, operand);
    if (!fields_choice(fields, operand_fields[operand].type, dtype_names, DTYPE_COUNT,
                       &map->type[operand]))
        return false;
    view->element_bytes = dtype_bytes[map->type[operand]];
    return fields_misalignment(fields, operand_fields[operand].offset,
                               &map->misalignment[operand]) &&
           fields_strides(fields, operand_fields[operand].strides, view);
}

/* Finds the function that has this one's name and this side. */
static bool find_side(uint8_t *function, int side) {
    for (int other = 0; other < FUNCTION_COUNT; other++)
        if (function_info[other].side == side &&
            !strcmp(function_info[other].name, function_info[*function].name)) {
            *function = (uint8_t)other;
            return true;
        }
    return false;
}

/* The field `fn` chooses among the names, and `scalar` among the sides that the name has. */
static bool parse_function(Fields *fields, uint8_t *function) {
    const char *words[FUNCTION_COUNT];
    uint8_t choices[FUNCTION_COUNT];
    int count = 0;
    for (int other = 0; other < FUNCTION_COUNT; other++)
        if (text_find(text_of(function_info[other].name), words, count) < 0) {
            words[count] = function_info[other].name;
            choices[count++] = (uint8_t)other;
        }
    uint8_t chosen = 0;
    if (!fields_choice(fields, "fn", words, count, &chosen))
        return false;
    *function = choices[chosen];
    count = 0;
    for (int side = 0; side < SCALAR_SIDE_COUNT; side++)
        if (find_side(function, side)) {
            words[count] = scalar_names[side];
            choices[count++] = *function;
        }
    chosen = 0;
    bool parsed = fields_choice(fields, "scalar", words, count, &chosen);
    *function = choices[chosen];
    return parsed;
}

/* Turns a last size of "?" into an example. The field then points into `example`. */
static bool parse_unknown_size(Fields *fields, MapOp *map, TextBuffer example) {
    Text shape = {0};
    if (!fields_text(fields, "shape", &shape))
        return false;
    if (shape.start[shape.length - 1] != '?')
        return true;
    text_append(&example, "%.*s2", (int)shape.length - 1, shape.start);
    fields_replace(fields, "shape", text_of(example.data));
    map->dynamic = true;
    return true;
}

bool map_op_parse(Fields *fields, Op *op) {
    MapOp *map = &op->map;
    DType type;
    Layout permuted;
    char shape[OP_LINE_BYTES];
    if (!parse_unknown_size(fields, map, TEXT_BUFFER(shape)) ||
        !fields_view(fields, &type, &permuted) || !parse_function(fields, &map->function) ||
        !fields_choice(fields, "overlap", overlap_names, COUNT_OF(overlap_names), &map->overlap) ||
        !fields_flag(fields, "dynamic", &map->dynamic) ||
        !fields_flag(fields, "piece", &map->is_piece))
        return false;
    map->compute = (uint8_t)type;

    Layout views[MAP_MAX_OPERANDS];
    int last = map_operands(map) - 1;
    for (int operand = 0; operand <= last; operand++) {
        views[operand] = permuted;
        if (operand < last)
            layout_dense(permuted.rank, permuted.size, permuted.element_bytes, &views[operand]);
        if (!parse_operand(fields, map, operand, &views[operand]))
            return false;
    }
    map_set_views(map, views);
    return true;
}
