#include "dispatch/cublas/library.h"

#include "dispatch/cublas/descriptor_mask.h"
#include "shim/log.h"
#include "shim/symbols.h"
#include "shim/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    size_t offset;
} Function;

#define ROW(name) {#name, offsetof(Cublas, name)},
static const Function lt_functions[] = {CUBLAS_LT_FUNCTIONS(ROW)};
static const Function handle_functions[] = {CUBLAS_HANDLE_FUNCTIONS(ROW)};

static const struct {
    cudaDataType_t type;
    DType dtype;
} types[] = {
    {CUDA_R_16BF, DTYPE_BF16}, {CUDA_R_16F, DTYPE_F16},     {CUDA_R_32F, DTYPE_F32},
    {CUDA_R_64F, DTYPE_F64},   {CUDA_R_8F_E4M3, DTYPE_FP8}, {CUDA_R_8F_E5M2, DTYPE_FP8},
    {CUDA_R_8I, DTYPE_I8},     {CUDA_R_32I, DTYPE_I32},
};

/* Returns the name of a function that is missing, or NULL. */
static const char *find_functions(Cublas *cublas, const Function *functions, int count) {
    for (int i = 0; i < count; i++) {
        void *function = symbols_beside(cublas->entry, functions[i].name);
        if (!function)
            return functions[i].name;
        memcpy((char *)cublas + functions[i].offset, &function, sizeof function);
    }
    return NULL;
}

/* cuBLAS 13.2 added these five attributes to the end of a layout. They are not read, because a
 * program built with older headers may keep a shorter layout on its stack. They matter only in a
 * batch mode that makes the op opaque anyway. */
static bool is_for_grouped_layouts(int attribute) {
    return attribute >= 9 && attribute <= 13;
}

static void learn_defaults(Cublas *cublas, cublasLtMatmulDesc_t operation,
                           cublasLtMatrixLayout_t layout) {
    for (int i = 0; i < CUBLAS_MAX_ATTRIBUTES; i++) {
        size_t bytes;
        if (!cublas->cublasLtMatmulDescGetAttribute(operation, i, NULL, 0, &bytes) &&
            bytes <= sizeof(uint64_t) &&
            !cublas->cublasLtMatmulDescGetAttribute(operation, i, &cublas->operation.usual[i],
                                                    bytes, &bytes))
            cublas->operation.bytes[i] = (uint8_t)bytes;
        if (!is_for_grouped_layouts(i) &&
            !cublas->cublasLtMatrixLayoutGetAttribute(layout, i, NULL, 0, &bytes) &&
            bytes <= sizeof(uint64_t) &&
            !cublas->cublasLtMatrixLayoutGetAttribute(layout, i, &cublas->layout.usual[i], bytes,
                                                      &bytes))
            cublas->layout.bytes[i] = (uint8_t)bytes;
    }
}

static bool learn_attributes(Cublas *cublas) {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layout;
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): find_functions has set it */
    if (cublas->cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F))
        return false;
    bool created = !cublas->cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, 1, 1, 1);
    if (created) {
        learn_defaults(cublas, operation, layout);
        cublas->cublasLtMatrixLayoutDestroy(layout);
    }
    cublas->cublasLtMatmulDescDestroy(operation);
    return created;
}

/* Newer releases have this attribute of an operation, and take its default from a variable. */
static bool is_batch_invariant(const Cublas *cublas) {
    enum {
        BATCH_INVARIANCE_FLAGS = 41
    };
    const char *flags = getenv("CUBLAS_BATCH_INVARIANCE_FLAGS");
    return cublas->operation.bytes[BATCH_INVARIANCE_FLAGS] && flags && *flags &&
           strcmp(flags, "0") != 0;
}

static void fill_in(Cublas *cublas) {
    const char *missing = find_functions(cublas, lt_functions, COUNT_OF(lt_functions));
    if (missing)
        log_warn_once("%s is not beside the job's cuBLAS, so its matmuls are forwarded", missing);
    if (missing || !learn_attributes(cublas))
        return;
    descriptor_masks_learn(cublas);
    cublas->has_handle_functions =
        !find_functions(cublas, handle_functions, COUNT_OF(handle_functions));
    cublas->is_batch_invariant = is_batch_invariant(cublas);
    cublas->version = (int)cublas->cublasLtGetVersion();
}

const Cublas *cublas_beside(const void *entry) {
    static const Cublas *_Atomic list;
    for (const Cublas *known = list; known; known = known->next)
        if (known->entry == entry)
            return known->version ? known : NULL;
    /* Two threads may both add it, which costs only the memory. */
    Cublas *cublas = calloc(1, sizeof *cublas);
    if (!cublas)
        return NULL;
    cublas->entry = entry;
    fill_in(cublas);
    while (!atomic_compare_exchange_weak(&list, &cublas->next, cublas))
        continue;
    return cublas->version ? cublas : NULL;
}

bool cublas_read_attributes(const Cublas *cublas, cublasLtMatmulDesc_t operation,
                            cublasLtMatrixLayout_t layout, CublasValues value) {
    const struct CublasAttributes *all = operation ? &cublas->operation : &cublas->layout;
    for (int i = 0; i < CUBLAS_MAX_ATTRIBUTES; i++) {
        size_t bytes = all->bytes[i];
        value[i] = 0;
        if (!bytes)
            continue;
        if (operation
                ? cublas->cublasLtMatmulDescGetAttribute(operation, i, &value[i], bytes, &bytes)
                : cublas->cublasLtMatrixLayoutGetAttribute(layout, i, &value[i], bytes, &bytes))
            return false;
    }
    return true;
}

bool cublas_to_dtype(int type, int32_t *dtype) {
    for (int i = 0; i < COUNT_OF(types); i++)
        if ((int)types[i].type == type) {
            *dtype = (int32_t)types[i].dtype;
            return true;
        }
    return false;
}

cudaDataType_t cublas_from_dtype(int32_t dtype) {
    int i = 0;
    while (i < COUNT_OF(types) - 1 && (int32_t)types[i].dtype != dtype)
        i++;
    return types[i].type;
}
