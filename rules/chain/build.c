#include "rules/chain/build.h"

#include <string.h>

typedef struct {
    ChainOp *chain;
    ChainArguments *arguments;
    int scalars;
    bool has_rows;
    /* Each place in the table of operands stands for this operand of this step. */
    const Step *step[CHAIN_MAX_OPERANDS];
    int operand[CHAIN_MAX_OPERANDS];
} Builder;

static int add_operand(Builder *builder, int place, const Step *step, int operand) {
    builder->step[place] = step;
    builder->operand[place] = operand;
    builder->chain->operand[place].type = step->type[operand];
    builder->arguments->base[place] = step->base[operand];
    return place;
}

static int add_input(Builder *builder, const Step *step, int operand) {
    return add_operand(builder, builder->chain->inputs++, step, operand);
}

/* Stores the latest instruction's result, and returns its place. */
static int add_output(Builder *builder, const Step *step) {
    ChainOp *chain = builder->chain;
    chain->stored[chain->outputs] = (uint8_t)(CHAIN_FIRST_RESULT + chain->instructions - 1);
    return add_operand(builder, CHAIN_FIRST_OUTPUT + chain->outputs++, step, 0);
}

static ChainInstruction *add_instruction(Builder *builder, const Step *step) {
    const Formula *formula = &step->formula;
    for (int i = 0; i < function_info[formula->function].scalars; i++)
        memcpy(&builder->arguments->scalar[builder->scalars++], &formula->scalar[i], sizeof(float));
    if (function_is_sum(formula->function))
        builder->chain->order = step->order;
    if (formula->function == FUNCTION_KEEP)
        builder->arguments->draw = step->draw;
    if (formula->function == FUNCTION_ROLL)
        builder->arguments->roll = step->roll;
    if (function_is_column_sum(formula->function) ||
        function_is_parameter_gradient(formula->function))
        builder->chain->column_order = step->columns.order;
    ChainInstruction *instruction = &builder->chain->instruction[builder->chain->instructions++];
    *instruction = (ChainInstruction){formula->function, formula->compute, step->type[0]};
    return instruction;
}

static bool continues(const ChainOp *chain, const ChainAxis *outer, const ChainAxis *inner) {
    CHAIN_FOR_OPERANDS (place, chain)
        if (outer->stride[place] != inner->stride[place] * inner->size)
            return false;
    return true;
}

static void append_axis(const Builder *builder, int from, bool may_join) {
    ChainOp *chain = builder->chain;
    ChainAxis axis = {builder->step[CHAIN_FIRST_OUTPUT]->axis[from].size};
    CHAIN_FOR_OPERANDS (place, chain)
        axis.stride[place] = builder->step[place]->axis[from].stride[builder->operand[place]];
    if (may_join && chain->rank && continues(chain, &chain->axis[chain->rank - 1], &axis))
        axis.size *= chain->axis[--chain->rank].size;
    chain->axis[chain->rank++] = axis;
}

/* Puts the axes in the first output's physical order, and joins those that the space split for
 * steps which are not in this chain. Rows come last, and are joined with nothing. A parameter's
 * gradient lacks the other axes, so its first input gives their order. */
static void finish(const Builder *builder) {
    ChainOp *chain = builder->chain;
    const Step *first = builder->step[CHAIN_FIRST_OUTPUT];
    Layout output;
    int order[LAYOUT_MAX_RANK];
    step_view(first, function_is_parameter_gradient(first->formula.function), &output);
    layout_physical_order(&output, order);
    int row_axis = first->row_axis - 1;
    for (int i = 0; i < output.rank; i++)
        if (output.size[order[i]] > 1 && !(builder->has_rows && order[i] == row_axis))
            append_axis(builder, order[i], true);
    if (builder->has_rows)
        append_axis(builder, row_axis, false);
    if (!chain->rank) {
        chain->axis[chain->rank++].size = 1;
        CHAIN_FOR_OPERANDS (place, chain)
            chain->axis[0].stride[place] = 1;
    }
    chain_set_addresses(chain, builder->arguments);
}

/* Returns the place of the input, which is added unless the chain loads the same view already. */
static int find_input(Builder *builder, const Graph *graph, OperandName name,
                      OperandName *origins) {
    const Step *step = &graph->node[name.step].step;
    for (int place = 0; place < builder->chain->inputs; place++)
        if (builder->chain->operand[place].type == step->type[name.operand] &&
            space_same_bytes(graph, origins[place], name))
            return place;
    origins[builder->chain->inputs] = name;
    return add_input(builder, step, name.operand);
}

void chain_build(const Graph *graph, const Draft *draft, ChainOp *chain, ChainArguments *arguments,
                 OperandName origins[CHAIN_MAX_OPERANDS]) {
    Builder builder = {chain, arguments, .has_rows = draft_has_rows(draft)};
    chain->followers = (uint8_t)steps_count(draft->steps & ~graph->firsts);
    FOR_STEPS(index, draft->steps) {
        const GraphNode *node = &graph->node[index];
        ChainInstruction *instruction = add_instruction(&builder, &node->step);
        for (uint8_t i = 1; i < node->step.operands; i++) {
            StepSet source = node->operand[i].source & draft->steps;
            int value = source ? CHAIN_FIRST_RESULT + steps_count(draft->steps & (source - 1))
                               : find_input(&builder, graph, (OperandName){index, i}, origins);
            instruction->input[i - 1] = (uint8_t)value;
        }
        if (draft->stores & STEP_BIT(index))
            origins[add_output(&builder, &node->step)] = (OperandName){index, 0};
    }
    finish(&builder);
}

/* Returns the value of the step's input, which may be the result of the step before it. A ragged
 * norm's statistics share their input, and so do the gradients of a weight and a bias. */
static int launch_input(Builder *builder, const Step *step, int operand) {
    int earlier = builder->chain->instructions - 2;
    bool is_result = earlier >= 0 && step->base[operand] == step[-1].base[0];
    if (is_result)
        return CHAIN_FIRST_RESULT + earlier;
    bool is_shared = earlier >= 0 && (function_is_ragged(step->formula.function) ||
                                      function_is_parameter_gradient(step->formula.function));
    return is_shared ? 0 : add_input(builder, step, operand);
}

void chain_of_launch(const Step *steps, int count, ChainOp *chain, ChainArguments *arguments) {
    Builder builder = {chain, arguments, .has_rows = steps->row_axis};
    chain->followers = (uint8_t)(count - 1);
    const Step *step = steps;
    do {
        ChainInstruction *instruction = add_instruction(&builder, step);
        for (int i = 1; i < step->operands; i++)
            instruction->input[i - 1] = (uint8_t)launch_input(&builder, step, i);
        add_output(&builder, step);
    } while (++step < steps + count);
    finish(&builder);
}
