#include "rules/chain/program.h"

#include "rules/chain/lower.h"
#include "rules/tensor/arithmetic.h"

enum {
    MOST_VALUES = CHAIN_FIRST_RESULT + CHAIN_MAX_NODES,
    LEAST_REUSES = 128 /* Most SMs read each element of an input that is broadcast so often. */
};

typedef struct {
    const ChainOp *chain;
    ChainProgram *program;
    bool is_full;
    uint64_t units_taken;
    uint8_t slot[MOST_VALUES];
    bool is_used[MOST_VALUES];
    uint8_t reads_left[MOST_VALUES]; /* The value's slot will be read so many more times. */
} Compiler;

static const struct {
    uint8_t load, combine, round;
} actions_for[DTYPE_COUNT] = {
    [DTYPE_F32] = {ACTION_LOAD_F32, ACTION_COMBINE_F32},
    [DTYPE_F16] = {ACTION_LOAD_F16, ACTION_COMBINE_F16, ACTION_ROUND_F16},
    [DTYPE_BF16] = {ACTION_LOAD_BF16, ACTION_COMBINE_BF16, ACTION_ROUND_BF16},
    [DTYPE_BOOL] = {ACTION_LOAD_BOOL, ACTION_COMBINE_BOOL},
};

static const uint8_t rounding_to_bf16[ACTION_ADD_TO + 1] = {
    [ACTION_ADD_TO] = ACTION_ADD_TO_BF16,
    [FUNCTION_ADD] = ACTION_ADD_BF16,
    [FUNCTION_MULTIPLY] = ACTION_MULTIPLY_BF16,
    [FUNCTION_ADD_SCALAR] = ACTION_ADD_SCALAR_BF16,
    [FUNCTION_MULTIPLY_SCALAR] = ACTION_MULTIPLY_SCALAR_BF16,
    [FUNCTION_SCALAR_MULTIPLY] = ACTION_MULTIPLY_SCALAR_BF16,
};

/* Leaves among each node's inputs only those that it reads from slots, and counts these reads. */
static void count_reads(Compiler *compiler, ChainNodes *nodes) {
    for (int index = 0; index < nodes->count; index++) {
        uint8_t *input = nodes->node[index].input;
        for (int i = 0; i < FUNCTION_MAX_INPUTS && input[i] != NODE_NONE; i++) {
            compiler->is_used[input[i]] = true;
            if (i == 0 && input[i] == chain_accumulator_before(nodes, index))
                input[i] = NODE_NONE;
            else
                compiler->reads_left[input[i]]++;
        }
    }
}

static uint64_t units_of(DType type) {
    return ((uint64_t)1 << dtype_bytes[type]) - 1;
}

/* Takes the lowest free slot that is aligned to its size. */
static uint8_t take_slot(Compiler *compiler, DType type) {
    int size = dtype_bytes[type];
    for (int slot = 0; slot < CHAIN_MAX_UNITS; slot += size) {
        if (compiler->units_taken & units_of(type) << slot)
            continue;
        compiler->units_taken |= units_of(type) << slot;
        compiler->program->units = MAX(compiler->program->units, (uint32_t)(slot + size));
        return (uint8_t)slot;
    }
    compiler->is_full = true;
    return 0;
}

static void free_slot(Compiler *compiler, uint8_t slot, DType type) {
    compiler->units_taken &= ~(units_of(type) << slot);
}

/* Returns the slot of a node's input, and frees it after its last read. */
static uint8_t read_slot(Compiler *compiler, int value) {
    if (value == NODE_NONE)
        return 0;
    if (--compiler->reads_left[value] == 0)
        free_slot(compiler, compiler->slot[value], chain_slot_type(compiler->chain, value));
    return compiler->slot[value];
}

static void add_load(Compiler *compiler, int input) {
    const ChainOp *chain = compiler->chain;
    int bytes = dtype_bytes[chain->operand[input].type];
    bool is_reused =
        chain_operand_bytes(chain, input) / bytes * LEAST_REUSES <= chain_elements(chain);
    compiler->program->load[compiler->program->loads++] =
        (ChainLoad){(uint8_t)input, (uint8_t)bytes, compiler->slot[input], is_reused};
}

/* Wide inputs get their slots first, which leaves no gaps. Contiguous inputs are loaded first,
 * because a thread does not wait for their loads as it does for the others. */
static void add_loads(Compiler *compiler) {
    const ChainOp *chain = compiler->chain;
    for (int bytes = sizeof(float); bytes; bytes /= 2)
        for (int input = 0; input < chain->inputs; input++)
            if (dtype_bytes[chain->operand[input].type] == bytes)
                compiler->slot[input] = take_slot(compiler, chain->operand[input].type);
    for (int contiguous = 1; contiguous >= 0; contiguous--)
        for (int input = 0; input < chain->inputs; input++)
            if ((chain->axis[chain->rank - 1].stride[input] == 1) == contiguous)
                add_load(compiler, input);
}

static void add_turn(Compiler *compiler, ChainTurn turn) {
    ChainProgram *program = compiler->program;
    compiler->is_full |= program->turns == CHAIN_MAX_TURNS;
    if (!compiler->is_full)
        program->turn[program->turns++] = turn;
}

/* Adds the turn that applies the node's function, or the action that stands in for it. */
static void add_function(Compiler *compiler, const ChainNode *node, uint8_t function) {
    ChainTurn turn = {function, function, node->compute, node->scalar};
    if (chain_function_is_long(function)) {
        /* The function writes to the slot in which it works before it has read b and c. */
        turn.action = ACTION_APPLY_LONG;
        turn.slot = take_slot(compiler, DTYPE_F32);
        turn.b = read_slot(compiler, node->input[1]);
        free_slot(compiler, turn.slot, DTYPE_F32);
    } else if (node->input[1] != NODE_NONE) {
        turn.action = actions_for[chain_slot_type(compiler->chain, node->input[1])].combine;
        turn.slot = read_slot(compiler, node->input[1]);
    }
    turn.c = read_slot(compiler, node->input[2]);
    add_turn(compiler, turn);
}

static void add_node(Compiler *compiler, const ChainNode *node, int own) {
    const ChainOp *chain = compiler->chain;
    if (node->input[0] != NODE_NONE)
        add_turn(compiler, (ChainTurn){actions_for[chain_slot_type(chain, node->input[0])].load,
                                       .slot = read_slot(compiler, node->input[0])});

    uint8_t round = actions_for[node->rounding].round;
    bool stores = node->output != NODE_NONE;
    bool store_rounds = stores && round && chain->operand[node->output].type == node->rounding;
    if (store_rounds && !compiler->is_used[own])
        round = 0;
    if (round == ACTION_ROUND_BF16 && rounding_to_bf16[node->function]) {
        add_function(compiler, node, rounding_to_bf16[node->function]);
    } else {
        if (node->function != FUNCTION_COPY)
            add_function(compiler, node, node->function);
        if (round)
            add_turn(compiler, (ChainTurn){round});
    }

    if (compiler->reads_left[own]) {
        compiler->slot[own] = take_slot(compiler, DTYPE_F32);
        add_turn(compiler, (ChainTurn){ACTION_SAVE, .slot = compiler->slot[own]});
    }
    if (stores)
        add_turn(compiler,
                 (ChainTurn){store_rounds ? ACTION_ROUND_AND_STORE : ACTION_STORE,
                             .type = chain->operand[node->output].type, .output = node->output});
}

Decline chain_compile(const ChainOp *chain, ChainProgram *program) {
    ChainNodes nodes;
    if (!chain_lower(chain, &nodes))
        return DECLINE_TOO_LARGE;
    Compiler compiler = {chain, program};
    program->loads = program->turns = program->units = 0;
    count_reads(&compiler, &nodes);
    add_loads(&compiler);
    for (int i = 0; i < nodes.count; i++)
        add_node(&compiler, &nodes.node[i], CHAIN_FIRST_RESULT + i);
    add_turn(&compiler, (ChainTurn){ACTION_END});
    return compiler.is_full ? DECLINE_TOO_LARGE : DECLINE_NONE;
}
