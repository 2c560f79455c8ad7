/* Reads and writes the fields of an op's line that describe a strided view. */
#pragma once

#include "rules/op/fields.h"
#include "rules/tensor/layout.h"

/* Reads shape= and dtype=. */
bool fields_dense_view(Fields *fields, DType *type, Layout *view);

/* Reads the same fields, and permutes the view by dims= if that is there. */
bool fields_view(Fields *fields, DType *type, Layout *view);

/* Replaces the view's strides if the field is there, and checks that the view is valid. */
bool fields_strides(Fields *fields, const char *name, Layout *view);

/* Reads an offset in bytes from a 16-byte boundary, which is 0 if the field is not there. */
bool fields_misalignment(Fields *fields, const char *name, uint8_t *misalignment);

/* Appends the strides, unless they are those of a dense view. */
void fields_print_strides(TextBuffer *line, const char *name, const Layout *view);

/* These read and write scratch=, which is left out where it is the default share for small plans.
 */
bool fields_scratch(Fields *fields, int64_t *bytes);
void fields_print_scratch(TextBuffer *line, int64_t bytes);
