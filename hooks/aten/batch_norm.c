/* Decodes the kernels of PyTorch's Normalization.cuh. With channels first, their tensors come as
 * accessors, which have sizes and strides. With channels last they are bare pointers. The small
 * kernel that updates the running statistics is left to PyTorch. */
#include "dispatch/cuda/scratch/scratch.h"
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

typedef struct {
    char *data;
    int32_t size[3], stride[3];
} TensorAccessor;

typedef struct {
    char *data;
    int32_t size, stride;
} VectorAccessor;

_Static_assert(sizeof(TensorAccessor) == 32 && sizeof(VectorAccessor) == 16,
               "PyTorch's packed accessors with 32-bit indices have these sizes");

/* A role says what a parameter is. Tensors come first, then arrays over the channels. */
typedef enum {
    END,
    INPUT,
    GRADIENT,
    RESULT,
    ADDEND,
    WEIGHT,
    BIAS,
    MEAN,
    RSTD,
    RUNNING_MEAN,
    RUNNING_VARIANCE,
    FIRST_TOTAL,
    SECOND_TOTAL,
    BIAS_GRADIENT,
    WEIGHT_GRADIENT,
    WORKSPACE, /* Nothing reads this memory once the kernel has ended. */
    EPSILON,
    INVERSE_TERMS,
    UNUSED_FLOAT,
    ROWS,
    CHANNELS,
    IS_TRAINING,
    HAS_RELU,
    ROLE_COUNT
} Role;

enum {
    MOST_PARAMETERS = 12
};

typedef struct BatchNormKernel {
    /* The mangled name has these before and after the element type. A question mark stands for the
     * weight's type. */
    const char *before, *after;
    ChannelPass pass;
    uint8_t roles[MOST_PARAMETERS + 1];
    Spread spread;
} BatchNormKernel;

#define STATISTICS_FIRST                                                                           \
    { INPUT, EPSILON, UNUSED_FLOAT, FIRST_TOTAL, SECOND_TOTAL }
#define STATISTICS_LAST                                                                            \
    { INPUT, FIRST_TOTAL, SECOND_TOTAL, WORKSPACE, WORKSPACE, ROWS, CHANNELS, EPSILON }

static const BatchNormKernel kernels[] = {
    {"36batch_norm_collect_statistics_kernelINS0_3VarE", "?fiEEv", CHANNEL_STATISTICS,
     STATISTICS_FIRST, SPREAD_VARIANCE},
    {"36batch_norm_collect_statistics_kernelINS0_6InvStdE", "?fiEEv", CHANNEL_STATISTICS,
     STATISTICS_FIRST, SPREAD_RSTD_OR_ZERO},
    {"50batch_norm_collect_statistics_channels_last_kernelINS0_3VarE", "fLi4EEEv",
     CHANNEL_STATISTICS, STATISTICS_LAST, SPREAD_VARIANCE},
    {"50batch_norm_collect_statistics_channels_last_kernelINS0_6InvStdE", "fLi4EEEv",
     CHANNEL_STATISTICS, STATISTICS_LAST, SPREAD_RSTD_OR_ZERO},
    {"33batch_norm_transform_input_kernelI",
     "?fLb1EiEEv",
     CHANNEL_FORWARD,
     {INPUT, RESULT, MEAN, RSTD, WEIGHT, BIAS, UNUSED_FLOAT}},
    {"47batch_norm_transform_input_channels_last_kernelI",
     "f?Li4EEEv",
     CHANNEL_FORWARD,
     {INPUT, ADDEND, MEAN, RSTD, WEIGHT, BIAS, RESULT, ROWS, CHANNELS, HAS_RELU}},
    {"26batch_norm_backward_kernelI",
     "?fiEEv",
     CHANNEL_BACKWARD,
     {INPUT, GRADIENT, RESULT, WEIGHT_GRADIENT, BIAS_GRADIENT, WEIGHT, RUNNING_MEAN,
      RUNNING_VARIANCE, MEAN, RSTD, IS_TRAINING, EPSILON}},
    {"33batch_norm_backward_reduce_kernelI",
     "?fiEEv",
     CHANNEL_SUMS,
     {INPUT, GRADIENT, MEAN, RSTD, FIRST_TOTAL, SECOND_TOTAL, WEIGHT_GRADIENT, BIAS_GRADIENT}},
    {"47batch_norm_backward_reduce_channels_last_kernelILi4E",
     "f?EEv",
     CHANNEL_SUMS,
     {INPUT, GRADIENT, MEAN, RSTD, FIRST_TOTAL, SECOND_TOTAL, WEIGHT_GRADIENT, BIAS_GRADIENT,
      WORKSPACE, WORKSPACE, ROWS, CHANNELS}},
    {"46batch_norm_backward_elemt_channels_last_kernelILi4E",
     "f?EEv",
     CHANNEL_INPUT_GRADIENT,
     {GRADIENT, INPUT, MEAN, RSTD, WEIGHT, FIRST_TOTAL, SECOND_TOTAL, RESULT, INVERSE_TERMS, ROWS,
      CHANNELS}},
};

/* Returns the index of the parameter that has this role, or -1. */
static int index_of(const BatchNormKernel *kernel, Role role) {
    const uint8_t *found = memchr(kernel->roles, (int)role, sizeof kernel->roles);
    return found ? (int)(found - kernel->roles) : -1;
}

static bool takes_accessors(const BatchNormKernel *kernel) {
    return index_of(kernel, ROWS) < 0;
}

static size_t bytes_of(const BatchNormKernel *kernel, Role role) {
    if (role > WORKSPACE)
        return role >= IS_TRAINING ? sizeof(bool) : sizeof(int32_t);
    if (!takes_accessors(kernel))
        return sizeof(char *);
    return role <= ADDEND ? sizeof(TensorAccessor) : sizeof(VectorAccessor);
}

/* A weight that is not a float refers back to the element type, by a number that depends on what
 * comes before it in the name. */
static bool read_name(const char *name, const BatchNormKernel *kernel, ChannelTraits *traits) {
    name = aten_name_after(name, kernel->before);
    if (!name || !aten_type_from_name(name, &traits->type) || !dtype_is_arithmetic(traits->type))
        return false;
    name = aten_after_type(name);
    for (const char *expected = kernel->after; *expected; expected++) {
        if (*expected != '?') {
            if (*name++ != *expected)
                return false;
        } else if (aten_name_skip(&name, "f")) {
            traits->has_float_weight = traits->type != DTYPE_F32;
        } else if (!aten_name_skip(&name, "S3_") && !aten_name_skip(&name, "S4_")) {
            return false;
        }
    }
    return true;
}

Decline batch_norm_recognise(const KernelSignature *signature, AtenTraits *any) {
    for (const BatchNormKernel *kernel = kernels; kernel < kernels + COUNT_OF(kernels); kernel++) {
        any->channels = (ChannelTraits){.kernel = kernel};
        if (!read_name(signature->name, kernel, &any->channels))
            continue;
        size_t bytes[MOST_PARAMETERS + 1] = {0};
        for (int i = 0; kernel->roles[i]; i++)
            bytes[i] = bytes_of(kernel, kernel->roles[i]);
        return aten_check_parameters(signature, bytes);
    }
    return DECLINE_NO_RULE;
}

/* These are a launch's parameters by their roles. What the kernel does not have is zero. */
typedef struct {
    union {
        char *pointer;
        TensorAccessor tensor;
        VectorAccessor vector;
        float real;
        int32_t count;
        uint8_t flag;
    } of[ROLE_COUNT];
    int64_t outer, channels, inner;
} Parameters;

static void read_parameters(const BatchNormKernel *kernel, const Launch *launch, Parameters *read) {
    memset(read, 0, sizeof *read);
    for (int i = 0; kernel->roles[i]; i++)
        memcpy(&read->of[kernel->roles[i]], launch->arguments[i],
               bytes_of(kernel, kernel->roles[i]));
    const int32_t *size = read->of[INPUT].tensor.size;
    bool has_sizes = takes_accessors(kernel);
    read->outer = has_sizes ? size[0] : read->of[ROWS].count;
    read->channels = has_sizes ? size[1] : read->of[CHANNELS].count;
    read->inner = has_sizes ? size[2] : 1;
}

static bool is_dense(const TensorAccessor *tensor, const Parameters *read) {
    const int64_t size[] = {read->outer, read->channels, read->inner};
    int64_t stride = 1;
    for (int axis = 2; axis >= 0; stride *= size[axis--])
        if (tensor->size[axis] != size[axis] || (size[axis] > 1 && tensor->stride[axis] != stride))
            return false;
    return true;
}

/* An accessor of a tensor that is absent has no address and no size. */
static bool accessors_are_dense(const Parameters *read) {
    bool dense = true;
    for (Role role = INPUT; role <= ADDEND; role++)
        dense &= !read->of[role].pointer || is_dense(&read->of[role].tensor, read);
    for (Role role = WEIGHT; role < WORKSPACE; role++) {
        const VectorAccessor *vector = &read->of[role].vector;
        dense &= vector->data
                     ? vector->size == read->channels && (vector->size == 1 || vector->stride == 1)
                     : vector->size == 0;
    }
    return dense;
}

static bool grid_fits(const BatchNormKernel *kernel, const Launch *launch, int64_t channels) {
    int64_t block_channels = takes_accessors(kernel) ? 1 : launch->block.x;
    return block_channels && launch->grid.x == ceil_div(channels, block_channels) &&
           launch->grid.z == 1;
}

static bool has_operands(const ChannelOp *norm, const ChannelArguments *arguments) {
    bool has_totals = arguments->totals[0] && arguments->totals[1];
    if (norm->pass == CHANNEL_STATISTICS)
        return arguments->input && has_totals;
    return arguments->input && arguments->mean && arguments->rstd &&
           (arguments->gradient || norm->pass == CHANNEL_FORWARD) &&
           (arguments->result || norm->pass == CHANNEL_SUMS) &&
           (has_totals || norm->pass != CHANNEL_INPUT_GRADIENT);
}

static ChannelArguments arguments_of(const Parameters *read, const ChannelOp *norm) {
    return (ChannelArguments){
        .input = read->of[INPUT].pointer,
        .gradient = read->of[GRADIENT].pointer,
        .result = read->of[RESULT].pointer,
        .weight = read->of[WEIGHT].pointer,
        .bias = read->of[BIAS].pointer,
        .mean = read->of[norm->is_frozen ? RUNNING_MEAN : MEAN].pointer,
        .rstd = read->of[norm->is_frozen ? RUNNING_VARIANCE : RSTD].pointer,
        .totals = {(float *)read->of[FIRST_TOTAL].pointer, (float *)read->of[SECOND_TOTAL].pointer},
        .rounded = {read->of[BIAS_GRADIENT].pointer, read->of[WEIGHT_GRADIENT].pointer},
        .epsilon = read->of[EPSILON].real,
        .inverse_terms = norm->pass == CHANNEL_BACKWARD ? 1 / (float)(norm->outer * norm->inner)
                                                        : read->of[INVERSE_TERMS].real,
    };
}

Decline batch_norm_decode(const AtenTraits *any, const Launch *launch, const Device *device, Op *op,
                          CudaCall *call) {
    const ChannelTraits *traits = &any->channels;
    const BatchNormKernel *kernel = traits->kernel;
    Parameters read;
    read_parameters(kernel, launch, &read);
    op_init(op, OP_CHANNELS, device);
    ChannelOp *norm = &op->channels;
    norm->function = CHANNEL_BATCH_NORM;
    norm->pass = kernel->pass;
    norm->type = traits->type;
    norm->spread = kernel->spread;
    norm->has_float_weight = traits->has_float_weight;
    norm->is_frozen = kernel->pass == CHANNEL_BACKWARD && !read.of[IS_TRAINING].flag;
    norm->scratch_bytes = scratch_limit(SCRATCH_SMALL);
    if (!channels_set_shape(norm, read.outer, read.channels, read.inner) ||
        !grid_fits(kernel, launch, read.channels))
        return DECLINE_UNKNOWN_LAYOUT;
    ChannelArguments *arguments = &call->channels;
    *arguments = arguments_of(&read, norm);
    if ((takes_accessors(kernel) && !accessors_are_dense(&read)) || read.of[ADDEND].pointer ||
        read.of[HAS_RELU].flag || !has_operands(norm, arguments))
        return DECLINE_OPERANDS;
    call->variant = (uint8_t)(!arguments->weight + 2 * !arguments->bias + 4 * norm->is_frozen +
                              8 * !arguments->rounded[0] + 16 * !arguments->rounded[1] +
                              32 * !arguments->totals[0] + 64 * !arguments->totals[1]);
    channels_set_addresses(norm, arguments);
    return DECLINE_NONE;
}

/* The forward pass is elementwise, so the activation and the add that follow can join it. */
Decline batch_norm_steps(const AtenTraits *traits, const Launch *launch, Steps *steps) {
    if (traits->channels.kernel->pass != CHANNEL_FORWARD)
        return DECLINE_NO_RULE;
    Op op;
    CudaCall call;
    Decline decline = batch_norm_decode(traits, launch, NULL, &op, &call);
    if (decline || !channels_as_step(&op.channels, &call.channels, steps))
        return decline ? decline : DECLINE_NO_RULE;
    steps->step->variant = ATEN_VARIANT_OF_STEPS;
    return DECLINE_NONE;
}

void batch_norm_pointers(const AtenTraits *any, const Launch *launch, VendorPointers *pointers) {
    const BatchNormKernel *kernel = any->channels.kernel;
    Parameters read;
    read_parameters(kernel, launch, &read);
    aten_add_output(pointers, read.of[RESULT].pointer, read.outer * read.channels * read.inner);
    Role first = kernel->pass == CHANNEL_INPUT_GRADIENT ? BIAS_GRADIENT : FIRST_TOTAL;
    for (Role role = first; role <= WEIGHT_GRADIENT; role++)
        aten_add_output(pointers, read.of[role].pointer, read.channels);
    pointers->argument_count = index_of(kernel, END);
    for (Role role = WEIGHT; role <= BIAS; role++)
        pointers->weight[role - WEIGHT] = (VendorWeight){
            read.of[role].pointer, index_of(kernel, role), bytes_of(kernel, role) - sizeof(char *)};
}
