/* PyTorch's elementwise kernels are templates over a functor, which is a struct or a lambda. This
 * reads what a kernel's mangled name says about it. */
#pragma once

#include "kernels/common/functions.h"
#include "shim/text.h"

/* A function of two arguments may be wrapped in a struct, which can hold one of the arguments. */
typedef enum {
    WRAPPER_NONE,
    WRAPPER_BOTH,  /* BinaryFunctor takes both from tensors. */
    WRAPPER_LEFT,  /* AUnaryFunctor holds the first. */
    WRAPPER_RIGHT, /* BUnaryFunctor holds the second. */
} Wrapper;

/* A type that Shunt does not know is DTYPE_COUNT here. */
typedef struct {
    int count;
    DType at[FUNCTION_MAX_INPUTS];
} TypeList;

typedef struct {
    Wrapper wrapper;
    TypeList wrapped;   /* These are the wrapper's two arguments and its result. */
    Text name;          /* It names the struct, or the function in which the lambda stands. */
    TypeList templated; /* These are that name's template arguments. */
    /* The rest describes a lambda, and is 0 for a struct. Lambdas are numbered from 0 within the
     * function around them. */
    TypeList parameters;
    int number;
    int branch; /* This numbers the outermost lambda around it: one AT_DISPATCH of the function. */
} FunctorName;

/* `mangled` points to the functor within a kernel's name. Returns false for a form that is not
 * known, such as a functor from outside at::native. */
bool functor_name_read(const char *mangled, FunctorName *functor);
