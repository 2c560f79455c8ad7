#pragma once

#include <stddef.h>

/* Sorts the values, of which there must be at least one. */
double statistics_median(double *values, size_t count);

typedef struct {
    double value, low, high;
} Interval;

double statistics_geometric_mean(const double *values, size_t count);

/* Returns the geometric mean of values[0][i] / values[1][i], for three or more pairs in the order
 * of their times, with Student's 95% interval. Unless `causes` is NULL, values are fitted as a
 * power of their causes and compared at equal ones. The causes' ratios must then not all be equal.
 */
Interval statistics_paired_ratio(const double *const values[2], const double *const causes[2],
                                 size_t count);
