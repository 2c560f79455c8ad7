#include "rules/chain/lower.h"

#include "kernels/chain/program.h"

typedef struct {
    const ChainOp *chain;
    ChainNodes *nodes;
    bool is_full;
    uint32_t done;                      /* A bit is set for each instruction that has its nodes. */
    uint8_t value_of[CHAIN_MAX_VALUES]; /* This is the value here for each of the chain's. */
    uint8_t scalar_of[CHAIN_MAX_INSTRUCTIONS];
} Lowering;

#define PLUS_ONE(...) +1 /* NOLINT(bugprone-macro-parentheses): terms of a sum */
bool chain_function_is_long(int function) {
    return function >= 0 SHORT_FUNCTIONS(PLUS_ONE) && function < FUNCTION_COUNT &&
           function != FUNCTION_TANH;
}

static ChainNode *last_node(const Lowering *lowering) {
    return &lowering->nodes->node[lowering->nodes->count - 1];
}

static int accumulator(const Lowering *lowering) {
    return chain_accumulator_before(lowering->nodes, lowering->nodes->count);
}

/* Returns the new node's value. Once there is no room, the last node is overwritten. */
static int add_node(Lowering *lowering, ChainNode node) {
    lowering->is_full |= lowering->nodes->count == CHAIN_MAX_NODES;
    lowering->nodes->count += !lowering->is_full;
    node.result = (uint8_t)(CHAIN_FIRST_RESULT + lowering->nodes->count - 1);
    node.output = NODE_NONE;
    *last_node(lowering) = node;
    return node.result;
}

static int add_unary(Lowering *lowering, Function function, DType type, int value) {
    return add_node(lowering, (ChainNode){function, type, .rounding = type, .inputs = 1,
                                          .input = {(uint8_t)value}});
}

/* A cast to a 16-bit type is only a rounding. */
static int add_cast(Lowering *lowering, int value, DType to) {
    return add_unary(lowering, dtype_bytes[to] == 2 ? FUNCTION_COPY : FUNCTION_CAST, to, value);
}

/* The first input goes to the accumulator, and a short function reads its second from any slot. A
 * norm's gradient reads just one float of each statistic. */
static bool is_readable(const Lowering *lowering, int function, int input, int value) {
    int kind = chain_slot_kind(lowering->chain, lowering->nodes, value);
    bool is_short = function < FUNCTION_COUNT && !chain_function_is_long(function);
    if (function == ACTION_NORMALISE_ROW)
        return true;
    bool is_statistic = function_is_norm_backward(function) &&
                        (input == 2 || (input == 3 && function >= FUNCTION_LAYER_NORM_BACKWARD));
    return kind == DTYPE_F32 || input == 0 || (input == 1 && is_short) ||
           (is_statistic && kind == SLOT_FOR_ROW);
}

static bool has_one_float_each(const Lowering *lowering, const int *values, int count) {
    for (int i = 0; i < count; i++)
        if (chain_slot_kind(lowering->chain, lowering->nodes, values[i]) != SLOT_FOR_ROW)
            return false;
    return true;
}

static int add_function(Lowering *lowering, const ChainInstruction *instruction, const int *input,
                        int scalar) {
    Function function = instruction->function;
    bool rounds = function_info[function].result == RESULT_ROUNDED;
    ChainNode node = {function, instruction->compute, (uint8_t)scalar,
                      rounds ? instruction->compute : DTYPE_F32, function_info[function].inputs};
    if (function == FUNCTION_NORMALISE && has_one_float_each(lowering, input + 1, node.inputs - 1))
        node.function = ACTION_NORMALISE_ROW;
    for (int i = 0; i < node.inputs; i++)
        node.input[i] = (uint8_t)(is_readable(lowering, node.function, i, input[i])
                                      ? input[i]
                                      : add_unary(lowering, FUNCTION_COPY, DTYPE_F32, input[i]));
    int held = accumulator(lowering);
    if ((function == FUNCTION_ADD || function == FUNCTION_MULTIPLY) && node.input[1] == held) {
        node.function = function == FUNCTION_ADD ? ACTION_ADD_TO : FUNCTION_MULTIPLY;
        node.input[1] = node.input[0];
        node.input[0] = (uint8_t)held;
    }
    return add_node(lowering, node);
}

/* The vendor rounds b * d, and fuses a * c into the first sum. The scalar s is 1. */
static int add_group_gradient(Lowering *lowering, const int *input, int scalar) {
    int sum = add_function(lowering, &(ChainInstruction){FUNCTION_MULTIPLY, DTYPE_F32},
                           (int[ROW_FUNCTION_MAX_INPUTS]){input[1], input[3]}, scalar);
    sum = add_function(lowering, &(ChainInstruction){FUNCTION_SCALE_SHIFT, DTYPE_F32},
                       (int[ROW_FUNCTION_MAX_INPUTS]){input[0], input[2], sum}, scalar);
    return add_function(lowering, &(ChainInstruction){FUNCTION_ADD, DTYPE_F32},
                        (int[ROW_FUNCTION_MAX_INPUTS]){sum, input[4]}, scalar);
}

/* A copy, a roll, and a cast that changes no float, get no node: their result is the value that
 * they read. A sum over columns is rounded when it is finished. */
static int add_instruction(Lowering *lowering, const ChainInstruction *instruction, int scalar) {
    Function function = instruction->function;
    int input[ROW_FUNCTION_MAX_INPUTS] = {0};
    for (int i = 0; i < function_info[function].inputs; i++) {
        DType from = chain_value_type(lowering->chain, instruction->input[i]);
        DType to = function_input_type(function, instruction->compute, i);
        input[i] = lowering->value_of[instruction->input[i]];
        if (function_input_needs_cast(function, from, to))
            input[i] = add_cast(lowering, input[i], to);
    }
    bool only_converts =
        function == FUNCTION_COPY || function == FUNCTION_CAST || function == FUNCTION_ROLL;
    int result = input[0];
    if (function == FUNCTION_GROUP_GRADIENT)
        result = add_group_gradient(lowering, input, scalar);
    else if (!only_converts)
        result = add_function(lowering, instruction, input, scalar);
    if (function_is_column_sum(function))
        return result;
    DType type = function_result_type(function, instruction->compute);
    return function_cast_is_needed(type, instruction->type)
               ? add_cast(lowering, result, instruction->type)
               : result;
}

static void add_store(Lowering *lowering, int value, int output) {
    if (value != accumulator(lowering) || last_node(lowering)->output != NODE_NONE) {
        add_unary(lowering, FUNCTION_COPY, DTYPE_F32, value);
        last_node(lowering)->result = (uint8_t)value;
    }
    last_node(lowering)->output = (uint8_t)(CHAIN_FIRST_OUTPUT + output);
}

/* A statistic goes from a register of its own to memory, and leaves the accumulator as it is. */
static void store_statistic(Lowering *lowering, Function function, int output) {
    int held = accumulator(lowering);
    add_node(lowering, (ChainNode){function});
    last_node(lowering)->result = (uint8_t)held;
    last_node(lowering)->output = (uint8_t)(CHAIN_FIRST_OUTPUT + output);
}

static void add_stores(Lowering *lowering, int index) {
    const ChainOp *chain = lowering->chain;
    Function function = chain->instruction[index].function;
    for (int output = 0; output < chain->outputs; output++) {
        if (chain->stored[output] != CHAIN_FIRST_RESULT + index)
            continue;
        if (function_is_statistic(function))
            store_statistic(lowering, function, output);
        else
            add_store(lowering, lowering->value_of[CHAIN_FIRST_RESULT + index], output);
    }
}

static bool is_statistic(const ChainOp *chain, int index) {
    return index < chain->instructions && function_is_statistic(chain->instruction[index].function);
}

static uint32_t sources_of(const ChainInstruction *instruction) {
    uint32_t sources = 0;
    for (int i = 0; i < function_info[instruction->function].inputs; i++)
        if (instruction->input[i] >= CHAIN_FIRST_RESULT)
            sources |= 1U << (instruction->input[i] - CHAIN_FIRST_RESULT);
    return sources;
}

/* An instruction comes only when its result is needed, so that few results wait in slots. The
 * halves of a sliced step would otherwise take turns. A norm's statistics come straight after it.
 * NOLINTNEXTLINE(misc-no-recursion): an instruction needs only earlier ones. */
static void lower_with_sources(Lowering *lowering, int index) {
    const ChainOp *chain = lowering->chain;
    while (index > 0 && is_statistic(chain, index))
        index--;
    if (lowering->done >> index & 1)
        return;
    lowering->done |= 1U << index;
    for (uint32_t left = sources_of(&chain->instruction[index]); left; left &= left - 1)
        lower_with_sources(lowering, __builtin_ctz(left));
    lowering->value_of[CHAIN_FIRST_RESULT + index] =
        (uint8_t)add_instruction(lowering, &chain->instruction[index], lowering->scalar_of[index]);
    do
        add_stores(lowering, index);
    while (is_statistic(chain, ++index));
}

bool chain_lower(const ChainOp *chain, ChainNodes *nodes) {
    Lowering lowering = {chain, nodes};
    nodes->count = 0;
    nodes->stays_in_row = chain_keeps_threads_in_rows(chain);
    for (int input = 0; input < chain->inputs; input++)
        lowering.value_of[input] = (uint8_t)input;
    uint32_t read = 0;
    for (int i = 0, scalar = 0; i < chain->instructions; i++) {
        read |= sources_of(&chain->instruction[i]);
        lowering.scalar_of[i] = (uint8_t)scalar;
        scalar += function_info[chain->instruction[i].function].scalars;
    }
    for (int i = 0; i < chain->instructions; i++)
        if (!(read >> i & 1))
            lower_with_sources(&lowering, i);
    return !lowering.is_full;
}
