#include "dispatch/window/window.h"

#include "dispatch/dispatch.h"
#include "dispatch/ledger.h"
#include "dispatch/window/blocks.h"
#include "dispatch/window/foreach.h"

#include <stdlib.h>

struct Window {
    BlockCursor cursor;
    /* This is made for the first foreach launch. A window holds steps or lists, never both. */
    HeldLists *lists;
    HeldSteps held;
};

Window *window_create(CudaContext *context) {
    Window *window = aligned_alloc(_Alignof(Window), sizeof *window);
    if (!window)
        return NULL;
    window->cursor = (BlockCursor){(uint8_t)context->ordinal};
    window->lists = NULL;
    window->held.queue = (CudaQueue){context};
    window->held.graph.count = 0;
    return window;
}

void window_destroy(Window *window) {
    if (window)
        foreach_destroy(window->lists);
    free(window);
}

CudaContext *window_context(const Window *window) {
    return window->held.queue.context;
}

void window_advance(Window *window, uint64_t mark) {
    blocks_advance(&window->cursor, mark);
}

static bool holds_lists(const Window *window) {
    return window->lists && foreach_holds(window->lists);
}

bool window_holds(const Window *window) {
    return window->held.graph.count > 0 || holds_lists(window);
}

int64_t window_patience_ns(const Window *window, int64_t quiet_ns) {
    return holds_lists(window) ? foreach_patience_ns(window->lists, quiet_ns) : 1000000;
}

bool window_may_fuse(const Window *window, RuleId rule) {
    Op op; /* The rules look only at these two fields. */
    op.device = window_context(window)->device;
    op.policy = dispatch_policy();
    return !rules_barred(&op, rule);
}

const char *window_place(const Window *window, const Step *step,
                         ValueId values[STEP_MAX_OPERANDS]) {
    if (!graph_takes(step))
        return "an elementwise kernel with types, a size or an overlap that chains do not take";
    for (int i = 0; i < step->operands; i++)
        if (!(values[i] = blocks_find(&window->cursor, step->base[i], graph_span_bytes(step, i))))
            return "an operand in memory that is not from PyTorch's caching allocator";
    return NULL;
}

CUresult window_make_room(Window *window, CUstream stream) {
    CUresult result = CUDA_SUCCESS;
    if (holds_lists(window))
        result = window_end(window, "an op on single tensors after ops on lists");
    else if (window->held.queue.stream != stream)
        result = window_end(window, "a launch on another stream");
    else if (window->held.graph.count == GRAPH_MAX_STEPS)
        result = window_end(window, "a full window");
    window->held.queue.stream = stream;
    return result;
}

Held *window_hold(Window *window, const Step *step, const ValueId *values) {
    Held *launch = (Held *)window->held.launches[window->held.graph.count];
    graph_add(&window->held.graph, step, values);
    return launch;
}

CUresult window_hold_list(Window *window, CUstream stream, const ForeachStep *step, size_t bytes,
                          Held **room) {
    *room = NULL;
    if (!window->lists)
        window->lists = foreach_create();
    CudaQueue queue = {window_context(window), stream};
    const char *cause = "an op on lists after ops on single tensors";
    if (holds_lists(window) &&
        !(cause = foreach_hold(window->lists, &queue, &window->cursor, step, bytes, room)))
        return CUDA_SUCCESS;
    CUresult failure = window_end(window, cause);
    if (!failure && window->lists)
        foreach_hold(window->lists, &queue, &window->cursor, step, bytes, room);
    return failure;
}

static StepSet freed_results(const Window *window) {
    const Graph *graph = &window->held.graph;
    StepSet freed = 0;
    FOR_STEPS(index, graph_steps(graph)) {
        const GraphNode *node = &graph->node[index];
        if (blocks_is_freed(&window->cursor, node->step.base[0], node->operand[0].value))
            freed |= STEP_BIT(index);
    }
    return freed;
}

CUresult window_end(Window *window, const char *cause) {
    Graph *graph = &window->held.graph;
    if (!window_holds(window))
        return CUDA_SUCCESS;
    ledger_count_chain_end(cause);
    if (holds_lists(window))
        return foreach_flush(window->lists, &window->cursor);
    if (graph->count > 1)
        graph_link(graph, freed_results(window));
    CUresult result = chains_issue(&window->held);
    graph->count = 0;
    return result;
}

CUresult window_flush(Window *window) {
    return window_end(window, "a memset, a copy, an event, a wait, or a pause of the job");
}
