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

/* Only a trial asks about the inputs, and its chain is one launch. A norm's statistics, as outputs
 * or as inputs, can be constant on good data. */
static void describe_chain(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    const ChainOp *chain = &op->chain;
    char *const *base = call->chain.base;
    Layout view;
    subject->keeps_rows_whole = chain_has_rows(chain);
    for (int output = 0; output < chain->outputs; output++) {
        int place = CHAIN_FIRST_OUTPUT + output;
        Function made_by = chain->instruction[chain->stored[output] - CHAIN_FIRST_RESULT].function;
        chain_view(chain, place, &view);
        add_output(subject, call, &base[place], &view, chain->operand[place].type,
                   (ShadowOutput){.may_be_constant = function_info[made_by].inputs == 0});
        for (int input = 0; input < chain->inputs; input++)
            subject->in_place |= base[input] == base[place];
    }
    for (int input = 0; input < chain->inputs && subject->input_count < SHADOW_MAX_INPUTS;
         input++) {
        if (chain_is_position(chain, input) ||
            (subject->keeps_rows_whole && chain_is_per_row(chain, input)))
            continue;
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

/* The vendor can add up a whole column in one running sum. The softmax's axis comes last here. */
static void describe_across(const CudaCall *call, const NormOp *norm, ShadowSubject *subject) {
    Layout view = {3,
                   dtype_bytes[norm->type],
                   0,
                   {norm->rows, norm->inner, norm->columns},
                   {norm->columns * norm->pitch, 1, norm->pitch}};
    double terms = (double)(norm->columns + ROW_ROUNDINGS);
    ShadowOutput output = {.weight =
                               norm->backward || norm->function == NORM_LOG_SOFTMAX ? terms : 0,
                           .factors = add_input(subject, &view, call->norm.gradient, norm->type),
                           .of_largest = (float)terms * FLT_EPSILON};
    view.stride[0] = norm->columns * norm->result_pitch;
    view.stride[2] = norm->result_pitch;
    add_output(subject, call, &call->norm.result, &view, norm->type, output);
}

/* A row that is nearly constant magnifies rounding by its reciprocal deviation. */
static void describe_norm(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    const NormOp *norm = &op->norm;
    const NormArguments *arguments = &call->norm;
    subject->keeps_rows_whole = true;
    if (norm->inner)
        return describe_across(call, norm, subject);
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

/* The axis along which probation cuts the op comes first. */
static Layout channel_tensor(const ChannelOp *norm, int64_t pitch) {
    Layout view = {3,
                   dtype_bytes[norm->type],
                   0,
                   {norm->outer, norm->channels, norm->inner},
                   {pitch, norm->inner, 1}};
    if (!channels_cut_into_rows(norm))
        layout_permute(&view, (int[]){1, 0, 2});
    return view;
}

static Layout channel_array(const ChannelOp *norm, DType type) {
    return (Layout){1, dtype_bytes[type], 0, {norm->channels}, {1}};
}

static void add_channel_totals(ShadowSubject *subject, const CudaCall *call, const ChannelOp *norm,
                               int which, ShadowOutput total, ShadowOutput rounded) {
    DType type = channels_weight_type(norm);
    Layout floats = channel_array(norm, DTYPE_F32);
    Layout weights = channel_array(norm, type);
    add_output(subject, call, &call->channels.totals[which], &floats, DTYPE_F32, total);
    add_output(subject, call, &call->channels.rounded[which], &weights, type, rounded);
}

/* A variance is a sum of squares, so the input is a factor twice. */
static void describe_statistics(const CudaCall *call, const ChannelOp *norm,
                                ShadowSubject *subject) {
    const ChannelArguments *arguments = &call->channels;
    Layout tensor = channel_tensor(norm, norm->pitch);
    ShadowOutput mean = {.weight = ROW_ROUNDINGS,
                         .factors = add_input(subject, &tensor, arguments->input, norm->type)};
    ShadowOutput spread = mean;
    spread.may_be_constant = true;
    if (norm->spread == SPREAD_VARIANCE) {
        spread.weight = 1;
        spread.factors |= add_input(subject, &tensor, arguments->input, norm->type);
    } else {
        spread.scales[0] = spread.scales[1] =
            arguments->rounded[1] ? (ShadowScale){arguments->rounded[1], 1, norm->type}
                                  : (ShadowScale){(char *)arguments->totals[1], 1, DTYPE_F32};
    }
    add_channel_totals(subject, call, norm, 0, mean, mean);
    add_channel_totals(subject, call, norm, 1, spread, spread);
}

/* With channels first, most releases of PyTorch round a batch norm's partial sums to the tensor's
 * type, about ten times on the way. Returns the share of a sum that this can lose. */
static double share_lost_on_the_way(const ChannelOp *norm) {
    if (norm->function != CHANNEL_BATCH_NORM || norm->inner == 1 || norm->type == DTYPE_F32)
        return 0;
    return norm->type == DTYPE_BF16 ? 0x1p-6 : 0x1p-9;
}

/* The vendor adds each channel in a few hundred long running sums, whose errors grow with their
 * length. Its roundings on the way are independent, so they grow with the root of the terms. */
static void describe_gradients(const CudaCall *call, const ChannelOp *norm,
                               ShadowSubject *subject) {
    enum {
        TERMS_FOR_ONE_ERROR = 8192,
        /* Past this, the errors that are allowed outgrow a sum of random terms. */
        MOST_TELLING_TERMS = 1 << 20,
        ERRORS_IN_ONE = 1 << 22 /* A weight counts errors of 2^-22. */
    };
    const ChannelArguments *arguments = &call->channels;
    int64_t terms = norm->outer * norm->inner;
    int64_t root = 1;
    while (root * root < terms)
        root *= 2;
    double lost = share_lost_on_the_way(norm);
    double weight = (double)(terms * ceil_div(terms, TERMS_FOR_ONE_ERROR)) +
                    2 * lost * ERRORS_IN_ONE * (double)root;
    Layout tensor = channel_tensor(norm, norm->pitch);
    uint32_t gradient = add_input(subject, &tensor, arguments->gradient, norm->type);
    if (norm->pass == CHANNEL_BACKWARD) {
        Layout weights = channel_array(norm, channels_weight_type(norm));
        Layout result = channel_tensor(norm, norm->result_pitch);
        ShadowOutput output = {.of_largest = ROW_ROUNDINGS * FLT_EPSILON};
        if (!norm->is_frozen) {
            output.weight = 2 * LARGEST_NORMALISED * weight / (double)terms + lost * ERRORS_IN_ONE;
            output.factors = gradient | add_input(subject, &weights, arguments->weight,
                                                  channels_weight_type(norm));
            output.scales[0] = (ShadowScale){arguments->rstd, (uint64_t)terms, DTYPE_F32};
        }
        add_output(subject, call, &arguments->result, &result, norm->type, output);
    }
    ShadowOutput sum = {.may_be_constant = norm->pass == CHANNEL_BACKWARD,
                        .weight = weight,
                        .factors = gradient,
                        .of_largest = (float)lost + ROW_ROUNDINGS * FLT_EPSILON};
    subject->proves_nothing = !sum.may_be_constant && terms > MOST_TELLING_TERMS;
    add_channel_totals(subject, call, norm, 0, sum, sum);
    sum.may_be_constant = true;
    sum.weight *= 2;
    ShadowOutput product = sum;
    if (arguments->totals[1])
        product.factors |= add_input(subject, &tensor, arguments->input, norm->type);
    add_channel_totals(subject, call, norm, 1, product, sum);
}

/* An elementwise pass differs only where the vendor's compiler fused other products. */
static void describe_channels(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    const ChannelOp *norm = &op->channels;
    if (norm->pass == CHANNEL_STATISTICS)
        return describe_statistics(call, norm, subject);
    if (channels_are_summed(norm))
        return describe_gradients(call, norm, subject);
    Layout result = channel_tensor(norm, norm->result_pitch);
    add_output(subject, call, &call->channels.result, &result, norm->type,
               (ShadowOutput){.of_largest = ROW_ROUNDINGS * FLT_EPSILON});
}

static void describe_index(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    const IndexOp *index = &op->index;
    subject->in_place = true;
    subject->has_unknown_extent = index->function == INDEX_ADD || index_has_segments(index);
    if (subject->has_unknown_extent)
        return;
    Layout list;
    index_list_view(index, &list);
    add_output(subject, call, &call->index.list, &list, index->type, (ShadowOutput){0});
    if (!index_is_bag(index))
        return;
    Layout terms = {1, dtype_bytes[index->index_type], 0, {index->terms}, {1}};
    Layout bags = {1, terms.element_bytes, 0, {list.size[0]}, {1}};
    ShadowOutput numbers = {.may_be_constant = true};
    add_output(subject, call, &call->index.bag_of, &terms, index->index_type, numbers);
    add_output(subject, call, &call->index.bag_sizes, &bags, index->index_type, numbers);
}

static void describe_conv(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    const ConvOp *conv = &op->conv;
    const ConvArguments *arguments = &call->conv;
    struct {
        char *const *address;
        Layout view;
    } of[] = {[CONV_FORWARD] = {&arguments->output},
              [CONV_INPUT_GRADIENT] = {&arguments->input},
              [CONV_WEIGHT_GRADIENT] = {&arguments->weight}};
    conv_views(conv, &of[CONV_INPUT_GRADIENT].view, &of[CONV_FORWARD].view,
               &of[CONV_WEIGHT_GRADIENT].view);
    Extent plane = conv_output(conv);
    ShadowOutput result = {.weight = (double)conv->images * plane.height * plane.width};
    for (int pass = 0; pass < CONV_PASS_COUNT; pass++)
        if (pass != conv->pass)
            result.factors |= add_input(subject, &of[pass].view, *of[pass].address, conv->type);
    Layout channels = {1, dtype_bytes[conv->type], 0, {conv->groups * conv->multiplier}, {1}};
    add_input(subject, &channels, arguments->bias, conv->type);
    add_output(subject, call, of[conv->pass].address, &of[conv->pass].view, conv->type, result);
    subject->keeps_rows_whole = true;
}

static void describe_product(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    const MatmulOp *matmul = &op->matmul;
    const ProductArguments *arguments = &call->product;
    DType type = (DType)matmul->operand[MATMUL_D].type;
    ShadowOutput result = {.weight = (double)matmul->size[AXIS_K] * (double)arguments->alpha};
    Layout view;
    matmul_view(matmul, MATMUL_A, &view);
    result.factors = add_input(subject, &view, arguments->a, type);
    matmul_view(matmul, MATMUL_B, &view);
    result.factors |= add_input(subject, &view, arguments->b, type);
    matmul_view(matmul, MATMUL_D, &view);
    add_output(subject, call, &arguments->d, &view, type, result);
    subject->rounds_on_the_way = true;
    subject->least_exact = matmul->compute == COMPUTE_TF32 ? DTYPE_F16 : DTYPE_F32;
}

static Describer *const describers[OP_KIND_COUNT] = {
    [OP_MAP] = describe_map,   [OP_CHAIN] = describe_chain,       [OP_REDUCE] = describe_reduce,
    [OP_NORM] = describe_norm, [OP_CHANNELS] = describe_channels, [OP_INDEX] = describe_index,
    [OP_CONV] = describe_conv, [OP_MATMUL] = describe_product,
};

void cuda_describe(const CudaCall *call, const Op *op, ShadowSubject *subject) {
    *subject = (ShadowSubject){0};
    describers[op->kind](call, op, subject);
}
