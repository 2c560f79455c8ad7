/* The host and table.cu share these types. */
#pragma once

#include <stdint.h>

enum {
    TABLE_KEYS = 1 << 16,
    TABLE_BYTES = TABLE_KEYS * sizeof(uint16_t),
    TABLE_THREADS = 1024,
    TABLE_DEPTH = 4, /* A thread loads this many vectors at once. */
    TABLE_VECTOR = 8 /* A vector has this many elements. */
};

/* All three addresses are aligned to a vector. The output may be the input. */
typedef struct {
    char *table;
    const char *input;
    char *output;
    uint32_t elements;
} TableParams;

#define TABLE_KERNELS(X) X(chain_table_keys) X(chain_table)
