#include "rules/chain/draft.h"

#include <string.h>

/* A transient result loses its store once its last reader has joined. */
static void take_result(const Graph *graph, StepSet source, Draft *draft) {
    const GraphNode *node = &graph->node[steps_last(source)];
    if (source & draft->stores & graph->transient && !(node->readers & ~draft->steps)) {
        draft->stores &= ~source;
        draft->bytes -= node->operand[0].bytes;
    }
}

static void load(const GraphOperand *input, Draft *draft) {
    draft->clashes |= input->clashes;
    if (input->twins & draft->steps)
        return;
    draft->loads++;
    draft->bytes += input->bytes;
}

static void note_kind(const Graph *graph, int index, Draft *draft) {
    const Step *step = &graph->node[index].step;
    Function function = step->formula.function;
    if (function_is_sum(function)) {
        const Step *first = &graph->node[steps_first(draft->sums |= STEP_BIT(index))].step;
        draft->orders_differ |= memcmp(&first->order, &step->order, sizeof step->order) != 0;
    }
    if (function_is_column_sum(function)) {
        const Step *first = &graph->node[steps_first(draft->column_sums |= STEP_BIT(index))].step;
        draft->orders_differ |= first->columns.order.lanes != step->columns.order.lanes ||
                                first->columns.order.blocks != step->columns.order.blocks;
    }
    draft->ragged |= function_is_ragged(function) ? STEP_BIT(index) : 0;
    draft->rolls |= function == FUNCTION_ROLL ? STEP_BIT(index) : 0;
    draft->normalisers |= function_normalises(function) ? STEP_BIT(index) : 0;
    draft->row_functions |= function_takes_rows(function) ? STEP_BIT(index) : 0;
    draft->masks |= function == FUNCTION_KEEP ? STEP_BIT(index) : 0;
    draft->per_row |= step_stride_in_row(step, 0) == 0 ? STEP_BIT(index) : 0;
    draft->gapped_outputs |= step_stride_in_row(step, 0) > 1 ? STEP_BIT(index) : 0;
}

static bool has_one_layout(const Step *step) {
    for (const StepAxis *axis = step->axis; axis < step->axis + step->rank; axis++)
        for (int i = 1; i < step->operands; i++)
            if (axis->stride[i] != axis->stride[0])
                return false;
    return true;
}

static GradientsStage stage_after(GradientsStage stage, const Step *step) {
    Function function = step->formula.function;
    if (stage == GRADIENTS_OTHER || (function < FUNCTION_COUNT && !has_one_layout(step)))
        return GRADIENTS_OTHER;
    bool converts = function == FUNCTION_COPY || function == FUNCTION_CAST;
    if (stage == GRADIENTS_NONE && converts && step->type[0] == DTYPE_F32)
        return GRADIENTS_WIDENED;
    if (stage < GRADIENTS_OF_INPUT)
        return function_is_norm_backward(function) ? GRADIENTS_OF_INPUT : GRADIENTS_OTHER;
    if (stage < GRADIENTS_OF_BIAS && function_is_parameter_gradient(function))
        return stage + 1;
    if (stage < GRADIENTS_ADDED && function == FUNCTION_ADD && step->type[1] == step->type[0] &&
        step->type[2] == step->type[0])
        return GRADIENTS_ADDED;
    bool narrows = converts && step->type[1] == DTYPE_F32 && dtype_bytes[step->type[0]] == 2;
    return stage < GRADIENTS_NARROWED && narrows ? GRADIENTS_NARROWED : GRADIENTS_OTHER;
}

/* Two blocks read each element of the norm's operands, so no store may touch those. The kernel has
 * one result in the norm's type. */
static void note_stage(const Graph *graph, int index, Draft *draft) {
    const GraphNode *node = &graph->node[index];
    draft->has_parameter_gradients |= function_is_parameter_gradient(node->step.formula.function);
    draft->stage = stage_after(draft->stage, &node->step);
    if (draft->stage == GRADIENTS_WIDENED)
        draft->unstorable |= STEP_BIT(index);
    for (int i = 1; i < node->step.operands && draft->stage != GRADIENTS_OTHER; i++) {
        const GraphOperand *input = &node->operand[i];
        if (draft->stage == GRADIENTS_ADDED)
            draft->unstorable |= input->source & draft->steps;
        else if (!(input->source & draft->steps))
            draft->unstorable |= input->writers;
    }
}

void draft_add(const Graph *graph, int index, Draft *draft) {
    const GraphNode *node = &graph->node[index];
    draft->steps |= STEP_BIT(index);
    draft->missing = (draft->missing | node->launch) & ~draft->steps;
    note_kind(graph, index, draft);
    note_stage(graph, index, draft);
    for (int i = 1; i < node->step.operands; i++) {
        const GraphOperand *input = &node->operand[i];
        if (input->source & draft->steps) {
            take_result(graph, input->source, draft);
        } else {
            load(input, draft);
            draft->loads_gapped |= step_stride_in_row(&node->step, i) > 1;
        }
    }
    draft->clashes |= node->operand[0].writers & STEPS_BEFORE(index);
    if (graph->transient & STEP_BIT(index) && !node->readers)
        return;
    draft->stores |= STEP_BIT(index);
    draft->bytes += node->operand[0].bytes;
}

Draft draft_of(const Graph *graph, StepSet steps) {
    Draft draft = {0};
    FOR_STEPS(index, steps)
    draft_add(graph, index, &draft);
    return draft;
}
