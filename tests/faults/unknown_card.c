/* Linked into build/faults/unknown_card.so, to which every GPU is of an architecture that it has
 * never met. With PTX_FOLDER set, it loads module N from the file N.ptx there, as the driver would
 * have to. */
#include "dispatch/cuda/driver.h"
#include "rules/device/device.h"

#include <stdio.h>
#include <stdlib.h>

static __typeof__(cuModuleLoadData) *load_image;

static CUresult load_ptx(CUmodule *module, const void *image) {
    static int loaded;
    char path[4096], *text = NULL;
    size_t size = 0;
    (void)image;
    snprintf(path, sizeof path, "%s/%d.ptx", getenv("PTX_FOLDER"), loaded++);
    FILE *file = fopen(path, "re");
    if (!file)
        return CUDA_ERROR_FILE_NOT_FOUND;
    CUresult result =
        getdelim(&text, &size, 0, file) > 0 ? load_image(module, text) : CUDA_ERROR_INVALID_PTX;
    fclose(file);
    free(text);
    return result;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(device_for_cuda) __real_device_for_cuda, __wrap_device_for_cuda;

const Device *__wrap_device_for_cuda(int compute_capability, const char *model) {
    (void)compute_capability;
    if (getenv("PTX_FOLDER") && !load_image) {
        load_image = driver.cuModuleLoadData;
        driver.cuModuleLoadData = load_ptx;
    }
    return __real_device_for_cuda(-1, model);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
