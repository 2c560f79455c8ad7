/* Decodes the kernels of PyTorch's layer_norm_kernel.cu, which serve RMS norms too. The forward
 * pass and the input's gradient take a block for each row, and a third kernel sums the gradients of
 * the weight and the bias. */
#include "dispatch/cuda/scratch/scratch.h"
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"
#include "kernels/common/threads.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

enum {
    ROW_THREADS = 128,
    MAX_FLAGS = 3
};

/* These are the template arguments that follow the element type and its accumulator's type. */
typedef struct {
    bool widens; /* PyTorch 2.16 names the results' type, which may be float for narrower inputs. */
    int number_count, flag_count;
    bool flags[MAX_FLAGS];
} TemplateTail;

/* A flag's meaning follows from its place and from how many there are, so all must be known. */
static bool read_name(const char *arguments, DType *type, TemplateTail *tail) {
    if (!arguments || !aten_type_from_name(arguments, type) || !dtype_is_arithmetic(*type))
        return false;
    const char *rest = aten_after_type(arguments);
    if (*rest++ != 'f')
        return false;
    *tail = (TemplateTail){.widens = *rest == 'f' && *type != DTYPE_F32};
    rest += *rest == 'f' ? 1 : !strncmp(rest, "S4_", 3) ? 3 : 0;
    for (; !strncmp(rest, "Lj", 2) && strchr(rest, 'E'); rest = strchr(rest, 'E') + 1)
        tail->number_count++;
    for (; tail->flag_count < MAX_FLAGS && (!strncmp(rest, "Lb0E", 4) || !strncmp(rest, "Lb1E", 4));
         rest += 4)
        tail->flags[tail->flag_count++] = rest[2] == '1';
    return !strncmp(rest, "EEv", 3);
}

/* PyTorch 2.9 added one flag to these two kernels, for an RMS norm. */
Decline layer_norm_recognise(const KernelSignature *signature, AtenTraits *any) {
    static const size_t forward[] = {4, 4, 8, 8, 8, 8, 8, 8, 0};
    static const size_t backward[] = {8, 8, 8, 8, 8, 8, 4, 0};
    NormTraits *traits = &any->norm;
    const char *rest = aten_name_after(signature->name, "28vectorized_layer_norm_kernelI");
    traits->backward = !rest;
    if (!rest)
        rest = aten_name_after(signature->name, "39layer_norm_grad_input_kernel_vectorizedI");
    TemplateTail tail;
    if (!read_name(rest, &traits->type, &tail))
        return DECLINE_NO_RULE;
    if (tail.widens || tail.number_count || tail.flag_count > 1)
        return DECLINE_UNKNOWN_LAYOUT;
    traits->function = tail.flags[0] ? NORM_RMS : NORM_LAYER;
    return aten_check_parameters(signature, traits->backward ? backward : forward);
}

/* An RMS norm has no mean and no bias. PyTorch passes null for them, or repeats a neighbour. */
static bool is_unused(const void *pointer, const void *neighbour) {
    return !pointer || pointer == neighbour;
}

/* The parameters are (int N, float eps, X, gamma, beta, mean, rstd, Y). */
static int32_t read_forward(const Launch *launch, NormArguments *arguments) {
    *arguments = (NormArguments){
        .epsilon = ATEN_ARGUMENT(launch, 1, float),
        .input = ATEN_ARGUMENT(launch, 2, char *),
        .weight = ATEN_ARGUMENT(launch, 3, char *),
        .bias = ATEN_ARGUMENT(launch, 4, char *),
        .mean = ATEN_ARGUMENT(launch, 5, float *),
        .rstd = ATEN_ARGUMENT(launch, 6, float *),
        .result = ATEN_ARGUMENT(launch, 7, char *),
    };
    return ATEN_ARGUMENT(launch, 0, int32_t);
}

/* The parameters are (dY, X, mean, rstd, gamma, dX, int N). */
static int32_t read_backward(const Launch *launch, NormArguments *arguments) {
    *arguments = (NormArguments){
        .gradient = ATEN_ARGUMENT(launch, 0, char *),
        .input = ATEN_ARGUMENT(launch, 1, char *),
        .mean = ATEN_ARGUMENT(launch, 2, float *),
        .rstd = ATEN_ARGUMENT(launch, 3, float *),
        .weight = ATEN_ARGUMENT(launch, 4, char *),
        .result = ATEN_ARGUMENT(launch, 5, char *),
    };
    return ATEN_ARGUMENT(launch, 6, int32_t);
}

Decline layer_norm_decode(const AtenTraits *any, const Launch *launch, const Device *device, Op *op,
                          CudaCall *call) {
    const NormTraits *traits = &any->norm;
    NormArguments *arguments = &call->norm;
    int32_t columns = (traits->backward ? read_backward : read_forward)(launch, arguments);
    call->variant = (uint8_t)(!arguments->weight + 2 * !arguments->bias);
    if (traits->function == NORM_RMS) {
        if (arguments->bias || !is_unused(arguments->mean, arguments->rstd))
            return DECLINE_UNKNOWN_LAYOUT;
        arguments->mean = NULL;
    }
    if (columns < 1 || launch->grid.x < 1 || launch->grid.y != 1 ||
        launch->block.x * launch->block.y != ROW_THREADS || !arguments->rstd ||
        (traits->function == NORM_LAYER && !arguments->mean))
        return DECLINE_UNKNOWN_LAYOUT;
    op_init(op, OP_NORM, device);
    return norm_set(&op->norm, traits->function, traits->type, launch->grid.x, columns, arguments)
               ? DECLINE_NONE
               : DECLINE_UNKNOWN_LAYOUT;
}

Decline layer_norm_steps(const AtenTraits *traits, const Launch *launch, Steps *steps) {
    Op op;
    CudaCall call;
    Decline decline = layer_norm_decode(traits, launch, NULL, &op, &call);
    if (decline || !norm_as_steps(&op.norm, &call.norm, steps))
        return decline ? decline : DECLINE_NO_RULE;
    steps->step->variant = ATEN_VARIANT_OF_STEPS + call.variant;
    return DECLINE_NONE;
}

void layer_norm_pointers(const AtenTraits *any, const Launch *launch, VendorPointers *pointers) {
    NormArguments arguments;
    int64_t columns = (any->norm.backward ? read_backward : read_forward)(launch, &arguments);
    aten_add_output(pointers, arguments.result, launch->grid.x * columns);
    pointers->argument_count = any->norm.backward ? 7 : 8;
    pointers->weight[0] = (VendorWeight){arguments.weight, any->norm.backward ? 4 : 3};
    if (any->norm.backward)
        return;
    pointers->weight[1] = (VendorWeight){arguments.bias, 4};
    aten_add_output(pointers, arguments.mean, launch->grid.x);
    aten_add_output(pointers, arguments.rstd, launch->grid.x);
}

/* Three block sizes come before the flags. PyTorch 2.8 and early builds of 2.9 lack the last flag.
 * A partial launch leaves a row of sums for each block, which an ordinary sum then adds up. */
Decline norm_parameters_recognise(const KernelSignature *signature, AtenTraits *any) {
    enum {
        PARTIAL,
        ALIGNED,
        RMS
    };
    static const size_t parameters[] = {8, 8, 8, 8, 8, 8, 8, 8, 0};
    const char *rest = aten_name_after(signature->name, "35GammaBetaBackwardCUDAKernelTemplateI");
    TemplateTail tail;
    if (!read_name(rest, &any->norm.type, &tail) || tail.flags[PARTIAL])
        return DECLINE_NO_RULE;
    if (tail.number_count != 3 || tail.flag_count <= ALIGNED)
        return DECLINE_UNKNOWN_LAYOUT;
    if (tail.widens)
        return DECLINE_TYPES;
    any->norm.function = tail.flags[RMS] ? NORM_RMS : NORM_LAYER;
    return aten_check_parameters(signature, parameters);
}

/* The parameters are (int64 M, int64 N, dY, X, mean, rstd, dgamma, dbeta). */
Decline norm_parameters_decode(const AtenTraits *any, const Launch *launch, const Device *device,
                               Op *op, CudaCall *call) {
    const NormTraits *traits = &any->norm;
    bool centred = traits->function == NORM_LAYER;
    int64_t shape[] = {ATEN_ARGUMENT(launch, 0, int64_t), ATEN_ARGUMENT(launch, 1, int64_t)};
    ReduceArguments *arguments = &call->reduce;
    *arguments = (ReduceArguments){
        .source = ATEN_ARGUMENT(launch, 2, char *),
        .input = ATEN_ARGUMENT(launch, 3, char *),
        .mean = ATEN_ARGUMENT(launch, 4, float *),
        .rstd = ATEN_ARGUMENT(launch, 5, float *),
        .weight_result = ATEN_ARGUMENT(launch, 6, char *),
        .result = ATEN_ARGUMENT(launch, 7, char *),
        .factor = 1,
    };
    call->variant = (uint8_t)(!arguments->weight_result + 2 * !arguments->result);
    if (!centred) {
        if (!is_unused(arguments->mean, arguments->rstd) ||
            !is_unused(arguments->result, arguments->weight_result))
            return DECLINE_UNKNOWN_LAYOUT;
        arguments->mean = NULL;
        arguments->result = NULL;
    }
    Layout source;
    if (!layout_dense(2, shape, dtype_bytes[traits->type], &source) ||
        launch->block.x != WARP_THREADS || launch->grid.x != ceil_div(shape[1], WARP_THREADS) ||
        launch->grid.y != 1 || !arguments->rstd || (centred && !arguments->mean))
        return DECLINE_UNKNOWN_LAYOUT;
    op_init(op, OP_REDUCE, device);
    op->reduce.function = REDUCE_AFFINE;
    op->reduce.source_type = op->reduce.result_type = traits->type;
    reduce_set_source(&op->reduce, &source, 1);
    reduce_set_order(launch->block.y, 1, &op->reduce.order);
    op->reduce.scratch_bytes = scratch_limit(SCRATCH_SMALL);
    reduce_set_addresses(&op->reduce, arguments);
    return DECLINE_NONE;
}

Decline norm_parameters_steps(const AtenTraits *traits, const Launch *launch, Steps *steps) {
    Op op;
    CudaCall call;
    Decline decline = norm_parameters_decode(traits, launch, NULL, &op, &call);
    if (decline)
        return decline;
    const ReduceArguments *given = &call.reduce;
    DType type = traits->norm.type;
    int64_t rows = ATEN_ARGUMENT(launch, 0, int64_t), columns = ATEN_ARGUMENT(launch, 1, int64_t);
    if (!given->weight_result || rows < 2 || rows * columns > INT32_MAX ||
        !norm_gradients_share_pass(type, columns, op.reduce.order))
        return DECLINE_NO_RULE;
    Function function = given->mean ? FUNCTION_LAYER_WEIGHT_GRADIENT : FUNCTION_RMS_WEIGHT_GRADIENT;
    Step *step = steps_add(steps, function, (int32_t)rows, (int32_t)columns);
    step->variant = ATEN_VARIANT_OF_STEPS + call.variant;
    step->columns.order = op.reduce.order;
    step_add_operand(step, given->weight_result, type, 0, 1);
    step_add_operand(step, given->source, type, (uint32_t)columns, 1);
    step_add_operand(step, given->input, type, (uint32_t)columns, 1);
    step_add_operand(step, given->rstd, DTYPE_F32, 1, 0);
    if (given->mean)
        step_add_operand(step, given->mean, DTYPE_F32, 1, 0);
    if (!given->result)
        return DECLINE_NONE;
    step = steps_add(steps, FUNCTION_BIAS_GRADIENT, (int32_t)rows, (int32_t)columns);
    step->columns.order = op.reduce.order;
    step_add_operand(step, given->result, type, 0, 1);
    step_add_operand(step, given->source, type, (uint32_t)columns, 1);
    return DECLINE_NONE;
}

void norm_parameters_pointers(const AtenTraits *any, const Launch *launch,
                              VendorPointers *pointers) {
    (void)any;
    int64_t columns = ATEN_ARGUMENT(launch, 1, int64_t);
    aten_add_output(pointers, ATEN_ARGUMENT(launch, 6, char *), columns);
    aten_add_output(pointers, ATEN_ARGUMENT(launch, 7, char *), columns);
}

bool norm_parameters_bystander(const Launch *launch, Bystander *bystander) {
    *bystander = (Bystander){{ATEN_ARGUMENT(launch, 2, char *), ATEN_ARGUMENT(launch, 3, char *),
                              ATEN_ARGUMENT(launch, 4, char *), ATEN_ARGUMENT(launch, 5, char *)},
                             {ATEN_ARGUMENT(launch, 6, char *), ATEN_ARGUMENT(launch, 7, char *)}};
    return true;
}
