// The stand-in libascendcl.so: one device, whose memory is the host's.
#include <cstdint>
#include <cstdlib>
#include <cstring>

template <typename Value> static int answer(Value *where, Value value) {
    *where = value;
    return 0;
}

extern "C" {
const char *aclrtGetSocName() {
    return getenv("STANDIN_SOC") ?: "Ascend910B2";
}
const char *aclGetRecentErrMsg() {
    return "";
}
size_t aclGetCompileoptSize(int) {
    return sizeof "disable";
}

int aclGetCompileopt(int, char *value, size_t bytes) {
    memcpy(value, "disable", bytes);
    return 0;
}

int aclrtGetDeviceCount(int *count) {
    return answer(count, 1);
}
int aclrtGetDevice(int *device) {
    return answer(device, 0);
}
int aclrtGetCurrentContext(uintptr_t *context) {
    return answer(context, uintptr_t{1});
}
int aclrtCreateStream(char **stream) {
    return answer(stream, new char);
}
int aclrtCreateStreamWithConfig(char **stream) {
    return aclrtCreateStream(stream);
}
int aclrtGetMemInfo(int, size_t *free, size_t *total) {
    return answer(free, *total = 1UL << 32);
}
int aclrtMalloc(void **memory, size_t bytes) {
    return posix_memalign(memory, 512, bytes);
}
int aclrtMallocAlign32(void **memory, size_t bytes) {
    return aclrtMalloc(memory, bytes);
}
int aclrtMallocHost(void **memory, size_t bytes) {
    return aclrtMalloc(memory, bytes);
}

int aclrtMemcpy(void *to, size_t, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    return 0;
}

int aclrtMemcpyAsync(void *to, size_t room, const void *from, size_t bytes) {
    return aclrtMemcpy(to, room, from, bytes);
}
}
