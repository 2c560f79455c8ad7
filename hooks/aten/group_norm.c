/* Decodes the two kernels of PyTorch's group_norm_kernel.cu that add up a whole tensor, with a
 * block for each row. One finds the statistics of each group of each image, and the other the
 * gradient's sums over each plane. The elementwise passes are steps of chains. */
#include "dispatch/cuda/scratch/scratch.h"
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"

#include <string.h>

/* A layer norm has a kernel of the same name, so the file's name is asked for too. PyTorch 2.13
 * added a template argument, and two parameters through which narrow statistics are also stored as
 * floats. */
Decline group_norm_recognise(const KernelSignature *signature, AtenTraits *any) {
    ChannelTraits *traits = &any->channels;
    const char *file = aten_name_after(signature->name, "_group_norm_kernel_cu_");
    const char *moments = file ? aten_name_after(file, "24RowwiseMomentsCUDAKernelI") : NULL;
    const char *sums = file ? aten_name_after(file, "34ComputeInternalGradientsCUDAKernelI") : NULL;
    const char *rest = moments ? moments : sums;
    if (!rest || !aten_type_from_name(rest, &traits->type) || !dtype_is_arithmetic(traits->type))
        return DECLINE_NO_RULE;
    rest = aten_after_type(rest);
    bool has_floats = moments && aten_name_skip(&rest, "f");
    if (!aten_name_skip(&rest, moments ? "EEvlT_PK" : "EEvlPKT_"))
        return DECLINE_UNKNOWN_LAYOUT;
    traits->is_backward = !moments;
    traits->also_stores_floats = has_floats && traits->type != DTYPE_F32;
    size_t second = moments ? (size_t)dtype_bytes[traits->type] : 8;
    return aten_check_parameters(signature,
                                 (size_t[]){8, second, 8, 8, 8, has_floats ? 8 : 0, 8, 0});
}

/* Epsilon has the tensor's type. A half's exponent is rebased by a product, which is also right for
 * the subnormal numbers among which the usual epsilon lies. */
static float read_epsilon(const Launch *launch, DType type) {
    if (type == DTYPE_F32)
        return ATEN_ARGUMENT(launch, 1, float);
    uint32_t narrow = ATEN_ARGUMENT(launch, 1, uint16_t);
    uint32_t bits =
        type == DTYPE_BF16 ? narrow << 16 : (narrow & 0x8000) << 16 | (narrow & 0x7fff) << 13;
    float value;
    memcpy(&value, &bits, sizeof value);
    return type == DTYPE_BF16 ? value : (float)((double)value * 0x1p112);
}

/* The parameters are (int64 HxW, dY, X, ds, db) for the sums, and otherwise (int64 N, eps, X, mean,
 * rstd) and perhaps the last two again as floats. */
static ChannelArguments read_arguments(const ChannelTraits *traits, const Launch *launch) {
    ChannelArguments arguments = {.input = ATEN_ARGUMENT(launch, 2, char *)};
    if (traits->is_backward)
        arguments.gradient = ATEN_ARGUMENT(launch, 1, char *);
    else
        arguments.epsilon = read_epsilon(launch, traits->type);
    for (int i = 0; i < 2; i++) {
        if (traits->is_backward)
            arguments.totals[i] = ATEN_ARGUMENT(launch, 4 - i, float *);
        else
            arguments.rounded[i] = ATEN_ARGUMENT(launch, 3 + i, char *);
        if (traits->also_stores_floats)
            arguments.totals[i] = ATEN_ARGUMENT(launch, 5 + i, float *);
    }
    return arguments;
}

Decline group_norm_decode(const AtenTraits *any, const Launch *launch, const Device *device, Op *op,
                          CudaCall *call) {
    const ChannelTraits *traits = &any->channels;
    op_init(op, OP_CHANNELS, device);
    ChannelOp *norm = &op->channels;
    norm->function = CHANNEL_GROUP_NORM;
    norm->pass = traits->is_backward ? CHANNEL_SUMS : CHANNEL_STATISTICS;
    norm->type = traits->type;
    norm->spread = traits->is_backward ? SPREAD_VARIANCE : SPREAD_RSTD;
    norm->scratch_bytes = scratch_limit(SCRATCH_SMALL);
    call->channels = read_arguments(traits, launch);
    call->variant = 0;
    if (!channels_set_shape(norm, 1, launch->grid.x, ATEN_ARGUMENT(launch, 0, int64_t)) ||
        launch->grid.y != 1 || launch->block.y != 1 || !call->channels.input ||
        (traits->is_backward && !call->channels.gradient))
        return DECLINE_UNKNOWN_LAYOUT;
    channels_set_addresses(norm, &call->channels);
    return DECLINE_NONE;
}

void group_norm_pointers(const AtenTraits *any, const Launch *launch, VendorPointers *pointers) {
    for (int i = 3; i < (any->channels.also_stores_floats ? 7 : 5); i++)
        aten_add_output(pointers, ATEN_ARGUMENT(launch, i, char *), launch->grid.x);
}
