/* A call is queued only if the driver cannot refuse it. The proof of that is a call like it that
 * the driver has accepted. A proof lapses when the job changes something that it rests on.
 *
 * Each proof has a subject, which is a group of kernels or device memory. It holds while that
 * subject's generation stays the same. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    /* Kernels are grouped by their names, because one kernel can have several handles. */
    PROOF_KERNEL_GROUPS = 255,
    PROOF_OF_MEMORY = PROOF_KERNEL_GROUPS
};

typedef uint8_t ProofSubject;

extern _Atomic uint32_t proofs_epoch, proofs_changes[PROOF_OF_MEMORY + 1];

/* This is never 0, so a zeroed proof does not hold. */
static inline uint32_t proofs_generation(ProofSubject subject) {
    return proofs_epoch + proofs_changes[subject];
}

static inline void proofs_forget(ProofSubject subject) {
    proofs_changes[subject]++;
}

/* A new epoch also means that a kernel's handle may now stand for another kernel. */
static inline void proofs_forget_all(void) {
    proofs_epoch++;
}

ProofSubject proofs_subject_of_kernel(const char *name);
