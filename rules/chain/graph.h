/* A graph holds consecutive steps of one stream, and says how they depend on each other through
 * memory. Launches are added one by one, and linked once the last is in.
 *
 * Linking gives steps that hand whole tensors to each other one set of axes, called their space.
 * A reshape or a permute between two steps then only shows in the strides, and two operands hold
 * the same elements if their addresses and strides are equal. */
#pragma once

#include "rules/chain/value.h"
#include "rules/op/step.h"

enum {
    GRAPH_MAX_STEPS = 64
};

/* Bit i stands for the graph's step i. */
typedef uint64_t StepSet;

#define STEP_BIT(index) ((StepSet)1 << (index))
#define STEPS_BEFORE(index) (STEP_BIT(index) - 1)

static inline int steps_first(StepSet steps) {
    return steps ? __builtin_ctzll(steps) : GRAPH_MAX_STEPS;
}

static inline int steps_last(StepSet steps) {
    return GRAPH_MAX_STEPS - 1 - __builtin_clzll(steps);
}

static inline int steps_count(StepSet steps) {
    return __builtin_popcountll(steps);
}

/* Visits the steps in the job's order. */
#define FOR_STEPS(index, steps)                                                                    \
    for (int(index) = steps_first(steps); (index) < GRAPH_MAX_STEPS;                               \
         (index) = steps_first((steps) & ~(STEP_BIT(index) | STEPS_BEFORE(index))))

typedef struct {
    uintptr_t begin, end;
    ValueId value;
    int64_t bytes;   /* This is its traffic, in which a broadcast element counts once. */
    StepSet writers; /* These other steps, earlier or later, write to some of its bytes. */

    /* Linking sets the rest, for an input. */
    StepSet source;  /* The input is this step's result, element for element. */
    StepSet twins;   /* These steps have read the very same elements before. */
    StepSet clashes; /* One kernel cannot both load the input and store these steps' results. */
} GraphOperand;

/* Returns true if an output writes every byte that it spans. */
static inline bool graph_is_dense(const GraphOperand *output) {
    return (int64_t)(output->end - output->begin) == output->bytes;
}

typedef struct {
    StepSet launch;  /* These steps come from one launch, and can only run together. */
    StepSet after;   /* The step must run after these. */
    StepSet space;   /* These steps have the same axes. */
    StepSet readers; /* These steps read some of its result. Linking sets this. */
    GraphOperand operand[STEP_MAX_OPERANDS];
    Step step;
} GraphNode;

typedef struct {
    int count;
    StepSet firsts; /* These are the first steps of their launches. */
    StepSet column_sums;
    StepSet bystanders; /* These steps only stand for the memory that their launches touch. */
    /* These steps' results are needed only by their readers, who can all take them from
     * registers. Linking sets this. */
    StepSet transient;
    GraphNode node[GRAPH_MAX_STEPS];
} Graph;

static inline StepSet graph_steps(const Graph *graph) {
    return graph->count == GRAPH_MAX_STEPS ? ~(StepSet)0 : STEPS_BEFORE(graph->count);
}

static inline void graph_clear(Graph *graph) {
    graph->count = 0;
    graph->firsts = graph->column_sums = graph->bystanders = graph->transient = 0;
}

/* Numbers a step's launch among the graph's. */
static inline int graph_launch_of(const Graph *graph, int index) {
    return steps_count(graph->firsts & (STEP_BIT(index) | STEPS_BEFORE(index))) - 1;
}

/* Returns true if the step could be a chain on its own. A step whose output overlaps itself or part
 * of an input cannot, since its result depends on the order in which the vendor's threads run. */
bool graph_takes(const Step *step);

/* Counts from the first byte of an operand to its last. */
int64_t graph_span_bytes(const Step *step, int operand);

/* These are the values in which a step's operands lie. */
typedef struct {
    ValueId of[STEP_MAX_OPERANDS];
} StepValues;

/* Adds a step that graph_takes. With `follows` it belongs to the same launch as the step before it,
 * and has the same axes. The graph must have room. */
void graph_add(Graph *graph, const Step *step, const StepValues *values, bool follows);

/* Adds a step of a bystander. The first block may be written, and all may be read. */
void graph_add_bystander(Graph *graph, const ValueBlock *blocks, int count, bool follows);

/* Gives a step another type if it only moves bits. It must not have joined another launch's space.
 */
void graph_retype(GraphNode *node, DType type);

/* `freed` has the steps whose outputs lie in values that the job has freed since. */
void graph_link(Graph *graph, StepSet freed);
