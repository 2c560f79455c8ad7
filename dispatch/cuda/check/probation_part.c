#include "dispatch/cuda/check/probation_part.h"

#include "dispatch/cuda/check/probation_stage.h"
#include "dispatch/cuda/check/shadow_pass.h"
#include "dispatch/cuda/run/run.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

enum {
    PART_GRAIN = 16, /* Parts start at multiples of this, and so stay as aligned as the whole. */
    LEAST_PART_BYTES = STAGE_BYTES / 32
};

/* `first` and `count` are along an axis of the first output. */
typedef void Narrower(Work *work, int axis, int64_t first, int64_t count);

/* Brings the op up to date with the call's addresses, and with the outputs' new layouts. */
typedef void Mover(Work *work, const ShadowOperand *outputs);

static void narrow_map(Work *work, int axis, int64_t first, int64_t count) {
    MapOp *map = &work->op.map;
    map->axis[axis].size = count;
    for (int i = 0; i < map_operands(map); i++)
        work->call.map.base[i] += first * map->axis[axis].stride[i] * dtype_bytes[map->type[i]];
}

static void move_map(Work *work, const ShadowOperand *outputs) {
    for (int axis = 0; axis < outputs->layout.rank; axis++)
        work->op.map.axis[axis].stride[0] = outputs->layout.stride[axis];
    map_set_addresses(&work->op.map, work->call.map.base);
}

static void narrow_chain(Work *work, int axis, int64_t first, int64_t count) {
    ChainOp *chain = &work->op.chain;
    chain->axis[axis].size = count;
    CHAIN_FOR_OPERANDS (place, chain)
        work->call.chain.base[place] +=
            first * chain->axis[axis].stride[place] * dtype_bytes[chain->operand[place].type];
}

static void move_chain(Work *work, const ShadowOperand *outputs) {
    ChainOp *chain = &work->op.chain;
    for (int i = 0; i < chain->outputs; i++)
        for (int axis = 0; axis < chain->rank; axis++)
            chain->axis[axis].stride[CHAIN_FIRST_OUTPUT + i] =
                (uint32_t)outputs[i].layout.stride[axis];
    chain_set_addresses(chain, &work->call.chain);
}

/* A pointer that is null stays so. */
static void *advanced(const void *pointer, int64_t bytes) {
    return pointer ? (char *)pointer + bytes : NULL;
}

static void narrow_reduce(Work *work, int axis, int64_t first, int64_t count) {
    ReduceOp *reduce = &work->op.reduce;
    ReduceArguments *arguments = &work->call.reduce;
    int64_t source = first * reduce->axis[axis].source_stride * dtype_bytes[reduce->source_type];
    int64_t result = first * reduce->axis[axis].result_stride * dtype_bytes[reduce->result_type];
    reduce->axis[axis].size = count;
    arguments->source += source;
    arguments->input = advanced(arguments->input, source);
    arguments->result = advanced(arguments->result, result);
    arguments->weight_result = advanced(arguments->weight_result, result);
}

static void move_reduce(Work *work, const ShadowOperand *outputs) {
    for (int axis = 0; axis < outputs->layout.rank; axis++)
        work->op.reduce.axis[axis].result_stride = outputs->layout.stride[axis];
    reduce_set_addresses(&work->op.reduce, &work->call.reduce);
}

static void narrow_norm(Work *work, int axis, int64_t first, int64_t count) {
    NormOp *norm = &work->op.norm;
    NormArguments *arguments = &work->call.norm;
    int64_t stride = axis ? 1 : norm->columns * MAX(norm->pitch, 1);
    int64_t bytes = first * stride * dtype_bytes[norm->type];
    *(axis ? &norm->inner : &norm->rows) = count;
    arguments->input += bytes;
    arguments->result += bytes;
    arguments->gradient = advanced(arguments->gradient, bytes);
    arguments->mean = advanced(arguments->mean, first * (int64_t)sizeof(float));
    arguments->rstd = advanced(arguments->rstd, first * (int64_t)sizeof(float));
}

static void move_norm(Work *work, const ShadowOperand *outputs) {
    (void)outputs;
    NormOp *norm = &work->op.norm;
    norm->result_pitch = norm->inner;
    norm_set(norm, norm->function, norm->type, norm->rows, norm->columns, &work->call.norm);
}

static void narrow_channels(Work *work, int axis, int64_t first, int64_t count) {
    (void)axis;
    ChannelOp *norm = &work->op.channels;
    ChannelArguments *arguments = &work->call.channels;
    bool cuts_rows = channels_cut_into_rows(norm);
    int64_t bytes = first * dtype_bytes[norm->type];
    arguments->input += bytes * (cuts_rows ? norm->pitch : norm->inner);
    arguments->gradient =
        advanced(arguments->gradient, bytes * (cuts_rows ? norm->pitch : norm->inner));
    arguments->result =
        advanced(arguments->result, bytes * (cuts_rows ? norm->result_pitch : norm->inner));
    *(cuts_rows ? &norm->outer : &norm->channels) = count;
    if (cuts_rows)
        return;
    int64_t floats = first * (int64_t)sizeof(float);
    int64_t weights = first * dtype_bytes[channels_weight_type(norm)];
    arguments->weight = advanced(arguments->weight, weights);
    arguments->bias = advanced(arguments->bias, weights);
    arguments->mean = advanced(arguments->mean, norm->is_frozen ? weights : floats);
    arguments->rstd = advanced(arguments->rstd, norm->is_frozen ? weights : floats);
    for (int i = 0; i < 2; i++) {
        arguments->totals[i] = advanced(arguments->totals[i], floats);
        arguments->rounded[i] = advanced(arguments->rounded[i], weights);
    }
}

static void move_channels(Work *work, const ShadowOperand *outputs) {
    (void)outputs;
    ChannelOp *norm = &work->op.channels;
    norm->result_pitch = norm->channels * norm->inner;
    channels_set_addresses(norm, &work->call.channels);
}

/* The groups are cut only once a single image is left, so each tensor stays dense. */
static void narrow_conv(Work *work, int axis, int64_t first, int64_t count) {
    ConvOp *conv = &work->op.conv;
    ConvArguments *arguments = &work->call.conv;
    Layout input, output, weight;
    conv_views(conv, &input, &output, &weight);
    int64_t bytes = first * dtype_bytes[conv->type];
    *(axis ? &conv->groups : &conv->images) = count;
    arguments->input += bytes * input.stride[axis];
    arguments->output += bytes * output.stride[axis];
    arguments->weight += axis * bytes * weight.stride[axis];
    arguments->bias = advanced(arguments->bias, axis * bytes * conv->multiplier);
}

static void narrow_product(Work *work, int axis, int64_t first, int64_t count) {
    MatmulOp *matmul = &work->op.matmul;
    ProductArguments *arguments = &work->call.product;
    int64_t bytes = first * dtype_bytes[matmul->operand[MATMUL_D].type];
    matmul->size[axis] = count;
    arguments->a += bytes * matmul->operand[MATMUL_A].stride[axis];
    arguments->b += bytes * matmul->operand[MATMUL_B].stride[axis];
    arguments->bias = advanced(arguments->bias, bytes * matmul->operand[MATMUL_BIAS].stride[axis]);
    arguments->d += bytes * matmul->operand[MATMUL_D].stride[axis];
}

static void move_product(Work *work, const ShadowOperand *outputs) {
    MatmulOp *matmul = &work->op.matmul;
    const ProductArguments *given = &work->call.product;
    matmul->operand[MATMUL_D].stride[AXIS_BATCH] = outputs->layout.stride[AXIS_BATCH];
    matmul->operand[MATMUL_D].stride[AXIS_M] = outputs->layout.stride[AXIS_M];
    matmul_set_addresses(matmul, (const void *[]){given->a, given->b, NULL, given->d, given->bias});
}

static const struct {
    Narrower *narrow;
    Mover *move; /* This is NULL for an op that says nothing of addresses. */
    bool cuts_only_rows;
} kinds[OP_KIND_COUNT] = {
    [OP_MAP] = {narrow_map, move_map},
    [OP_CHAIN] = {narrow_chain, move_chain},
    [OP_REDUCE] = {narrow_reduce, move_reduce},
    [OP_NORM] = {narrow_norm, move_norm},
    [OP_CONV] = {narrow_conv},
    [OP_MATMUL] = {narrow_product, move_product},
    [OP_CHANNELS] = {narrow_channels, move_channels, true},
};

static void close_gaps(Layout *layout) {
    int order[LAYOUT_MAX_RANK];
    layout_physical_order(layout, order);
    int64_t elements = 1;
    for (int i = layout->rank - 1; i >= 0; i--) {
        if (layout->stride[order[i]])
            layout->stride[order[i]] = elements;
        elements *= layout->size[order[i]];
    }
}

/* Gives each output a place on the stage, aligned as it is in the job. Returns the end. */
static int64_t place(const ShadowSubject *subject, CUdeviceptr stage, bool without_gaps,
                     ShadowOperand *staged) {
    int64_t end = SHADOW_FINDINGS_BYTES;
    for (int i = 0; i < subject->output_count; i++) {
        staged[i] = subject->outputs[i].operand;
        Layout *layout = &staged[i].layout;
        if (without_gaps)
            close_gaps(layout);
        int64_t start = round_up(end, SHADOW_ALIGNMENT) + layout->offset % SHADOW_ALIGNMENT;
        layout->offset = (int64_t)stage + start;
        end = start + layout_span_bytes(layout);
    }
    return end;
}

static void redirect(const ShadowOperand *staged, CudaCall *call, Part *part) {
    for (int i = 0; i < part->subject.output_count; i++) {
        const ShadowOutput *output = &part->subject.outputs[i];
        part->views[i] = shadow_view(&output->operand);
        part->staged[i] = shadow_view(&staged[i]);
        memcpy((char *)call + output->pointer_offset, &part->staged[i].base, sizeof(char *));
    }
}

int64_t part_whole_bytes(const ShadowSubject *subject) {
    ShadowOperand staged[SUBJECT_MAX_OUTPUTS];
    return place(subject, 0, false, staged);
}

bool part_poison_stage(const Work *works, int count, CUdeviceptr stage) {
    int64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        ShadowSubject subject;
        cuda_describe(&works[i].call, &works[i].op, &subject);
        bytes = MAX(bytes, part_whole_bytes(&subject));
    }
    bytes = MIN(round_up(bytes, sizeof(uint32_t)), STAGE_BYTES);
    return driver.cuMemsetD32Async(stage, SHADOW_POISON * 0x01010101U,
                                   (size_t)bytes / sizeof(uint32_t),
                                   works->call.queue.stream) == CUDA_SUCCESS;
}

Decline part_run_whole(const Work *work, CUdeviceptr stage, Part *part) {
    cuda_describe(&work->call, &work->op, &part->subject);
    ShadowOperand staged[SUBJECT_MAX_OUTPUTS];
    if (place(&part->subject, stage, false, staged) > STAGE_BYTES)
        return DECLINE_PROBATION;
    CudaCall call = work->call;
    redirect(staged, &call, part);
    return cuda_run(&call, &work->op, &work->plan);
}

/* The part is planned as if no op were too small, because the whole has already been judged. A
 * matmul's part keeps its rule, since no other runs on Shunt's own kernels. */
static Decline plan_and_run(Work *work) {
    Decision decision = {.plan = work->plan};
    if (work->op.kind == OP_MATMUL)
        decision.decline = rules[work->plan.rule].chooser->plan(&work->op, &decision.plan);
    else
        rules_choose_at_any_cost(&work->op, &decision);
    return decision.decline ? DECLINE_PROBATION : cuda_run(&work->call, &work->op, &decision.plan);
}

typedef struct {
    int axis;
    int64_t size, middle;
} Cut;

static bool is_contiguous_axis(const ShadowSubject *subject, int axis) {
    bool found = subject->outputs[0].operand.layout.stride[axis] == 1;
    for (int i = 0; i < subject->input_count; i++)
        found |= subject->inputs[i].layout.stride[axis] == 1;
    return found;
}

/* The rules need long contiguous rows, so other axes are cut first, from the outermost inwards.
 * After those comes the longest. */
static int choose_axis(const ShadowSubject *subject) {
    const Layout *output = &subject->outputs[0].operand.layout;
    int order[LAYOUT_MAX_RANK];
    layout_physical_order(output, order);
    int longest = 0;
    for (int i = 0; i < output->rank; i++) {
        if (subject->keeps_rows_whole && order[i] == output->rank - 1)
            continue;
        if (output->size[order[i]] > 1 && !is_contiguous_axis(subject, order[i]))
            return order[i];
        longest = output->size[order[i]] > output->size[longest] ? order[i] : longest;
    }
    return longest;
}

static Cut choose_cut(const ShadowSubject *subject, OpKind kind) {
    const Layout *output = &subject->outputs[0].operand.layout;
    int axis = kinds[kind].cuts_only_rows ? 0 : choose_axis(subject);
    int64_t half = subject->keeps_rows_whole && output->rank == 1 ? 0 : output->size[axis] / 2;
    int64_t grain = PART_GRAIN;
    while (grain > MAX(half, 1))
        grain /= 2;
    return (Cut){axis, output->size[axis], half - half % grain};
}

typedef struct {
    CUdeviceptr stage;
    PartVisitor *visit;
    const void *context;
    /* These are here so that the recursion's frames stay small. */
    Part part;
    ShadowOperand staged[SUBJECT_MAX_OUTPUTS];
} Walk;

/* Returns DECLINE_PROBATION if no rule takes a part of this shape. */
static Decline run_part(Walk *walk, Work work) {
    redirect(walk->staged, &work.call, &walk->part);
    if (kinds[work.op.kind].move)
        kinds[work.op.kind].move(&work, walk->staged);
    Decline failure = plan_and_run(&work);
    return failure || walk->visit(walk->context, &walk->part) ? failure : DECLINE_DRIVER_ERROR;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the output */
static Decline run_halves(Walk *walk, Work *work) {
    Part *part = &walk->part;
    OpKind kind = work->op.kind;
    cuda_describe(&work->call, &work->op, &part->subject);
    int64_t bytes = place(&part->subject, walk->stage, true, walk->staged);
    Decline failure = bytes <= STAGE_BYTES ? run_part(walk, *work) : DECLINE_PROBATION;
    if (failure != DECLINE_PROBATION || bytes < LEAST_PART_BYTES)
        return failure;
    Cut cut = choose_cut(&part->subject, kind);
    if (!cut.middle)
        return DECLINE_PROBATION;
    Work front = *work;
    kinds[kind].narrow(&front, cut.axis, 0, cut.middle);
    kinds[kind].narrow(work, cut.axis, cut.middle, cut.size - cut.middle);
    failure = run_halves(walk, &front);
    return failure ? failure : run_halves(walk, work);
}

/* A sum that accumulates cannot be cut: its addend must be laid out like the result, and a part's
 * result is packed anew. Nor can a convolution's weight gradient, which sums over all images. */
static bool can_be_cut(const Op *op) {
    if (op->kind == OP_CONV)
        return op->conv.pass != CONV_WEIGHT_GRADIENT;
    return op->kind != OP_REDUCE || !op->reduce.accumulates;
}

static Work with_outputs(const Work *work, bool of_parameters) {
    const ChainOp *all = &work->op.chain;
    Work some = *work;
    ChainOp *chain = &some.op.chain;
    chain->outputs = 0;
    for (int i = 0; i < all->outputs; i++) {
        Function made_by = all->instruction[all->stored[i] - CHAIN_FIRST_RESULT].function;
        if (function_is_parameter_gradient(made_by) != of_parameters)
            continue;
        int from = CHAIN_FIRST_OUTPUT + i, to = CHAIN_FIRST_OUTPUT + chain->outputs;
        chain->stored[chain->outputs++] = all->stored[i];
        chain->operand[to] = all->operand[from];
        some.call.chain.base[to] = work->call.chain.base[from];
        for (int axis = 0; axis < all->rank; axis++)
            chain->axis[axis].stride[to] = all->axis[axis].stride[from];
    }
    return some;
}

/* The gradients of a norm's weight and bias sum over all rows, so they are a part of their own. */
static Decline run_gradients_apart(Walk *walk, const Work *work) {
    Work some = with_outputs(work, true);
    Decline failure = run_halves(walk, &some);
    some = with_outputs(work, false);
    return failure || !some.op.chain.outputs ? failure : run_halves(walk, &some);
}

Decline part_run_each(const Work *work, CUdeviceptr stage, PartVisitor *visit,
                      const void *context) {
    if (work->op.kind == OP_CHAIN && chain_has_parameter_gradients(&work->op.chain))
        return run_gradients_apart(&(Walk){stage, visit, context}, work);
    Work rest = *work;
    return can_be_cut(&work->op) ? run_halves(&(Walk){stage, visit, context}, &rest)
                                 : DECLINE_PROBATION;
}

bool part_fits_stage(const Work *work) {
    ShadowSubject subject;
    ShadowOperand staged[SUBJECT_MAX_OUTPUTS];
    for (Work rest = *work;;) {
        cuda_describe(&rest.call, &rest.op, &subject);
        if (place(&subject, 0, can_be_cut(&rest.op), staged) <= STAGE_BYTES)
            return true;
        Cut cut = choose_cut(&subject, rest.op.kind);
        if (!cut.middle || !can_be_cut(&rest.op))
            return false;
        kinds[rest.op.kind].narrow(&rest, cut.axis, cut.middle, cut.size - cut.middle);
    }
}
