#include "dispatch/window/foreach_issue.h"

#include "dispatch/cuda/check/shadow_staged.h"
#include "dispatch/cuda/run/run.h"
#include "rules/tensor/arithmetic.h"

enum {
    CHECKED_ELEMENTS = 1 << 16 /* So many of each output fit the stage of a check together. */
};

typedef struct {
    const CudaQueue *queue;
    Held *const *launches;
    int count;
    const Batch *batch; /* This one is being dispatched. */
    bool has_begun;     /* One of Shunt's kernels has been queued. */
    bool vendor_ran;    /* A check has made the launches, so the batches have nothing left to do. */
    CUresult result;
} Issue;

CUresult foreach_issue_alone(Held *const *launches, int count) {
    CUresult result = CUDA_SUCCESS;
    for (int i = 0; i < count && !result; i++)
        result = launches[i]->run_alone(launches[i]);
    return result;
}

static Decline run(void *call, const Op *op, const Plan *plan) {
    Issue *issue = call;
    if (issue->vendor_ran)
        return DECLINE_NONE;
    ForeachList list = {issue->batch->first, &issue->has_begun};
    return cuda_run_foreach_list(issue->queue, &op->chain, &plan->chain, &list);
}

static bool run_vendor(const void *context, const ElementRange *part) {
    Issue *issue = (Issue *)context;
    (void)part;
    for (int i = 0; i < issue->count && !issue->result; i++)
        issue->result = issue->launches[i]->forward(issue->launches[i]);
    return issue->vendor_ran = true;
}

/* The vendor's launches may leave another temporary where such a result lies. */
static bool stores_dead_result(const Batch *batch) {
    for (int i = 0; i < batch->op.chain.outputs; i++)
        if (batch->shape.step[batch->origins[CHAIN_FIRST_OUTPUT + i].step].output_is_dead)
            return true;
    return false;
}

/* Each check takes the next row. In a long row it takes another part on each visit, starting with
 * the end. */
static void choose_sample(const Batch *batch, uint64_t checks, Op *op, ChainArguments *arguments) {
    const ForeachRow *row = batch->first;
    for (uint64_t left = checks % batch->op.chain.tensors; left; left--)
        row = row->next;
    uint64_t parts = (uint64_t)ceil_div(row->elements, CHECKED_ELEMENTS);
    uint64_t part = parts - 1 - checks / batch->op.chain.tensors % parts;
    int64_t first = (int64_t)part * CHECKED_ELEMENTS;
    ChainOp *chain = &op->chain;
    chain->tensors = 1;
    chain->axis[0].size = MIN(row->elements - first, CHECKED_ELEMENTS);
    *arguments = row->arguments;
    CHAIN_FOR_OPERANDS (place, chain)
        arguments->base[place] +=
            first * chain->axis[0].stride[place] * dtype_bytes[batch->shape.type];
    chain_set_addresses(chain, arguments);
}

static Decline run_nothing(void *call, const Op *op, const Plan *plan) {
    (void)call, (void)op, (void)plan;
    return DECLINE_NONE;
}

/* A check runs a sample on its stage and then all of the vendor's launches, so it must come before
 * any batch has run. If it gives up, the sample must not run on its own. */
static Checked check(const Substitute *substitute) {
    static const Backend sample_backend = {.run = run_nothing};
    Issue *issue = substitute->call;
    if (issue->has_begun || issue->vendor_ran || stores_dead_result(issue->batch))
        return (Checked){substitute_run(substitute), .postponed = true};
    Op op = *substitute->op;
    CudaCall call = {*issue->queue, {run_vendor, issue}};
    choose_sample(issue->batch, substitute->checks, &op, &call.chain);
    Checked checked = cuda_shadow_check_on_stage(
        &(Substitute){&sample_backend, &call, &op, substitute->plan, substitute->checks});
    return (Checked){substitute_run(substitute), .postponed = checked.postponed};
}

/* A single op already takes one pass, and each batch takes a launch. */
static bool pays(const Batches *batches, int launches) {
    bool fuses = false;
    for (int i = 0; i < batches->count; i++)
        fuses |= batches->batch[i].shape.count > 1;
    return fuses && batches->count <= launches;
}

/* The vendor's launches cannot do only some batches' work, so all must have a plan. The first that
 * has none is counted with its reason. */
static bool all_have_plans(Batches *batches) {
    for (int i = 0; i < batches->count; i++)
        if (!dispatch_find_plan(&batches->batch[i].op)) {
            dispatch_plan(&batches->batch[i].op);
            return false;
        }
    return true;
}

/* Returns false at the first batch that fails. */
static bool run_batches(Issue *issue, Batches *batches, unsigned turn) {
    static const Backend backend = {.run = run, .check = check};
    for (int i = 0; i < batches->count; i++) {
        Batch *batch = &batches->batch[(turn + (unsigned)i) % (unsigned)batches->count];
        issue->batch = batch;
        if (!dispatch_call(&batch->op, &backend, issue) && batch->op.policy.mode != MODE_OBSERVE)
            return false;
    }
    return true;
}

CUresult foreach_issue(const CudaQueue *queue, Batches *batches, Held *const *launches, int count,
                       unsigned turn) {
    if (!pays(batches, count) || !all_have_plans(batches))
        return foreach_issue_alone(launches, count);
    Issue issue = {queue, launches, count};
    const ProfilerTag *tag = &launches[count - 1]->tag;
    profiler_resume(tag);
    bool has_run = run_batches(&issue, batches, turn);
    profiler_leave(tag);
    for (int i = 0; i < count; i++)
        stopwatch_absorb(launches[i]->lap);
    stopwatch_replace_by_plans(launches[count - 1]->lap);
    if (has_run || issue.vendor_ran)
        return issue.result;
    return issue.has_begun ? CUDA_ERROR_LAUNCH_FAILED : foreach_issue_alone(launches, count);
}
