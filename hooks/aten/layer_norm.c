/* The kernels of PyTorch's layer_norm_kernel.cu, which serve RMS norms too: the forward pass and
 * the input's gradient, each with a block for each row, and the weight's and bias's gradients. */
#include "dispatch/cuda/scratch.h"
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"
#include "rules/arithmetic.h"

#include <string.h>

enum {
    WARP_THREADS = 32,
    ROW_THREADS = 128
};

/* The template arguments start with the type and float, and from PyTorch 2.9 end with a flag for
 * an RMS norm. */
static bool read_name(const char *arguments, NormTraits *traits) {
    if (!arguments || !aten_type_from_name(arguments, &traits->type) ||
        !dtype_is_arithmetic(traits->type))
        return false;
    traits->function = strstr(arguments, "Lb1EEEv") ? NORM_RMS : NORM_LAYER;
    return traits->function == NORM_RMS || strstr(arguments, "Lb0EEEv") || !strstr(arguments, "Lb");
}

Decline layer_norm_recognise(const KernelSignature *signature, AtenTraits *any) {
    static const size_t forward[] = {4, 4, 8, 8, 8, 8, 8, 8, 0};
    static const size_t backward[] = {8, 8, 8, 8, 8, 8, 4, 0};
    if (read_name(aten_name_after(signature->name, "28vectorized_layer_norm_kernelI"), &any->norm))
        return aten_check_parameters(signature, forward);
    any->norm.backward = true;
    if (read_name(aten_name_after(signature->name, "39layer_norm_grad_input_kernel_vectorizedI"),
                  &any->norm))
        return aten_check_parameters(signature, backward);
    return DECLINE_NO_RULE;
}

/* (int N, float eps, X, gamma, beta, mean, rstd, Y) */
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

/* (dY, X, mean, rstd, gamma, dX, int N) */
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
    if (traits->function == NORM_RMS) {
        arguments->mean = NULL;
        arguments->bias = NULL;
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

/* The flags are <..., partial, aligned, rms>. A partial launch leaves a row of sums for each block,
 * which PyTorch then adds up with an ordinary sum. */
Decline norm_parameters_recognise(const KernelSignature *signature, AtenTraits *any) {
    static const size_t parameters[] = {8, 8, 8, 8, 8, 8, 8, 8, 0};
    const char *rest = aten_name_after(signature->name, "35GammaBetaBackwardCUDAKernelTemplateI");
    const char *partial = read_name(rest, &any->norm) ? aten_name_after(rest, "ELb") : NULL;
    if (!partial || partial[0] != '0')
        return DECLINE_NO_RULE;
    /* PyTorch 2.16 names the results' type third, and it may be float for narrower inputs. */
    if (strstr(rest, "EffLj"))
        return DECLINE_TYPES;
    return aten_check_parameters(signature, parameters);
}

/* (int64 M, int64 N, dY, X, mean, rstd, dgamma, dbeta) */
Decline norm_parameters_decode(const AtenTraits *any, const Launch *launch, const Device *device,
                               Op *op, CudaCall *call) {
    const NormTraits *traits = &any->norm;
    bool centred = traits->function == NORM_LAYER;
    int64_t shape[] = {ATEN_ARGUMENT(launch, 0, int64_t), ATEN_ARGUMENT(launch, 1, int64_t)};
    ReduceArguments *arguments = &call->reduce;
    *arguments = (ReduceArguments){
        .source = ATEN_ARGUMENT(launch, 2, char *),
        .input = ATEN_ARGUMENT(launch, 3, char *),
        .mean = centred ? ATEN_ARGUMENT(launch, 4, float *) : NULL,
        .rstd = ATEN_ARGUMENT(launch, 5, float *),
        .weight_result = ATEN_ARGUMENT(launch, 6, char *),
        .result = centred ? ATEN_ARGUMENT(launch, 7, char *) : NULL,
        .factor = 1,
    };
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
