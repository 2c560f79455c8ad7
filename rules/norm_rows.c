/* reduce.norm and reduce.softmax: a row stays on chip between its reduction and its output. */
#include "rules/arithmetic.h"
#include "rules/rules.h"

/* By DType, then by pass. */
#define PASSES(prefix, suffix)                                                                     \
    { KERNEL_##prefix##_forward##suffix, KERNEL_##prefix##_backward##suffix }
static const KernelId four_wide[][2] = {PASSES(norm, 4_f32), PASSES(norm, 4_f16),
                                        PASSES(norm, 4_bf16)};
static const KernelId eight_wide[][2] = {[DTYPE_F16] = PASSES(norm, 8_f16), PASSES(norm, 8_bf16)};
static const KernelId softmax[][2] = {PASSES(log_softmax, _f32), PASSES(log_softmax, _f16),
                                      PASSES(log_softmax, _bf16)};

static Decline check(const Op *op) {
    const NormOp *norm = &op->norm;
    if (!dtype_is_arithmetic(norm->type))
        return DECLINE_TYPES;
    if (norm->overlaps)
        return DECLINE_OVERLAP;
    if (norm->rows > INT32_MAX || norm->columns > INT32_MAX)
        return DECLINE_TOO_LARGE;
    return op_bytes_moved(op) / op->device->reduce.size_scale < op->device->min_bytes
               ? DECLINE_TOO_SMALL
               : DECLINE_NONE;
}

static bool has_whole_vectors(const NormOp *norm, int width) {
    int bytes = width * dtype_bytes[norm->type];
    return bytes <= NORM_VECTOR_BYTES && norm->columns % width == 0 &&
           norm->misalignment % bytes == 0;
}

Decline norm_rows_choose(const Op *op, Plan *plan) {
    const NormOp *norm = &op->norm;
    Decline decline = norm->function == NORM_LOG_SOFTMAX ? DECLINE_NO_RULE : check(op);
    if (decline)
        return decline;
    int width = has_whole_vectors(norm, 8) ? 8 : 4;
    if (!has_whole_vectors(norm, width))
        return DECLINE_MISALIGNED;
    const int *fast = op->device->reduce.fast_backward_bytes;
    int64_t row_bytes = norm->columns * dtype_bytes[norm->type];
    if (norm->backward && row_bytes >= fast[0] && row_bytes < fast[1])
        return DECLINE_VENDOR_IS_FAST;
    int64_t group = 1;
    while (group * NORM_DEPTH * width < norm->columns)
        group *= 2;
    if (group > NORM_MAX_THREADS)
        return DECLINE_TOO_LARGE;

    int64_t threads = MAX(group, op->device->reduce.norm_threads);
    plan->norm.geometry =
        (NormGeometry){(uint32_t)norm->rows, (uint32_t)norm->columns, (uint32_t)group};
    plan->norm.launch =
        (KernelLaunch){(width == 8 ? eight_wide : four_wide)[norm->type][norm->backward],
                       (uint32_t)ceil_div(norm->rows, threads / group), (uint32_t)threads,
                       NORM_SUM_BYTES, op->device->launch_early};
    return DECLINE_NONE;
}

Decline norm_softmax_choose(const Op *op, Plan *plan) {
    const NormOp *norm = &op->norm;
    Decline decline = norm->function == NORM_LOG_SOFTMAX ? check(op) : DECLINE_NO_RULE;
    if (decline)
        return decline;
    if (norm->misalignment)
        return DECLINE_MISALIGNED;
    int64_t row_bytes = norm->columns * dtype_bytes[norm->type];
    const SoftmaxBlock *blocks = op->device->reduce.softmax;
    const SoftmaxBlock *block = blocks + COUNT_OF(op->device->reduce.softmax) - 1;
    while (block > blocks && row_bytes < block->min_row_bytes)
        block--;
    if (row_bytes < block->min_row_bytes)
        return DECLINE_VENDOR_IS_FAST;

    uint32_t kept = (uint32_t)(MIN(row_bytes, block->kept_bytes) / NORM_VECTOR_BYTES);
    uint32_t threads = (uint32_t)block->threads;
    plan->norm.geometry =
        (NormGeometry){(uint32_t)norm->rows, (uint32_t)norm->columns, threads, kept};
    plan->norm.launch =
        (KernelLaunch){softmax[norm->type][norm->backward], (uint32_t)norm->rows, threads,
                       NORM_SUM_BYTES + kept * NORM_VECTOR_BYTES, op->device->launch_early};
    return DECLINE_NONE;
}

void norm_describe(const Plan *plan, PlanFields *fields) {
    const NormPlan *norm = &plan->norm;
    plan_add_word(fields, "kernel", kernel_names[norm->launch.kernel]);
    plan_add_number(fields, "row_threads", norm->geometry.group);
    plan_add_number(fields, "blocks", norm->launch.blocks);
    plan_add_number(fields, "threads", norm->launch.threads);
    plan_add_number(fields, "shared_bytes", norm->launch.shared_bytes);
}
