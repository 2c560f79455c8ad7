/* PyTorch's kernels come in families. Each family has functions that recognise its kernels by their
 * signatures, and that decode a launch into an op that runs alone, or into steps for a chain. */
#pragma once

#include "dispatch/cuda/check/probation.h"
#include "dispatch/cuda/step.h"
#include "hooks/aten/foreach.h"
#include "hooks/aten/library.h"
#include "hooks/aten/map.h"
#include "hooks/aten/traits.h"
#include "hooks/launch/signature.h"
#include "rules/op/foreach_step.h"

/* A family learns these from a signature, once for each kernel. */
typedef struct {
    bool is_fast_alone; /* The kernel is substituted only as a part of a chain. */
    TorchBuild build;   /* This is set before the family is asked. */
    union {
        MapTraits map;
        SumTraits sum;
        NormTraits norm;
        RaggedTraits ragged;
        IndexTraits index;
        ConvTraits conv;
        SoftmaxTraits softmax;
        DropoutTraits dropout;
        ChannelTraits channels;
        CopyTraits copy;
        ForeachTraits foreach;
        TransposeTraits transpose;
    };
} AtenTraits;

/* Returns DECLINE_NO_RULE for another family's kernel, and DECLINE_UNKNOWN_LAYOUT if the parameters
 * have the wrong sizes. */
typedef Decline AtenRecogniser(const KernelSignature *signature, AtenTraits *traits);

/* Fills in the op and the call's addresses and variant. It declines if the parameters disagree with
 * each other, or if a gate of the rules does. */
typedef Decline AtenDecoder(const AtenTraits *traits, const Launch *launch, const Device *device,
                            Op *op, CudaCall *call);

/* Fills in the step, whatever its size. It declines if the parameters disagree with each other. */
typedef Decline AtenStepDecoder(const AtenTraits *traits, const Launch *launch, Step *step);

/* Does the same for a launch that is not elementwise, and adds to an empty list. */
typedef Decline AtenStepsDecoder(const AtenTraits *traits, const Launch *launch, Steps *steps);

/* Does the same for a launch that covers pieces of many tensors. */
typedef Decline AtenListDecoder(const AtenTraits *traits, const Launch *launch, ForeachStep *step);

/* Lists every pointer through which a decoded launch can write, and a norm's weights. Probation
 * checks the decoded op against this list, so the list must not depend on the flags that say what
 * the kernel computes. */
typedef void AtenLister(const AtenTraits *traits, const Launch *launch, VendorPointers *pointers);

/* Names every pointer that the launch has. Returns false if it cannot be sure of that. */
typedef bool AtenBystanderLister(const Launch *launch, Bystander *bystander);

AtenRecogniser strided_elementwise_recognise, unrolled_elementwise_recognise,
    vectorized_elementwise_recognise, transpose_copy_recognise, chunk_copy_recognise, sum_recognise,
    layer_norm_recognise, norm_parameters_recognise, log_softmax_recognise, warp_softmax_recognise,
    dropout_recognise, cat_recognise, roll_recognise, foreach_recognise, batch_norm_recognise,
    group_norm_recognise, group_gradient_recognise, ragged_norm_recognise, index_recognise,
    embedding_recognise, spatial_softmax_recognise, depthwise_recognise;
AtenLister strided_elementwise_pointers, unrolled_elementwise_pointers,
    vectorized_elementwise_pointers, transpose_copy_pointers, chunk_copy_pointers, sum_pointers,
    layer_norm_pointers, norm_parameters_pointers, log_softmax_pointers, warp_softmax_pointers,
    dropout_pointers, cat_pointers, roll_pointers, batch_norm_pointers, group_norm_pointers,
    group_gradient_pointers, ragged_norm_pointers, index_pointers, embedding_pointers,
    spatial_softmax_pointers, depthwise_pointers;
AtenDecoder sum_decode, layer_norm_decode, norm_parameters_decode, log_softmax_decode, cat_decode,
    roll_decode, batch_norm_decode, group_norm_decode, index_decode, embedding_decode,
    spatial_softmax_decode, depthwise_decode;
AtenStepDecoder strided_elementwise_step, unrolled_elementwise_step, vectorized_elementwise_step,
    transpose_copy_step, chunk_copy_step;
AtenStepsDecoder sum_steps, layer_norm_steps, warp_softmax_steps, dropout_steps, cat_steps,
    roll_steps, batch_norm_steps, ragged_norm_steps, norm_parameters_steps, group_gradient_steps;
AtenListDecoder foreach_list;
AtenBystanderLister sum_bystander, norm_parameters_bystander;

enum {
    /* A trial that allows for rounding does not show that an op has the vendor's bits. */
    ATEN_VARIANT_IN_EXACT = 64,
    /* A kernel's steps promise the vendor's bits, so they are tried apart from its op. */
    ATEN_VARIANT_OF_STEPS = 128
};

typedef struct {
    const char *name;
    int oldest, newest; /* Its parameters were checked in these versions of PyTorch. */
    AtenRecogniser *recognise;
    AtenLister *list_pointers;
    AtenDecoder *decode;
    AtenStepDecoder *decode_step;   /* Such a family's op is a map, and needs no `decode`. */
    AtenStepsDecoder *decode_steps; /* These steps join chains where `fused_by` may fire. */
    RuleId fused_by;
    AtenListDecoder *decode_list; /* Such a family lists no pointers. */
    AtenBystanderLister *list_bystander;
} AtenFamily;

typedef struct {
    const AtenFamily *family;
    AtenTraits traits;
} AtenKernel;

extern const AtenFamily aten_families[];
extern const int aten_family_count;

#define ATEN_ARGUMENT(launch, index, Type) (*(Type const *)(launch)->arguments[index])

/* Returns what follows the first `marker` in a mangled name, or NULL. */
const char *aten_name_after(const char *name, const char *marker);

/* Moves past `text` if a mangled name goes on with it. */
bool aten_name_skip(const char **name, const char *text);

/* Adds an output, unless its pointer is null or already listed. */
void aten_add_output(VendorPointers *pointers, const void *address, int64_t elements);

/* Declines unless the kernel's parameters have these sizes. The list ends with 0. */
Decline aten_check_parameters(const KernelSignature *signature, const size_t *bytes);

/* Finds the family of a kernel that belongs to this build of PyTorch. */
Decline aten_match(const KernelSignature *signature, TorchBuild build, AtenKernel *kernel);

/* Does the same for a launch from PyTorch's own library. Others are declined, because an extension
 * may have been built from other headers. */
Decline aten_recognise(const KernelSignature *signature, const Launch *launch, AtenKernel *kernel);

/* Reads a launch of any size as steps. Returns DECLINE_NO_RULE for a kernel that has none. */
Decline aten_decode_steps(const AtenKernel *kernel, const Launch *launch, Steps *steps);

/* Reads a launch as an op that runs alone. See AtenDecoder. */
Decline aten_decode(const AtenKernel *kernel, const Launch *launch, const Device *device, Op *op,
                    CudaCall *call);

/* Runs the launch for only a part of its output. Returns false if the kernel cannot do that. */
bool aten_run_part(const AtenKernel *kernel, const Launch *launch, const Op *op,
                   const ElementRange *part);

/* It points into itself, so it cannot be copied. */
typedef struct {
    Launch launch;
    int32_t count;
    void *arguments[SIGNATURE_MAX_PARAMETERS];
    _Alignas(16) char *closure[ATEN_MAP_MAX_ARGUMENT_BYTES / sizeof(char *)];
} AlteredLaunch;

enum {
    ATEN_REHEARSAL_OPERAND_BYTES = 16 << 10
};

/* Tells whether this is the step of an elementwise kernel with an input of bools. */
bool aten_takes_mask(const AtenKernel *kernel, const Step *step);

/* Makes a small launch of such a kernel that has no address of the job's. Its operands lie one
 * after another at `operands`, the output first. */
void aten_make_rehearsal(const AtenKernel *kernel, const Launch *launch, const Step *step,
                         char *operands, AlteredLaunch *rehearsal);
