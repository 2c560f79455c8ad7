/* Sets up uthash so that running out of memory drops the entry and never ends the job. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Keys are ops of a few hundred bytes, so this mixes eight bytes at a time. */
static inline unsigned hash_bytes(const void *key, size_t length) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const unsigned char *bytes = key;
    uint64_t hash = length;
    for (; length >= sizeof hash; bytes += sizeof hash, length -= sizeof hash) {
        uint64_t word;
        memcpy(&word, bytes, sizeof word);
        hash = ((hash << 23 | hash >> 41) ^ word) * golden_ratio;
    }
    while (length--)
        hash = (hash ^ *bytes++) * golden_ratio;
    return (unsigned)(((hash ^ hash >> 32) * golden_ratio) >> 32);
}

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = hash_bytes(key, length))
#include <uthash.h>

/* A lookup finds the CPU's caches cold, and misses them again for each entry in its bucket. */
#undef HASH_INITIAL_NUM_BUCKETS
#undef HASH_INITIAL_NUM_BUCKETS_LOG2
#define HASH_INITIAL_NUM_BUCKETS 256U
#define HASH_INITIAL_NUM_BUCKETS_LOG2 8U

/* This is false if HASH_ADD found no memory. The entry is then still the caller's to free. */
#define HASH_ADDED(entry) ((entry)->hh.tbl != NULL)
