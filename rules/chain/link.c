/* Links a graph: finds where each input comes from, and which results nobody needs in memory. */
#include "rules/chain/space.h"

static OperandName name_of(int step, int operand) {
    return (OperandName){(uint8_t)step, (uint8_t)operand};
}

static GraphOperand *operand_of(Graph *graph, OperandName name) {
    return &graph->node[name.step].operand[name.operand];
}

static bool start_alike(Graph *graph, OperandName a, OperandName b) {
    return !space_is_rolled(graph, a) && !space_is_rolled(graph, b) &&
           operand_of(graph, a)->begin == operand_of(graph, b)->begin &&
           operand_of(graph, a)->value == operand_of(graph, b)->value &&
           graph->node[a.step].step.type[a.operand] == graph->node[b.step].step.type[b.operand];
}

static bool are_same(Graph *graph, OperandName a, OperandName b) {
    return start_alike(graph, a, b) && space_same_bytes(graph, a, b);
}

/* Returns the last step before the input's own that wrote to any of its bytes, or -1. */
static int last_writer(Graph *graph, OperandName input) {
    StepSet earlier = operand_of(graph, input)->writers & STEPS_BEFORE(input.step);
    return earlier ? steps_last(earlier) : -1;
}

/* A copy may be known only by its size in bytes. It takes the type of the step that wrote what it
 * reads, or else of the first step that reads what it writes. */
static void adopt_type(Graph *graph, int index) {
    GraphNode *node = &graph->node[index];
    int data = node->step.operands - 1;
    int writer = last_writer(graph, name_of(index, data));
    if (writer >= 0 && graph->node[writer].operand[0].value == node->operand[data].value)
        return graph_retype(node, graph->node[writer].step.type[0]);
    for (int later = index + 1; later < graph->count; later++)
        for (int i = 1; i < graph->node[later].step.operands; i++)
            if (graph->node[later].operand[i].value == node->operand[0].value)
                return graph_retype(node, graph->node[later].step.type[i]);
}

static void join_writer(Graph *graph, OperandName input) {
    int writer = last_writer(graph, input);
    if (writer >= 0 && !(graph->column_sums & STEP_BIT(writer)) &&
        start_alike(graph, name_of(writer, 0), input))
        space_join(graph, name_of(writer, 0), input);
}

/* Steps that read one whole tensor can share the load. A broadcast is too small to matter. */
static void join_readers(Graph *graph, OperandName input) {
    const Step *step = &graph->node[input.step].step;
    if (operand_of(graph, input)->bytes <
        (int64_t)step->elements * dtype_bytes[step->type[input.operand]])
        return;
    for (int other = last_writer(graph, input) + 1; other < input.step; other++)
        for (int i = 1; i < graph->node[other].step.operands; i++)
            if (start_alike(graph, name_of(other, i), input))
                space_join(graph, name_of(other, i), input);
}

static void for_inputs(Graph *graph, void (*visit)(Graph *, OperandName)) {
    for (int index = 0; index < graph->count; index++)
        for (int i = 1; i < graph->node[index].step.operands; i++)
            visit(graph, name_of(index, i));
}

static void find_source(Graph *graph, OperandName input) {
    int writer = last_writer(graph, input);
    if (writer >= 0 && are_same(graph, name_of(writer, 0), input) &&
        !function_is_only_stored(graph->node[writer].step.formula.function))
        operand_of(graph, input)->source = STEP_BIT(writer);
}

static void find_twins(Graph *graph, OperandName input) {
    for (int other = last_writer(graph, input) + 1; other <= input.step; other++) {
        int inputs_end = other == input.step ? input.operand : graph->node[other].step.operands;
        for (int i = 1; i < inputs_end; i++)
            if (are_same(graph, name_of(other, i), input))
                operand_of(graph, input)->twins |= STEP_BIT(other);
    }
}

/* A kernel's threads run in no fixed order, and each loads before it stores. So a store may touch
 * an input only if it comes later in the job, and hits just the bytes that its own thread has read.
 */
static void find_clashes(Graph *graph, OperandName input) {
    GraphOperand *operand = operand_of(graph, input);
    FOR_STEPS(writer, operand->writers)
    if (writer < input.step || !space_same_bytes(graph, name_of(writer, 0), input))
        operand->clashes |= STEP_BIT(writer);
}

static bool overwrites_all(Graph *graph, int later, int earlier) {
    const GraphOperand *cover = &graph->node[later].operand[0];
    const GraphOperand *old = &graph->node[earlier].operand[0];
    if (graph->bystanders & STEP_BIT(later))
        return false;
    return (graph_is_dense(cover) && cover->begin <= old->begin && cover->end >= old->end) ||
           space_same_bytes(graph, name_of(later, 0), name_of(earlier, 0));
}

typedef struct {
    StepSet freed, overwritten, read;
    StepSet read_from_memory; /* A reader takes only a part of these, or another view of them. */
} Uses;

/* An input on a freed result's bytes belongs to a later value, and so does not read that result. */
static void note_uses(Graph *graph, int index, Uses *uses) {
    GraphNode *node = &graph->node[index];
    StepSet standing = STEPS_BEFORE(index) & ~uses->overwritten;
    for (int i = 1; i < node->step.operands; i++) {
        const GraphOperand *input = &node->operand[i];
        FOR_STEPS(writer, input->writers & standing)
        if (graph->node[writer].operand[0].value == input->value ||
            !(uses->freed & STEP_BIT(writer))) {
            graph->node[writer].readers |= STEP_BIT(index);
            uses->read |= STEP_BIT(writer) & ~node->launch;
            uses->read_from_memory |= STEP_BIT(writer) & ~input->source;
        }
    }
    FOR_STEPS(writer, node->operand[0].writers & standing)
    if (overwrites_all(graph, index, writer))
        uses->overwritten |= STEP_BIT(writer);
}

/* A freed result that no other launch has read is still stored, because extensions pass a
 * temporary's address to their own kernels after they have freed it. */
void graph_link(Graph *graph, StepSet freed) {
    for (int index = 0; index < graph->count; index++)
        adopt_type(graph, index);
    for_inputs(graph, join_writer);
    for_inputs(graph, join_readers);
    for_inputs(graph, find_source);
    for_inputs(graph, find_twins);
    for_inputs(graph, find_clashes);
    Uses uses = {freed};
    for (int index = 0; index < graph->count; index++)
        note_uses(graph, index, &uses);
    graph->transient = ((freed & uses.read) | uses.overwritten) & ~uses.read_from_memory;
}
