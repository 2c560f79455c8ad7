#include "hooks/launch/signature.h"

static bool read_from_driver(void *handle, bool is_function, KernelSignature *signature) {
    *signature = (KernelSignature){.handle = handle, .is_function = is_function};
    return (is_function ? driver.cuFuncGetName(&signature->name, handle)
                        : driver.cuKernelGetName(&signature->name, handle)) == CUDA_SUCCESS;
}

static CUresult ask_size(void *handle, bool is_function, int index, size_t *bytes) {
    size_t offset;
    return is_function ? driver.cuFuncGetParamInfo(handle, (size_t)index, &offset, bytes)
                       : driver.cuKernelGetParamInfo(handle, (size_t)index, &offset, bytes);
}

size_t signature_parameter_bytes(const KernelSignature *signature, int index) {
    void *handle = signature->handle;
    if (!handle)
        return index < signature->parameter_count ? signature->parameter_bytes[index] : 0;
    size_t bytes;
    if (ask_size(handle, signature->is_function, index, &bytes))
        return 0;
    if (signature->promised_count && *signature->promised_count <= index)
        *signature->promised_count = index + 1;
    return bytes;
}

bool signature_read_sizes(const KernelSignature *signature, int count, ParameterSizes *sizes) {
    size_t bytes;
    for (sizes->count = 0; sizes->count != count; sizes->count++) {
        CUresult result = ask_size(signature->handle, signature->is_function, sizes->count, &bytes);
        if (result)
            return result == CUDA_ERROR_INVALID_VALUE && count < 0;
        if (sizes->count == LAUNCH_MAX_PARAMETERS || bytes > UINT16_MAX)
            return false;
        sizes->bytes[sizes->count] = (uint16_t)bytes;
    }
    return true;
}

/* The driver's launches and setters accept both kinds of handle, but its questions do not. */
bool signature_read_handle(void *handle, bool is_likely_function, KernelSignature *signature) {
    return handle && driver_load() &&
           (read_from_driver(handle, is_likely_function, signature) ||
            read_from_driver(handle, !is_likely_function, signature));
}

bool signature_read(const Launch *launch, KernelSignature *signature) {
    void *handle = launch_driver_handle(launch);
    return signature_read_handle(handle, handle != launch->handle || !launch->runtime, signature);
}
