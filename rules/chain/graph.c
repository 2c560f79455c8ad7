/* Finds which steps touch the same bytes. Addresses decide that and values do not, because an
 * output may land on memory that an earlier step read under another value. */
#include "rules/chain/graph.h"

#include "shim/text.h"

#include <string.h>

int64_t graph_span_bytes(const Step *step, int operand) {
    int64_t span = 1;
    for (int axis = 0; axis < step->rank; axis++)
        span += (int64_t)(step->axis[axis].size - 1) * step->axis[axis].stride[operand];
    return span * dtype_bytes[step->type[operand]];
}

static int64_t traffic_bytes(const Step *step, int operand) {
    int64_t bytes = step_is_position(step, operand) ? 0 : dtype_bytes[step->type[operand]];
    for (int axis = 0; axis < step->rank; axis++)
        if (step->axis[axis].stride[operand])
            bytes *= step->axis[axis].size;
    return bytes;
}

static Overlap overlap_of(const Step *writer, const Step *step, int operand) {
    Layout output;
    Layout view;
    step_view(writer, 0, &output);
    step_view(step, operand, &view);
    return layout_overlap(&output, &view);
}

static bool output_is_injective(const Step *step) {
    if (step->rank == 1 && step->axis->stride[0])
        return true;
    Layout output;
    step_view(step, 0, &output);
    return layout_is_injective(&output);
}

bool graph_takes(const Step *step) {
    if (step->rank > CHAIN_MAX_RANK || !step_can_chain(step) || !output_is_injective(step))
        return false;
    int64_t output_span = graph_span_bytes(step, 0);
    for (int i = 1; i < step->operands; i++) {
        int64_t span = graph_span_bytes(step, i);
        int64_t distance = (int64_t)((uintptr_t)step->base[i] - (uintptr_t)step->base[0]);
        bool is_near = distance > -span && distance < output_span;
        if (span > INT32_MAX || (is_near && overlap_of(step, step, i) == OVERLAP_PARTIAL))
            return false;
    }
    return output_span <= INT32_MAX;
}

/* Only views with gaps, such as two slices of one matrix, need the search for a shared byte. */
static inline bool writes_to(const GraphNode *writer, const GraphNode *node, int operand) {
    const GraphOperand *a = &writer->operand[0];
    const GraphOperand *b = &node->operand[operand];
    if (a->begin >= b->end || b->begin >= a->end)
        return false;
    return a->begin == b->begin || graph_is_dense(a) || !node->step.rank ||
           overlap_of(&writer->step, &node->step, operand) != OVERLAP_NONE;
}

static bool note_writes(const Graph *graph, int writer, GraphNode *node) {
    bool writes = false;
    for (int i = 0; i < node->step.operands; i++)
        if (writes_to(&graph->node[writer], node, i)) {
            node->operand[i].writers |= STEP_BIT(writer);
            writes = true;
        }
    return writes;
}

static bool lies_in_workspace(const GraphNode *sum, uintptr_t begin, uintptr_t end) {
    bool meets = false;
    for (int i = 0; i < COUNT_OF(sum->step.columns.workspace); i++)
        meets |= begin < sum->step.columns.workspace[i].end &&
                 sum->step.columns.workspace[i].begin < end;
    return meets;
}

/* A sum over columns may yet run alone, so nothing that touches its workspace may pass it. */
static bool meets_workspace(const Graph *graph, int sum, int other) {
    if (!(graph->column_sums & STEP_BIT(sum)))
        return false;
    const GraphNode *node = &graph->node[other];
    bool meets = false;
    for (int i = 0; i < node->step.operands; i++)
        meets |= lies_in_workspace(&graph->node[sum], node->operand[i].begin, node->operand[i].end);
    return meets;
}

/* An axis of size 1 has no bearing on any address, and would only keep equal views apart. */
static void drop_unit_axes(Step *step) {
    int rank = 0;
    for (int axis = 0; axis < step->rank; axis++)
        if (step->axis[axis].size > 1) {
            step->axis[rank++] = step->axis[axis];
            step->row_axis = step->row_axis == axis + 1 ? (uint8_t)rank : step->row_axis;
        }
    step->rank = rank;
}

/* Another size would change the axes, which a launch's steps share. */
void graph_retype(GraphNode *node, DType type) {
    DType old = node->step.type[0];
    bool may_resize = steps_count(node->launch) == 1 && !node->step.row_axis;
    if (type != old && node->step.rank && (may_resize || dtype_bytes[type] == dtype_bytes[old]) &&
        step_retype(&node->step, type))
        drop_unit_axes(&node->step);
}

/* Takes in the next node, whose step and operands are set. */
static void append(Graph *graph, bool follows) {
    int index = graph->count++;
    GraphNode *node = &graph->node[index];
    StepSet launch = STEP_BIT(index) | (follows ? node[-1].launch : 0);
    StepSet after = follows ? node[-1].after : 0;
    node->readers = 0;
    for (int earlier = 0; earlier < index; earlier++) {
        bool follows_write = note_writes(graph, earlier, node);
        bool overwrites = note_writes(graph, index, &graph->node[earlier]);
        bool precedes_sum = meets_workspace(graph, index, earlier);
        if (follows_write || overwrites || precedes_sum || meets_workspace(graph, earlier, index))
            after |= STEP_BIT(earlier) & ~launch;
        /* Sums share their workspaces, but each clears its own with the memset before it. */
        if (graph->column_sums & STEP_BIT(index) && graph->column_sums & STEP_BIT(earlier))
            after |= STEP_BIT(earlier);
        /* A shadow check could not compare a result that the vendor's sum overwrites. */
        const GraphOperand *result = graph->node[earlier].operand;
        if (precedes_sum && lies_in_workspace(node, result->begin, result->end))
            node->operand[0].writers |= STEP_BIT(earlier);
    }
    graph->firsts |= follows ? 0 : launch;
    FOR_STEPS(own, launch) {
        graph->node[own].launch = graph->node[own].space = launch;
        graph->node[own].after = after;
    }
}

void graph_add(Graph *graph, const Step *step, const StepValues *values, bool follows) {
    GraphNode *node = &graph->node[graph->count];
    memcpy(&node->step, step, step_bytes(step));
    drop_unit_axes(&node->step);
    for (int i = 0; i < step->operands; i++) {
        uintptr_t begin = (uintptr_t)step->base[i];
        uintptr_t span = step_is_position(step, i) ? 0 : (uintptr_t)graph_span_bytes(step, i);
        node->operand[i] =
            (GraphOperand){begin, begin + span, values->of[i], traffic_bytes(step, i)};
    }
    if (function_is_column_sum(step->formula.function))
        graph->column_sums |= STEP_BIT(graph->count);
    append(graph, follows);
}

/* Its step has no elements, so it joins no space, and a type that no copy adopts. */
void graph_add_bystander(Graph *graph, const ValueBlock *blocks, int count, bool follows) {
    GraphNode *node = &graph->node[graph->count];
    memset(&node->step, 0, offsetof(Step, axis));
    node->step.operands = (uint8_t)(1 + count);
    for (int i = 0; i <= count; i++) {
        const ValueBlock *block = &blocks[i ? i - 1 : 0];
        node->step.type[i] = DTYPE_BOOL;
        node->step.base[i] = (char *)block->begin;
        node->operand[i] = (GraphOperand){block->begin, block->end, block->value,
                                          (int64_t)(block->end - block->begin)};
    }
    graph->bystanders |= STEP_BIT(graph->count);
    append(graph, follows);
}
