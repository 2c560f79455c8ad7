/* These are the parameters of the kernel behind probation and the shadow checks. One launch makes
 * one pass over the elements of a strided view. */
#pragma once

#include <stdint.h>

#define SHADOW_KERNELS(X) X(shadow_check)

enum {
    SHADOW_MAX_RANK = 25,
    SHADOW_THREADS = 256,
    SHADOW_MAX_INPUTS = 3,
    SHADOW_MAX_OUTPUTS = 4,
    /* Inputs are numbered before outputs. */
    SHADOW_MAX_OPERANDS = SHADOW_MAX_INPUTS + SHADOW_MAX_OUTPUTS,
    SHADOW_MAX_SCALES = 2,
    SHADOW_POISON = 0xff /* Memory filled with this byte is a NaN in every float type. */
};

typedef enum {
    VERDICT_PENDING,
    VERDICT_AGREES,
    VERDICT_DIFFERS,
    VERDICT_ABANDONED,
    VERDICT_NO_EVIDENCE /* The results agree, but on data that could have hidden a difference. */
} Verdict;

/* Every pass works on a view of the job's memory. Some also use a copy with as many elements. */
typedef enum {
    SHADOW_SAVE,
    /* This also inverts the view's bits, so that an element left unwritten shows. */
    SHADOW_SAVE_AND_SPOIL,
    SHADOW_SWAP,
    SHADOW_MEASURE,      /* This finds the largest magnitude. */
    SHADOW_FIND_VARIETY, /* This finds whether any two neighbours differ. */
    SHADOW_COMPARE,
    /* A digest is the sum of a hash of each element's address and bits. It returns to zero once the
     * same bits were added and subtracted, so two results need not exist at the same time. */
    SHADOW_DIGEST_ADD,
    SHADOW_DIGEST_ADD_COPY, /* This hashes the copy's bits with the view's addresses. */
    SHADOW_DIGEST_SUBTRACT,
    SHADOW_REPORT /* One thread turns the findings into a verdict. */
} ShadowPass;

enum {
    SHADOW_DIFFERS = 1 << SHADOW_MAX_OPERANDS,
    /* An overflow left it open whether some element agrees. */
    SHADOW_UNJUDGED = SHADOW_DIFFERS << 1
};

/* The passes collect their findings here. All of it must be zero before the first pass. */
typedef struct {
    unsigned long long digest;
    /* Each operand's largest magnitude is kept as a float's bits, which order as integers do. */
    uint32_t largest[SHADOW_MAX_OPERANDS];
    /* The flags are SHADOW_DIFFERS, SHADOW_UNJUDGED, and a bit for each operand whose values
     * vary. */
    uint32_t flags;
    uint32_t permit; /* The report sets this if the job may have Shunt's result. */
} ShadowFindings;

/* A pass visits `count` elements of a tensor: first, first + step and so on, in logical order. */
typedef struct {
    char *base;
    uint64_t first, step, count;
    uint32_t type; /* This is a DType. */
    uint32_t element_bytes;
    uint32_t rank;
    /* The outermost axis comes first, and strides count elements. */
    uint64_t size[SHADOW_MAX_RANK], stride[SHADOW_MAX_RANK];
} ShadowView;

/* A scale is a dense array with one number for every `run` elements of an output, such as one for
 * each row. */
typedef struct {
    const char *base; /* This is NULL if there is no scale. */
    uint64_t run;
    uint32_t type;
    uint32_t is_logarithm;
} ShadowScale;

/* Two results may differ in an element by the sum of four terms, each with its coefficient here. If
 * of_element and of_result are both 0, they must have the same bits. */
typedef struct {
    float of_element; /* This multiplies the smaller of the two elements' magnitudes. */
    float of_result;  /* This multiplies the largest magnitude in the vendor's result. */
    /* This multiplies the largest magnitude of each factor, and the element's scales. */
    float of_factors;
    uint32_t factors; /* A bit is set for each input that is a factor. */
    ShadowScale scales[SHADOW_MAX_SCALES];
    /* If the element is a difference a - b, this multiplies the magnitude of a. */
    float of_minuend;
    ShadowScale minuend;
} ShadowBound;

/* These pointers are to host memory. In probation, `passed` and `convicted` carry a verdict over to
 * later reports. */
typedef struct {
    /* A bit is set for each operand whose values must vary for agreement to count. */
    uint32_t evidence;
    uint32_t ticket;              /* This is added to the verdict that is stored. */
    uint32_t *verdict;            /* This is NULL if a later report will end the trial. */
    uint32_t *passed, *convicted; /* Both are NULL in a shadow check. */
    uint32_t may_pass;
} ShadowReport;

typedef struct {
    uint32_t pass;    /* This is a ShadowPass. */
    uint32_t operand; /* The findings know the view by this number. */
    /* If this is set, the copy is overwritten once read, so that the next part cannot match old
     * data. */
    uint32_t poisons_copy;
    ShadowFindings *findings;
    ShadowBound bound;
    ShadowReport report;
    ShadowView view, copy;
} ShadowParams;

/* A tally is what one thread has seen. A block joins its threads' tallies in shared memory. */
typedef struct {
    unsigned long long digest;
    uint32_t largest, flags;
} ShadowTally;
