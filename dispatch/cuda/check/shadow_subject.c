/* Says what is compared for each kind of op that runs on Shunt's own kernels. */
#include "dispatch/cuda/check/shadow_subject.h"

#include "rules/tensor/arithmetic.h"

#include <float.h>
#include <string.h>

typedef void Describer(const CudaCall *call, const Op *op, ShadowSubject *subject);

/* The error bounds use these figures for values that no operand holds. */
enum {
    LARGEST_NORMALISED = 8, /* This bounds an input less its mean, over its deviation. */
    ROW_ROUNDINGS = 64      /* A row's statistics are rounded up to this many times. */
};

/* Returns the input's bit among an output's factors, or 0 if there is no such input. */
static uint32_t add_input(ShadowSubject *subject, const Layout *view, const void *address,
                          DType type) {
    if (!address)
        return 0;
    subject->inputs[subject->input_count] = shadow_operand(view, address, type);
    return 1U << subject->input_count++;
}

/* `field` is the call's pointer to the output, which may be null. */
static void add_output(ShadowSubject *subject, const CudaCall *call, const void *field,
                       const Layout *view, DType type, ShadowOutput output) {
    const void *address;
    memcpy(&address, field, sizeof address);
    output.operand = shadow_operand(view, address, type);
    output.pointer_offset = (size_t)((const char *)field - (const char *)call);
    if (address)
        subject->outputs[subject->output_count++] = output;
}

/* Choosing a lone zero shows as much as choosing any other number, so it need not vary. */
static void add_argument(ShadowSubject *subject, Function function, const Layout *view,
                         const void *address, DType type) {
    if (function != FUNCTION_WHERE || layout_span_bytes(view) > view->element_bytes)
        add_input(subject, view, address, type);
}

static void describe_map(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    const MapOp *map = &op->map;
    Layout view;
    map_view(map, 0, &view);
    add_output(subject, call, &call->map.base[0], &view, map->type[0], (ShadowOutput){0});
    subject->in_place = map->overlap != OVERLAP_NONE;
    subject->granule = layout_elements(&view) / view.size[0];
    subject->least_part = 1;
    for (int operand = 1; operand < map_operands(map); operand++) {
        map_view(map, operand, &view);
        add_argument(subject, map->function, &view, call->map.base[operand], map->type[operand]);
    }
}

/* Only a trial asks about the inputs, and its chain has one instruction. */
static void describe_chain(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    const ChainOp *chain = &op->chain;
    char *const *base = call->chain.base;
    Layout view;
    for (int place = CHAIN_FIRST_OUTPUT; place < CHAIN_FIRST_OUTPUT + chain->outputs; place++) {
        chain_view(chain, place, &view);
        add_output(subject, call, &base[place], &view, chain->operand[place].type,
                   (ShadowOutput){.may_be_constant = chain->inputs == 0});
        for (int input = 0; input < chain->inputs; input++)
            subject->in_place |= base[input] == base[place];
    }
    for (int input = 0; input < MIN(chain->inputs, SHADOW_MAX_INPUTS); input++) {
        chain_view(chain, input, &view);
        add_argument(subject, chain->instruction->function, &view, base[input],
                     chain->operand[input].type);
    }
}

static void describe_reduce(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    const ReduceOp *reduce = &op->reduce;
    const ReduceArguments *arguments = &call->reduce;
    Layout source;
    Layout result;
    reduce_views(reduce, &source, &result);
    uint32_t factors = add_input(subject, &source, arguments->source, reduce->source_type);
    double terms = (double)layout_elements(&source) / (double)layout_elements(&result);
    add_output(subject, call, &arguments->result, &result, reduce->result_type,
               (ShadowOutput){.weight = terms * (double)arguments->factor, .factors = factors});
    add_output(subject, call, &arguments->weight_result, &result, reduce->result_type,
               (ShadowOutput){.weight = terms * LARGEST_NORMALISED, .factors = factors});
    subject->in_place = arguments->addend && (const char *)arguments->addend == arguments->result;
}

/* Forward, an error in a row's sum becomes a small absolute error of its logarithm. Backward, the
 * error in the sum of a row's gradients reaches each element times its probability. */
static void describe_log_softmax(const CudaCall *call, const NormOp *norm, const Layout *matrix,
                                 ShadowSubject *subject) {
    const NormArguments *arguments = &call->norm;
    ShadowOutput output = {.weight = ROW_ROUNDINGS};
    if (norm->backward)
        output =
            (ShadowOutput){.weight = (double)norm->columns,
                           .factors = add_input(subject, matrix, arguments->gradient, norm->type),
                           .scales = {{arguments->input, 1, norm->type, .is_logarithm = true}},
                           .minuend = {arguments->gradient, 1, norm->type}};
    add_output(subject, call, &arguments->result, matrix, norm->type, output);
}

/* A row that is nearly constant magnifies rounding by its reciprocal deviation. */
static void describe_norm(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    const NormOp *norm = &op->norm;
    const NormArguments *arguments = &call->norm;
    Layout matrix;
    layout_dense(2, (int64_t[]){norm->rows, norm->columns}, dtype_bytes[norm->type], &matrix);
    if (norm->function == NORM_LOG_SOFTMAX)
        return describe_log_softmax(call, norm, &matrix, subject);

    Layout row;
    layout_dense(1, &norm->columns, dtype_bytes[norm->type], &row);
    uint32_t terms = add_input(subject, &matrix,
                               norm->backward ? arguments->gradient : arguments->input, norm->type);
    uint32_t weights = add_input(subject, &row, arguments->weight, norm->type);
    ShadowScale rstd = {(const char *)arguments->rstd, (uint64_t)norm->columns, DTYPE_F32};
    /* A caller may pass statistics that are not the input's, and then nothing is normalised. */
    ShadowOutput result = {.weight = ROW_ROUNDINGS,
                           .factors = terms | weights,
                           .scales = {rstd},
                           .of_largest = norm->backward ? ROW_ROUNDINGS * FLT_EPSILON : 0};
    add_output(subject, call, &arguments->result, &matrix, norm->type, result);
    if (norm->backward)
        return;

    Layout column;
    layout_dense(1, &norm->rows, sizeof(float), &column);
    ShadowOutput statistic = {.may_be_constant = true, .weight = ROW_ROUNDINGS, .factors = terms};
    add_output(subject, call, &arguments->mean, &column, DTYPE_F32, statistic);
    rstd.run = 1;
    statistic.scales[0] = statistic.scales[1] = rstd;
    add_output(subject, call, &arguments->rstd, &column, DTYPE_F32, statistic);
}

static Describer *const describers[OP_KIND_COUNT] = {
    [OP_MAP] = describe_map,
    [OP_CHAIN] = describe_chain,
    [OP_REDUCE] = describe_reduce,
    [OP_NORM] = describe_norm,
};

void cuda_describe(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    *subject = (ShadowSubject){0};
    describers[op->kind](call, op, subject);
}
