/* A call holds what its op leaves out: the stream, the addresses and the scalars. */
#pragma once

#include "dispatch/cuda/context.h"
#include "kernels/matmul/product.h"
#include "rules/op/op.h"

/* The output's elements are counted in their logical order. */
typedef struct {
    int64_t first, count;
} ElementRange;

/* A check runs the call as the job made it, to get the vendor's result. */
typedef struct {
    /* Queues the call, or with `part` only the work for those elements. Returns false if it queued
     * nothing. */
    bool (*run)(const void *context, const ElementRange *part);
    const void *context;
} VendorCall;

typedef struct {
    CudaQueue queue;
    VendorCall vendor;
    /* One vendor's kernel can compute several things, depending on its parameters. This numbers
     * them, because each is put on probation on its own. */
    uint8_t variant;
    union { /* The op's kind says which of these is in use. */
        MapArguments map;
        ReduceArguments reduce;
        NormArguments norm;
        ChannelArguments channels;
        IndexArguments index;
        ConvArguments conv;
        ProductArguments product;
        ConcatArguments concat;
        ChainArguments chain;
    };
} CudaCall;
