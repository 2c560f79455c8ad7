/* A preload that makes one of libshunt.so's allocations fail. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static atomic_long calls_before_failure = -1;

/* As standin_fail_after. */
long scarce_memory_fail_after(long calls) {
    return atomic_exchange(&calls_before_failure, calls);
}

static bool fails(const void *caller) {
    Dl_info object;
    if (calls_before_failure < 0 || !dladdr(caller, &object) ||
        !strstr(object.dli_fname, "libshunt.so") || calls_before_failure-- != 0)
        return false;
    errno = ENOMEM;
    return true;
}

#define OR_FAIL(allocation) (fails(__builtin_return_address(0)) ? NULL : (allocation))

void *malloc(size_t size) {
    return OR_FAIL(__libc_malloc(size));
}

void *calloc(size_t nmemb, size_t size) {
    return OR_FAIL(__libc_calloc(nmemb, size));
}

void *realloc(void *ptr, size_t size) {
    return OR_FAIL(__libc_realloc(ptr, size));
}

void *aligned_alloc(size_t alignment, size_t size) {
    return OR_FAIL(memalign(alignment, size));
}

char *strdup(const char *s) {
    return OR_FAIL(strndup(s, strlen(s)));
}
