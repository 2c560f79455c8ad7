#include "dispatch/cuda/backend.h"

#include "dispatch/cuda/check/shadow_check.h"
#include "dispatch/cuda/check/shadow_staged.h"
#include "dispatch/cuda/run/run.h"

#include <stdlib.h>

static Decline run(void *call, const Op *op, const Plan *plan) {
    return cuda_run(call, op, plan);
}

static Checked check(const Substitute *substitute) {
    if (substitute->op->kind == OP_CHAIN || substitute->op->kind == OP_INDEX)
        return cuda_shadow_check_on_stage(substitute);
    const CudaCall *call = substitute->call;
    ShadowSubject subject;
    cuda_describe(call, substitute->op, &subject);
    return cuda_shadow_check(&call->queue, &subject, &call->vendor, substitute);
}

const Backend cuda_backend = {.run = run, .check = check};

static void make_piece(const Op *whole, const CudaCall *whole_call, int index, Op *op,
                       CudaCall *call) {
    op_init(op, OP_MAP, whole->device);
    *call = *whole_call;
    concat_make_piece(&whole->concat, &whole_call->concat, index, &op->map, &call->map);
}

/* The vendor's kernel cannot copy only some of the pieces, so all must have a plan. The first that
 * has none is counted with its reason. */
static bool all_pieces_have_plans(const Op *whole, const CudaCall *whole_call) {
    for (int i = 0; i < whole->concat.piece_count; i++) {
        Op op;
        CudaCall call;
        make_piece(whole, whole_call, i, &op, &call);
        if (!dispatch_find_plan(&op)) {
            dispatch_plan(&op);
            return false;
        }
    }
    return true;
}

/* If one piece fails to launch, the call is forwarded, and the vendor's kernel writes the same
 * bytes again. This is out of line, so that other ops do not pay for its stack frame. */
__attribute__((noinline)) static bool copy_pieces(const Op *whole, const CudaCall *whole_call) {
    if (!all_pieces_have_plans(whole, whole_call))
        return false;
    bool copied = true;
    for (int i = 0; i < whole->concat.piece_count; i++) {
        Op op;
        CudaCall call;
        make_piece(whole, whole_call, i, &op, &call);
        copied &= dispatch_call(&op, &cuda_backend, &call);
    }
    return copied;
}

bool cuda_dispatch(Op *op, CudaCall *call) {
    return op->kind == OP_CONCAT ? copy_pieces(op, call) : dispatch_call(op, &cuda_backend, call);
}

static bool try_works(Candidate *candidate, Work *works, int count) {
    candidate->works = works;
    candidate->work_count = count;
    return cuda_try(candidate, &cuda_backend);
}

static bool try_pieces(const Op *whole, const CudaCall *whole_call, Candidate *candidate) {
    if (!all_pieces_have_plans(whole, whole_call))
        return false;
    int count = whole->concat.piece_count;
    Work *works = malloc((size_t)count * sizeof *works);
    int planned = 0;
    for (int i = 0; works && i < count; i++) {
        make_piece(whole, whole_call, i, &works[i].op, &works[i].call);
        const Plan *plan = dispatch_plan(&works[i].op);
        if (plan)
            works[i].plan = *plan;
        planned += plan != NULL;
    }
    bool queued = works && planned == count && try_works(candidate, works, count);
    free(works);
    return queued;
}

bool cuda_dispatch_on_probation(Op *op, const CudaCall *call, Candidate *candidate) {
    if (op->kind == OP_CONCAT)
        return try_pieces(op, call, candidate);
    const Plan *plan = dispatch_plan(op);
    return plan && try_works(candidate, &(Work){*op, *call, *plan}, 1);
}
