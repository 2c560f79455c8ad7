// Plain on purpose: it runs for few calls, and shares no index arithmetic with what it checks.
#include "kernels/dtype.h"
#include "kernels/hardware.cuh"
#include "kernels/shadow.h"

constexpr uint32_t magnitude_bits = 0x7fffffff;
constexpr uint32_t infinity_bits = 0x7f800000;

DEVICE char *element_at(const ShadowView &view, uint64_t index) {
    uint64_t position = view.first + index * view.step;
    uint64_t offset = 0;
    for (uint32_t axis = view.rank; axis-- > 0;) {
        offset += position % view.size[axis] * view.stride[axis];
        position /= view.size[axis];
    }
    return view.base + offset * view.element_bytes;
}

DEVICE float value_at(const char *address, uint32_t type) {
    if (type == DTYPE_F32)
        return *reinterpret_cast<const float *>(address);
    if (type == DTYPE_F64)
        return static_cast<float>(*reinterpret_cast<const double *>(address));
    uint16_t bits = *reinterpret_cast<const uint16_t *>(address);
    return type == DTYPE_BF16 ? __uint_as_float(uint32_t{bits} << 16)
                              : __half2float(__ushort_as_half(bits));
}

DEVICE void move_element(uint32_t pass, char *element, char *saved, uint32_t bytes) {
    for (uint32_t i = 0; i < bytes; i++) {
        char byte = element[i];
        if (pass == SHADOW_SWAP)
            element[i] = saved[i];
        else if (pass == SHADOW_SAVE_AND_SPOIL)
            element[i] = static_cast<char>(~byte);
        saved[i] = byte;
    }
}

// Infinite or NaN if the vendor's result or a factor holds such a value: then nothing is judged.
DEVICE float allowed_difference(const ShadowParams &params) {
    const uint32_t *largest = params.findings->largest;
    float of_factors = params.bound.of_factors;
    for (uint32_t i = 0; i < params.bound.factor_count; i++)
        of_factors *= __uint_as_float(largest[1 + i]);
    // Below the least normal number, the spacing of values stops shrinking.
    float least_normal = params.view.type == DTYPE_F16 ? 0x1p-14F : 0x1p-126F;
    float result = __uint_as_float(largest[0]);
    return params.bound.of_result * (result < least_normal ? least_normal : result) + of_factors;
}

DEVICE bool agrees(const ShadowParams &params, const char *element, const char *saved) {
    const ShadowView &view = params.view;
    if (params.bound.of_result == 0) {
        for (uint32_t i = 0; i < view.element_bytes; i++)
            if (element[i] != saved[i])
                return false;
        return true;
    }
    float ours = value_at(element, view.type);
    // Loss scaling works f16 up to its limit, where one more rounding step is infinity.
    if (view.type == DTYPE_F16 && fabsf(ours) > 0x1p16F)
        ours = copysignf(0x1p16F, ours);
    return fabsf(ours - value_at(saved, view.type)) <= allowed_difference(params);
}

DEVICE Verdict verdict(const ShadowParams &params) {
    if (params.bound.of_result != 0 &&
        (__float_as_uint(allowed_difference(params)) & magnitude_bits) >= infinity_bits)
        return VERDICT_ABANDONED;
    return params.findings->differs ? VERDICT_DIFFERS : VERDICT_AGREES;
}

KERNEL(shadow_check, ShadowParams, SHADOW_THREADS) {
    const ShadowView &view = params.view;
    uint64_t index = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (params.pass == SHADOW_REPORT) {
        if (index == 0)
            *params.verdict = verdict(params);
        return;
    }
    uint32_t largest = 0;
    for (; index < view.count; index += uint64_t{gridDim.x} * blockDim.x) {
        char *element = element_at(view, index);
        if (params.pass == SHADOW_MEASURE) {
            uint32_t magnitude = __float_as_uint(value_at(element, view.type)) & magnitude_bits;
            largest = magnitude > largest ? magnitude : largest;
            continue;
        }
        char *saved = params.saved + index * view.element_bytes;
        if (params.pass != SHADOW_COMPARE)
            move_element(params.pass, element, saved, view.element_bytes);
        else if (!agrees(params, element, saved))
            params.findings->differs = 1; // every writer stores the same value
    }
    if (largest)
        atomicMax(&params.findings->largest[params.measured], largest);
}
