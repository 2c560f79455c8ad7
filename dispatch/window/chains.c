#include "dispatch/window/chains.h"

#include "dispatch/cuda/backend.h"
#include "dispatch/cuda/scratch/scratch.h"
#include "dispatch/ledger.h"
#include "rules/chain/build.h"
#include "rules/chain/cut.h"

typedef struct {
    const HeldSteps *held;
    const Graph *graph;
} Issuing;

static const Held *launch_of(const Issuing *issuing, int index) {
    return (const Held *)issuing->held->launches[graph_launch_of(issuing->graph, index)];
}

static CUresult run_alone(const Issuing *issuing, StepSet steps) {
    CUresult result = CUDA_SUCCESS;
    FOR_STEPS(index, steps & issuing->graph->firsts)
    if (!result)
        result = launch_of(issuing, index)->run_alone(launch_of(issuing, index));
    return result;
}

/* A shadow check makes the vendor's launches through this. */
typedef struct {
    const Issuing *issuing;
    StepSet firsts;
    CUresult *result;
} Replaced;

static bool run_replaced(const void *context, const ElementRange *part) {
    const Replaced *replaced = context;
    (void)part;
    FOR_STEPS(index, replaced->firsts) {
        const Held *launch = launch_of(replaced->issuing, index);
        if (!*replaced->result)
            *replaced->result = launch->forward(launch);
    }
    return true;
}

/* The profile counts the chain in the family of its last launch. */
static void replace_laps(const Issuing *issuing, const Draft *draft) {
    FOR_STEPS(index, draft->steps & issuing->graph->firsts)
    stopwatch_absorb(launch_of(issuing, index)->lap);
    stopwatch_replace_by_plans(launch_of(issuing, steps_last(draft->steps))->lap);
}

/* Returns false, having run nothing, if the rules decline the chain. A profiler sees the kernel as
 * the last step's. In mode observe the chain is only counted. */
__attribute__((noinline)) static bool run_chain(const Issuing *issuing, const Draft *draft,
                                                CUresult *result) {
    Replaced replaced = {issuing, draft->steps & issuing->graph->firsts, result};
    CudaCall call;
    call.queue = issuing->held->queue;
    call.vendor = (VendorCall){run_replaced, &replaced};
    Op op;
    OperandName origins[CHAIN_MAX_OPERANDS];
    op_init(&op, OP_CHAIN, issuing->held->queue.context->device);
    chain_set_scratch(&op.chain, scratch_limit(SCRATCH_SMALL));
    chain_build(issuing->graph, draft, &op.chain, &call.chain, origins);
    if (!dispatch_find_plan(&op))
        return false;
    const ProfilerTag *tag = &launch_of(issuing, steps_last(draft->steps))->tag;
    profiler_resume(tag);
    bool has_run = cuda_dispatch(&op, &call) || op.policy.mode == MODE_OBSERVE;
    profiler_leave(tag);
    if (op.policy.mode == MODE_OBSERVE)
        replace_laps(issuing, draft);
    if (!has_run)
        *result = run_alone(issuing, draft->steps);
    return true;
}

static const char *why_cut(const Draft *draft) {
    if (!draft_fits(draft))
        return "more steps, inputs or outputs than a chain can have";
    return draft->stores & draft->clashes
               ? "a result that overlaps another operand in a different layout"
               : "a layout or a size for which one kernel would be no faster";
}

/* A launch that stays alone is a chain of one only where fuse.rows has a kernel for just that. */
static bool may_gain_alone(const Graph *graph, StepSet launch) {
    Function function = graph->node[steps_last(launch)].step.formula.function;
    return !(launch & graph->bystanders) &&
           (function_has_short_rows(function) || function_is_ragged(function) ||
            function == FUNCTION_GROUP_GRADIENT);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level has shorter pieces. */
static CUresult run_group(const Issuing *issuing, StepSet group) {
    int count = steps_count(group & issuing->graph->firsts);
    if (count == 1 && !may_gain_alone(issuing->graph, group))
        return run_alone(issuing, group);
    CUresult result = CUDA_SUCCESS;
    Draft draft = draft_of(issuing->graph, group);
    if (draft_is_legal(&draft) && run_chain(issuing, &draft, &result))
        return result;
    if (count == 1)
        return run_alone(issuing, group);
    ledger_count_chain_end(why_cut(&draft));
    StepSet pieces[GRAPH_MAX_STEPS];
    int piece_count =
        cut_group(issuing->graph, group, count - 1, issuing->held->queue.context->device, pieces);
    for (int i = 0; i < piece_count && !result; i++)
        result = run_group(issuing, pieces[i]);
    return result;
}

CUresult chains_issue(const HeldSteps *held, const Graph *graph) {
    CUresult result = CUDA_SUCCESS;
    for (StepSet left = graph_steps(graph); left && !result;) {
        StepSet group = cut_next_group(graph, left);
        result = run_group(&(Issuing){held, graph}, group);
        left &= ~group;
    }
    return result;
}
