#include "rules/chain/draft.h"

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

void draft_add(const Graph *graph, int index, Draft *draft) {
    const GraphNode *node = &graph->node[index];
    draft->steps |= STEP_BIT(index);
    for (int i = 1; i < node->step.operands; i++) {
        const GraphOperand *input = &node->operand[i];
        if (input->source & draft->steps)
            take_result(graph, input->source, draft);
        else
            load(input, draft);
    }
    draft->stores |= STEP_BIT(index);
    draft->clashes |= node->operand[0].writers & STEPS_BEFORE(index);
    draft->bytes += node->operand[0].bytes;
}

Draft draft_of(const Graph *graph, StepSet steps) {
    Draft draft = {0};
    FOR_STEPS(index, steps)
    draft_add(graph, index, &draft);
    return draft;
}
