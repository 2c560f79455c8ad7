#include "rules/chain/program.h"

#include "rules/chain/lower.h"
#include "rules/tensor/arithmetic.h"

enum {
    MOST_VALUES = CHAIN_FIRST_RESULT + CHAIN_MAX_NODES,
    LEAST_REUSES = 128 /* Most SMs read each element of an input that is broadcast so often. */
};

typedef struct {
    const ChainOp *chain;
    const ChainNodes *nodes;
    ChainProgram *program;
    bool is_full;
    uint64_t units_taken;
    uint8_t slot[MOST_VALUES];
    bool is_used[MOST_VALUES];
    uint8_t reads_left[MOST_VALUES]; /* The value's slot will be read so many more times. */
} Compiler;

static const struct {
    uint8_t units, load, combine, round;
} slot_kinds[SLOT_FOR_ROW + 1] = {
    [DTYPE_F32] = {4, ACTION_LOAD_F32, ACTION_COMBINE_F32},
    [DTYPE_F16] = {2, ACTION_LOAD_F16, ACTION_COMBINE_F16, ACTION_ROUND_F16},
    [DTYPE_BF16] = {2, ACTION_LOAD_BF16, ACTION_COMBINE_BF16, ACTION_ROUND_BF16},
    [DTYPE_BOOL] = {1, ACTION_LOAD_BOOL, ACTION_COMBINE_BOOL},
    [SLOT_FOR_ROW] = {1, ACTION_LOAD_FOR_ROW, ACTION_COMBINE_FOR_ROW},
};

static const uint8_t rounding_to_bf16[ACTION_NORMALISE_ROW + 1] = {
    [ACTION_ADD_TO] = ACTION_ADD_TO_BF16,
    [FUNCTION_ADD] = ACTION_ADD_BF16,
    [FUNCTION_MULTIPLY] = ACTION_MULTIPLY_BF16,
    [FUNCTION_ADD_SCALAR] = ACTION_ADD_SCALAR_BF16,
    [FUNCTION_MULTIPLY_SCALAR] = ACTION_MULTIPLY_SCALAR_BF16,
    [FUNCTION_SCALAR_MULTIPLY] = ACTION_MULTIPLY_SCALAR_BF16,
};

static int kind_of(const Compiler *compiler, int value) {
    return chain_slot_kind(compiler->chain, compiler->nodes, value);
}

/* A node's first input may be in the accumulator already. A mask's input is no value at all. */
static bool reads_slot(const ChainNodes *nodes, int index, int input) {
    const ChainNode *node = &nodes->node[index];
    return input < node->inputs && node->function != FUNCTION_KEEP &&
           (input > 0 || node->input[0] != chain_accumulator_before(nodes, index));
}

static void count_reads(Compiler *compiler) {
    const ChainNodes *nodes = compiler->nodes;
    for (int index = 0; index < nodes->count; index++)
        for (int i = 0; i < nodes->node[index].inputs; i++) {
            compiler->is_used[nodes->node[index].input[i]] = true;
            compiler->reads_left[nodes->node[index].input[i]] += reads_slot(nodes, index, i);
        }
}

static uint64_t units_of(int kind) {
    return ((uint64_t)1 << slot_kinds[kind].units) - 1;
}

/* Takes the lowest free slot that is aligned to its size. */
static uint8_t take_slot(Compiler *compiler, int kind) {
    int size = slot_kinds[kind].units;
    for (int slot = 0; slot < CHAIN_MAX_UNITS; slot += size) {
        if (compiler->units_taken & units_of(kind) << slot)
            continue;
        compiler->units_taken |= units_of(kind) << slot;
        compiler->program->units = MAX(compiler->program->units, (uint32_t)(slot + size));
        return (uint8_t)slot;
    }
    compiler->is_full = true;
    return 0;
}

static void free_slot(Compiler *compiler, uint8_t slot, int kind) {
    compiler->units_taken &= ~(units_of(kind) << slot);
}

/* Returns the slot of a node's input, if it has that input, and frees it after its last read. */
static uint8_t read_slot(Compiler *compiler, const ChainNode *node, int input) {
    if (input >= node->inputs)
        return 0;
    int value = node->input[input];
    if (--compiler->reads_left[value] == 0)
        free_slot(compiler, compiler->slot[value], kind_of(compiler, value));
    return compiler->slot[value];
}

static void add_load(Compiler *compiler, int input) {
    const ChainOp *chain = compiler->chain;
    int bytes = dtype_bytes[chain->operand[input].type];
    bool is_reused =
        chain_operand_bytes(chain, input) / bytes * LEAST_REUSES <= chain_elements(chain);
    compiler->program->loads |= 1U << input;
    compiler->program->load[input] = (ChainLoad){
        compiler->slot[input], kind_of(compiler, input) == SLOT_FOR_ROW ? 0 : (uint8_t)bytes,
        is_reused, chain_is_rolled(chain, input)};
}

/* Wide inputs get their slots first, which leaves no gaps. */
static void add_loads(Compiler *compiler) {
    const ChainOp *chain = compiler->chain;
    for (int units = sizeof(float); units; units /= 2)
        for (int input = 0; input < chain->inputs; input++)
            if (slot_kinds[kind_of(compiler, input)].units == units)
                compiler->slot[input] = take_slot(compiler, kind_of(compiler, input));
    for (int input = 0; input < chain->inputs; input++)
        if (!chain_is_position(chain, input))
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
    if (function == FUNCTION_KEEP) {
        turn.slot = node->input[0];
    } else if (function == ACTION_NORMALISE_ROW ||
               (function >= FUNCTION_COUNT && function < STEP_FUNCTION_COUNT)) {
        turn.slot = read_slot(compiler, node, 1);
        turn.b = read_slot(compiler, node, 2);
        turn.c = read_slot(compiler, node, 3);
        turn.d = read_slot(compiler, node, 4);
    } else if (chain_function_is_long(function)) {
        /* The function writes to the slot in which it works before it has read b and c. */
        turn.action = ACTION_APPLY_LONG;
        turn.slot = take_slot(compiler, DTYPE_F32);
        turn.b = read_slot(compiler, node, 1);
        turn.c = read_slot(compiler, node, 2);
        free_slot(compiler, turn.slot, DTYPE_F32);
    } else if (node->inputs > 1) {
        turn.action = slot_kinds[kind_of(compiler, node->input[1])].combine;
        turn.slot = read_slot(compiler, node, 1);
        turn.c = read_slot(compiler, node, 2);
    }
    add_turn(compiler, turn);
}

static void add_column_sum(Compiler *compiler, const ChainNode *node) {
    ChainProgram *program = compiler->program;
    uint8_t slot = (uint8_t)(program->sums * slot_kinds[DTYPE_F32].units);
    program->sum_turn[program->sums++] = (uint8_t)program->turns;
    add_turn(compiler, (ChainTurn){FUNCTION_COLUMN_SUM, node->function,
                                   compiler->chain->operand[node->output].type, node->scalar, slot,
                                   .output = node->output});
}

static void add_node(Compiler *compiler, int index) {
    const ChainOp *chain = compiler->chain;
    const ChainNode *node = &compiler->nodes->node[index];
    int own = CHAIN_FIRST_RESULT + index;
    if (function_is_statistic(node->function))
        return add_turn(compiler,
                        (ChainTurn){node->function, .type = DTYPE_F32, .output = node->output});
    if (reads_slot(compiler->nodes, index, 0))
        add_turn(compiler, (ChainTurn){slot_kinds[kind_of(compiler, node->input[0])].load,
                                       .slot = read_slot(compiler, node, 0)});
    if (function_is_column_sum(node->function))
        return add_column_sum(compiler, node);

    uint8_t round = slot_kinds[node->rounding].round;
    bool stores = node->output != NODE_NONE;
    bool stores_for_row = stores && chain_is_per_row(chain, node->output);
    bool store_rounds =
        stores && !stores_for_row && round && chain->operand[node->output].type == node->rounding;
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
    uint8_t store = stores_for_row ? ACTION_STORE_FOR_ROW
                    : store_rounds ? ACTION_ROUND_AND_STORE
                                   : ACTION_STORE;
    if (stores)
        add_turn(compiler, (ChainTurn){store, .type = chain->operand[node->output].type,
                                       .output = node->output});
}

Decline chain_compile(const ChainOp *chain, ChainProgram *program) {
    ChainNodes nodes;
    if (!chain_lower(chain, &nodes))
        return DECLINE_TOO_LARGE;
    Compiler compiler = {chain, &nodes, program};
    program->loads = program->turns = program->units = program->sums = 0;
    for (int i = chain_count(chain, FUNCTION_COLUMN_SUM, FUNCTION_COLUMN_MEAN); i > 0; i--)
        take_slot(&compiler, DTYPE_F32);
    count_reads(&compiler);
    add_loads(&compiler);
    for (int i = 0; i < nodes.count; i++)
        add_node(&compiler, i);
    add_turn(&compiler, (ChainTurn){ACTION_END});
    return compiler.is_full ? DECLINE_TOO_LARGE : DECLINE_NONE;
}
