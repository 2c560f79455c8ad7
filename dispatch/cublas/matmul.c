#include "dispatch/cublas/matmul.h"

#include "dispatch/cublas/matmul_kernel.h"
#include "dispatch/cublas/matmul_sequence.h"
#include "dispatch/cuda/captures.h"
#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"
#include "dispatch/cuda/scratch/scratch.h"
#include "dispatch/notes.h"
#include "dispatch/queue/barrier.h"
#include "shim/log.h"

typedef struct {
    const MatmulCall *call;
    Scratch scratch;
    bool written; /* A write to the caller's output is queued. */
} Run;

static char *address_of(const Run *run, MatmulPlace place) {
    char *base = place.buffer == MATMUL_SCRATCH
                     ? (char *)run->scratch.base
                     : (char *)run->call->arguments.address[place.buffer];
    return base + place.offset;
}

static Decline run_product(Run *run, const ReadyProduct *product) {
    static const float one = 1;
    const MatmulPart *part = &product->part;
    MatmulKernel kernel = {product->problem, product->algorithm};
    kernel.problem.handle = run->call->problem.handle;
    LtArguments arguments = run->call->arguments;
    for (MatmulRole role = 0; role < MATMUL_OPERANDS; role++)
        if (matmul_has(&part->op, role))
            arguments.address[role] = address_of(run, part->place[role]);
    arguments.workspace_bytes = (size_t)part->op.workspace_bytes;
    if (part->accumulates)
        arguments.beta = &one;
    Decline decline = matmul_kernel_run(&kernel, &part->op, arguments);
    run->written |= !decline && part->place[MATMUL_D].buffer == MATMUL_D;
    return decline;
}

static Decline run_copy(Run *run, const MatmulCopy *copy) {
    CudaCall call = {run->call->queue,
                     .map.base = {address_of(run, copy->to), address_of(run, copy->from)}};
    Decline decline = cuda_run_map(&call, &copy->op, &copy->plan);
    run->written |= !decline && copy->to.buffer == MATMUL_D;
    return decline;
}

static Decline run_clear(const Run *run, const MatmulClear *clear) {
    return driver.cuMemsetD2D8Async(run->scratch.base + (CUdeviceptr)clear->offset,
                                    (size_t)clear->pitch, 0, (size_t)clear->width,
                                    (size_t)clear->rows, run->call->queue.stream)
               ? DECLINE_DRIVER_ERROR
               : DECLINE_NONE;
}

static Decline run_step(Run *run, const MatmulStep *step) {
    if (step->kind == STEP_PRODUCT)
        return run_product(run, &step->product);
    return step->kind == STEP_COPY ? run_copy(run, &step->copy) : run_clear(run, &step->clear);
}

static Decline run_steps(MatmulCall *call, const Op *op, const MatmulPlan *plan) {
    Run run = {call};
    MatmulSequence *sequence;
    Decline decline = matmul_sequence_find(call, op, plan, &sequence);
    if (!decline && plan->copies)
        decline = cuda_kernels_load(&call->queue);
    if (!decline && plan->scratch_bytes)
        decline = scratch_acquire(&call->queue, (size_t)plan->scratch_bytes, &run.scratch);
    if (decline)
        return decline;
    for (int i = 0; i < sequence->count && !decline; i++)
        decline = run_step(&run, &sequence->step[i]);
    if (plan->scratch_bytes)
        scratch_release(&run.scratch);
    /* The vendor's call can redo everything, unless part of its C has become D already. */
    if (!decline || !run.written || op->matmul.overlap != OVERLAP_SAME)
        return decline;
    log_error("a launch failed in the middle of an in-place matmul: %s",
              decline_sentences[decline]);
    call->status = CUBLAS_STATUS_EXECUTION_FAILED;
    return DECLINE_NONE;
}

static Decline run_retiled(const MatmulCall *call, const Op *op, const Plan *plan) {
    MatmulKernel kernel;
    Decline decline = matmul_kernel_for_plan(call, op, plan, &kernel);
    return decline ? decline : matmul_kernel_run(&kernel, &op->matmul, call->arguments);
}

/* A split-K correction is never given up. If there is no scratch for its parts of k, it runs with
 * fewer parts. */
static Decline run_retiled_in_scratch(MatmulCall call, const Op *op, const Plan *plan) {
    Scratch scratch;
    Decline no_scratch = scratch_acquire(&call.queue, (size_t)plan->matmul.scratch_bytes, &scratch);
    if (no_scratch && no_scratch != DECLINE_SCRATCH_CAP)
        notes_mark_irreproducible("a corrected matmul got no scratch and ran in fewer parts, so "
                                  "another run may round otherwise");
    if (no_scratch)
        return run_retiled(&call, op, plan);
    Op roomy = *op;
    roomy.matmul.workspace_bytes = plan->matmul.scratch_bytes;
    call.arguments.workspace = (void *)scratch.base;
    call.arguments.workspace_bytes = (size_t)plan->matmul.scratch_bytes;
    Decline decline = run_retiled(&call, &roomy, plan);
    scratch_release(&scratch);
    return decline;
}

static Decline run_plan(MatmulCall *call, const Op *op, const Plan *plan) {
    if (op->matmul.no_scratch && capture_is_editable(call->queue.stream))
        return matmul_overlay(call, op, plan);
    if (plan->matmul.products)
        return run_steps(call, op, &plan->matmul);
    return plan->matmul.scratch_bytes ? run_retiled_in_scratch(*call, op, plan)
                                      : run_retiled(call, op, plan);
}

/* Scratch, overlays and Shunt's own kernels go straight to the driver, so a plan that may need them
 * runs behind a barrier. The launches of any other plan are cuBLAS's, and join the queue. */
static Decline run(void *context, const Op *op, const Plan *plan) {
    MatmulCall *call = context;
    if (!plan->matmul.copies && !plan->matmul.scratch_bytes && !op->matmul.no_scratch)
        return run_plan(call, op, plan);
    bool was_bypassed = queue_begin_bypass(call->queue.stream);
    Decline decline = run_plan(call, op, plan);
    queue_end_bypass(was_bypassed);
    return decline;
}

static Checked check(const Substitute *substitute) {
    const MatmulCall *call = substitute->call;
    bool was_bypassed = queue_begin_bypass(call->queue.stream);
    Checked checked = matmul_check(substitute);
    queue_end_bypass(was_bypassed);
    return checked;
}

const Backend matmul_backend = {.run = run, .check = check};
