#include "tests/unit/floats.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    int exponent_bits, fraction_bits, bias;
} Format;

static Format format_of(DType type) {
    return type == DTYPE_F16 ? (Format){5, 10, 15} : (Format){8, type == DTYPE_F32 ? 23 : 7, 127};
}

/* Subnormals share the smallest exponent. */
static int exponent_of(double value, Format format) {
    return fabs(value) < ldexp(1, 1 - format.bias) ? 1 - format.bias : ilogb(value);
}

double round_to_type(double value, DType type) {
    Format format = format_of(type);
    if (!isfinite(value))
        return value;
    int unit = exponent_of(value, format) - format.fraction_bits;
    double rounded = ldexp(nearbyint(ldexp(value, -unit)), unit);
    return fabs(rounded) >= ldexp(2, format.bias) ? copysign(INFINITY, value) : rounded;
}

double load_float(const void *address, DType type) {
    Format format = format_of(type);
    uint32_t bits = 0;
    memcpy(&bits, address, (size_t)dtype_bytes[type]);
    int one = 1 << format.fraction_bits;
    int fraction = (int)(bits % (uint32_t)one);
    int exponent = (int)(bits >> format.fraction_bits) % (1 << format.exponent_bits);
    double magnitude = exponent > 2 * format.bias ? (fraction ? NAN : INFINITY)
                       : exponent == 0
                           ? ldexp(fraction, 1 - format.bias - format.fraction_bits)
                           : ldexp(one + fraction, exponent - format.bias - format.fraction_bits);
    return bits >> (format.exponent_bits + format.fraction_bits) ? -magnitude : magnitude;
}

void store_float(void *address, DType type, double value) {
    Format format = format_of(type);
    double magnitude = fabs(round_to_type(value, type));
    uint32_t bits = (uint32_t)(2 * format.bias + 1) << format.fraction_bits | (isnan(value) != 0);
    if (isfinite(magnitude)) {
        int exponent = exponent_of(magnitude, format);
        bits = ((uint32_t)(exponent + format.bias - 1) << format.fraction_bits) +
               (uint32_t)ldexp(magnitude, format.fraction_bits - exponent);
    }
    bits |= (uint32_t)(signbit(value) != 0) << (format.exponent_bits + format.fraction_bits);
    memcpy(address, &bits, (size_t)dtype_bytes[type]);
}
