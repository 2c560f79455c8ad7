/* PyTorch's elementwise kernels all apply a functor, which is named in the kernel's name and passed
 * by value among its parameters. This recognises the functor, and reads it as a step's formula. */
#pragma once

#include "hooks/aten/functor_list.h"
#include "rules/decline.h"
#include "rules/op/step.h"

typedef struct {
    const FunctorRow *row;
    uint8_t compute; /* This is a DType. */
    uint8_t operands;
    uint8_t type[FUNCTION_MAX_OPERANDS]; /* These DTypes hold unless the kernel casts. */
    uint8_t offset[FUNCTOR_MAX_MEMBERS]; /* The row's members lie at these offsets. */
    uint8_t bytes;
} Functor;

/* `mangled` points to the functor within the name of a kernel from this build of PyTorch. */
Decline functor_recognise(const char *mangled, TorchBuild build, Functor *functor);

/* Sets the step's formula, number of operands, types and variant from the functor's bytes. For a
 * kernel that casts, `codes` has the operands' c10::ScalarTypes, and otherwise it is NULL. */
Decline functor_read(const Functor *functor, const char *bytes, const int8_t *codes, Step *step);
