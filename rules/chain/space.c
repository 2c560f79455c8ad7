#include "rules/chain/space.h"

#include "rules/tensor/arithmetic.h"

#include <string.h>

/* A new axis is a factor of an old one. A step along it is `scale` steps along the old one. */
typedef struct {
    uint32_t size, scale;
    int axis;
} Factor;

/* A walk takes factors from an operand's axes, from the smallest stride to the largest. */
typedef struct {
    const Step *step;
    int operand;
    int order[CHAIN_MAX_RANK];
    int finished;   /* This many axes are used up. */
    uint32_t scale; /* This much of the next axis is used up. */
    Factor factor[CHAIN_MAX_RANK];
} Walk;

static void start_walk(const Graph *graph, OperandName name, Walk *walk) {
    const Step *step = &graph->node[name.step].step;
    *walk = (Walk){step, name.operand, .scale = 1};
    for (int axis = 0; axis < step->rank; axis++) {
        uint32_t stride = step->axis[axis].stride[name.operand];
        int place = axis;
        for (; place > 0 && step->axis[walk->order[place - 1]].stride[name.operand] >= stride;
             place--)
            walk->order[place] = walk->order[place - 1];
        walk->order[place] = axis;
    }
}

static const StepAxis *next_axis(const Walk *walk) {
    return &walk->step->axis[walk->order[walk->finished]];
}

static uint32_t size_left(const Walk *walk) {
    return next_axis(walk)->size / walk->scale;
}

static uint32_t next_stride(const Walk *walk) {
    return next_axis(walk)->stride[walk->operand] * walk->scale;
}

static bool take_factor(Walk *walk, int number, uint32_t size) {
    uint32_t left = size_left(walk);
    walk->factor[number] = (Factor){size, walk->scale, walk->order[walk->finished]};
    walk->scale = left == size ? 1 : walk->scale * size;
    walk->finished += left == size;
    return left % size == 0;
}

/* Returns the number of common factors, or -1. The steps have equally many elements, so the walks
 * end together. */
static int walk_together(Walk *a, Walk *b) {
    int rank = 0;
    for (; a->finished < a->step->rank; rank++) {
        uint32_t size = MIN(size_left(a), size_left(b));
        if (rank == CHAIN_MAX_RANK || next_stride(a) != next_stride(b) ||
            !take_factor(a, rank, size) || !take_factor(b, rank, size))
            return -1;
    }
    return rank;
}

static void split_axes(Step *step, const Factor *factors, int rank) {
    StepAxis old[CHAIN_MAX_RANK];
    memcpy(old, step->axis, (size_t)step->rank * sizeof *old);
    step->rank = rank;
    for (int i = 0; i < rank; i++) {
        StepAxis *axis = &step->axis[rank - 1 - i];
        axis->size = factors[i].size;
        for (int operand = 0; operand < STEP_MAX_OPERANDS; operand++)
            axis->stride[operand] = old[factors[i].axis].stride[operand] * factors[i].scale;
    }
}

static bool have_same_strides(const Step *a, int of_a, const Step *b, int of_b) {
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->axis[axis].size != b->axis[axis].size ||
            a->axis[axis].stride[of_a] != b->axis[axis].stride[of_b])
            return false;
    return true;
}

/* Returns the step's row_axis once its axes are the walk's factors, or -1 if they split its rows.
 */
static int row_axis_after(const Walk *walk, int rank) {
    int found = 0;
    for (int i = 0; i < rank; i++)
        if (walk->factor[i].axis + 1 == walk->step->row_axis)
            found = found ? -1 : rank - i;
    return found;
}

/* A space has at most one axis of rows. Returns it, or -1 if these two disagree. */
static int common_row_axis(int a, int b) {
    return a < 0 || b < 0 || (a && b && a != b) ? -1 : MAX(a, b);
}

/* Returns the common row_axis, or -1 with nothing changed. */
static int share_axes(Graph *graph, OperandName a, OperandName b) {
    Walk walks[2];
    start_walk(graph, a, &walks[0]);
    start_walk(graph, b, &walks[1]);
    if (have_same_strides(walks[0].step, a.operand, walks[1].step, b.operand))
        return common_row_axis(walks[0].step->row_axis, walks[1].step->row_axis);
    int rank = walk_together(&walks[0], &walks[1]);
    int row_axis = rank < 0 ? -1
                            : common_row_axis(row_axis_after(&walks[0], rank),
                                              row_axis_after(&walks[1], rank));
    if (row_axis < 0)
        return -1;
    FOR_STEPS(index, graph->node[a.step].space)
    split_axes(&graph->node[index].step, walks[0].factor, rank);
    FOR_STEPS(index, graph->node[b.step].space)
    split_axes(&graph->node[index].step, walks[1].factor, rank);
    return row_axis;
}

/* Steps on one value for each row, such as those that follow a sum, get an axis along which nothing
 * changes. They can then share a space with the steps on whole rows. */
static void widen_to(Graph *graph, OperandName wide, OperandName narrow) {
    const Step *rows = &graph->node[wide.step].step;
    const Step *values = &graph->node[narrow.step].step;
    if (step_stride_in_row(rows, wide.operand) || values->row_axis ||
        graph->node[wide.step].space & graph->column_sums || values->rank == CHAIN_MAX_RANK)
        return;
    uint32_t columns = rows->axis[rows->row_axis - 1].size;
    if ((int64_t)values->elements * columns != rows->elements)
        return;
    FOR_STEPS(index, graph->node[narrow.step].space) {
        Step *step = &graph->node[index].step;
        step->axis[step->rank++] = (StepAxis){columns};
        step->row_axis = (uint8_t)step->rank;
        step->elements = rows->elements;
    }
}

/* No kernel sums both over rows and over columns. */
static bool sum_in_two_ways(const Graph *graph, const GraphNode *a, const GraphNode *b) {
    return a->step.row_axis && b->step.row_axis &&
           !(a->space & graph->column_sums) != !(b->space & graph->column_sums);
}

void space_join(Graph *graph, OperandName a, OperandName b) {
    const GraphNode *first = &graph->node[a.step];
    const GraphNode *second = &graph->node[b.step];
    StepSet space = first->space | second->space;
    if (first->space == second->space || space & graph->bystanders ||
        sum_in_two_ways(graph, first, second))
        return;
    widen_to(graph, a, b);
    widen_to(graph, b, a);
    int row_axis = first->step.elements == second->step.elements ? share_axes(graph, a, b) : -1;
    FOR_STEPS(index, row_axis < 0 ? 0 : space) {
        graph->node[index].space = space;
        graph->node[index].step.row_axis = (uint8_t)row_axis;
    }
}

bool space_same_bytes(const Graph *graph, OperandName a, OperandName b) {
    const Step *first = &graph->node[a.step].step;
    const Step *second = &graph->node[b.step].step;
    return graph->node[a.step].space & STEP_BIT(b.step) && !space_is_rolled(graph, a) &&
           !space_is_rolled(graph, b) && first->base[a.operand] == second->base[b.operand] &&
           dtype_bytes[first->type[a.operand]] == dtype_bytes[second->type[b.operand]] &&
           have_same_strides(first, a.operand, second, b.operand);
}
