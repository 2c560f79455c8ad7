/* Decodes the three kernels of PyTorch's DepthwiseConv2d.cu, which also serve one dimension. They
 * take dense tensors with channels first, whatever the strides in their parameters say. */
#include "dispatch/cuda/scratch/scratch.h"
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"

typedef struct {
    char *data;
    int32_t size[4], stride[4];
} Accessor;

/* The last parameters are pairs of a width and a height, in this order. */
enum {
    INPUT,
    OUTPUT,
    TAPS,
    STRIDE,
    PADDING,
    DILATION,
    PAIRS
};

enum {
    BIAS = 3,
    HAS_BIAS = 4
};

/* These are places among the parameters. */
static const struct {
    int input, output, weight, result, pairs;
} places[CONV_PASS_COUNT] = {[CONV_FORWARD] = {0, 1, 2, 1, 8},
                             [CONV_INPUT_GRADIENT] = {1, 0, 2, 1, 7},
                             [CONV_WEIGHT_GRADIENT] = {1, 0, 2, 2, 7}};

static const struct {
    const char *name;
    ConvPass pass;
} kernels[] = {{"31conv_depthwise2d_forward_kernelI", CONV_FORWARD},
               {"39conv_depthwise2d_forward_kernel_genericI", CONV_FORWARD},
               {"32conv_depthwise2d_backward_kernelI", CONV_INPUT_GRADIENT},
               {"35conv_depthwise2d_grad_weight_kernelI", CONV_WEIGHT_GRADIENT}};

/* Before the type come the taps and the stride that the kernel was built for, if any. */
Decline depthwise_recognise(const KernelSignature *signature, AtenTraits *any) {
    for (int i = 0; i < COUNT_OF(kernels); i++) {
        const char *rest = aten_name_after(signature->name, kernels[i].name);
        while (rest && aten_name_skip(&rest, "Li"))
            rest = aten_name_after(rest, "E");
        if (!rest || !aten_type_from_name(rest, &any->conv.type))
            continue;
        ConvPass pass = any->conv.pass = kernels[i].pass;
        size_t parameters[SIGNATURE_MAX_PARAMETERS] = {0};
        for (int k = 0; k < places[pass].pairs + 2 * PAIRS; k++)
            parameters[k] = k < BIAS ? sizeof(Accessor) : sizeof(int32_t);
        if (pass == CONV_FORWARD) {
            parameters[BIAS] = sizeof(char *) + 2 * sizeof(int32_t);
            parameters[HAS_BIAS] = sizeof(bool);
        }
        return aten_check_parameters(signature, parameters);
    }
    return DECLINE_NO_RULE;
}

static Extent pair_of(const Launch *launch, ConvPass pass, int which) {
    int width = places[pass].pairs + 2 * which;
    return (Extent){ATEN_ARGUMENT(launch, width + 1, int32_t),
                    ATEN_ARGUMENT(launch, width, int32_t)};
}

static bool has_shape(const Accessor *tensor, int64_t outer, int64_t channels, Extent plane) {
    return tensor->size[0] == outer && tensor->size[1] == channels &&
           tensor->size[2] == plane.height && tensor->size[3] == plane.width;
}

static bool is_uneven(Extent extent) {
    return extent.height != extent.width;
}

/* Probation can tell a width from a height only on a call in which they differ. */
static uint8_t variant_of(const ConvOp *conv, bool has_bias) {
    return (uint8_t)(has_bias + 2 * (conv->multiplier > 1) + 4 * is_uneven(conv->stride) +
                     8 * is_uneven(conv->padding) + 16 * is_uneven(conv->dilation));
}

Decline depthwise_decode(const AtenTraits *any, const Launch *launch, const Device *device, Op *op,
                         CudaCall *call) {
    ConvPass pass = any->conv.pass;
    const Accessor *input = launch->arguments[places[pass].input],
                   *output = launch->arguments[places[pass].output],
                   *weight = launch->arguments[places[pass].weight];
    op_init(op, OP_CONV, device);
    ConvOp *conv = &op->conv;
    conv->pass = (uint8_t)pass;
    conv->type = (uint8_t)any->conv.type;
    conv->images = input->size[0];
    conv->groups = input->size[1];
    conv->multiplier = conv->groups > 0 ? output->size[1] / conv->groups : 0;
    conv->scratch_bytes = scratch_limit(SCRATCH_SMALL);
    conv->input = pair_of(launch, pass, INPUT);
    conv->taps = pair_of(launch, pass, TAPS);
    conv->stride = pair_of(launch, pass, STRIDE);
    conv->padding = pair_of(launch, pass, PADDING);
    conv->dilation = pair_of(launch, pass, DILATION);
    if (!conv_is_valid(conv))
        return DECLINE_TOO_LARGE;
    int64_t channels = conv->groups * conv->multiplier;
    if (!has_shape(input, conv->images, conv->groups, conv->input) ||
        !has_shape(output, conv->images, channels, conv_output(conv)) ||
        !has_shape(output, conv->images, channels, pair_of(launch, pass, OUTPUT)) ||
        !has_shape(weight, channels, 1, conv->taps))
        return DECLINE_UNKNOWN_LAYOUT;
    bool has_bias = pass == CONV_FORWARD && ATEN_ARGUMENT(launch, HAS_BIAS, uint8_t);
    call->conv = (ConvArguments){input->data, output->data, weight->data,
                                 has_bias ? ATEN_ARGUMENT(launch, BIAS, char *) : NULL};
    call->variant = variant_of(conv, has_bias);
    return DECLINE_NONE;
}

void depthwise_pointers(const AtenTraits *any, const Launch *launch, VendorPointers *pointers) {
    const Accessor *result = launch->arguments[places[any->conv.pass].result];
    aten_add_output(pointers, result->data,
                    (int64_t)result->size[0] * result->size[1] * result->size[2] * result->size[3]);
}
