#include "tests/unit/floats.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    int exponent_bits, fraction_bits, bias;
} Format;

typedef union {
    double value;
    uint64_t bits;
} Double;

enum {
    DOUBLE_FRACTION_BITS = 52,
    DOUBLE_BIAS = 1023
};

static inline Format format_of(DType type) {
    return type == DTYPE_F16 ? (Format){5, 10, 15} : (Format){8, type == DTYPE_F32 ? 23 : 7, 127};
}

/* The tests convert millions of numbers, and ldexp() would take most of their time. */
static double power_of_two(int exponent) {
    return (Double){.bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS}.value;
}

/* Subnormals share the smallest exponent. */
static int exponent_of(double value, Format format) {
    int exponent = (int)((Double){fabs(value)}.bits >> DOUBLE_FRACTION_BITS) - DOUBLE_BIAS;
    return exponent < 1 - format.bias ? 1 - format.bias : exponent;
}

double round_to_type(double value, DType type) {
    Format format = format_of(type);
    if (!isfinite(value))
        return value;
    int unit = exponent_of(value, format) - format.fraction_bits;
    double rounded = rint(value * power_of_two(-unit)) * power_of_two(unit);
    return fabs(rounded) >= power_of_two(format.bias + 1) ? copysign(INFINITY, value) : rounded;
}

double load_float(const void *address, DType type) {
    if (type == DTYPE_F32) {
        float value;
        memcpy(&value, address, sizeof value);
        return value;
    }
    Format format = format_of(type);
    uint16_t bits;
    memcpy(&bits, address, sizeof bits);
    int one = 1 << format.fraction_bits;
    int fraction = bits & (one - 1);
    int exponent = bits >> format.fraction_bits & ((1 << format.exponent_bits) - 1);
    double magnitude =
        exponent > 2 * format.bias ? (fraction ? NAN : INFINITY)
        : exponent == 0
            ? fraction * power_of_two(1 - format.bias - format.fraction_bits)
            : (one + fraction) * power_of_two(exponent - format.bias - format.fraction_bits);
    return bits >> (format.exponent_bits + format.fraction_bits) ? -magnitude : magnitude;
}

void store_float(void *address, DType type, double value) {
    Format format = format_of(type);
    double magnitude = fabs(round_to_type(value, type));
    uint32_t bits = (uint32_t)(2 * format.bias + 1) << format.fraction_bits | (isnan(value) != 0);
    if (isfinite(magnitude)) {
        int exponent = exponent_of(magnitude, format);
        bits = ((uint32_t)(exponent + format.bias - 1) << format.fraction_bits) +
               (uint32_t)(magnitude * power_of_two(format.fraction_bits - exponent));
    }
    bits |= (uint32_t)(signbit(value) != 0) << (format.exponent_bits + format.fraction_bits);
    memcpy(address, &bits, (size_t)dtype_bytes[type]);
}
