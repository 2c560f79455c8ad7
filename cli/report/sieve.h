/* A sieve keeps twelve bytes for each different row of a list: a hash of its text, and one value.
 * If a list is too long to hold whole, its sieve picks the rows that a second reading is to keep.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SIEVE_MOST_WHOLE_ROWS = 50000,
    SIEVE_SHARDS = 256 /* Each grows on its own, so growing needs little memory beside the table. */
};

typedef struct {
    struct SieveShard {
        struct SieveSlot *slots;
        uint32_t capacity, count;
    } shard[SIEVE_SHARDS];
    size_t count;
    uint64_t least_rank; /* sieve_choose sets this. */
} Sieve;

/* Continues a hash with a text and its end. Start with 0. */
uint64_t sieve_hash(uint64_t hash, const char *text, size_t length);

/* Returns the row's value, which starts at 0. The pointer lasts until the next call. */
float *sieve_value(Sieve *sieve, uint64_t hash);

/* Chooses the SIEVE_MOST_WHOLE_ROWS rows with the largest values, among those of at least `least`.
 * Returns how many such rows there are. The hash settles ties, so the order of reading does not. */
size_t sieve_choose(Sieve *sieve, float least);
bool sieve_chose(const Sieve *sieve, uint64_t hash);

void sieve_free(Sieve *sieve);
