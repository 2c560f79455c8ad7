#include "cli/statistics.h"

#include <math.h>
#include <stdlib.h>

static int compare_values(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double statistics_median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_values);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* Returns the 97.5th percentile of Student's t. Past the table it uses an expansion around the
 * normal distribution, which is within 0.002. */
static double student_t(size_t freedom) {
    static const double table[] = {12.706, 4.303, 3.182, 2.776, 2.571,
                                   2.447,  2.365, 2.306, 2.262, 2.228};
    if (freedom >= 1 && freedom <= sizeof table / sizeof *table)
        return table[freedom - 1];
    double n = (double)freedom;
    return 1.960 + 2.372 / n + 2.823 / (n * n) + 2.556 / (n * n * n);
}

static double mean_logarithm(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += log(values[i]);
    return sum / (double)count;
}

double statistics_geometric_mean(const double *values, size_t count) {
    return exp(mean_logarithm(values, count));
}

/* Returns the sum of the products of the logarithms' distances from their means. */
static double joint_spread(const double *a, const double *b, size_t count) {
    double mean_a = mean_logarithm(a, count), mean_b = mean_logarithm(b, count);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (log(a[i]) - mean_a) * (log(b[i]) - mean_b);
    return sum;
}

static Interval around(double logarithm, double variance, size_t freedom) {
    double margin = student_t(freedom) * sqrt(fmax(variance, 0));
    return (Interval){exp(logarithm), exp(logarithm - margin), exp(logarithm + margin)};
}

Interval statistics_mean_ratio(const double *ratios, size_t count) {
    double n = (double)count;
    double variance = joint_spread(ratios, ratios, count) / (n - 1);
    return around(mean_logarithm(ratios, count), variance / n, count - 1);
}

/* This is the intercept of a least-squares line through the logarithms. */
Interval statistics_ratio_without_cause(const double *ratios, const double *causes, size_t count) {
    double n = (double)count;
    double spread = joint_spread(causes, causes, count);
    double slope = joint_spread(causes, ratios, count) / spread;
    double variance = (joint_spread(ratios, ratios, count) - slope * slope * spread) / (n - 2);
    double cause = mean_logarithm(causes, count);
    return around(mean_logarithm(ratios, count) - slope * cause,
                  variance * (1 / n + cause * cause / spread), count - 2);
}
