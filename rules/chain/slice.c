#include "rules/chain/slice.h"

#include <string.h>

/* An axis is cut into runs, which are dealt out to the parts in turn. */
typedef struct {
    uint32_t parts, run;
    int axis;
} Slicing;

static const StepAxis *axis_with_stride(const Step *step, int operand, int64_t stride) {
    for (const StepAxis *axis = step->axis; axis < step->axis + step->rank; axis++)
        if (axis->stride[operand] == stride)
            return axis;
    return NULL;
}

/* Counts the elements that the operand has side by side in memory. */
static int64_t run_elements(const Step *step, int operand) {
    int64_t run = 1;
    for (const StepAxis *axis; (axis = axis_with_stride(step, operand, run));)
        run *= axis->size;
    return run;
}

/* Slicing never changes what is computed, so a wrong guess here only fails to gain. */
static Slicing slicing_for(const GraphNode *whole, int of_whole, const GraphNode *part,
                           int of_part) {
    const Step *step = &whole->step;
    int32_t parts = step->elements / part->step.elements;
    if (parts < 2 || parts > LAUNCH_MAX_STEPS || parts * part->step.elements != step->elements ||
        step->row_axis || step->rank == CHAIN_MAX_RANK ||
        whole->operand[of_whole].value != part->operand[of_part].value)
        return (Slicing){0};
    int64_t run = run_elements(&part->step, of_part);
    for (int axis = 0; axis < step->rank; axis++) {
        int64_t stride = step->axis[axis].stride[of_whole];
        if (stride && run % stride == 0 && step->axis[axis].size % (run / stride * parts) == 0)
            return (Slicing){(uint32_t)parts, (uint32_t)(run / stride), axis};
    }
    return (Slicing){0};
}

/* A space is known by its first step, and keeps the first slicing that is found for it. */
static void consider(const Graph *graph, int whole, int of_whole, int part, int of_part,
                     Slicing *slicings) {
    Slicing *slicing = &slicings[steps_first(graph->node[whole].space)];
    if (!slicing->parts)
        *slicing = slicing_for(&graph->node[whole], of_whole, &graph->node[part], of_part);
}

/* Returns the number of steps that slicing adds. A chain has one dropout and one roll, so neither
 * is sliced. */
static int find_slicings(const Graph *graph, Slicing *slicings) {
    StepSet steps = graph_steps(graph) & ~graph->bystanders;
    FOR_STEPS(index, steps) {
        const GraphNode *node = &graph->node[index];
        for (int i = 0; i < node->step.operands; i++)
            FOR_STEPS(writer,
                      node->operand[i].writers & steps & STEPS_BEFORE(index) & ~node->space) {
                consider(graph, writer, 0, index, i, slicings);
                consider(graph, index, i, writer, 0, slicings);
            }
    }
    FOR_STEPS(index, steps)
    if (graph->node[index].step.formula.function == FUNCTION_KEEP ||
        step_is_rolled(&graph->node[index].step, 1))
        slicings[steps_first(graph->node[index].space)].parts = 0;
    int added = 0;
    FOR_STEPS(first, steps)
    if (slicings[first].parts)
        added += steps_count(graph->node[first].space) * (int)(slicings[first].parts - 1);
    return added;
}

static void take_part(const Slicing *slicing, uint32_t part, Step *step) {
    StepAxis *outer = &step->axis[slicing->axis];
    memmove(outer + 1, outer, (size_t)(step->rank++ - slicing->axis) * sizeof *outer);
    outer[1].size = slicing->run;
    outer->size /= slicing->run * slicing->parts;
    step->elements /= (int32_t)slicing->parts;
    for (int i = 0; i < step->operands; i++) {
        step->base[i] +=
            (int64_t)outer->stride[i] * slicing->run * part * dtype_bytes[step->type[i]];
        outer->stride[i] *= slicing->run * slicing->parts;
    }
}

static void add_again(const GraphNode *node, const Slicing *slicing, bool follows, Graph *sliced) {
    StepValues values;
    for (int i = 0; i < node->step.operands; i++)
        values.of[i] = node->operand[i].value;
    if (!slicing->parts)
        return graph_add(sliced, &node->step, &values, follows);
    for (uint32_t part = 0; part < slicing->parts; part++) {
        Step step;
        memcpy(&step, &node->step, step_bytes(&node->step));
        take_part(slicing, part, &step);
        graph_add(sliced, &step, &values, follows || part);
    }
}

static void add_bystander_again(const GraphNode *node, bool follows, Graph *sliced) {
    ValueBlock blocks[STEP_MAX_OPERANDS];
    for (int i = 1; i < node->step.operands; i++)
        blocks[i - 1] =
            (ValueBlock){node->operand[i].begin, node->operand[i].end, node->operand[i].value};
    graph_add_bystander(sliced, blocks, node->step.operands - 1, follows);
}

bool graph_slice(const Graph *graph, Graph *sliced) {
    Slicing slicings[GRAPH_MAX_STEPS];
    memset(slicings, 0, (size_t)graph->count * sizeof *slicings);
    int added = find_slicings(graph, slicings);
    if (!added || graph->count + added > GRAPH_MAX_STEPS)
        return false;
    graph_clear(sliced);
    FOR_STEPS(index, graph_steps(graph)) {
        const GraphNode *node = &graph->node[index];
        bool follows = !(graph->firsts & STEP_BIT(index));
        if (graph->bystanders & STEP_BIT(index))
            add_bystander_again(node, follows, sliced);
        else
            add_again(node, &slicings[steps_first(node->space)], follows, sliced);
    }
    return true;
}
