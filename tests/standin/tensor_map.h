// What the stand-in driver keeps in a CUtensorMap, for the twin's tensor_copy.
#pragma once

#include <cstdint>

struct TwinTensorMap {
    static constexpr int rank = 4;
    const char *base;
    uint64_t size[rank];
    uint64_t stride[rank]; // in bytes
    uint32_t box[rank];
};
