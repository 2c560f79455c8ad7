/* Reads PyTorch's element types and index arithmetic from kernels' names and parameters. */
#pragma once

#include "kernels/common/divider.h"
#include "rules/tensor/dtype.h"

enum {
    ATEN_MAX_DIMS = 25
};

/* Finds the type whose mangled name starts here. Types that are only ever moved share a DType. */
bool aten_type_from_name(const char *mangled, DType *type);

/* Returns what follows a mangled type that aten_type_from_name knows. */
const char *aten_after_type(const char *mangled);

/* Finds the type that a c10::ScalarType stands for. */
bool aten_type_from_code(int8_t code, DType *type);

/* This is the front of an OffsetCalculator<N>, which goes on with uint32_t
 * strides[ATEN_MAX_DIMS][N]. Dimension 0 is the fastest, and slots past `dims` hold stack
 * garbage. */
typedef struct {
    int32_t dims;
    Divider size[ATEN_MAX_DIMS];
} AtenSizes;

_Static_assert(sizeof(AtenSizes) == 304, "strides follow at this offset");

/* Checks that each divider follows from its divisor, and that the divisors multiply to
 * `elements`. */
bool aten_sizes_are_consistent(const AtenSizes *sizes, int64_t elements);
