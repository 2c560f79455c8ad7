/* The shadow checks' kernel: passes over elements of a strided view. */
#pragma once

#include <stdint.h>

#define SHADOW_KERNELS(X) X(shadow_check)

enum {
    SHADOW_MAX_RANK = 25,
    SHADOW_THREADS = 256,
    SHADOW_MAX_FACTORS = 2
};

typedef enum {
    VERDICT_PENDING,
    VERDICT_AGREES,
    VERDICT_DIFFERS,
    VERDICT_ABANDONED
} Verdict;

typedef enum {
    SHADOW_SAVE,
    SHADOW_SAVE_AND_SPOIL, /* inverts the view's bits, so that an element left unwritten shows */
    SHADOW_SWAP,
    SHADOW_MEASURE, /* finds the largest magnitude */
    SHADOW_COMPARE,
    SHADOW_REPORT /* one thread turns the findings into a verdict */
} ShadowPass;

/* In scratch, and zero at the start. Magnitudes are floats' bits, which order as integers do. */
typedef struct {
    uint32_t largest[1 + SHADOW_MAX_FACTORS]; /* in the vendor's result, then in each factor */
    uint32_t differs;
} ShadowFindings;

/* Elements first, first + step, ... of a view, in its logical order. */
typedef struct {
    char *base;
    uint64_t first, step, count;
    uint32_t type; /* a DType */
    uint32_t element_bytes;
    uint32_t rank;
    uint64_t size[SHADOW_MAX_RANK], stride[SHADOW_MAX_RANK]; /* outermost first; in elements */
} ShadowView;

/* Elements may differ by `of_result` times the result's largest magnitude, plus `of_factors` times
 * the product of the factors' largest magnitudes. An `of_result` of 0 asks for the same bits. */
typedef struct {
    float of_result, of_factors;
    uint32_t factor_count;
} ShadowBound;

typedef struct {
    uint32_t pass;     /* a ShadowPass */
    uint32_t measured; /* which of the findings' magnitudes */
    ShadowBound bound;
    ShadowFindings *findings;
    char *saved;       /* the view's elements, packed */
    uint32_t *verdict; /* in host memory */
    ShadowView view;
} ShadowParams;
