/* Another preload that hooks dlsym, as GPU quota tools do. It answers for one name itself. */
#include <dlfcn.h>
#include <string.h>

static void answer(void) {}

void *dlsym(void *handle, const char *name) {
    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return strcmp(name, "cuMemAlloc_v2") ? real(handle, name) : (void *)answer;
}
