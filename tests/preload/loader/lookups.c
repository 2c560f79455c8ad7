/* Another preload that hooks dlsym, as GPU quota tools do. It answers for two names itself. */
#include <dlfcn.h>
#include <string.h>

static int answer(void) {
    return 77;
}

void *dlsym(void *handle, const char *name) {
    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    if (strcmp(name, "cuMemAlloc_v2") == 0 || strcmp(name, "cuInit") == 0)
        return (void *)answer;
    return real(handle, name);
}
