#include "dispatch/queue/proofs.h"

#include "shim/hash.h"

_Atomic uint32_t proofs_epoch = 1, proofs_changes[PROOF_OF_MEMORY + 1];

ProofSubject proofs_subject_of_kernel(const char *name) {
    return (ProofSubject)(hash_bytes(name, strlen(name)) % PROOF_KERNEL_GROUPS);
}
