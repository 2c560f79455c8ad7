/* A subject says what a comparison with the vendor's call looks at, in probation and in a shadow
 * check. */
#pragma once

#include "dispatch/cuda/call.h"
#include "kernels/check/shadow.h"
#include "rules/tensor/dtype.h"
#include "rules/tensor/layout.h"

#include <stddef.h>

enum {
    /* An op with more than SHADOW_MAX_OUTPUTS is compared by its digest alone. */
    SUBJECT_MAX_OUTPUTS = CHAIN_MAX_OUTPUTS
};

typedef struct {
    Layout layout; /* The layout's offset is the operand's address. */
    DType type;
} ShadowOperand;

static inline ShadowOperand shadow_operand(const Layout *view, const void *address, DType type) {
    ShadowOperand operand = {*view, type};
    operand.layout.offset = (int64_t)(uintptr_t)address;
    return operand;
}

typedef struct {
    ShadowOperand operand;
    size_t pointer_offset; /* The backend's call holds the output's address at this offset. */
    /* Like a norm's statistics, it can be constant even on data that is good evidence. */
    bool may_be_constant;

    /* The rest bounds the error of a rule that rounds differently from the vendor. It takes each
     * element as a sum of products of factors and scales. */
    double weight;    /* This is the number of terms, times any scale that is applied to the sum. */
    uint32_t factors; /* This has a bit for each input that is a factor. */
    ShadowScale scales[SHADOW_MAX_SCALES];
    /* The sum is subtracted from this, so a large sum can leave a small result. */
    ShadowScale minuend;
    /* This share of the largest result is allowed too, where terms can outgrow their factors. */
    float of_largest;
} ShadowOutput;

typedef struct {
    ShadowOutput outputs[SUBJECT_MAX_OUTPUTS];
    ShadowOperand inputs[SHADOW_MAX_INPUTS];
    int output_count, input_count;

    bool has_unknown_extent; /* Indices decide what is written, so no output is listed. */
    bool keeps_rows_whole;   /* No part of the call can take less than all of the last axis. */
    bool in_place;           /* The call reads an output. Unless it is a chain, it has only one. */
    /* Its results may differ by so much that no data would be evidence. */
    bool proves_nothing;
    /* A part of an in-place call can run alone if it starts at a multiple of `granule`, and its
     * length is a multiple of `least_part`. */
    int64_t granule;
    int64_t least_part;

    /* If this is set, partial sums may be rounded to the output's type, or to `least_exact` if that
     * is coarser. */
    bool rounds_on_the_way;
    DType least_exact;
} ShadowSubject;

/* Names every output that the call writes, and how closely it must agree with the vendor's. */
void cuda_describe(const CudaCall *call, const Op *op, ShadowSubject *subject);
