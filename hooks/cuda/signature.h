/* A kernel's mangled name and parameter sizes, as the driver reports them. */
#pragma once

#include "hooks/cuda/launch.h"

enum {
    SIGNATURE_MAX_PARAMETERS = 24
};

typedef struct {
    const char *name; /* valid while the kernel's module is loaded */
    int parameter_count;
    size_t parameter_bytes[SIGNATURE_MAX_PARAMETERS];
} KernelSignature;

bool signature_read(const Launch *launch, KernelSignature *signature);

/* The CUfunction or CUkernel by which the driver knows the kernel here, or NULL. */
void *signature_driver_handle(const Launch *launch);
