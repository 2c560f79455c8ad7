#include "dispatch/cuda/check/index_check.h"

#include "dispatch/cuda/check/probation_stage.h"
#include "dispatch/cuda/kernels.h"
#include "dispatch/cuda/run/run.h"
#include "rules/index/geometry.h"
#include "rules/tensor/arithmetic.h"

#include <math.h>

enum {
    WINDOW_ELEMENTS = STAGE_BYTES / 16
};

enum {
    MAGNITUDES,
    COUNTS,
    TERMS
};

Decline index_digest(const Comparison *comparison, const Work *work, SinkMode mode) {
    CudaCall call = work->call;
    uint32_t change = index_has_segments(&work->op.index) ? 1U << shadow_output_number(0) : 0;
    call.index.sink =
        (IndexSink){mode, change, &comparison->findings->digest, &comparison->findings->flags};
    return cuda_run(&call, &work->op, &work->plan);
}

static ShadowOperand row_of(int64_t elements, uintptr_t address, DType type) {
    return (ShadowOperand){{1, dtype_bytes[type], (int64_t)address, {elements}, {1}}, type};
}

static bool visit(const Comparison *comparison, ShadowPass pass, int number,
                  const ShadowOperand *operand) {
    ShadowView view = shadow_view(operand);
    return shadow_pass(comparison, pass, number, &view, NULL);
}

static void aim(int64_t first, const ShadowOperand *window, IndexArguments *arguments) {
    arguments->table = (char *)(uintptr_t)window->layout.offset;
    arguments->window_start = (uint64_t)(first * window->layout.element_bytes);
    arguments->window_bytes = (uint64_t)layout_span_bytes(&window->layout);
}

/* A zero comes before the counts, so that any count shows as variety. */
static Decline count_terms(const Comparison *comparison, const Work *work, int64_t first,
                           const ShadowOperand *counts) {
    ShadowOperand with_zero = row_of(counts->layout.size[0] + 1,
                                     (uintptr_t)counts->layout.offset - sizeof(float), DTYPE_F32);
    Op op = work->op;
    Plan plan;
    CudaCall call = work->call;
    op.index.type = DTYPE_F32;
    index_plan_units(&op, sizeof(float), INDEX_IN_FLIGHT, KERNEL_count_terms, &plan.index);
    aim(first, counts, &call.index);
    bool queued = !driver.cuMemsetD32Async((CUdeviceptr)with_zero.layout.offset, 0,
                                           (size_t)with_zero.layout.size[0], call.queue.stream) &&
                  !cuda_run(&call, &op, &plan) &&
                  visit(comparison, SHADOW_FIND_VARIETY, COUNTS, &with_zero);
    return queued ? DECLINE_NONE : DECLINE_DRIVER_ERROR;
}

Decline index_add_to_window(const Comparison *comparison, const Work *work, CUdeviceptr stage,
                            IndexWindow *window) {
    static _Atomic uint32_t comparisons;
    const IndexOp *index = &work->op.index;
    int64_t span = index_table_span(index);
    int64_t first = comparisons++ % ceil_div(span, WINDOW_ELEMENTS) * WINDOW_ELEMENTS;
    int64_t count = MIN(WINDOW_ELEMENTS, span - first);
    uintptr_t in_job =
        (uintptr_t)work->call.index.table + (uintptr_t)(first * dtype_bytes[index->type]);
    *window = (IndexWindow){
        row_of(count, in_job, index->type),
        row_of(count, stage + 2UL * SHADOW_FINDINGS_BYTES + in_job % SHADOW_ALIGNMENT, index->type),
        row_of(count, stage + STAGE_BYTES / 2, DTYPE_F32)};
    Layout list;
    index_list_view(index, &list);
    ShadowOperand terms = shadow_operand(&list, work->call.index.list, index->type);
    ShadowView old = shadow_view(&window->in_job), staged = shadow_view(&window->staged);
    if (!shadow_pass(comparison, SHADOW_SAVE, 0, &old, &staged) ||
        !visit(comparison, SHADOW_MEASURE, MAGNITUDES, &window->in_job) ||
        !visit(comparison, SHADOW_MEASURE, MAGNITUDES, &terms) ||
        !visit(comparison, SHADOW_FIND_VARIETY, TERMS, &terms))
        return DECLINE_DRIVER_ERROR;
    CudaCall call = work->call;
    aim(first, &window->staged, &call.index);
    Decline failure = cuda_run(&call, &work->op, &work->plan);
    return failure ? failure : count_terms(comparison, work, first, &window->counts);
}

/* Each of an element's n adds rounds a sum of up to n + 1 terms, in both kernels. A weight counts
 * errors of 2^-22. */
bool index_compare_window(const Comparison *comparison, const Work *work,
                          const IndexWindow *window) {
    static const double rounding[] = {
        [DTYPE_F32] = 0x1p-24, [DTYPE_F16] = 0x1p-11, [DTYPE_BF16] = 0x1p-8};
    ShadowScale counts = {(const char *)(uintptr_t)window->counts.layout.offset, 1, DTYPE_F32};
    double factor = MAX(fabs((double)work->call.index.factor), 1);
    ShadowSubject subject = {
        {{window->in_job, .weight = 4 * rounding[work->op.index.type] * factor * 0x1p22,
          .factors = 1 << MAGNITUDES, .scales = {counts, counts}}},
        .output_count = 1};
    ShadowView vendor = shadow_view(&window->in_job), staged = shadow_view(&window->staged);
    return shadow_measure(comparison, &subject) &&
           shadow_compare(comparison, &subject, 0, &vendor, &staged);
}
