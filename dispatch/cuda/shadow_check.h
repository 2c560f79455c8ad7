/* Runs the vendor's call and a plan, and compares their results on the device, in stream order. The
 * job always goes on with the plan's result, so checking never changes its bits. */
#pragma once

#include "dispatch/cuda/context.h"
#include "dispatch/dispatch.h"
#include "kernels/shadow.h"

/* Of the output's elements, in their logical order. */
typedef struct {
    int64_t first, count;
} ElementRange;

/* The call as the job made it. */
typedef struct {
    /* Queues it, or with `part` only the work for those elements. False if it queued nothing. */
    bool (*run)(const void *context, const ElementRange *part);
    const void *context;
} VendorCall;

typedef struct {
    Layout layout; /* its offset is the address */
    DType type;
} ShadowOperand;

static inline ShadowOperand shadow_operand(const Layout *view, const void *address, DType type) {
    ShadowOperand operand = {*view, type};
    operand.layout.offset = (int64_t)(uintptr_t)address;
    return operand;
}

typedef struct {
    ShadowOperand output;
    bool in_place;      /* the call reads its output */
    int64_t granule;    /* in place: parts that start at multiples of this can be run alone, */
    int64_t least_part; /* if their length is a multiple of this */

    /* For rules that round otherwise: each result is a sum of products of these. */
    ShadowOperand factors[SHADOW_MAX_FACTORS];
    int factor_count;
    double weight;     /* the number of terms, times any scale that is applied to the sum */
    DType least_exact; /* the coarsest rounding on the way, which may be the output's */
} ShadowSubject;

/* What Backend.check does, for any backend whose work goes to a CUDA stream. */
Checked cuda_shadow_check(const CudaQueue *queue, const ShadowSubject *subject,
                          const VendorCall *vendor, const Substitute *substitute);
