#pragma once

#include "dispatch/cann/tensor.h"
#include "dispatch/cann/views.h"
#include "dispatch/dispatch.h"

#include <ffi.h>

enum {
    CANN_MAX_ARGUMENTS = 8
};

/* A call of a CANN function whose signature is data. */
typedef struct {
    ffi_cif *signature;
    void *function;
    void **argument; /* where each argument is */
    ffi_arg result;
    /* Of a first phase: */
    CannTensor tensor[CANN_MAX_TENSORS]; /* the tensors among the arguments, in their order */
    bool runs_once_through_shunt;        /* its executor's end will be seen, and is its only run */
} CannCall;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a type */
#define CANN_ARGUMENT(call, index, type) (*(type *)(call)->argument[index])

static inline void cann_forward(CannCall *call) {
    ffi_call(call->signature, FFI_FN(call->function), &call->result, call->argument);
}

/* What each tensor of a matmul is. */
extern const MatmulRole cann_matmul_roles[CANN_MAX_TENSORS];

/* Its call is a CannCall of a first phase. A plan that runs leaves the result there. */
extern const Backend cann_backend;
