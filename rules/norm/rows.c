/* reduce.norm and reduce.softmax keep a row on chip between summing it and writing its output, so
 * that memory is read only once. */
#include "rules/norm/across.h"
#include "rules/tensor/arithmetic.h"

typedef struct {
    KernelId forward, backward;
} Passes;

#define PASSES(prefix, suffix)                                                                     \
    { KERNEL_##prefix##_forward##suffix, KERNEL_##prefix##_backward##suffix }
#define RUNS(type)                                                                                 \
    {                                                                                              \
        [1] = PASSES(norm, 1_##type), [2] = PASSES(norm, 2_##type), [4] = PASSES(norm, 4_##type),  \
        [8] = PASSES(norm, 8_##type)                                                               \
    }

/* The second index is the run: the number of vectors that one thread holds of a long row. */
static const Passes norm_kernels[][NORM_MAX_RUN + 1] = {
    [DTYPE_F32] = RUNS(f32), [DTYPE_F16] = RUNS(f16), [DTYPE_BF16] = RUNS(bf16)};
static const Passes softmax_kernels[] = {[DTYPE_F32] = PASSES(log_softmax, _f32),
                                         [DTYPE_F16] = PASSES(log_softmax, _f16),
                                         [DTYPE_BF16] = PASSES(log_softmax, _bf16)};

static KernelId kernel_for(const NormOp *norm, Passes passes) {
    return norm->backward ? passes.backward : passes.forward;
}

static Decline covers(const Op *op) {
    const NormOp *norm = &op->norm;
    if (!dtype_is_arithmetic(norm->type))
        return DECLINE_TYPES;
    if (norm->overlaps)
        return DECLINE_OVERLAP;
    return norm->rows > INT32_MAX || norm->columns > INT32_MAX ? DECLINE_TOO_LARGE : DECLINE_NONE;
}

static Decline norm_covers(const Op *op) {
    return norm_is_softmax(&op->norm) || op->norm.inner ? DECLINE_NO_RULE : covers(op);
}

static Decline softmax_covers(const Op *op) {
    const NormOp *norm = &op->norm;
    bool has_kernel = norm->inner ? norm_is_softmax(norm) : norm->function == NORM_LOG_SOFTMAX;
    return has_kernel ? covers(op) : DECLINE_NO_RULE;
}

static Decline norm_plan(const Op *op, Plan *plan) {
    const NormOp *norm = &op->norm;
    if (norm->columns % NORM_WIDTH || norm->misalignment % (NORM_WIDTH * dtype_bytes[norm->type]))
        return DECLINE_MISALIGNED;
    uint32_t run = norm_lane_vectors(norm->columns);
    if (run > NORM_MAX_RUN)
        return DECLINE_TOO_LARGE;

    uint32_t group = norm_row_threads(norm->columns);
    plan->norm.geometry = (NormGeometry){(uint32_t)norm->rows, (uint32_t)norm->columns, group};
    plan->norm.launch = (KernelLaunch){kernel_for(norm, norm_kernels[norm->type][run]),
                                       (uint32_t)ceil_div(norm->rows, NORM_LANES / group),
                                       NORM_LANES, NORM_SHARED_BYTES, op->device->launch_early};
    return DECLINE_NONE;
}

/* The vendor's kernel is as fast on an f32 gradient whose rows are of middling length, and on a
 * norm of few rows if they are of the longest kind. */
static Decline norm_pays(const Op *op, const Plan *plan) {
    (void)plan;
    const NormOp *norm = &op->norm;
    const ReduceLimits *limits = &op->device->reduce;
    if (norm->backward && norm->type == DTYPE_F32 &&
        norm->columns >= limits->fast_backward_columns.from &&
        norm->columns < limits->fast_backward_columns.below)
        return DECLINE_VENDOR_IS_FAST;
    bool longest = norm_lane_vectors(norm->columns) == NORM_MAX_RUN;
    return longest && norm->rows < limits->least_long_rows ? DECLINE_VENDOR_IS_FAST : DECLINE_NONE;
}

/* The device lists a block size for each range of row lengths, and none for short rows. */
static Decline softmax_plan(const Op *op, Plan *plan) {
    const NormOp *norm = &op->norm;
    if (norm->inner)
        return across_plan(op, &plan->across);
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
        (KernelLaunch){kernel_for(norm, softmax_kernels[norm->type]), (uint32_t)norm->rows, threads,
                       NORM_SUM_BYTES + kept * NORM_VECTOR_BYTES, op->device->launch_early};
    return DECLINE_NONE;
}

static Decline softmax_pays(const Op *op, const Plan *plan) {
    return op->norm.inner ? across_pays(op, &plan->across) : DECLINE_NONE;
}

static void describe(const Plan *plan, PlanFields *fields) {
    if (across_is_planned(plan))
        return across_describe(&plan->across, fields);
    const NormPlan *norm = &plan->norm;
    plan_add_word(fields, "kernel", kernel_names[norm->launch.kernel]);
    plan_add_number(fields, "row_threads", norm->geometry.group);
    plan_add_number(fields, "blocks", norm->launch.blocks);
    plan_add_number(fields, "threads", norm->launch.threads);
    plan_add_number(fields, "shared_bytes", norm->launch.shared_bytes);
}

static bool keeps_order(const Op *op, const Plan *plan) {
    (void)op;
    (void)plan;
    return true;
}

const Chooser norm_rows_chooser = {.covers = norm_covers,
                                   .worth_planning = chooser_large_reduction,
                                   .plan = norm_plan,
                                   .pays = norm_pays,
                                   .describe = describe,
                                   .keeps_bits = keeps_order};

const Chooser norm_softmax_chooser = {.covers = softmax_covers,
                                      .worth_planning = chooser_large_reduction,
                                      .plan = softmax_plan,
                                      .pays = softmax_pays,
                                      .describe = describe};
