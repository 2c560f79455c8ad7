#include "dispatch/window/foreach_shape.h"

enum {
    MAX_TENSORS = CHAIN_MAX_INSTRUCTIONS * FUNCTION_MAX_OPERANDS,
    MODEL_ELEMENTS = 4,
    MODEL_BYTES = MODEL_ELEMENTS * sizeof(float)
};

static uint8_t number_of(const HeldTensor *tensor, const HeldTensor **seen, int *count) {
    int index = 0;
    while (index < *count && seen[index] != tensor)
        index++;
    if (index == *count)
        seen[(*count)++] = tensor;
    return (uint8_t)(index + 1);
}

void foreach_shape_of(const HeldPiece *const *pieces, int count, int end_launch, Shape *shape) {
    const HeldTensor *seen[MAX_TENSORS];
    int seen_count = 0;
    shape->type = pieces[0]->formula.compute;
    shape->count = (uint8_t)count;
    for (int i = 0; i < count; i++) {
        const HeldPiece *piece = pieces[i];
        ShapeStep *step = &shape->step[i];
        *step = (ShapeStep){piece->formula.function,
                            .output_is_dead = piece->tensor[0]->dead_from_launch <= end_launch};
        for (int operand = 0; operand < piece->operands; operand++) {
            step->tensor[operand] = number_of(piece->tensor[operand], seen, &seen_count);
            step->broadcast |= (uint8_t)(piece->tensor[operand]->key.is_broadcast << operand);
        }
    }
}

/* The graph sees small tensors that lie apart, each in a value of its own. Where real tensors
 * overlap in a way that matters, the launches are cut instead of fused. */
static void add_model_step(const Shape *shape, const ShapeStep *given, Graph *graph) {
    Step step = {{given->function, shape->type},
                 .operands = function_info[given->function].inputs + 1,
                 .elements = MODEL_ELEMENTS,
                 .rank = 1,
                 .axis = {{MODEL_ELEMENTS}}};
    StepValues values;
    for (int operand = 0; operand < step.operands; operand++) {
        values.of[operand] = given->tensor[operand];
        step.type[operand] = shape->type;
        step.base[operand] = (char *)(uintptr_t)(values.of[operand] * MODEL_BYTES);
        step.axis[0].stride[operand] = !(given->broadcast >> operand & 1);
    }
    graph_add(graph, &step, &values, false);
}

int foreach_shape_build(const Shape *shape, Graph *graph, ChainOp *chain,
                        OperandName origins[CHAIN_MAX_OPERANDS]) {
    StepSet freed = 0;
    graph_clear(graph);
    for (int i = 0; i < shape->count; i++) {
        add_model_step(shape, &shape->step[i], graph);
        freed |= shape->step[i].output_is_dead ? STEP_BIT(i) : 0;
    }
    graph_link(graph, freed);
    Draft draft = {0};
    int legal = 1;
    for (int i = 0; i < shape->count; i++) {
        draft_add(graph, i, &draft);
        legal = draft_is_legal(&draft) ? i + 1 : legal;
    }
    if (legal == shape->count) {
        chain_build(graph, &draft, chain, &(ChainArguments){0}, origins);
        chain->axis[0].size = 0;
    }
    return legal;
}
