// A stand-in for CANN, not CANN: its public signatures, with float arithmetic on the CPU.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

using Numbers = std::vector<int64_t>;

struct aclTensor {
    Numbers size, stride, storage_size;
    int64_t offset;
    int32_t type, format;
    void *storage;
};

struct aclIntArray {
    Numbers values;
};

// As CANN's does, it points at its tensors, and reads them only in the second phase.
struct aclOpExecutor {
    std::vector<const aclTensor *> tensors;
    std::function<void()> run;
};

enum {
    OK = 0,
    INVALID_PARAMETER = 161002
};

bool is_alive(const aclTensor *tensor);
