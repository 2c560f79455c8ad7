/* Linked into build/faults/random_cuts.so, which ends windows at random places, as a job's timing
 * could, and fails to launch some chains. That must change no bit. The variable TRAP plants a fault
 * that must change some:
 *
 *   freed_input      an output may land on a freed input in any layout
 *   freed_temporary  a freed result is not stored, though no step has read it */
#include "dispatch/cuda/kernels.h"
#include "dispatch/window/window.h"
#include "rules/chain/build.h"
#include "rules/plan/plan.h"

#include <stdlib.h>
#include <string.h>

enum {
    MEAN_CALLS_BETWEEN_CUTS = 24,
    LAUNCHES_BETWEEN_FAILURES = 31
};

__typeof__(window_advance) __real_window_advance, __wrap_window_advance;
__typeof__(graph_link) __real_graph_link, __wrap_graph_link;
__typeof__(chain_build) __real_chain_build, __wrap_chain_build;
__typeof__(cuda_launch) __real_cuda_launch, __wrap_cuda_launch;

static _Thread_local StepSet freed_results;

static bool has_trap(const char *name) {
    const char *planted = getenv("TRAP");
    return planted && !strcmp(planted, name);
}

/* Short and long windows both occur, because the rate of cuts changes from time to time. */
static void maybe_cut(Window *window) {
    static _Thread_local unsigned seed = 1;
    static _Thread_local unsigned calls;
    int rarity = MEAN_CALLS_BETWEEN_CUTS << (calls++ / 1024 % 3 * 2) >> 2;
    if (rand_r(&seed) % rarity == 0 && window_flush(window))
        abort();
}

/* A cut before the allocator's events knows of fewer frees than one after them. */
void __wrap_window_advance(Window *window, uint64_t mark) {
    maybe_cut(window);
    __real_window_advance(window, mark);
    maybe_cut(window);
}

Decline __wrap_cuda_launch(const CudaQueue *queue, const KernelLaunch *launch, const void *params) {
    static _Thread_local unsigned launches;
    if (strstr(kernel_names[launch->kernel], "chain") &&
        ++launches % LAUNCHES_BETWEEN_FAILURES == 0)
        return DECLINE_DRIVER_ERROR;
    return __real_cuda_launch(queue, launch, params);
}

static void overlook_other_values(const Graph *graph, GraphOperand *input) {
    FOR_STEPS(writer, input->writers)
    if (graph->node[writer].operand[0].value != input->value)
        input->clashes &= ~STEP_BIT(writer);
}

void __wrap_graph_link(Graph *graph, StepSet freed) {
    __real_graph_link(graph, freed_results = freed);
    for (int index = 0; has_trap("freed_input") && index < graph->count; index++)
        for (int i = 1; i < graph->node[index].step.operands; i++)
            overlook_other_values(graph, &graph->node[index].operand[i]);
}

void __wrap_chain_build(const Graph *graph, const Draft *draft, ChainOp *chain,
                        ChainArguments *arguments, OperandName origins[CHAIN_MAX_OPERANDS]) {
    Draft planted = *draft;
    StepSet suspects = has_trap("freed_temporary") ? draft->stores & freed_results : 0;
    FOR_STEPS(index, suspects)
    if (!graph->node[index].readers && steps_count(planted.stores) > 1)
        planted.stores &= ~STEP_BIT(index);
    __real_chain_build(graph, &planted, chain, arguments, origins);
}
