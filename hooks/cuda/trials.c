#include "hooks/cuda/trials.h"

#include "dispatch/cuda/check/noise.h"
#include "dispatch/cuda/host_pages.h"
#include "dispatch/cuda/scratch/scratch.h"
#include "dispatch/window/foreach_trial.h"
#include "rules/chain/build.h"

enum {
    MOST_REHEARSALS = 16,
    REHEARSAL_BYTES = FUNCTION_MAX_OPERANDS * ATEN_REHEARSAL_OPERAND_BYTES
};

static bool run_vendor(const void *launch, const ElementRange *part) {
    return !part && launch_as_given(launch);
}

static bool try_candidate(KnownKernel *kernel, const Launch *launch, const Candidate *candidate) {
    profiler_resume(&launch->tag);
    bool has_run = cuda_try_steps(candidate);
    profiler_leave(&launch->tag);
    if (kernel->probation->convicted)
        kernel->decline = DECLINE_DISAGREED;
    return has_run;
}

static bool try_steps(KnownKernel *kernel, const Launch *launch, const Steps *steps,
                      CudaContext *context) {
    Work work = {.call = {{context, launch->stream}, {run_vendor, launch}, steps->step->variant}};
    op_init(&work.op, OP_CHAIN, context->device);
    chain_set_scratch(&work.op.chain, scratch_limit(SCRATCH_SMALL));
    chain_of_launch(steps->step, steps->count, &work.op.chain, &work.call.chain);
    Candidate candidate = {kernel->probation, &work, 1};
    kernel->aten.family->list_pointers(&kernel->aten.traits, launch, &candidate.pointers);
    return try_candidate(kernel, launch, &candidate);
}

/* Each rehearsal has pages of its own, so that those on different streams need no order. Returns
 * their address on the device, or NULL. */
static char *noisy_operands(const Step *step) {
    _Alignas(4096) static char memory[MOST_REHEARSALS][REHEARSAL_BYTES];
    static HostPages pages = {memory, sizeof memory};
    static atomic_uint taken;
    unsigned place = taken++;
    char *on_device = place < MOST_REHEARSALS ? cuda_host_pages(&pages) : NULL;
    if (!on_device)
        return NULL;
    noise_fill(memory[place], REHEARSAL_BYTES);
    /* An input with elements of one byte may be a mask, which holds only 0 and 1. */
    for (int operand = 1; operand < step->operands; operand++) {
        char *bytes = memory[place] + (size_t)operand * ATEN_REHEARSAL_OPERAND_BYTES;
        for (int i = 0; dtype_bytes[step->type[operand]] == 1 && i < ATEN_REHEARSAL_OPERAND_BYTES;
             i++)
            bytes[i] &= 1;
    }
    return on_device + (size_t)place * REHEARSAL_BYTES;
}

/* A job's mask may never be set, as when nothing is padded, and its trials then prove nothing. So
 * the kernel is tried on noise. */
static void rehearse(KnownKernel *kernel, const Launch *launch, const Step *step,
                     CudaContext *context) {
    char *operands = noisy_operands(step);
    if (!operands)
        return;
    AlteredLaunch rehearsal;
    Steps steps;
    aten_make_rehearsal(&kernel->aten, launch, step, operands, &rehearsal);
    if (!aten_decode_steps(&kernel->aten, &rehearsal.launch, &steps))
        try_steps(kernel, &rehearsal.launch, &steps, context);
}

static bool count_if_run(KnownKernel *kernel, bool has_run) {
    if (has_run)
        kernel_count_forwarded(kernel, kernel->decline ? kernel->decline : DECLINE_PROBATION);
    return has_run;
}

bool trial_of_steps(KnownKernel *kernel, const Launch *launch, const Steps *steps,
                    CudaContext *context) {
    if (aten_takes_mask(&kernel->aten, steps->step) &&
        probation_grant_rehearsal(kernel->probation, steps->step->variant))
        rehearse(kernel, launch, steps->step, context);
    return count_if_run(kernel, try_steps(kernel, launch, steps, context));
}

bool trial_of_list(KnownKernel *kernel, const Launch *launch, const ForeachStep *step,
                   CudaContext *context) {
    Work works[FOREACH_TRIED_PIECES];
    Candidate candidate = {kernel->probation, works};
    CudaCall call = {{context, launch->stream}, {run_vendor, launch}, step->variant};
    foreach_choose_works(step, &call, &candidate);
    return count_if_run(kernel, candidate.work_count && try_candidate(kernel, launch, &candidate));
}
