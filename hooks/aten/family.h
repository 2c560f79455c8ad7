/* PyTorch's kernels come in families. Each family has functions that recognise its kernels by their
 * signatures, and that decode a launch into an op or, if it is elementwise, into a step. */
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

/* Does the same for a launch that covers pieces of many tensors. */
typedef Decline AtenListDecoder(const AtenTraits *traits, const Launch *launch, ForeachStep *step);

/* Lists every pointer through which a decoded launch can write, and a norm's weights. Probation
 * checks the decoded op against this list, so the list must not depend on the flags that say what
 * the kernel computes. */
typedef void AtenLister(const AtenTraits *traits, const Launch *launch, VendorPointers *pointers);

/* A row has the prefix of the family's three functions, and the oldest and newest versions of
 * PyTorch in which its parameters were checked. */
#define ATEN_FAMILIES(X)                                                                           \
    X(sum, TORCH_VERSION(2, 6), TORCH_VERSION(2, 16))                                              \
    X(layer_norm, TORCH_VERSION(2, 6), TORCH_VERSION(2, 15))                                       \
    X(norm_parameters, TORCH_VERSION(2, 9), TORCH_VERSION(2, 16))                                  \
    X(log_softmax, TORCH_VERSION(2, 6), TORCH_VERSION(2, 16))                                      \
    X(cat, TORCH_VERSION(2, 6), TORCH_VERSION(2, 16))                                              \
    X(roll, TORCH_VERSION(2, 6), TORCH_VERSION(2, 16))

/* These are known only in a job that enables their rule, which is one of UNTRIED_RULES. */
#define ATEN_UNTRIED_FAMILIES(X)                                                                   \
    X(batch_norm, TORCH_VERSION(2, 6), TORCH_VERSION(2, 16), RULE_REDUCE_BATCH_NORM)               \
    X(group_norm, TORCH_VERSION(2, 6), TORCH_VERSION(2, 14), RULE_REDUCE_GROUP_NORM)

/* These families' launches are steps. */
#define ATEN_STEP_FAMILIES(X)                                                                      \
    X(strided_elementwise, TORCH_VERSION(2, 6), TORCH_VERSION(2, 16))                              \
    X(unrolled_elementwise, TORCH_VERSION(2, 6), TORCH_VERSION(2, 16))                             \
    X(vectorized_elementwise, TORCH_VERSION(2, 6), TORCH_VERSION(2, 16))                           \
    X(transpose_copy, TORCH_VERSION(2, 15), TORCH_VERSION(2, 16))                                  \
    X(chunk_copy, TORCH_VERSION(2, 16), TORCH_VERSION(2, 16))

#define ATEN_STEP_FUNCTIONS(prefix, oldest, newest)                                                \
    AtenRecogniser prefix##_recognise;                                                             \
    AtenLister prefix##_pointers;                                                                  \
    AtenStepDecoder prefix##_step;
ATEN_STEP_FAMILIES(ATEN_STEP_FUNCTIONS)
#undef ATEN_STEP_FUNCTIONS

#define ATEN_FUNCTIONS(prefix, ...)                                                                \
    AtenRecogniser prefix##_recognise;                                                             \
    AtenLister prefix##_pointers;                                                                  \
    AtenDecoder prefix##_decode;
ATEN_FAMILIES(ATEN_FUNCTIONS)
ATEN_UNTRIED_FAMILIES(ATEN_FUNCTIONS)
#undef ATEN_FUNCTIONS

/* This family's launches are steps over lists of tensors. */
#define ATEN_LIST_FAMILIES(X) X(foreach, TORCH_VERSION(2, 6), TORCH_VERSION(2, 16))

AtenRecogniser foreach_recognise;
AtenListDecoder foreach_list;

typedef struct {
    const char *name;
    int oldest, newest;
    AtenRecogniser *recognise;
    AtenLister *list_pointers;
    AtenDecoder *decode; /* A family has one of these three. */
    AtenStepDecoder *decode_step;
    AtenListDecoder *decode_list; /* Such a family lists no pointers. */
    RuleSet needs;                /* The family is known only if SHUNT_ENABLE names these rules. */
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

/* Reads an elementwise launch of any size as a step. Returns DECLINE_NO_RULE for a kernel of
 * another kind. */
static inline Decline aten_decode_step(const AtenKernel *kernel, const Launch *launch, Step *step) {
    AtenStepDecoder *decode = kernel->family->decode_step;
    return decode ? decode(&kernel->traits, launch, step) : DECLINE_NO_RULE;
}

/* Reads a launch as an op that runs alone. See AtenDecoder. */
Decline aten_decode(const AtenKernel *kernel, const Launch *launch, const Device *device, Op *op,
                    CudaCall *call);

/* Runs the launch for only a part of its output. Returns false if the kernel cannot do that. */
bool aten_run_part(const AtenKernel *kernel, const Launch *launch, const Op *op,
                   const ElementRange *part);
