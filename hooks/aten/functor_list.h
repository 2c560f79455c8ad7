/* Each row says which Function one of PyTorch's elementwise functors is. */
#pragma once

#include "hooks/aten/functor_name.h"
#include "hooks/aten/library.h"

#include <stdint.h>

/* These are the kinds of members that a functor has. They are laid out as in a C struct. */
typedef enum {
    MEMBER_END,
    MEMBER_EMPTY,   /* An empty C++ struct takes a byte. */
    MEMBER_FLOAT_S, /* The function's scalar s is a float. */
    MEMBER_FLOAT_T,
    MEMBER_OWN_S, /* The scalar has the functor's own type. */
    MEMBER_OWN_T,
    MEMBER_MODE, /* An int chooses among several functions. */
    MEMBER_HOST  /* nvcc ends a lambda that can capture with a pointer that only the host uses. */
} Member;

/* This says how a functor's mode or scalars choose its function. */
typedef enum {
    CHOICE_NONE,
    CHOICE_EQUALITY, /* The modes are ==, and !=. */
    CHOICE_ORDER,    /* The modes are >=, >, <=, and <. */
    CHOICE_LIMITS,   /* The modes of a clamp are: s is the lower limit, s is the upper one, both. */
    CHOICE_FUSE_ONE  /* An addcmul whose factor is 1 is one fused multiply-add. */
} Choice;

enum {
    FUNCTOR_MAX_MEMBERS = 4,
    FUNCTOR_ANY_NUMBER = -1
};

typedef struct {
    const char *name;
    uint8_t function; /* This is a Function. */
    uint16_t types;   /* A bit is set for each DType of the functor that the row covers. */
    uint8_t members[FUNCTOR_MAX_MEMBERS]; /* A functor without any Member takes a byte. */
    uint8_t wrapper;
    uint8_t choice;
    /* These are set where one function has several lambdas for a type. See FunctorName. */
    int8_t number;
    int8_t branch; /* This counts from 1, so that 0 is any. */
    /* A cast gives the mangled type of its result, or "" if that is its second template argument.
     */
    const char *result;
    float scalar[FUNCTION_MAX_SCALARS]; /* These hold unless a member has the scalar. */
    int since;                          /* Before this version of PyTorch, a later row holds. */
    int until;              /* If this is set, it is the last version that the row fits. */
    bool has_float_factors; /* Its inputs after the first are floats, whatever its type. */
    /* A function from CUDA's math library holds for PyTorch built with these versions of CUDA. 0
     * sets no limit. */
    int oldest_cuda, newest_cuda;
} FunctorRow;

extern const FunctorRow functor_rows[];
extern const int functor_row_count;
