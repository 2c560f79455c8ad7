/* Runs ops through their rules and the kernels' own sources. Operands are allocated to the byte,
 * so the sanitizer sees any stray access. */
#pragma once

#include "dispatch/cuda/call.h"
#include "tests/unit/unit.h"

/* The buffer lasts until free_buffers. */
char *noise(int64_t count, DType type, double centre);
void free_buffers(void);

float at(const char *data, DType type, int64_t index);
DType random_type(void);

/* The expected value is rounded to the type, and must then be the element, or both must be NaN. */
void expect_element(const char *data, DType type, int64_t index, float expected);

/* Half the time the op is planned for a GPU that any op fills, and whose instructions are its
 * limit. */
void run_as(RuleId rule, const Op *op, const CudaCall *call);

/* What the op prints must read back as the same op. */
void expect_line_to_read_back(const Op *op);

/* Formats an op's line and parses it, and expects the same. */
__attribute__((format(printf, 2, 3))) void make_op(Op *op, const char *format, ...);

/* This allows one rounding to the type, and a few of floats of about `scale`. */
void expect_close(const char *data, DType type, int64_t index, double expected, double scale);

/* Returns the name of the kernel that ran. */
const char *run_launch(const Steps *steps);
void run_line(const char *line, const ChainArguments *arguments);

/* The fields are those of a chain in f32. */
Decline decline_of(const char *fields, const Device *device,
                   void (*choose)(const Op *, Decision *));
