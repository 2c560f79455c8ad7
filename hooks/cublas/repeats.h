/* Most matmuls are forwarded, and a job makes the same ones at every step. Decoding one takes
 * dozens of calls to cuBLAS, so each thread remembers the calls that it has forwarded, and only
 * counts them when they recur. A call that is substituted is always decoded in full. */
#pragma once

#include "hooks/cublas/call_key.h"
#include "hooks/cublas/entry.h"
#include "hooks/cublas/offers.h"

/* Two calls decode to the same op if they have equal keys, and agree in three things that a key
 * cannot hold: whether their scalars are zero, how their operands overlap, and their offers. */
typedef struct {
    Policy policy;
    OfferRecall offer; /* Decoding sets this, for a call that names an algorithm. */
    CallKey key;
} Repeat;

/* Begins the key with what every form of call has. The caller then adds all else that its decoder
 * reads. Returns false, and leaves the key empty, for a call that must be decoded every time. */
bool repeat_begin(const CublasEntry *entry, const Cublas *cublas, const LtArguments *arguments,
                  Repeat *repeat);

/* Returns true, having counted the call, if one like it was forwarded before. */
bool repeat_count(const Repeat *repeat, const LtArguments *arguments,
                  const cublasLtMatmulAlgo_t *algorithm);

/* Call this for an op that dispatch has just forwarded. */
void repeat_remember(const Repeat *repeat, const MatmulCall *call, const Op *op);
