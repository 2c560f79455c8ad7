// A digest is a sum of these terms, one for each element. kernels/check/shadow.h says what it is
// for.
#pragma once

#include "kernels/common/hardware.cuh"

// This is the finaliser of SplitMix64, by Steele, Lea and Flood, with David Stafford's constants.
DEVICE uint64_t mix(uint64_t word) {
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

DEVICE uint64_t digest_of(const char *element, uint64_t low_bits, uint64_t high_bits) {
    return mix(mix(mix(reinterpret_cast<uintptr_t>(element)) + low_bits) + high_bits);
}
