/* Tries a substitute against the vendor's kernel, on the job's data and on every output. Until its
 * verdict the substitute writes only to Shunt's memory, so the job has the vendor's result. */
#pragma once

#include "dispatch/check/probation.h"
#include "dispatch/cuda/check/shadow_subject.h"
#include "dispatch/dispatch.h"

/* Describes a pointer through which the vendor's kernel can write. */
typedef struct {
    const void *address;
    int64_t elements;
    /* The substitute may leave this output alone, if the vendor's kernel does too. */
    bool is_optional;
    /* An output that is left alone has this type, and the layout of the substitute's output. */
    DType type;
} VendorOutput;

/* Describes a norm's weight or bias. Most start as ones or zeros, which could not show that one is
 * ignored, so the kernel is also tried with noise in their place. */
typedef struct {
    const void *address; /* This is NULL if the launch has no such weight. */
    int argument;        /* This is its index among the launch's arguments. */
    size_t tail_bytes;   /* The argument has this much after the address, such as a size. */
} VendorWeight;

enum {
    VENDOR_MAX_WEIGHTS = 2,
    VENDOR_MAX_TAIL_BYTES = 8
};

typedef struct {
    int output_count;
    VendorOutput output[SHADOW_MAX_OUTPUTS];
    VendorWeight weight[VENDOR_MAX_WEIGHTS];
    int argument_count; /* This is set only for a launch that has weights. */
} VendorPointers;

typedef struct {
    Op op;
    CudaCall call;
    Plan plan;
} Work;

/* Describes one launch of the vendor's, and the ops that are to take its place. If there are
 * several, all their rules must be exact. */
typedef struct {
    Probation *probation;
    Work *works;
    int work_count;
    VendorPointers pointers;
    /* Queues the vendor's kernel with other weights. `context` is the VendorCall's. */
    bool (*run_reweighted)(const void *context, const VendorPointers *pointers);
} Candidate;

/* Takes the place of dispatch_call while a kernel is on probation. A kernel that turns out to have
 * passed already is dispatched to `backend`. */
bool cuda_try(const Candidate *candidate, const Backend *backend);

/* Tries a kernel whose launches are to join chains, if a trial is due. The works are its steps, as
 * chains of one instruction, and need no plans. It counts nothing and waits for no verdict. Returns
 * true if the vendor's kernel has run; otherwise the caller must issue the launch. */
bool cuda_try_steps(const Candidate *candidate);
