/* fuse.rows has five kinds of kernel, each with a chooser of its own. */
#pragma once

#include "rules/chooser.h"

extern const Chooser whole_rows_chooser, short_rows_chooser, ragged_norm_chooser, columns_chooser,
    norm_gradients_chooser;

typedef enum {
    ROWS_WHOLE,
    ROWS_SHORT,
    ROWS_RAGGED_NORM,
    ROWS_COLUMNS,
    ROWS_NORM_GRADIENTS
} RowsKind;

/* Says which kind has this kernel, and so which member of a Plan is in use. */
RowsKind rows_kind_of(const Plan *plan);
