/* A key recognises a call of cuBLAS by its raw arguments, without asking the library anything. */
#pragma once

#include "dispatch/cublas/library.h"

#include <string.h>

enum {
    CALL_KEY_PLAIN_WORDS = 32,
    CALL_KEY_MAX_WORDS = CALL_KEY_PLAIN_WORDS + CUBLAS_OPERATION_WORDS + 4 * CUBLAS_LAYOUT_WORDS
};

typedef struct {
    size_t words;
    uint64_t word[CALL_KEY_MAX_WORDS];
} CallKey;

static inline size_t call_key_bytes(const CallKey *key) {
    return key->words * sizeof *key->word;
}

static inline void call_key_add(CallKey *key, uint64_t word) {
    key->word[key->words++] = word;
}

/* The data has no padding, and fills whole words. */
static inline void call_key_add_plain(CallKey *key, const void *data, size_t bytes) {
    memcpy(&key->word[key->words], data, bytes);
    key->words += bytes / sizeof *key->word;
}

static inline void call_key_add_descriptor(CallKey *key, const DescriptorMask *mask,
                                           const void *descriptor) {
    const uint64_t *from = descriptor;
    uint64_t *to = &key->word[key->words];
    size_t words = mask->words;
    for (size_t i = 0; i < words; i++)
        to[i] = from[i] & mask->word[i];
    key->words += words;
}
