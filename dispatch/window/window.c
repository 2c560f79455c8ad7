#include "dispatch/window/window.h"

#include "dispatch/dispatch.h"
#include "dispatch/ledger.h"
#include "dispatch/window/blocks.h"
#include "dispatch/window/foreach.h"
#include "rules/chain/cut.h"
#include "rules/chain/slice.h"
#include "shim/text.h"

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
    graph_clear(&window->held.graph);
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
    return !rules_barred(window_context(window)->device, dispatch_policy(), rule);
}

const char *window_place(const Window *window, const Steps *steps, StepValues *values) {
    for (const Step *step = steps->step; step < steps->step + steps->count; step++, values++) {
        if (!graph_takes(step))
            return "a kernel with types, a size or an overlap that chains do not take";
        for (int i = 0; i < step->operands; i++) {
            values->of[i] =
                blocks_find(&window->cursor, step->base[i], graph_span_bytes(step, i)).value;
            if (!values->of[i] && !step_is_position(step, i))
                return "an operand in memory that is not from PyTorch's caching allocator";
        }
    }
    return NULL;
}

static bool is_full(const Window *window) {
    return window->held.graph.count > GRAPH_MAX_STEPS - LAUNCH_MAX_STEPS;
}

CUresult window_make_room(Window *window, CUstream stream) {
    CUresult result = CUDA_SUCCESS;
    if (holds_lists(window))
        result = window_end(window, "an op on single tensors after ops on lists");
    else if (window->held.queue.stream != stream)
        result = window_end(window, "a launch on another stream");
    else if (is_full(window))
        result = window_end(window, "a full window");
    window->held.queue.stream = stream;
    return result;
}

static Held *latest_launch(Window *window) {
    return (Held *)window->held.launches[steps_count(window->held.graph.firsts) - 1];
}

Held *window_hold(Window *window, const Steps *steps, const StepValues *values) {
    for (int i = 0; i < steps->count; i++)
        graph_add(&window->held.graph, &steps->step[i], &values[i], i > 0);
    return latest_launch(window);
}

/* Returns the number of addresses that are not null, or -1 if one is in no known block. */
static int find_blocks(const Window *window, const void *const *addresses, int count, int64_t bytes,
                       ValueBlock *blocks) {
    int found = 0;
    for (int i = 0; i < count; i++)
        if (addresses[i] &&
            !(blocks[found++] = blocks_find(&window->cursor, addresses[i], bytes)).value)
            return -1;
    return found;
}

Held *window_hold_bystander(Window *window, CUstream stream, const Bystander *bystander) {
    if (!window->held.graph.count || is_full(window) || window->held.queue.stream != stream)
        return NULL;
    ValueBlock written[COUNT_OF(bystander->written)];
    ValueBlock touched[1 + COUNT_OF(bystander->read)];
    int64_t bytes = bystander->least_bytes;
    int writes = find_blocks(window, bystander->written, COUNT_OF(written), bytes, written);
    int reads = find_blocks(window, bystander->read, COUNT_OF(bystander->read), bytes, touched + 1);
    if (writes < 1 || reads < 0)
        return NULL;
    for (int i = 0; i < writes; i++) {
        touched[0] = written[i];
        graph_add_bystander(&window->held.graph, touched, i ? 1 : 1 + reads, i > 0);
    }
    return latest_launch(window);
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

static void link_graph(const Window *window, Graph *graph) {
    StepSet freed = 0;
    FOR_STEPS(index, graph_steps(graph) & ~graph->bystanders) {
        const GraphNode *node = &graph->node[index];
        if (blocks_is_freed(&window->cursor, node->step.base[0], node->operand[0].value))
            freed |= STEP_BIT(index);
    }
    graph_link(graph, freed);
}

/* Returns the linked graph that moves the fewest bytes. */
static const Graph *best_graph(Window *window) {
    Graph *whole = &window->held.graph;
    Graph *sliced = &window->held.sliced;
    if (steps_count(whole->firsts) == 1)
        return whole;
    link_graph(window, whole);
    if (!graph_slice(whole, sliced))
        return whole;
    link_graph(window, sliced);
    const Device *device = window_context(window)->device;
    return cut_all_bytes(sliced, device) < cut_all_bytes(whole, device) ? sliced : whole;
}

CUresult window_end(Window *window, const char *cause) {
    if (!window_holds(window))
        return CUDA_SUCCESS;
    ledger_count_chain_end(cause);
    if (holds_lists(window))
        return foreach_flush(window->lists, &window->cursor);
    CUresult result = chains_issue(&window->held, best_graph(window));
    graph_clear(&window->held.graph);
    return result;
}

CUresult window_flush(Window *window) {
    return window_end(window, "a memset, a copy, an event, a wait, or a pause of the job");
}
