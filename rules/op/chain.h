/* A chain applies several functions, one after another, to each element of strided views that have
 * one shape. It stores only the results that are outputs.
 *
 * One thread computes an element in every operand. It reads that element of every input, and no
 * other bytes, before it writes it in any output. So an output may be an input, element for
 * element. It may overlap nothing else, which the op does not record and its maker must ensure.
 *
 * A row function takes the last axis as the row. A sum gives its result to every element of the
 * row, and an output may keep one value of each row, by a stride of 0. A sum over columns
 * takes the last axis too, wherever that lies in memory. */
#pragma once

#include "kernels/chain/arguments.h"
#include "kernels/reduce/reduce.h"
#include "rules/decline.h"
#include "rules/op/function.h"
#include "rules/tensor/layout.h"

/* Values are numbered: input i is value i, and instruction i makes value CHAIN_FIRST_RESULT + i. */
enum {
    CHAIN_FIRST_RESULT = CHAIN_MAX_INPUTS,
    CHAIN_MAX_VALUES = CHAIN_FIRST_RESULT + CHAIN_MAX_INSTRUCTIONS
};

/* An instruction does what one of the vendor's kernels would: it converts its inputs to the types
 * that the function takes, and the function's result to `type`. */
typedef struct {
    uint8_t function;                       /* This is a Function. */
    uint8_t compute, type;                  /* These are DTypes. */
    uint8_t input[ROW_FUNCTION_MAX_INPUTS]; /* These are earlier values, or 0 where not taken. */
} ChainInstruction;

typedef struct {
    uint8_t type;         /* This is a DType. An output has the type of its value. */
    uint8_t misalignment; /* This is the base address modulo CHAIN_VECTOR_BYTES. */
} ChainOperand;

typedef struct {
    int64_t size;
    uint32_t stride[CHAIN_MAX_OPERANDS]; /* Strides are in elements. */
} ChainAxis;

/* The axes come last, because the cache key ends with those in use. */
typedef struct {
    uint8_t inputs, outputs, instructions;
    uint8_t rank; /* It is at least 1. */
    /* If this is not 0, the chain runs over a list of so many tensors. Its one axis then counts the
     * elements of them all. */
    uint32_t tensors;
    uint32_t scratch_bytes; /* A plan may take this much. */
    RowOrder order;         /* All of its sums add in this order. It is zero if there are none. */
    /* Its sums over columns, or parameters' gradients, add in this one. */
    ReduceOrder column_order;
    uint8_t followers; /* So many instructions belong to the same launch as the one before them. */
    ChainOperand operand[CHAIN_MAX_OPERANDS];
    uint8_t stored[CHAIN_MAX_OUTPUTS]; /* Each output gets this value, which is no input. */
    ChainInstruction instruction[CHAIN_MAX_INSTRUCTIONS];
    /* The axes are in the first output's physical order, with the outermost first. */
    ChainAxis axis[CHAIN_MAX_RANK];
} ChainOp;

/* Returns the place of the operand after this one, or CHAIN_MAX_OPERANDS after the last. Pass -1 to
 * get the first. */
static inline int chain_next_operand(const ChainOp *chain, int operand) {
    int next = operand + 1 == chain->inputs ? CHAIN_FIRST_OUTPUT : operand + 1;
    return next == CHAIN_FIRST_OUTPUT + chain->outputs ? CHAIN_MAX_OPERANDS : next;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name that is declared. */
#define CHAIN_FOR_OPERANDS(operand, chain)                                                         \
    for (int(operand) = chain_next_operand(chain, -1); (operand) < CHAIN_MAX_OPERANDS;             \
         (operand) = chain_next_operand(chain, operand))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline DType chain_value_type(const ChainOp *chain, int value) {
    return value < CHAIN_FIRST_RESULT ? chain->operand[value].type
                                      : chain->instruction[value - CHAIN_FIRST_RESULT].type;
}

static inline bool chain_is_position(const ChainOp *chain, int operand) {
    return operand < CHAIN_FIRST_OUTPUT && chain->operand[operand].type == DTYPE_POSITION;
}

static inline bool chain_is_per_row(const ChainOp *chain, int operand) {
    const ChainAxis *row = &chain->axis[chain->rank - 1];
    return row->size > 1 && row->stride[operand] == 0;
}

/* Returns how many of the vendor's launches the chain replaces. */
static inline int chain_launches(const ChainOp *chain) {
    return chain->instructions - chain->followers;
}

/* Counts the instructions whose functions lie from `first` to `last` in their list. */
int chain_count(const ChainOp *chain, Function first, Function last);

static inline bool chain_has_columns(const ChainOp *chain) {
    return chain_count(chain, FUNCTION_COLUMN_SUM, FUNCTION_COLUMN_MEAN);
}

static inline bool chain_has_parameter_gradients(const ChainOp *chain) {
    return chain_count(chain, FUNCTION_RMS_WEIGHT_GRADIENT, FUNCTION_BIAS_GRADIENT);
}

/* Returns the place of the output that stores this value, or CHAIN_MAX_OPERANDS. */
uint8_t chain_output_of(const ChainOp *chain, int value);

/* Returns true if a matrix's operand has these strides. CHAIN_MAX_OPERANDS has any. */
bool chain_has_strides(const ChainOp *chain, int operand, int64_t row, int64_t column);

/* Returns true if the last axis is summed over, or an output has one value for all of it. */
bool chain_has_rows(const ChainOp *chain);

/* Returns true if each thread's elements are to lie in one row, so that it can hold one float for
 * an input that is the same throughout the row. */
bool chain_keeps_threads_in_rows(const ChainOp *chain);

/* Returns true if it has rows or a function that is not elementwise, and so is a case for
 * fuse.rows. */
bool chain_needs_rows_kernel(const ChainOp *chain);

bool chain_is_rolled(const ChainOp *chain, int operand);

int64_t chain_elements(const ChainOp *chain);

/* An output gets a size of 1 along an axis for which it has one value. */
void chain_view(const ChainOp *chain, int operand, Layout *view);

static inline void chain_set_scratch(ChainOp *chain, int64_t bytes) {
    chain->scratch_bytes = bytes < UINT32_MAX ? (uint32_t)bytes : UINT32_MAX;
}

/* Sets what the op says about this call's addresses, which is their misalignment. */
void chain_set_addresses(ChainOp *chain, const ChainArguments *arguments);

/* These count the bytes read and written. A broadcast element counts once. */
int64_t chain_operand_bytes(const ChainOp *chain, int operand);
int64_t chain_bytes_moved(const ChainOp *chain);

/* Returns why the interpreter cannot run the chain, or DECLINE_NONE. It takes f32, f16, bf16 and
 * bool, under 2^31 elements, and operands that span under 2 GiB and are aligned to their elements.
 * Of a list, only the types and the alignment are checked. */
Decline chain_check(const ChainOp *chain);
