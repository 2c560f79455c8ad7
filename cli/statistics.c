#include "cli/statistics.h"

#include <math.h>
#include <stdlib.h>

enum {
    FEW_PAIRS = 8
};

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

double statistics_geometric_mean(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += log(values[i]);
    return exp(sum / (double)count);
}

/* These sum the squares and the products of logarithms, after what is already explained. */
typedef struct {
    double values, causes, products;
    size_t freedom;
} Scatter;

/* This is the logarithm of a pair's product if `sign` is 1, and of its ratio if it is -1. */
static double combined(const double *const sides[2], size_t pair, int sign) {
    return sides ? log(sides[0][pair]) + sign * log(sides[1][pair]) : 0;
}

typedef struct {
    double middle, mean, slope;
} Line;

/* Ratios scatter around a constant. Products also follow any drift, so they get a line. */
static Line fit_line(const double *const sides[2], size_t count, int sign) {
    Line line = {(double)(count - 1) / 2};
    double n = (double)count, squares = n * (n * n - 1) / 12;
    for (size_t i = 0; i < count; i++) {
        line.mean += combined(sides, i, sign) / n;
        if (sign > 0)
            line.slope += combined(sides, i, sign) * ((double)i - line.middle) / squares;
    }
    return line;
}

static double height(Line line, size_t pair) {
    return line.mean + line.slope * ((double)pair - line.middle);
}

static void add_scatter(const double *const values[2], const double *const causes[2], size_t count,
                        int sign, Scatter *scatter) {
    Line of_values = fit_line(values, count, sign), of_causes = fit_line(causes, count, sign);
    for (size_t i = 0; i < count; i++) {
        double value = combined(values, i, sign) - height(of_values, i);
        double cause = combined(causes, i, sign) - height(of_causes, i);
        scatter->values += value * value;
        scatter->causes += cause * cause;
        scatter->products += value * cause;
    }
    scatter->freedom += count - (sign > 0 ? 2 : 1);
}

/* A few ratios say little of their own scatter, and Student's interval widens for that. Noise moves
 * a pair's product as much as its ratio, so the products then count too. They show every change
 * between pairs as well, which many pairs are better without. */
Interval statistics_paired_ratio(const double *const values[2], const double *const causes[2],
                                 size_t count) {
    Scatter scatter = {0};
    add_scatter(values, causes, count, -1, &scatter);
    if (count <= FEW_PAIRS)
        add_scatter(values, causes, count, 1, &scatter);
    double logarithm = fit_line(values, count, -1).mean, weight = 1 / (double)count;
    if (causes) {
        double power = scatter.products / scatter.causes, cause = fit_line(causes, count, -1).mean;
        logarithm -= power * cause;
        weight += cause * cause / scatter.causes;
        scatter.values -= power * scatter.products;
        scatter.freedom--;
    }
    double variance = weight * fmax(scatter.values, 0) / (double)scatter.freedom;
    double margin = student_t(scatter.freedom) * sqrt(variance);
    return (Interval){exp(logarithm), exp(logarithm - margin), exp(logarithm + margin)};
}
