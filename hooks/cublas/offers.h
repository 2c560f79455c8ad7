/* Remembers which algorithms cuBLASLt's heuristic offered, and what the caller had asked for.
 * cublasLtMatmul gets only an algorithm, which does not tell whether the caller tuned among many or
 * forbade splits. The heuristic's answers are never changed, because XLA remembers a choice by its
 * position among them. */
#pragma once

#include "hooks/cublas/entry.h"

/* These are the arguments of cublasLtMatmulAlgoGetHeuristic that matter here. */
typedef struct {
    cublasLtMatrixLayout_t a, d;
    cublasLtMatmulPreference_t preference;
    int most;
    const cublasLtMatmulHeuristicResult_t *results;
    const int *found;
} Offer;

/* Call this after the heuristic has answered. It returns `status`. */
cublasStatus_t offers_note(const CublasEntry *entry, const Offer *offer, cublasStatus_t status);

/* This names an algorithm for a shape, and holds the terms on which it was offered. */
typedef struct {
    uint64_t key;
    uint8_t terms;
} OfferRecall;

/* Sets self_tuned and no_split for a call that passes `algorithm`, whose attributes are `config`.
 */
OfferRecall offers_recall(const LtProblem *problem, const cublasLtMatmulAlgo_t *algorithm,
                          const LtConfig *config, MatmulOp *matmul);

/* Returns true if a later call, with the same shape and an equal algorithm, gets the same terms. */
bool offers_are_unchanged(const cublasLtMatmulAlgo_t *algorithm, const OfferRecall *recall);
