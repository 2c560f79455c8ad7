/* Repeats a norm's launch with noise in place of its weight and bias. */
#pragma once

#include "dispatch/cuda/check/probation.h"

/* It points into itself, so it cannot be copied. */
typedef struct {
    Candidate candidate;
    Work work;
    const void *vendor_context;
} Reweighted;

/* A chain's steps are not tried with noise. */
static inline bool can_reweight(const Candidate *candidate) {
    const VendorPointers *pointers = &candidate->pointers;
    return candidate->run_reweighted &&
           (pointers->weight[0].address || pointers->weight[1].address);
}

/* The substitute gets noise only for the weights that it reads, and the vendor's kernel for all. */
Decline reweight(const Candidate *original, Reweighted *reweighted);
