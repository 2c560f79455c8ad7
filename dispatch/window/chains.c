#include "dispatch/window/chains.h"

#include "dispatch/cuda/backend.h"
#include "dispatch/ledger.h"
#include "rules/chain/build.h"
#include "rules/chain/cut.h"

static const Held *launch_of(const HeldSteps *held, int index) {
    return (const Held *)held->launches[index];
}

static CUresult run_alone(const HeldSteps *held, StepSet steps) {
    CUresult result = CUDA_SUCCESS;
    FOR_STEPS(index, steps)
    if (!result)
        result = launch_of(held, index)->run_alone(launch_of(held, index));
    return result;
}

/* A shadow check makes the vendor's launches through this. */
typedef struct {
    const HeldSteps *held;
    StepSet steps;
    CUresult *result;
} Replaced;

static bool run_replaced(const void *context, const ElementRange *part) {
    const Replaced *replaced = context;
    (void)part;
    FOR_STEPS(index, replaced->steps) {
        const Held *launch = launch_of(replaced->held, index);
        if (!*replaced->result)
            *replaced->result = launch->forward(launch);
    }
    return true;
}

/* Returns false, having run nothing, if the rules decline the chain. A profiler sees the kernel as
 * the last step's. In mode observe the chain is only counted. */
__attribute__((noinline)) static bool run_chain(const HeldSteps *held, const Draft *draft,
                                                CUresult *result) {
    Replaced replaced = {held, draft->steps, result};
    CudaCall call;
    call.queue = held->queue;
    call.vendor = (VendorCall){run_replaced, &replaced};
    Op op;
    OperandName origins[CHAIN_MAX_OPERANDS];
    op_init(&op, OP_CHAIN, held->queue.context->device);
    chain_build(&held->graph, draft, &op.chain, &call.chain, origins);
    if (!dispatch_has_plan(&op))
        return false;
    const ProfilerTag *tag = &launch_of(held, steps_last(draft->steps))->tag;
    profiler_resume(tag);
    bool has_run = cuda_dispatch(&op, &call) || op.policy.mode == MODE_OBSERVE;
    profiler_leave(tag);
    if (!has_run)
        *result = run_alone(held, draft->steps);
    return true;
}

static const char *why_cut(const Draft *draft) {
    return draft_is_legal(draft) ? "a layout or a size for which one kernel would be no faster"
           : draft_fits(draft)   ? "a result that overlaps another operand in a different layout"
                                 : "more steps, inputs or outputs than a chain can have";
}

/* NOLINTNEXTLINE(misc-no-recursion): each level has shorter pieces. */
static CUresult run_group(const HeldSteps *held, StepSet group) {
    int count = steps_count(group);
    if (count == 1)
        return run_alone(held, group);
    CUresult result = CUDA_SUCCESS;
    Draft draft = draft_of(&held->graph, group);
    if (draft_is_legal(&draft) && run_chain(held, &draft, &result))
        return result;
    ledger_count_chain_end(why_cut(&draft));
    StepSet pieces[GRAPH_MAX_STEPS];
    int piece_count =
        cut_group(&held->graph, group, count - 1, held->queue.context->device, pieces);
    for (int i = 0; i < piece_count && !result; i++)
        result = run_group(held, pieces[i]);
    return result;
}

CUresult chains_issue(const HeldSteps *held) {
    CUresult result = CUDA_SUCCESS;
    for (StepSet left = graph_steps(&held->graph); left && !result;) {
        StepSet group = cut_next_group(&held->graph, left);
        result = run_group(held, group);
        left &= ~group;
    }
    return result;
}
