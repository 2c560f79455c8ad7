/* Corrects a product in a graph that the job may edit. Another split can have a memset more or a
 * kernel fewer, and an update between graphs needs equal nodes. So the vendor's own call is
 * captured, and the correction then takes over its nodes. */
#include "dispatch/cublas/matmul_kernel.h"
#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/overlay.h"
#include "rules/op/matmul_faults.h"
#include "shim/log.h"

typedef struct {
    const MatmulCall *call;
    const MatmulOp *matmul;
    MatmulKernel kernel;
} Correction;

static bool run_vendors(const void *context, CUstream stream) {
    (void)stream;
    const VendorCall *vendor = context;
    return vendor->run(vendor->context, NULL);
}

static bool run_corrected(const void *context, CUstream stream) {
    const Correction *correction = context;
    LtArguments arguments = correction->call->arguments;
    arguments.stream = stream;
    return !matmul_kernel_run(&correction->kernel, correction->matmul, arguments);
}

/* The plan's split may need a memset that the vendor's call lacks. Smaller splits have fewer
 * blocks and may not, so they are tried in turn. */
static bool take_over(const NodeRun *nodes, Correction correction, const Plan *plan) {
    const MatmulCall *call = correction.call;
    MatmulChoice choice = correction.matmul->choice;
    choice.tiling = plan->matmul.tiling;
    for (; choice.tiling.split > 0; choice.tiling.split--) {
        correction.kernel.algorithm = call->algorithm;
        if (!matmul_drops_tail(correction.matmul, &choice) &&
            !lt_config_retile(&correction.kernel.problem, correction.matmul, &choice.tiling,
                              &correction.kernel.algorithm) &&
            overlay_replace(&call->queue, nodes, (CapturedWork){run_corrected, &correction}))
            return true;
    }
    return false;
}

Decline matmul_overlay(MatmulCall *call, const Op *op, const Plan *plan) {
    Correction correction = {call, &op->matmul};
    Decline decline = matmul_kernel_for_plan(call, op, plan, &correction.kernel);
    if (decline)
        return decline;
    NodeRun nodes;
    Captured captured = cuda_idle_load(call->queue.context)
                            ? CAPTURED_NOTHING
                            : overlay_capture(call->queue.stream,
                                              (CapturedWork){run_vendors, &call->vendor}, &nodes);
    if (captured == CAPTURED_LISTED && take_over(&nodes, correction, plan))
        return DECLINE_NONE;

    /* A right result comes before the graph's shape, so the correction gets nodes of its own. */
    log_warn_once("a corrected matmul did not fit the nodes of cuBLAS's own call, so its graph has "
                  "other nodes than stock's");
    bool vendors_runs = captured == CAPTURED_UNLISTED ||
                        (captured == CAPTURED_LISTED && !overlay_idle(&call->queue, &nodes));
    if (vendors_runs && op->matmul.overlap == OVERLAP_SAME) {
        log_error("the driver failed while an in-place matmul was corrected in a graph");
        call->status = CUBLAS_STATUS_EXECUTION_FAILED;
        return DECLINE_NONE;
    }
    return matmul_kernel_run(&correction.kernel, &op->matmul, call->arguments);
}
