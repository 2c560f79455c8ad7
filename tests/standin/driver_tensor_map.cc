// The stand-in libcuda.so.1: tensor maps, with the limits that cuda.h documents.
#include "tests/standin/driver.h"
#include "tests/standin/tensor_map.h"

#include <cstring>

static_assert(sizeof(TwinTensorMap) <= sizeof(CUtensorMap));

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *base, const cuuint64_t *size, const cuuint64_t *stride,
                                const cuuint32_t *box, const cuuint32_t *, CUtensorMapInterleave,
                                CUtensorMapSwizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill) {
    uint64_t element_bytes = type == CU_TENSOR_MAP_DATA_TYPE_UINT16 ? 2 : 4;
    bool valid = !injected_failure() && rank == TwinTensorMap::rank &&
                 reinterpret_cast<uintptr_t>(map) % 64 == 0 &&
                 reinterpret_cast<uintptr_t>(base) % 16 == 0 && box[0] * element_bytes % 16 == 0;
    TwinTensorMap twin{static_cast<const char *>(base)};
    for (unsigned i = 0; valid && i < rank; i++) {
        twin.size[i] = size[i];
        twin.stride[i] = i ? stride[i - 1] : element_bytes;
        twin.box[i] = box[i];
        valid = size[i] >= 1 && size[i] <= uint64_t{1} << 32 && box[i] >= 1 && box[i] <= 256 &&
                (i == 0 || (twin.stride[i] % 16 == 0 && twin.stride[i] >> 40 == 0));
    }
    if (!valid)
        return CUDA_ERROR_INVALID_VALUE;
    std::memcpy(static_cast<void *>(map), &twin, sizeof twin);
    return CUDA_SUCCESS;
}
