/* A job's library. It launches, and asks dlsym questions whose answers depend on who asks. */
#include <dlfcn.h>
#include <driver_types.h>
#include <stddef.h>
#include <string.h>

__attribute__((weak)) int cudaLaunchKernel(const void *, dim3, dim3, void **, size_t, void *);

int launch(void) {
    return cudaLaunchKernel(NULL, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, NULL);
}

int is_hooked(void) {
    Dl_info object;
    return dladdr((void *)cudaLaunchKernel, &object) && strstr(object.dli_fname, "libshunt.so");
}

int leaves_dlerror(void) {
    dlerror();
    launch();
    return dlerror() != NULL;
}

/* The file that holds the answer, or else the loader's message. */
const char *look_up(void *handle, const char *name) {
    dlerror();
    void *function = dlsym(handle, name);
    const char *error = dlerror();
    Dl_info object;
    return error || !dladdr(function, &object) ? error : object.dli_fname;
}
