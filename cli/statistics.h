#pragma once

#include <stddef.h>

/* Sorts the values, of which there must be at least one. */
double statistics_median(double *values, size_t count);

typedef struct {
    double value, low, high;
} Interval;

double statistics_geometric_mean(const double *values, size_t count);

/* Returns the geometric mean of two or more ratios, with Student's 95% interval. */
Interval statistics_mean_ratio(const double *ratios, size_t count);

/* Fits three or more ratios as a power of their causes, which must not all be equal. Returns the
 * ratio at a cause of 1, with Student's 95% interval. */
Interval statistics_ratio_without_cause(const double *ratios, const double *causes, size_t count);
