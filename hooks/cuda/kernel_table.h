/* This is what the process knows about each kernel, under the kernel's handle. */
#pragma once

#include "dispatch/queue/proofs.h"
#include "hooks/aten/family.h"

/* This is never freed, because a queued launch points to it. */
typedef struct {
    _Atomic Decline decline; /* If this is set, no launch of the kernel is decoded. */
    bool has_subject;        /* Without one, no change of an attribute would end its proofs. */
    ProofSubject subject;
    int promised_parameters; /* A decoded kernel's name promises this many. */
    Probation *probation;    /* Only a decoded kernel has one. */
    const char *name;        /* This is a copy, because the driver frees its own with the module. */
    AtenKernel aten;
} KnownKernel;

/* Identifies the kernel if it is new. That takes the loader's lock, so only a job's thread may call
 * this. Returns NULL if there is no memory. */
KnownKernel *kernel_table_find(const Launch *launch);

void kernel_count_forwarded(const KnownKernel *kernel, Decline reason);
