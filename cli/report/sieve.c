#include "cli/report/sieve.h"

#include "cli/command.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

typedef struct __attribute__((packed, aligned(4))) SieveSlot {
    uint64_t hash; /* This is 0 in a free slot. */
    float value;
} Slot;

typedef struct SieveShard Shard;

/* Equal hashes are taken for equal rows, so every bit of a word must reach every bit of the hash.
 */
static uint64_t mix(uint64_t hash, uint64_t word) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    hash = (hash ^ word) * golden_ratio;
    hash = (hash ^ hash >> 32) * golden_ratio;
    return hash ^ hash >> 29;
}

uint64_t sieve_hash(uint64_t hash, const char *text, size_t length) {
    hash = mix(hash, length);
    for (size_t done = 0; done < length; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, text + done, MIN(sizeof word, length - done));
        hash = mix(hash, word);
    }
    return hash ? hash : 1;
}

static Slot *find_slot(const Shard *shard, uint64_t hash) {
    uint32_t place = (uint32_t)((hash & UINT32_MAX) * shard->capacity >> 32);
    while (shard->slots[place].hash && shard->slots[place].hash != hash)
        place = place + 1 == shard->capacity ? 0 : place + 1;
    return &shard->slots[place];
}

/* A table grows by a quarter when it is seven eighths full, to waste little. */
static void make_room(Shard *shard) {
    if (shard->count < shard->capacity - shard->capacity / 8)
        return;
    Shard old = *shard;
    shard->capacity += shard->capacity / 4 + 16;
    shard->slots = command_alloc(shard->capacity * sizeof(Slot));
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.slots[i].hash)
            *find_slot(shard, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

float *sieve_value(Sieve *sieve, uint64_t hash) {
    Shard *shard = &sieve->shard[(hash >> 32) % SIEVE_SHARDS];
    make_room(shard);
    Slot *slot = find_slot(shard, hash);
    shard->count += !slot->hash;
    sieve->count += !slot->hash;
    slot->hash = hash;
    return &slot->value;
}

/* The bits of a float that is not negative sort as the float does. */
static uint64_t rank_of(float value, uint64_t hash) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint64_t)bits << 32 | hash >> 32;
}

static size_t count_from(const Sieve *sieve, uint64_t rank) {
    size_t count = 0;
    for (const Shard *shard = sieve->shard; shard < sieve->shard + SIEVE_SHARDS; shard++)
        for (uint32_t i = 0; i < shard->capacity; i++)
            count += shard->slots[i].hash &&
                     rank_of(shard->slots[i].value, shard->slots[i].hash) >= rank;
    return count;
}

/* This finds the rank bit by bit, and so needs no sorted copy. */
size_t sieve_choose(Sieve *sieve, float least) {
    uint64_t rank = 0;
    for (uint64_t bit = UINT64_C(1) << 62; bit; bit >>= 1)
        if (count_from(sieve, rank | bit) >= SIEVE_MOST_WHOLE_ROWS)
            rank |= bit;
    sieve->least_rank = rank > rank_of(least, 0) ? rank : rank_of(least, 0);
    return count_from(sieve, rank_of(least, 0));
}

bool sieve_chose(const Sieve *sieve, uint64_t hash) {
    const Shard *shard = &sieve->shard[(hash >> 32) % SIEVE_SHARDS];
    const Slot *slot = shard->capacity ? find_slot(shard, hash) : NULL;
    return slot && slot->hash && rank_of(slot->value, hash) >= sieve->least_rank;
}

void sieve_free(Sieve *sieve) {
    for (int i = 0; i < SIEVE_SHARDS; i++)
        free(sieve->shard[i].slots);
    *sieve = (Sieve){0};
}
