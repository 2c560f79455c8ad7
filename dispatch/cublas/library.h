/* Finds the functions of one loaded copy of cuBLAS. A process can hold several copies. */
#pragma once

#include "rules/op/matmul.h"

#include <cublasLt.h>

/* Descriptors grow from release to release, so the library itself allocates those that it
 * runs. */
#define CUBLAS_LT_FUNCTIONS(X)                                                                     \
    X(cublasLtCreate)                                                                              \
    X(cublasLtGetVersion)                                                                          \
    X(cublasLtMatmul)                                                                              \
    X(cublasLtMatmulAlgoCheck)                                                                     \
    X(cublasLtMatmulAlgoConfigGetAttribute)                                                        \
    X(cublasLtMatmulAlgoConfigSetAttribute)                                                        \
    X(cublasLtMatmulAlgoGetHeuristic)                                                              \
    X(cublasLtMatmulAlgoInit)                                                                      \
    X(cublasLtMatmulDescCreate)                                                                    \
    X(cublasLtMatmulDescDestroy)                                                                   \
    X(cublasLtMatmulDescGetAttribute)                                                              \
    X(cublasLtMatmulDescInit_internal)                                                             \
    X(cublasLtMatmulDescSetAttribute)                                                              \
    X(cublasLtMatmulPreferenceCreate)                                                              \
    X(cublasLtMatmulPreferenceDestroy)                                                             \
    X(cublasLtMatmulPreferenceGetAttribute)                                                        \
    X(cublasLtMatmulPreferenceSetAttribute)                                                        \
    X(cublasLtMatrixLayoutCreate)                                                                  \
    X(cublasLtMatrixLayoutDestroy)                                                                 \
    X(cublasLtMatrixLayoutGetAttribute)                                                            \
    X(cublasLtMatrixLayoutInit_internal)                                                           \
    X(cublasLtMatrixLayoutSetAttribute)

/* These are NULL for a call that came in through cuBLASLt. */
#define CUBLAS_HANDLE_FUNCTIONS(X)                                                                 \
    X(cublasGetMathMode)                                                                           \
    X(cublasGetPointerMode_v2)                                                                     \
    X(cublasGetSmCountTarget)                                                                      \
    X(cublasGetStream_v2)

/* Descriptor attributes are numbered from 0, with gaps. */
enum {
    CUBLAS_MAX_ATTRIBUTES = 64
};

typedef uint64_t CublasValues[CUBLAS_MAX_ATTRIBUTES];

/* A mask covers at most this many words of a descriptor. Every program's layouts are this long. */
enum {
    CUBLAS_OPERATION_WORDS = 48,
    CUBLAS_LAYOUT_WORDS = 8
};

/* Two descriptors that agree under their mask agree in every attribute that Shunt reads. */
typedef struct {
    size_t words;
    uint64_t word[CUBLAS_OPERATION_WORDS];
} DescriptorMask;

typedef struct {
    bool are_known;
    size_t bias_word; /* This word of an operation holds the bias's address, and is masked out. */
    DescriptorMask operation, layout;
} DescriptorMasks;

#define CUBLAS_POINTER(name) __typeof__(name) *(name);
typedef struct Cublas {
    const struct Cublas *next;
    const void *entry; /* The copy was found through this function. */
    int version;       /* This is 130100 for 13.1.0, or 0 if a function is missing. */
    bool has_handle_functions;
    /* The environment asks that no row's result depend on the other rows. */
    bool is_batch_invariant;
    CUBLAS_HANDLE_FUNCTIONS(CUBLAS_POINTER)
    CUBLAS_LT_FUNCTIONS(CUBLAS_POINTER)
    DescriptorMasks masks;
    /* These hold the size and default of every attribute of this version, known to Shunt or not. */
    struct CublasAttributes {
        uint8_t bytes[CUBLAS_MAX_ATTRIBUTES];
        CublasValues usual;
    } operation, layout;
} Cublas;
#undef CUBLAS_POINTER

/* Returns the copy that the function `entry` belongs to, or NULL if it lacks what Shunt needs. */
const Cublas *cublas_beside(const void *entry);

/* Reads every attribute of either `operation` or `layout`. The other must be NULL. */
bool cublas_read_attributes(const Cublas *cublas, cublasLtMatmulDesc_t operation,
                            cublasLtMatrixLayout_t layout, CublasValues value);

/* Returns false for a type that Shunt does not handle in matmuls. */
bool cublas_to_dtype(int type, int32_t *dtype);
cudaDataType_t cublas_from_dtype(int32_t dtype);
