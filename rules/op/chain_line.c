/* Gives the ChainOp its cache key, and its line for `shunt explain`. This one computes
 * tanh(a + b) * 2 from a bf16 matrix and an f32 row, and stores the last two results:
 *
 *   chain shape=8x64 dtype=f32 steps=add:a:b,tanh:1,mul.bf16:2:s stores=2,3 a_dtype=bf16 b=0x1
 *
 * A step is a function and its arguments: the inputs a to h, the results of earlier steps by their
 * numbers, and s for a scalar in the place of a tensor. The function's name may be followed by its
 * compute type, if that is not dtype, and then by another type for its result. Without stores=, the
 * last result is the one output. Each input, and each output from out1 on, may give its strides and
 * its offset from a 16-byte boundary, and an input its type. launches= is there if some launches
 * have several steps. order= has a sum's vector, lanes and sets, and neighbours=1 its kind of tree.
 */
#include "rules/op/fields_view.h"
#include "rules/op/op.h"
#include "rules/op/row_order.h"
#include "rules/tensor/arithmetic.h"

#define NAMES(name)                                                                                \
    { name, name "_dtype", name "_offset" }
static const struct {
    const char *strides, *type, *offset;
} operand_fields[CHAIN_MAX_OPERANDS] = {NAMES("a"),    NAMES("b"),    NAMES("c"),    NAMES("d"),
                                        NAMES("e"),    NAMES("f"),    NAMES("g"),    NAMES("h"),
                                        NAMES("out1"), NAMES("out2"), NAMES("out3"), NAMES("out4"),
                                        NAMES("out5"), NAMES("out6"), NAMES("out7"), NAMES("out8")};

size_t chain_op_key_bytes(const Op *op) {
    return offsetof(Op, chain.axis) + (size_t)op->chain.rank * sizeof(ChainAxis);
}

int64_t chain_op_bytes_moved(const Op *op) {
    return chain_bytes_moved(&op->chain);
}

static int number_of(int value) {
    return value - CHAIN_FIRST_RESULT + 1;
}

static void print_step(const ChainInstruction *instruction, DType usual, TextBuffer *line) {
    const FunctionInfo *info = &function_info[instruction->function];
    bool converts =
        instruction->type != function_result_type(instruction->function, instruction->compute);
    text_append(line, "%s", info->name);
    if (converts || instruction->compute != usual)
        text_append(line, ".%s", dtype_names[instruction->compute]);
    if (converts)
        text_append(line, ".%s", dtype_names[instruction->type]);
    if (info->side == SCALAR_SIDE_LEFT)
        text_append(line, ":s");
    for (int i = 0; i < info->inputs; i++) {
        if (instruction->input[i] < CHAIN_FIRST_RESULT)
            text_append(line, ":%s", operand_fields[instruction->input[i]].strides);
        else
            text_append(line, ":%d", number_of(instruction->input[i]));
    }
    if (info->side == SCALAR_SIDE_RIGHT)
        text_append(line, ":s");
}

static void print_operand(const ChainOp *chain, int place, DType usual, TextBuffer *line) {
    const ChainOperand *operand = &chain->operand[place];
    Layout view;
    chain_view(chain, place, &view);
    for (int axis = 0; axis < view.rank; axis++)
        view.size[axis] = chain->axis[axis].size;
    fields_print_strides(line, operand_fields[place].strides, &view);
    if (place < CHAIN_FIRST_OUTPUT && operand->type != usual)
        text_append(line, " %s=%s", operand_fields[place].type, dtype_names[operand->type]);
    if (operand->misalignment)
        text_append(line, " %s=%d", operand_fields[place].offset, operand->misalignment);
}

void chain_op_print(const Op *op, TextBuffer *line) {
    const ChainOp *chain = &op->chain;
    DType usual = chain->instruction[chain->instructions / 2].compute;
    int64_t shape[CHAIN_MAX_RANK];
    for (int axis = 0; axis < chain->rank; axis++)
        shape[axis] = chain->axis[axis].size;
    fields_print_numbers(line, "shape", shape, chain->rank);
    if (chain->tensors)
        text_append(line, " tensors=%u", chain->tensors);
    text_append(line, " dtype=%s", dtype_names[usual]);
    for (int i = 0; i < chain->instructions; i++) {
        text_append(line, i ? "," : " steps=");
        print_step(&chain->instruction[i], usual, line);
    }
    for (int i = 0; i < chain->outputs; i++)
        text_append(line, "%s%d", i ? "," : " stores=", number_of(chain->stored[i]));
    if (chain->followers)
        text_append(line, " launches=%d", chain_launches(chain));
    const RowOrder *order = &chain->order;
    if (order->vector || order->lanes || order->sets)
        text_append(line, " order=%dx%dx%d", 1 << order->vector, 1 << order->lanes,
                    1 << order->sets);
    if (order->joins_neighbours)
        text_append(line, " neighbours=1");
    if (chain->column_order.lanes)
        text_append(line, " column_order=%ux%u", chain->column_order.lanes,
                    chain->column_order.blocks);
    if (!chain->tensors)
        fields_print_scratch(line, chain->scratch_bytes);
    CHAIN_FOR_OPERANDS (operand, chain)
        print_operand(chain, operand, usual, line);
}

/* Returns the value that the text names, or -1. */
static int parse_value(Text text, ChainOp *chain) {
    int64_t number;
    if (text_to_count(text, &number))
        return number >= 1 && number <= chain->instructions ? CHAIN_FIRST_RESULT + (int)number - 1
                                                            : -1;
    for (int input = 0; input < CHAIN_MAX_INPUTS; input++) {
        if (text_equals(text, operand_fields[input].strides)) {
            chain->inputs = (uint8_t)MAX(chain->inputs, input + 1);
            return input;
        }
    }
    return -1;
}

static bool parse_function(Fields *fields, Text name, ScalarSide side, int inputs,
                           ChainInstruction *instruction) {
    bool named = false;
    for (int function = 0; function < STEP_FUNCTION_COUNT; function++) {
        const FunctionInfo *info = &function_info[function];
        if (!text_equals(name, info->name))
            continue;
        named = true;
        instruction->function = (uint8_t)function;
        if (info->side == side && info->inputs == inputs)
            return true;
    }
    return fields_fail(fields,
                       named ? "\"%.*s\" in steps= does not take these arguments"
                             : "\"%.*s\" in steps= is not a function",
                       TEXT_ARGS(name));
}

/* Reads the next of the types after a function's name. If none is left, `type` keeps its value. */
static bool parse_next_type(Fields *fields, Text *rest, uint8_t *type) {
    Text name;
    if (!text_next(rest, ".", &name))
        return true;
    int found = text_find(name, dtype_names, DTYPE_COUNT);
    *type = (uint8_t)found;
    return found >= 0 || fields_fail(fields, "\"%.*s\" in steps= is not a type", TEXT_ARGS(name));
}

static bool parse_step(Fields *fields, Text step, DType usual, ChainOp *chain) {
    ChainInstruction *instruction = &chain->instruction[chain->instructions];
    Text head = {""};
    Text name = {""};
    text_next(&step, ":", &head);
    text_next(&head, ".", &name);
    ScalarSide side = SCALAR_SIDE_NONE;
    int inputs = 0;
    for (Text argument; text_next(&step, ":", &argument);) {
        if (side == SCALAR_SIDE_NONE && text_equals(argument, "s")) {
            side = inputs ? SCALAR_SIDE_RIGHT : SCALAR_SIDE_LEFT;
            continue;
        }
        int value = parse_value(argument, chain);
        if (value < 0)
            return fields_fail(fields,
                               "\"%.*s\" in steps= is neither an input from a to h nor the number "
                               "of an earlier step",
                               TEXT_ARGS(argument));
        if (inputs < ROW_FUNCTION_MAX_INPUTS)
            instruction->input[inputs] = (uint8_t)value;
        inputs++;
    }
    instruction->compute = (uint8_t)usual;
    if (!parse_function(fields, name, side, inputs, instruction) ||
        !parse_next_type(fields, &head, &instruction->compute))
        return false;
    instruction->type = (uint8_t)function_result_type(instruction->function, instruction->compute);
    chain->instructions++;
    return parse_next_type(fields, &head, &instruction->type) &&
           (!text_next(&head, ".", &name) || fields_fail(fields, "a step has at most two types"));
}

static bool parse_steps(Fields *fields, DType usual, ChainOp *chain) {
    Text steps = {0};
    if (!fields_text(fields, "steps", &steps))
        return false;
    for (Text step; text_next(&steps, ",", &step);) {
        if (chain->instructions == CHAIN_MAX_INSTRUCTIONS)
            return fields_fail(fields, "a chain has at most %d steps", CHAIN_MAX_INSTRUCTIONS);
        if (!parse_step(fields, step, usual, chain))
            return false;
    }
    return chain->instructions || fields_fail(fields, "steps= holds no step");
}

static bool parse_stores(Fields *fields, ChainOp *chain) {
    int64_t steps[CHAIN_MAX_OUTPUTS] = {chain->instructions};
    int count = 1;
    if (fields_has(fields, "stores") &&
        !fields_numbers(fields, "stores", CHAIN_MAX_OUTPUTS, steps, &count))
        return false;
    chain->outputs = (uint8_t)count;
    for (int i = 0; i < count; i++) {
        if (steps[i] < 1 || steps[i] > chain->instructions)
            return fields_fail(fields, "stores= must name steps from 1 to %d", chain->instructions);
        chain->stored[i] = (uint8_t)(CHAIN_FIRST_RESULT + steps[i] - 1);
        chain->operand[CHAIN_FIRST_OUTPUT + i].type = chain->instruction[steps[i] - 1].type;
    }
    return true;
}

static bool parse_launches(Fields *fields, ChainOp *chain) {
    int64_t launches = chain->instructions;
    if (fields_has(fields, "launches") &&
        !fields_number(fields, "launches", 1, launches, &launches))
        return false;
    chain->followers = (uint8_t)(chain->instructions - launches);
    return true;
}

static bool parse_order(Fields *fields, RowOrder *order) {
    int64_t counts[] = {1, 1, 1};
    int given;
    if (fields_has(fields, "order") && !fields_numbers(fields, "order", 3, counts, &given))
        return false;
    return (row_order_set(counts[0], counts[1], counts[2], order) ||
            fields_fail(fields, "order= needs a vector of 1, 4 or 8, and powers of two for at most "
                                "32 lanes and 16 sets")) &&
           fields_flag(fields, "neighbours", &order->joins_neighbours);
}

static bool parse_column_order(Fields *fields, ChainOp *chain) {
    int64_t counts[] = {1, 1};
    int given;
    if (!chain_has_columns(chain) && !chain_has_parameter_gradients(chain))
        return true;
    if (fields_has(fields, "column_order") &&
        !fields_numbers(fields, "column_order", 2, counts, &given))
        return false;
    return reduce_set_order(counts[0], counts[1], &chain->column_order) ||
           fields_fail(
               fields,
               "column_order= needs a power of two of at most %d lanes, and at most %d blocks",
               REDUCE_MAX_ORDER_LANES, REDUCE_MAX_ORDER_BLOCKS);
}

static bool parse_operand(Fields *fields, int place, Layout view, DType usual, ChainOp *chain) {
    ChainOperand *operand = &chain->operand[place];
    if (place < CHAIN_FIRST_OUTPUT) {
        operand->type = (uint8_t)usual;
        if (!fields_choice(fields, operand_fields[place].type, dtype_names, DTYPE_COUNT,
                           &operand->type))
            return false;
    }
    view.element_bytes = dtype_bytes[operand->type];
    if (!fields_misalignment(fields, operand_fields[place].offset, &operand->misalignment) ||
        !fields_strides(fields, operand_fields[place].strides, &view))
        return false;
    for (int axis = 0; axis < view.rank; axis++) {
        if (view.stride[axis] > UINT32_MAX)
            return fields_fail(fields, "a chain's strides must be under 2^32");
        chain->axis[axis].stride[place] = (uint32_t)view.stride[axis];
    }
    return true;
}

bool chain_op_parse(Fields *fields, Op *op) {
    ChainOp *chain = &op->chain;
    DType usual;
    Layout dense;
    int64_t tensors = 0, scratch_bytes = 0;
    if (!fields_dense_view(fields, &usual, &dense) ||
        (fields_has(fields, "tensors") &&
         !fields_number(fields, "tensors", 1, UINT32_MAX, &tensors)) ||
        !parse_steps(fields, usual, chain) || !parse_stores(fields, chain) ||
        !parse_launches(fields, chain) || !parse_order(fields, &chain->order) ||
        !parse_column_order(fields, chain) || (!tensors && !fields_scratch(fields, &scratch_bytes)))
        return false;
    if (dense.rank > (tensors ? 1 : CHAIN_MAX_RANK))
        return fields_fail(fields, "a chain has at most %d axes, and one over a list has 1",
                           CHAIN_MAX_RANK);
    chain->tensors = (uint32_t)tensors;
    chain_set_scratch(chain, scratch_bytes);
    chain->rank = (uint8_t)dense.rank;
    for (int axis = 0; axis < dense.rank; axis++)
        chain->axis[axis].size = dense.size[axis];
    CHAIN_FOR_OPERANDS (operand, chain)
        if (!parse_operand(fields, operand, dense, usual, chain))
            return false;
    return true;
}
