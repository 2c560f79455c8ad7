/* The rules and the kernels share these element types. */
#pragma once

/* A row gives a type's id, its name and its size in bytes. */
#define DTYPES(X)                                                                                  \
    X(F32, "f32", 4)                                                                               \
    X(F16, "f16", 2)                                                                               \
    X(BF16, "bf16", 2)                                                                             \
    X(F64, "f64", 8)                                                                               \
    X(FP8, "fp8", 1)                                                                               \
    X(BOOL, "bool", 1)                                                                             \
    X(I8, "i8", 1)                                                                                 \
    X(U8, "u8", 1)                                                                                 \
    X(I16, "i16", 2)                                                                               \
    X(I32, "i32", 4)                                                                               \
    X(I64, "i64", 8)                                                                               \
    X(C64, "c64", 8)                                                                               \
    X(C128, "c128", 16)

#define DTYPE_ID(id, name, bytes) DTYPE_##id,
typedef enum {
    DTYPES(DTYPE_ID) DTYPE_COUNT
} DType;
#undef DTYPE_ID

/* Makes a row in a list of kernels for each type of float. The type is the row's last entry. */
#define KERNELS_OF_TYPES(X, name, ...)                                                             \
    X(name##_f32, __VA_ARGS__, DTYPE_F32)                                                          \
    X(name##_f16, __VA_ARGS__, DTYPE_F16)                                                          \
    X(name##_bf16, __VA_ARGS__, DTYPE_BF16)
