// This kernel copies, hashes and compares results for probation and the shadow checks. It is plain
// on purpose: it runs for few calls, and shares no index arithmetic with the kernels that it
// checks.
//
// Threads take the view's elements in turn, one at a time. With a grid of four threads:
//
//   element   0   1   2   3   4   5   6   7   8
//   thread    t0  t1  t2  t3  t0  t1  t2  t3  t0
#include "kernels/check/shadow.h"
#include "kernels/common/digest.cuh"
#include "kernels/common/dtype.h"
#include "kernels/common/hardware.cuh"

constexpr uint32_t magnitude_bits = 0x7fffffff;
constexpr uint32_t infinity_bits = 0x7f800000;
constexpr float overflow_risk = 0x1p56F; // A sum of squares of numbers this large can overflow.
// Neighbours count as different only if they are this many error bounds apart.
constexpr float clear_margin = 4;

struct Bits {
    uint64_t low, high;
};

DEVICE uint64_t position_of(const ShadowView &view, uint64_t index) {
    return view.first + index * view.step;
}

DEVICE char *element_at(const ShadowView &view, uint64_t index) {
    uint64_t position = position_of(view, index);
    uint64_t offset = 0;
    for (uint32_t axis = view.rank; axis-- > 1;) {
        offset += position % view.size[axis] * view.stride[axis];
        position /= view.size[axis];
    }
    return view.base + (offset + position * view.stride[0]) * view.element_bytes;
}

// A complex element may be aligned only as its halves are, so wide elements are read in words.
DEVICE Bits load_bits(const char *address, uint32_t bytes) {
    if (bytes == 1)
        return {*reinterpret_cast<const uint8_t *>(address)};
    if (bytes == 2)
        return {*reinterpret_cast<const uint16_t *>(address)};
    const auto *word = reinterpret_cast<const uint32_t *>(address);
    return {word[0] | (bytes > 4 ? uint64_t{word[1]} << 32 : 0),
            bytes > 8 ? word[2] | uint64_t{word[3]} << 32 : 0};
}

DEVICE void store_bits(char *address, uint32_t bytes, Bits bits) {
    if (bytes == 1)
        *reinterpret_cast<uint8_t *>(address) = static_cast<uint8_t>(bits.low);
    if (bytes == 2)
        *reinterpret_cast<uint16_t *>(address) = static_cast<uint16_t>(bits.low);
    for (uint32_t i = 0; i < bytes / 4; i++)
        reinterpret_cast<uint32_t *>(address)[i] =
            static_cast<uint32_t>((i < 2 ? bits.low : bits.high) >> i % 2 * 32);
}

DEVICE Bits bits_at(const ShadowView &view, uint64_t index) {
    return load_bits(element_at(view, index), view.element_bytes);
}

DEVICE bool are_same(Bits a, Bits b) {
    return a.low == b.low && a.high == b.high;
}

DEVICE bool is_float(uint32_t type) {
    return type == DTYPE_F32 || type == DTYPE_F16 || type == DTYPE_BF16 || type == DTYPE_F64;
}

DEVICE float value_of(Bits bits, uint32_t type) {
    auto low = static_cast<uint32_t>(bits.low);
    if (type == DTYPE_F64) {
        double wide;
        memcpy(&wide, &bits.low, sizeof wide);
        return static_cast<float>(wide);
    }
    return type == DTYPE_F16 ? __half2float(__ushort_as_half(static_cast<uint16_t>(low)))
                             : __uint_as_float(type == DTYPE_BF16 ? low << 16 : low);
}

DEVICE bool is_finite(float value) {
    return (__float_as_uint(value) & magnitude_bits) < infinity_bits;
}

DEVICE Bits take_copy(const ShadowParams &params, uint64_t index) {
    constexpr uint64_t poison = SHADOW_POISON * 0x0101010101010101ULL;
    char *element = element_at(params.copy, index);
    Bits bits = load_bits(element, params.copy.element_bytes);
    if (params.poisons_copy)
        store_bits(element, params.copy.element_bytes, {poison, poison});
    return bits;
}

DEVICE void move_element(const ShadowParams &params, uint64_t index) {
    uint32_t bytes = params.view.element_bytes;
    char *element = element_at(params.view, index);
    char *copy = element_at(params.copy, index);
    Bits bits = load_bits(element, bytes);
    if (params.pass == SHADOW_SWAP)
        store_bits(element, bytes, load_bits(copy, bytes));
    else if (params.pass == SHADOW_SAVE_AND_SPOIL)
        store_bits(element, bytes, {~bits.low, ~bits.high});
    store_bits(copy, bytes, bits);
}

DEVICE uint64_t digest_term(const ShadowParams &params, uint64_t index) {
    const char *element = element_at(params.view, index);
    Bits bits = params.pass == SHADOW_DIGEST_ADD_COPY
                    ? take_copy(params, index)
                    : load_bits(element, params.view.element_bytes);
    uint64_t term = digest_of(element, bits.low, bits.high);
    return params.pass == SHADOW_DIGEST_SUBTRACT ? 0 - term : term;
}

// Tells whether an element differs from the one before it, or from zero if it is the only one. A
// difference that is infinite or NaN does not count.
DEVICE bool is_varied(const ShadowView &view, uint64_t index, float margin) {
    if (index == 0 && view.count > 1)
        return false;
    Bits own = bits_at(view, index);
    Bits other = index ? bits_at(view, index - 1) : Bits{};
    if (!is_float(view.type))
        return !are_same(own, other);
    float distance = fabsf(value_of(own, view.type) - value_of(other, view.type));
    return is_finite(distance) && distance > margin;
}

DEVICE float scale_at(const ShadowScale &scale, uint64_t position) {
    if (!scale.base)
        return 1;
    uint32_t bytes = scale.type == DTYPE_F32 ? 4 : 2;
    float value = value_of(load_bits(scale.base + position / scale.run * bytes, bytes), scale.type);
    // The floor allows for an exponential that flushes tiny results to zero.
    return scale.is_logarithm ? fmaxf(expf(value), 0x1p-100F) : fabsf(value);
}

DEVICE float allowed_difference(const ShadowParams &params, uint64_t index, float magnitude) {
    const ShadowBound &bound = params.bound;
    const uint32_t *largest = params.findings->largest;
    float of_factors = bound.of_factors;
    for (uint32_t i = 0; i < SHADOW_MAX_INPUTS; i++)
        of_factors *= bound.factors >> i & 1 ? __uint_as_float(largest[i]) : 1;
    uint64_t position = position_of(params.view, index);
    for (const ShadowScale &scale : bound.scales)
        of_factors *= scale_at(scale, position);
    // Below the least normal number, the spacing of values stops shrinking.
    float least = params.view.type == DTYPE_F16 ? 0x1p-14F : 0x1p-126F;
    float result = bound.of_result == 0 ? 0 : __uint_as_float(largest[params.operand]);
    return bound.of_element * fmaxf(magnitude, least) + bound.of_result * fmaxf(result, least) +
           of_factors + bound.of_minuend * scale_at(bound.minuend, position);
}

// Two correct kernels add in different orders, so they need not overflow in the same places.
DEVICE bool may_have_overflowed(const ShadowFindings &findings) {
    bool risky = false;
    for (uint32_t largest : findings.largest)
        risky |= largest >= __float_as_uint(overflow_risk);
    return risky;
}

// Loss scaling drives f16 values up to their limit, where one more rounding step gives infinity.
// Infinity is therefore compared as the value that would follow the largest finite one.
DEVICE float clamped(float value, uint32_t type) {
    return type == DTYPE_F16 && fabsf(value) > 0x1p16F ? copysignf(0x1p16F, value) : value;
}

// Compares one element with its copy, and returns the flags to add to the findings.
DEVICE uint32_t compare(const ShadowParams &params, uint64_t index) {
    const ShadowView &view = params.view;
    Bits bits = bits_at(view, index);
    Bits copy = take_copy(params, index);
    if (params.bound.of_element == 0 && params.bound.of_result == 0)
        return are_same(bits, copy) ? 0 : SHADOW_DIFFERS;
    float a = clamped(value_of(bits, view.type), view.type);
    float b = clamped(value_of(copy, view.type), view.type);
    if (!is_finite(a) && (a == b || (a != a && b != b)))
        return 0;
    float allowed = allowed_difference(params, index, fminf(fabsf(a), fabsf(b)));
    if (!is_finite(allowed))
        return SHADOW_UNJUDGED;
    if (fabsf(a - b) <= allowed)
        return is_varied(view, index, clear_margin * allowed) << params.operand;
    return may_have_overflowed(*params.findings) ? SHADOW_UNJUDGED : SHADOW_DIFFERS;
}

DEVICE void visit(const ShadowParams &params, uint64_t index, ShadowTally &tally) {
    const ShadowView &view = params.view;
    switch (params.pass) {
    case SHADOW_MEASURE: {
        uint32_t bits = __float_as_uint(value_of(bits_at(view, index), view.type));
        tally.largest = max(tally.largest, bits & magnitude_bits);
        return;
    }
    case SHADOW_FIND_VARIETY:
        tally.flags |= is_varied(view, index, 0) << params.operand;
        return;
    case SHADOW_COMPARE:
        tally.flags |= compare(params, index);
        return;
    case SHADOW_DIGEST_ADD:
    case SHADOW_DIGEST_ADD_COPY:
    case SHADOW_DIGEST_SUBTRACT:
        tally.digest += digest_term(params, index);
        return;
    default:
        move_element(params, index);
    }
}

// Only one thread of a block writes to the findings, because they may lie in slow host memory.
DEVICE void add_to_findings(const ShadowParams &params, ShadowTally tally) {
    auto *tallies = reinterpret_cast<ShadowTally *>(dynamic_shared());
    tallies[threadIdx.x] = tally;
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    for (uint32_t i = 1; i < blockDim.x; i++)
        tally = {tally.digest + tallies[i].digest, max(tally.largest, tallies[i].largest),
                 tally.flags | tallies[i].flags};
    if (tally.digest)
        atomicAdd(&params.findings->digest, tally.digest);
    if (tally.largest)
        atomicMax(&params.findings->largest[params.operand], tally.largest);
    if (tally.flags)
        atomicOr(&params.findings->flags, tally.flags);
}

DEVICE Verdict verdict_on(const ShadowFindings &findings, uint32_t evidence) {
    if (findings.digest || findings.flags & SHADOW_DIFFERS)
        return VERDICT_DIFFERS;
    if (findings.flags & SHADOW_UNJUDGED)
        return VERDICT_ABANDONED;
    return evidence & ~findings.flags ? VERDICT_NO_EVIDENCE : VERDICT_AGREES;
}

DEVICE void send_report(const ShadowReport &report, ShadowFindings &findings) {
    Verdict verdict = verdict_on(findings, report.evidence);
    if (report.passed) {
        if (verdict == VERDICT_DIFFERS)
            *report.convicted = 1;
        if (verdict == VERDICT_AGREES && report.may_pass)
            *report.passed = 1;
        findings.permit = *report.passed && !*report.convicted;
        // The host reads `passed` and `convicted` as soon as it sees the verdict.
        __threadfence_system();
    }
    if (report.verdict)
        *report.verdict = report.ticket + verdict;
}

KERNEL(shadow_check, ShadowParams, SHADOW_THREADS) {
    if (params.pass == SHADOW_REPORT)
        return send_report(params.report, *params.findings);
    ShadowTally tally = {};
    for (uint64_t index = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
         index < params.view.count; index += uint64_t{gridDim.x} * blockDim.x)
        visit(params, index, tally);
    add_to_findings(params, tally);
}
