#include "rules/chain/program.h"

#include "rules/tensor/arithmetic.h"

/* Here a value is an input, or the result of a turn: turn i makes value CHAIN_FIRST_RESULT + i. */
enum {
    NO_VALUE = UINT8_MAX,
    MOST_VALUES = CHAIN_FIRST_RESULT + CHAIN_MAX_TURNS
};

typedef struct {
    uint8_t input[FUNCTION_MAX_INPUTS]; /* The first is the one that goes to the accumulator. */
    uint8_t result;                     /* It is the first input if the turn only stores that. */
    bool works_in_slots;
} TurnValues;

typedef struct {
    const ChainOp *chain;
    ChainProgram *program;
    bool is_full;
    TurnValues values[CHAIN_MAX_TURNS];
    uint8_t slot[MOST_VALUES];
    bool is_used[MOST_VALUES];
    uint8_t reads_left[MOST_VALUES]; /* The value's slot will be read so many more times. */
    uint64_t units_taken;
} Compiler;

#define COUNT_ROW(...) +1 /* NOLINT(bugprone-macro-parentheses): terms of a sum */
static bool is_short(Function function) {
    return function < 0 SHORT_FUNCTIONS(COUNT_ROW);
}

static int accumulator_before(const Compiler *compiler, uint32_t turn) {
    return turn ? compiler->values[turn - 1].result : NO_VALUE;
}

static DType slot_type(const Compiler *compiler, int value) {
    return value < CHAIN_FIRST_RESULT ? compiler->chain->operand[value].type : DTYPE_F32;
}

/* Returns the new turn's value. A full program gets its last turn overwritten, and is declined. */
static int add_turn(Compiler *compiler, ChainTurn turn, int a, int b, int c) {
    ChainProgram *program = compiler->program;
    compiler->is_full |= program->turns == CHAIN_MAX_TURNS;
    uint32_t index = MIN(program->turns, CHAIN_MAX_TURNS - 1);
    program->turns = index + 1;
    program->turn[index] = turn;
    compiler->values[index] = (TurnValues){{(uint8_t)a, (uint8_t)b, (uint8_t)c},
                                           (uint8_t)(CHAIN_FIRST_RESULT + index),
                                           turn.actions & TURN_APPLIES && !is_short(turn.function)};
    return compiler->values[index].result;
}

static uint32_t rounding_to(DType type) {
    return type == DTYPE_BF16 ? TURN_ROUNDS_TO_BF16 : type == DTYPE_F16 ? TURN_ROUNDS_TO_F16 : 0;
}

static int add_cast(Compiler *compiler, int value, DType to) {
    ChainTurn turn = {rounding_to(to) ? rounding_to(to) : TURN_APPLIES, FUNCTION_CAST, (uint8_t)to};
    return add_turn(compiler, turn, value, NO_VALUE, NO_VALUE);
}

static int converted(Compiler *compiler, int value, DType from, DType to) {
    return function_cast_is_needed(from, to) ? add_cast(compiler, value, to) : value;
}

static int as_floats(Compiler *compiler, int value) {
    return value == NO_VALUE || slot_type(compiler, value) == DTYPE_F32
               ? value
               : add_turn(compiler, (ChainTurn){0}, value, NO_VALUE, NO_VALUE);
}

static int add_function(Compiler *compiler, const ChainInstruction *instruction, const int *input,
                        int scalar) {
    Function function = instruction->function;
    const FunctionInfo *info = &function_info[function];
    ChainTurn turn = {is_short(function) && info->inputs > 1 ? TURN_COMBINES : TURN_APPLIES,
                      (uint8_t)function, instruction->compute, (uint8_t)scalar};
    if (info->result == RESULT_ROUNDED)
        turn.actions |= rounding_to(instruction->compute);
    int b = is_short(function) ? input[1] : as_floats(compiler, input[1]);
    int c = as_floats(compiler, input[2]);
    bool may_swap = function == FUNCTION_ADD || function == FUNCTION_MULTIPLY;
    if (!may_swap || b != accumulator_before(compiler, compiler->program->turns))
        return add_turn(compiler, turn, input[0], b, c);
    if (function == FUNCTION_ADD)
        turn.function = CHAIN_ADD_TO;
    return add_turn(compiler, turn, b, input[0], c);
}

/* `value_of` gives the value here for each of the chain's. A copy, and a cast that changes no
 * float, get no turn: their result is the value that they read. */
static int add_instruction(Compiler *compiler, const ChainInstruction *instruction,
                           const uint8_t *value_of, int scalar) {
    Function function = instruction->function;
    bool only_converts = function == FUNCTION_COPY || function == FUNCTION_CAST;
    int input[FUNCTION_MAX_INPUTS] = {NO_VALUE, NO_VALUE, NO_VALUE};
    for (int i = 0; i < function_info[function].inputs; i++) {
        DType from = chain_value_type(compiler->chain, instruction->input[i]);
        DType to = function_input_type(function, instruction->compute, i);
        input[i] = value_of[instruction->input[i]];
        if (function_input_needs_cast(function, from, to))
            input[i] = add_cast(compiler, input[i], to);
    }
    int result = only_converts ? input[0] : add_function(compiler, instruction, input, scalar);
    return converted(compiler, result, function_result_type(function, instruction->compute),
                     instruction->type);
}

static void add_store(Compiler *compiler, int value, int output) {
    ChainProgram *program = compiler->program;
    if (value != accumulator_before(compiler, program->turns) ||
        program->turn[program->turns - 1].actions & TURN_STORES) {
        add_turn(compiler, (ChainTurn){0}, value, NO_VALUE, NO_VALUE);
        compiler->values[program->turns - 1].result = (uint8_t)value;
    }
    ChainTurn *turn = &program->turn[program->turns - 1];
    turn->output = (uint8_t)(CHAIN_FIRST_OUTPUT + output);
    turn->output_type = compiler->chain->operand[turn->output].type;
    turn->actions |= TURN_STORES;
    if (turn->actions & rounding_to(turn->output_type))
        turn->actions |= TURN_STORE_ROUNDS;
}

static void add_turns(Compiler *compiler) {
    const ChainOp *chain = compiler->chain;
    uint8_t value_of[CHAIN_MAX_VALUES];
    for (int input = 0; input < CHAIN_MAX_INPUTS; input++)
        value_of[input] = (uint8_t)input;
    for (int i = 0, scalar = 0; i < chain->instructions; i++) {
        const ChainInstruction *instruction = &chain->instruction[i];
        int value = add_instruction(compiler, instruction, value_of, scalar);
        value_of[CHAIN_FIRST_RESULT + i] = (uint8_t)value;
        scalar += function_info[instruction->function].scalars;
        for (int output = 0; output < chain->outputs; output++)
            if (chain->stored[output] == CHAIN_FIRST_RESULT + i)
                add_store(compiler, value, output);
    }
}

/* Leaves in each turn's inputs only those that it reads from slots, and counts these reads. */
static void count_reads(Compiler *compiler) {
    for (uint32_t turn = 0; turn < compiler->program->turns; turn++) {
        uint8_t *input = compiler->values[turn].input;
        for (int i = 0; i < FUNCTION_MAX_INPUTS && input[i] != NO_VALUE; i++) {
            compiler->is_used[input[i]] = true;
            if (i == 0 && input[i] == accumulator_before(compiler, turn))
                input[i] = NO_VALUE;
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

/* Returns the slot of a turn's input, and frees it after its last read. */
static uint8_t read_slot(Compiler *compiler, int value, uint8_t *type) {
    if (value == NO_VALUE)
        return 0;
    *type = (uint8_t)slot_type(compiler, value);
    if (--compiler->reads_left[value] == 0)
        compiler->units_taken &= ~(units_of(*type) << compiler->slot[value]);
    return compiler->slot[value];
}

/* Wide inputs get their slots first, which leaves no gaps. Contiguous inputs are loaded first,
 * because a thread does not wait for their loads as it does for the others. */
static void add_loads(Compiler *compiler) {
    const ChainOp *chain = compiler->chain;
    ChainProgram *program = compiler->program;
    for (int bytes = sizeof(float); bytes; bytes /= 2)
        for (int input = 0; input < chain->inputs; input++)
            if (dtype_bytes[chain->operand[input].type] == bytes)
                compiler->slot[input] = take_slot(compiler, chain->operand[input].type);
    for (int contiguous = 1; contiguous >= 0; contiguous--)
        for (int input = 0; input < chain->inputs; input++)
            if ((chain->axis[chain->rank - 1].stride[input] == 1) == contiguous)
                program->load[program->loads++] =
                    (ChainLoad){(uint8_t)input, (uint8_t)dtype_bytes[chain->operand[input].type],
                                compiler->slot[input]};
}

static void place_turn(Compiler *compiler, uint32_t index) {
    ChainTurn *turn = &compiler->program->turn[index];
    const TurnValues *values = &compiler->values[index];
    int own = CHAIN_FIRST_RESULT + (int)index;
    bool saves = compiler->reads_left[own] > 0;
    uint8_t c_type;
    turn->a = read_slot(compiler, values->input[0], &turn->a_type);
    /* A long function writes to the slot in which it works before it has read b and c. */
    if (values->works_in_slots)
        turn->saved = take_slot(compiler, DTYPE_F32);
    turn->b = read_slot(compiler, values->input[1], &turn->b_type);
    turn->c = read_slot(compiler, values->input[2], &c_type);
    if (values->works_in_slots)
        compiler->units_taken &= ~(saves ? 0 : units_of(DTYPE_F32) << turn->saved);
    else if (saves)
        turn->saved = take_slot(compiler, DTYPE_F32);
    compiler->slot[own] = turn->saved;

    turn->actions |= (values->input[0] != NO_VALUE ? TURN_LOADS : 0) | (saves ? TURN_SAVES : 0);
    if (turn->actions & TURN_STORE_ROUNDS && !compiler->is_used[own])
        turn->actions &= ~rounding_to(turn->output_type);
}

Decline chain_compile(const ChainOp *chain, ChainProgram *program) {
    Compiler compiler = {chain, program};
    program->loads = program->turns = program->units = 0;
    add_turns(&compiler);
    if (compiler.is_full)
        return DECLINE_TOO_LARGE;
    count_reads(&compiler);
    add_loads(&compiler);
    for (uint32_t turn = 0; turn < program->turns; turn++)
        place_turn(&compiler, turn);
    return compiler.is_full ? DECLINE_TOO_LARGE : DECLINE_NONE;
}
