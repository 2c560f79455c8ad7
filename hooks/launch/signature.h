/* A signature is a kernel's mangled name and parameter sizes, as the driver reports them. */
#pragma once

#include "hooks/launch/launch.h"

enum {
    SIGNATURE_MAX_PARAMETERS = 24
};

typedef struct {
    int count;
    uint16_t bytes[LAUNCH_MAX_PARAMETERS];
} ParameterSizes;

typedef struct {
    const char *name; /* The name is valid while the kernel's module is loaded. */
    /* The driver is asked about this handle. If it is NULL, the sizes below are used. */
    void *handle;
    bool is_function; /* The handle is a CUfunction and not a CUkernel. */
    int parameter_count;
    size_t parameter_bytes[SIGNATURE_MAX_PARAMETERS];
    int *promised_count; /* If this is set, it is raised to cover each parameter that is asked for.
                          */
} KernelSignature;

bool signature_read(const Launch *launch, KernelSignature *signature);
bool signature_read_handle(void *handle, bool is_likely_function, KernelSignature *signature);

/* Returns 0 past the last parameter. Ask only for parameters that the kernel's name promises,
 * because the driver answers other questions with an error, which compute-sanitizer would report in
 * the job. */
size_t signature_parameter_bytes(const KernelSignature *signature, int index);

/* Reads the sizes of `count` parameters. If `count` is negative it reads them all, and so draws
 * that error. Returns false if the driver does not say, or if there are too many. */
bool signature_read_sizes(const KernelSignature *signature, int count, ParameterSizes *sizes);
