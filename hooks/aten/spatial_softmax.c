/* Decodes cunn_SpatialSoftMaxForward and cunn_SpatialSoftMaxBackward, from PyTorch's SoftMax.cu.
 * They serve a softmax or log-softmax over any axis but the last. */
#include "dispatch/cuda/scratch/scratch.h"
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"

/* The template arguments are <input, accumulator, output, index, epilogue>, where the backward
 * kernel of most releases has no index. S4_ refers back to the input's type. */
Decline spatial_softmax_recognise(const KernelSignature *signature, AtenTraits *any) {
    NormTraits *traits = &any->norm;
    const char *forward = aten_name_after(signature->name, "26cunn_SpatialSoftMaxForwardI");
    const char *rest =
        forward ? forward : aten_name_after(signature->name, "27cunn_SpatialSoftMaxBackwardI");
    if (!rest || !aten_type_from_name(rest, &traits->type) || !dtype_is_arithmetic(traits->type))
        return DECLINE_NO_RULE;
    rest = aten_after_type(rest);
    if (!aten_name_skip(&rest, traits->type == DTYPE_F32 ? "ff" : "fS4_"))
        return DECLINE_NO_RULE;
    aten_name_skip(&rest, "i");
    traits->backward = !forward;
    if (aten_name_skip(&rest, forward ? "NS1_25LogSoftMaxForwardEpilogueE"
                                      : "NS1_26LogSoftMaxBackwardEpilogueE"))
        traits->function = NORM_LOG_SOFTMAX;
    else if (aten_name_skip(&rest, forward ? "NS1_22SoftMaxForwardEpilogueE"
                                           : "NS1_23SoftMaxBackwardEpilogueE"))
        traits->function = NORM_SOFTMAX;
    else
        return DECLINE_NO_RULE;
    return aten_check_parameters(signature, forward ? (size_t[]){8, 8, 4, 4, 4, 0}
                                                    : (size_t[]){8, 8, 8, 4, 4, 4, 0});
}

/* The parameters are (output, input) forward, and (input's gradient, output, output's gradient)
 * backward. The sizes of the three axes follow. */
static int64_t size_of(const NormTraits *traits, const Launch *launch, int axis) {
    return ATEN_ARGUMENT(launch, 2 + traits->backward + axis, uint32_t);
}

Decline spatial_softmax_decode(const AtenTraits *any, const Launch *launch, const Device *device,
                               Op *op, CudaCall *call) {
    const NormTraits *traits = &any->norm;
    call->norm = (NormArguments){
        .result = ATEN_ARGUMENT(launch, 0, char *),
        .input = ATEN_ARGUMENT(launch, 1, char *),
        .gradient = traits->backward ? ATEN_ARGUMENT(launch, 2, char *) : NULL,
    };
    call->variant = 0;
    op_init(op, OP_NORM, device);
    NormOp *norm = &op->norm;
    norm->inner = norm->pitch = norm->result_pitch = size_of(traits, launch, 2);
    norm->scratch_bytes = scratch_limit(SCRATCH_SMALL);
    return norm->inner && norm_set(norm, traits->function, traits->type, size_of(traits, launch, 0),
                                   size_of(traits, launch, 1), &call->norm)
               ? DECLINE_NONE
               : DECLINE_UNKNOWN_LAYOUT;
}

void spatial_softmax_pointers(const AtenTraits *any, const Launch *launch,
                              VendorPointers *pointers) {
    const NormTraits *traits = &any->norm;
    aten_add_output(pointers, ATEN_ARGUMENT(launch, 0, char *),
                    size_of(traits, launch, 0) * size_of(traits, launch, 1) *
                        size_of(traits, launch, 2));
}
