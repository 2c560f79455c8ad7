#include "rules/chain/lower.h"

#include "kernels/chain/program.h"

typedef struct {
    const ChainOp *chain;
    ChainNodes *nodes;
    bool is_full;
    uint8_t value_of[CHAIN_MAX_VALUES]; /* This is the value here for each of the chain's. */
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
    return add_node(lowering, (ChainNode){function, type, .rounding = type,
                                          .input = {(uint8_t)value, NODE_NONE, NODE_NONE}});
}

/* A cast to a 16-bit type is only a rounding. */
static int add_cast(Lowering *lowering, int value, DType to) {
    return add_unary(lowering, dtype_bytes[to] == 2 ? FUNCTION_COPY : FUNCTION_CAST, to, value);
}

static int as_floats(Lowering *lowering, int value) {
    return value == NODE_NONE || chain_slot_type(lowering->chain, value) == DTYPE_F32
               ? value
               : add_unary(lowering, FUNCTION_COPY, DTYPE_F32, value);
}

static int add_function(Lowering *lowering, const ChainInstruction *instruction, const int *input,
                        int scalar) {
    Function function = instruction->function;
    bool rounds = function_info[function].result == RESULT_ROUNDED;
    int b = chain_function_is_long(function) ? as_floats(lowering, input[1]) : input[1];
    int c = as_floats(lowering, input[2]);
    ChainNode node = {function,
                      instruction->compute,
                      (uint8_t)scalar,
                      rounds ? instruction->compute : DTYPE_F32,
                      {(uint8_t)input[0], (uint8_t)b, (uint8_t)c}};
    if ((function == FUNCTION_ADD || function == FUNCTION_MULTIPLY) && b == accumulator(lowering)) {
        node.function = function == FUNCTION_ADD ? ACTION_ADD_TO : FUNCTION_MULTIPLY;
        node.input[1] = node.input[0];
        node.input[0] = (uint8_t)b;
    }
    return add_node(lowering, node);
}

/* A copy, and a cast that changes no float, get no node: their result is the value that they
 * read. */
static int add_instruction(Lowering *lowering, const ChainInstruction *instruction, int scalar) {
    Function function = instruction->function;
    int input[FUNCTION_MAX_INPUTS] = {NODE_NONE, NODE_NONE, NODE_NONE};
    for (int i = 0; i < function_info[function].inputs; i++) {
        DType from = chain_value_type(lowering->chain, instruction->input[i]);
        DType to = function_input_type(function, instruction->compute, i);
        input[i] = lowering->value_of[instruction->input[i]];
        if (function_input_needs_cast(function, from, to))
            input[i] = add_cast(lowering, input[i], to);
    }
    bool only_converts = function == FUNCTION_COPY || function == FUNCTION_CAST;
    int result = only_converts ? input[0] : add_function(lowering, instruction, input, scalar);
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

bool chain_lower(const ChainOp *chain, ChainNodes *nodes) {
    Lowering lowering = {chain, nodes};
    nodes->count = 0;
    for (int input = 0; input < chain->inputs; input++)
        lowering.value_of[input] = (uint8_t)input;
    for (int i = 0, scalar = 0; i < chain->instructions; i++) {
        int value = add_instruction(&lowering, &chain->instruction[i], scalar);
        lowering.value_of[CHAIN_FIRST_RESULT + i] = (uint8_t)value;
        scalar += function_info[chain->instruction[i].function].scalars;
        for (int output = 0; output < chain->outputs; output++)
            if (chain->stored[output] == CHAIN_FIRST_RESULT + i)
                add_store(&lowering, value, output);
    }
    return !lowering.is_full;
}
