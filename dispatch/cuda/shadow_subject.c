/* What a shadow check compares, for each kind of op that runs on Shunt's own kernels. */
#include "dispatch/cuda/backend.h"

/* `round` counts the plan's checks: a call with two outputs has them checked in turn. */
typedef void Describer(const CudaCall *call, const Op *op, uint64_t round, ShadowSubject *subject);

/* Terms of the bound for values that no operand holds. */
enum {
    LARGEST_NORMALISED = 8, /* an input less its mean, over its deviation */
    ROW_ROUNDINGS = 64      /* in a row's statistics, weight included */
};

static void describe_map(const CudaCall *call, const Op *op, uint64_t round,
                         ShadowSubject *subject) {
    (void)round;
    const MapOp *map = &op->map;
    Layout output;
    map_view(map, 0, &output);
    subject->output = shadow_operand(&output, call->map.base[0], map->type[0]);
    subject->in_place = map->overlap != OVERLAP_NONE;
    subject->granule = layout_elements(&output) / output.size[0];
    subject->least_part = 1;
}

static void describe_reduce(const CudaCall *call, const Op *op, uint64_t round,
                            ShadowSubject *subject) {
    const ReduceOp *reduce = &op->reduce;
    const ReduceArguments *arguments = &call->reduce;
    Layout source;
    Layout result;
    reduce_views(reduce, &source, &result);
    bool of_weight = reduce->function == REDUCE_AFFINE && arguments->weight_result &&
                     (round % 2 == 0 || !arguments->result);
    const char *output = of_weight ? arguments->weight_result : arguments->result;
    subject->output = shadow_operand(&result, output, reduce->result_type);
    subject->in_place = (const char *)arguments->addend == output;
    subject->factors[subject->factor_count++] =
        shadow_operand(&source, arguments->source, reduce->source_type);
    double terms = (double)layout_elements(&source) / (double)layout_elements(&result);
    subject->weight = terms * (of_weight ? LARGEST_NORMALISED : (double)arguments->factor);
}

/* A row that is nearly constant magnifies rounding by its reciprocal deviation. */
static void describe_norm(const CudaCall *call, const Op *op, uint64_t round,
                          ShadowSubject *subject) {
    (void)round;
    const NormOp *norm = &op->norm;
    const NormArguments *arguments = &call->norm;
    Layout matrix;
    Layout statistics;
    layout_dense(2, (int64_t[]){norm->rows, norm->columns}, dtype_bytes[norm->type], &matrix);
    layout_dense(1, &norm->rows, sizeof(float), &statistics);
    bool softmax = norm->function == NORM_LOG_SOFTMAX;
    subject->output = shadow_operand(&matrix, arguments->result, norm->type);
    subject->factors[subject->factor_count++] = shadow_operand(
        &matrix, norm->backward ? arguments->gradient : arguments->input, norm->type);
    if (!softmax)
        subject->factors[subject->factor_count++] =
            shadow_operand(&statistics, arguments->rstd, DTYPE_F32);
    subject->weight = softmax && norm->backward ? (double)norm->columns : ROW_ROUNDINGS;
}

static Describer *const describers[OP_KIND_COUNT] = {
    [OP_MAP] = describe_map,
    [OP_REDUCE] = describe_reduce,
    [OP_NORM] = describe_norm,
};

Checked cuda_check(const Substitute *substitute) {
    const CudaCall *call = substitute->call;
    const Op *op = substitute->op;
    if (!describers[op->kind])
        return (Checked){.failure = substitute_run(substitute)};
    ShadowSubject subject = {0};
    describers[op->kind](call, op, substitute->checks, &subject);
    return cuda_shadow_check(&call->queue, &subject, &call->vendor, substitute);
}
