// This is the arithmetic of layer and RMS norms, alone and in a chain. Every product is rounded or
// fused just as in PyTorch's compiled kernels.
#pragma once

#include "kernels/common/floats.cuh"

// Welford's method keeps a mean, the sum of squared distances from it, and the number of terms.
using Moments = Floats<3>;
enum {
    MEAN,
    SQUARES,
    TERMS
};

// Returns 1 / count, rounded as a division rounds it, but without the checks for extreme exponents.
DEVICE float reciprocal(float count) {
    float rough = rough_reciprocal(count);
    return __fmaf_rn(rough, __fmaf_rn(-count, rough, 1), rough);
}

// `terms` includes the new one, and `share` is its reciprocal.
DEVICE Moments with_term(const Moments &moments, float term, float terms, float share) {
    float step = term - moments.at[MEAN];
    float mean = __fmaf_rn(step, share, moments.at[MEAN]);
    return {{mean, __fmaf_rn(step, term - mean, moments.at[SQUARES]), terms}};
}

DEVICE Moments join_moments(const Moments &lower, const Moments &upper) {
    float terms = lower.at[TERMS] + upper.at[TERMS];
    float each = reciprocal(fmaxf(terms, 1));
    float lower_share = lower.at[TERMS] * each;
    float gap = lower.at[MEAN] - upper.at[MEAN];
    return {
        {__fmaf_rn(upper.at[MEAN], upper.at[TERMS] * each, lower_share * lower.at[MEAN]),
         __fmaf_rn(lower_share, gap * gap * upper.at[TERMS], lower.at[SQUARES] + upper.at[SQUARES]),
         terms}};
}

// An RMS norm is a layer norm whose mean is 0. A missing weight is 1, and a missing bias is -0.
struct RowStatistics {
    float mean, rstd;

    DEVICE static RowStatistics of(const Moments &moments, uint32_t columns, float epsilon) {
        float variance = moments.at[SQUARES] / static_cast<float>(columns);
        return {moments.at[MEAN], rsqrtf(variance + epsilon)};
    }

    DEVICE float normalise(float input, float weight, float bias) const {
        return __fmaf_rn(weight, rstd * (input - mean), bias);
    }
};

// This is what the input's gradient needs to know of its row. With g for the output's gradient
// times the weight, `shift` is the sum of g, or 0 for an RMS norm. `slope` is the sum of g times
// the normalised input.
struct RowGradient {
    RowStatistics statistics;
    float shift, slope, columns;

    DEVICE float of_input(float input, float weight, float gradient) const {
        float along = (input - statistics.mean) * statistics.rstd * slope;
        float scale = reciprocal(columns) * statistics.rstd;
        return (__fmaf_rn(columns * weight, gradient, -along) - shift) * scale;
    }
};
