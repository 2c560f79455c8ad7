/* The stand-in libcublasLt's descriptors and version. They are its own, or those of a real
 * libcublasLt, which needs no GPU for them. Algorithms are always the stand-in's. */
#include "tests/standin/cublas_descriptors.h"

#include "tests/standin/cublas.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum {
    ATTRIBUTES = 64
};

/* The bytes of each attribute that exists. A descriptor holds them one after the other. */
typedef uint8_t Sizes[ATTRIBUTES];
static const Sizes operation_sizes = {4,
                                      4,
                                      4,
                                      4,
                                      4,
                                      4,
                                      4,
                                      4,
                                      8,
                                      0,
                                      8,
                                      8,
                                      8,
                                      8,
                                      8,
                                      4,
                                      [OPERATION(BIAS_DATA_TYPE)] = 4,
                                      [STANDIN_FUTURE_ATTRIBUTE] = 4};
static const Sizes layout_sizes = {4, 4, 8, 8, 8, 4, 8, 8, 4};
static const Sizes preference_sizes = {4, 8, 0, 4, 0, 4, 4, 4, 4};
static const Sizes config_sizes = {4, 4, 4, 4, 4, 4, 4, 2, 2};

static size_t version = 130100;
static void *real_library;
long standin_getter_calls;

/* Returns what the real library's function does, if there is a real library. */
#define BORROW(name, ...)                                                                          \
    do {                                                                                           \
        if (real_library)                                                                          \
            return ((__typeof__(name) *)dlsym(real_library, #name))(__VA_ARGS__);                  \
    } while (0)

bool standin_borrow_descriptors(const char *path) {
    real_library = dlopen(path, RTLD_LAZY | RTLD_DEEPBIND);
    return real_library;
}

void standin_set_cublas_version(size_t new_version) {
    version = new_version;
}

size_t cublasLtGetVersion(void) {
    BORROW(cublasLtGetVersion);
    return version;
}

static char *field(const Sizes sizes, const void *descriptor, int attribute) {
    char *at = (char *)descriptor;
    for (int i = 0; i < attribute; i++)
        at += sizes[i];
    return at;
}

/* As in the real library, the rest of a descriptor keeps whatever was in its memory. */
static void clear(const Sizes sizes, void *descriptor) {
    memset(descriptor, 0, (size_t)(field(sizes, descriptor, ATTRIBUTES) - (char *)descriptor));
}

static void put(const Sizes sizes, void *descriptor, int attribute, int64_t value) {
    memcpy(field(sizes, descriptor, attribute), &value, sizes[attribute]);
}

#define ACCESSORS(prefix, Descriptor, Readable, Attribute, sizes, getter, borrowed)                \
    cublasStatus_t prefix##SetAttribute(Descriptor descriptor, Attribute attr, const void *buf,    \
                                        size_t bytes) {                                            \
        if (borrowed)                                                                              \
            BORROW(prefix##SetAttribute, descriptor, attr, buf, bytes);                            \
        if (attr >= (int)ATTRIBUTES || !bytes || bytes != (sizes)[attr])                           \
            return CUBLAS_STATUS_INVALID_VALUE;                                                    \
        memcpy(field(sizes, descriptor, attr), buf, bytes);                                        \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }                                                                                              \
    cublasStatus_t prefix##GetAttribute(Readable descriptor, Attribute attr, void *buf,            \
                                        size_t bytes, size_t *written) {                           \
        __atomic_fetch_add(&standin_getter_calls, 1, __ATOMIC_RELAXED);                            \
        if (borrowed)                                                                              \
            BORROW(prefix##GetAttribute, descriptor, attr, buf, bytes, written);                   \
        if (attr >= (int)ATTRIBUTES || !(sizes)[attr] || (bytes && bytes != (sizes)[attr]))        \
            return CUBLAS_STATUS_INVALID_VALUE;                                                    \
        if (bytes)                                                                                 \
            memcpy(buf, field(sizes, descriptor, attr), bytes);                                    \
        *written = (sizes)[attr];                                                                  \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }                                                                                              \
    int64_t getter(Readable descriptor, int attribute) {                                           \
        int64_t value = 0;                                                                         \
        size_t written;                                                                            \
        prefix##GetAttribute(descriptor, attribute, &value, (sizes)[attribute], &written);         \
        return value;                                                                              \
    }

ACCESSORS(cublasLtMatmulDesc, cublasLtMatmulDesc_t, cublasLtMatmulDesc_t,
          cublasLtMatmulDescAttributes_t, operation_sizes, operation_get, true)
ACCESSORS(cublasLtMatrixLayout, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
          cublasLtMatrixLayoutAttribute_t, layout_sizes, layout_get, true)
ACCESSORS(cublasLtMatmulPreference, cublasLtMatmulPreference_t, cublasLtMatmulPreference_t,
          cublasLtMatmulPreferenceAttributes_t, preference_sizes, preference_get, true)
ACCESSORS(cublasLtMatmulAlgoConfig, cublasLtMatmulAlgo_t *, const cublasLtMatmulAlgo_t *,
          cublasLtMatmulAlgoConfigAttributes_t, config_sizes, config_get, false)

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t matmulDesc, size_t size,
                                               cublasComputeType_t computeType,
                                               cudaDataType_t scaleType) {
    BORROW(cublasLtMatmulDescInit_internal, matmulDesc, size, computeType, scaleType);
    clear(operation_sizes, matmulDesc);
    put(operation_sizes, matmulDesc, OPERATION(COMPUTE_TYPE), computeType);
    put(operation_sizes, matmulDesc, OPERATION(SCALE_TYPE), scaleType);
    put(operation_sizes, matmulDesc, OPERATION(FILL_MODE), CUBLAS_FILL_MODE_FULL);
    put(operation_sizes, matmulDesc, OPERATION(EPILOGUE), CUBLASLT_EPILOGUE_DEFAULT);
    put(operation_sizes, matmulDesc, OPERATION(BIAS_DATA_TYPE), -1);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t matLayout, size_t size,
                                                 cudaDataType type, uint64_t rows, uint64_t cols,
                                                 int64_t ld) {
    BORROW(cublasLtMatrixLayoutInit_internal, matLayout, size, type, rows, cols, ld);
    clear(layout_sizes, matLayout);
    put(layout_sizes, matLayout, LAYOUT(TYPE), type);
    put(layout_sizes, matLayout, LAYOUT(ROWS), (int64_t)rows);
    put(layout_sizes, matLayout, LAYOUT(COLS), (int64_t)cols);
    put(layout_sizes, matLayout, LAYOUT(LD), ld);
    put(layout_sizes, matLayout, LAYOUT(BATCH_COUNT), 1);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t pref, size_t size) {
    BORROW(cublasLtMatmulPreferenceInit_internal, pref, size);
    memset(pref, 0, size);
    put(preference_sizes, pref, PREFERENCE(REDUCTION_SCHEME_MASK), CUBLASLT_REDUCTION_SCHEME_MASK);
    for (int i = 0; i < 4; i++)
        put(preference_sizes, pref, PREFERENCE(MIN_ALIGNMENT_A_BYTES) + i, 256);
    return CUBLAS_STATUS_SUCCESS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters and arguments are lists */
#define ALLOCATORS(prefix, name, parameters, ...)                                                  \
    cublasStatus_t prefix##Create parameters {                                                     \
        BORROW(prefix##Create, name, ##__VA_ARGS__);                                               \
        if (!(*name = malloc(sizeof **name)))                                                      \
            return CUBLAS_STATUS_ALLOC_FAILED;                                                     \
        return prefix##Init(*name, ##__VA_ARGS__);                                                 \
    }                                                                                              \
    cublasStatus_t prefix##Destroy(prefix##_t name) {                                              \
        BORROW(prefix##Destroy, name);                                                             \
        free(name);                                                                                \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

ALLOCATORS(cublasLtMatmulDesc, matmulDesc,
           (cublasLtMatmulDesc_t * matmulDesc, cublasComputeType_t computeType,
            cudaDataType_t scaleType),
           computeType, scaleType)
ALLOCATORS(cublasLtMatrixLayout, matLayout,
           (cublasLtMatrixLayout_t * matLayout, cudaDataType type, uint64_t rows, uint64_t cols,
            int64_t ld),
           type, rows, cols, ld)
ALLOCATORS(cublasLtMatmulPreference, pref, (cublasLtMatmulPreference_t * pref))

void config_put(cublasLtMatmulAlgo_t *algorithm, int attribute, int64_t value) {
    put(config_sizes, algorithm, attribute, value);
}
