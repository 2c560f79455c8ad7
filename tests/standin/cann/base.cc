// The stand-in libnnopbase.so.
#include "tests/standin/cann/cann.h"

#include <algorithm>
#include <mutex>
#include <set>

static std::mutex lock;
static std::set<const aclTensor *> alive;

bool is_alive(const aclTensor *tensor) {
    std::lock_guard guard(lock);
    return alive.count(tensor);
}

static int32_t copy_out(const Numbers &numbers, int64_t **array, uint64_t *count) {
    *count = numbers.size();
    *array = new int64_t[*count];
    std::copy(numbers.begin(), numbers.end(), *array);
    return OK;
}

extern "C" {
int standin_tensors_left = 1 << 30; // before aclCreateTensor fails
thread_local uint64_t hash_key;
thread_local size_t cache_key_bytes;

int standin_live_tensors() {
    return int(alive.size());
}
bool standin_would_cache() {
    return hash_key || cache_key_bytes;
}
void SetPTAHashKey(uint64_t key) {
    hash_key = key;
}
void SetPTACacheHashKey(uint8_t *, size_t bytes) {
    cache_key_bytes = bytes;
}

aclTensor *aclCreateTensor(const int64_t *size, uint64_t rank, int32_t type, const int64_t *stride,
                           int64_t offset, int32_t format, const int64_t *storage_size,
                           uint64_t storage_rank, void *storage) {
    std::lock_guard guard(lock);
    if (standin_tensors_left-- <= 0)
        return nullptr;
    auto *tensor = new aclTensor{{size, size + rank},
                                 {stride, stride + rank},
                                 {storage_size, storage_size + storage_rank},
                                 offset,
                                 type,
                                 format,
                                 storage};
    alive.insert(tensor);
    return tensor;
}

int32_t aclDestroyTensor(const aclTensor *tensor) {
    std::lock_guard guard(lock);
    alive.erase(tensor);
    delete tensor;
    return OK;
}

aclIntArray *aclCreateIntArray(const int64_t *values, uint64_t count) {
    return new aclIntArray{{values, values + count}};
}

int32_t aclGetViewShape(const aclTensor *tensor, int64_t **array, uint64_t *count) {
    return copy_out(tensor->size, array, count);
}

int32_t aclGetViewStrides(const aclTensor *tensor, int64_t **array, uint64_t *count) {
    return copy_out(tensor->stride, array, count);
}

int32_t aclGetStorageShape(const aclTensor *tensor, int64_t **array, uint64_t *count) {
    return copy_out(tensor->storage_size, array, count);
}

#define GETTER(name, Type, member)                                                                 \
    int32_t name(const aclTensor *tensor, Type *value) {                                           \
        *value = tensor->member;                                                                   \
        return OK;                                                                                 \
    }
GETTER(aclGetViewOffset, int64_t, offset)
GETTER(aclGetFormat, int32_t, format)
GETTER(aclGetDataType, int32_t, type)
GETTER(aclGetRawTensorAddr, void *, storage)

int32_t aclSetAclOpExecutorRepeatable(aclOpExecutor *) {
    return OK;
}

int32_t aclDestroyAclOpExecutor(aclOpExecutor *executor) {
    delete executor;
    return OK;
}
}
