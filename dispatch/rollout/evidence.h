/* Judges from pairs of steps whether a job is faster with some part of Shunt than without. */
#pragma once

#include <stdint.h>

typedef enum {
    STANDING_UNCLEAR,
    STANDING_FASTER,
    STANDING_SLOWER,
    STANDING_COUNT
} Standing;

extern const char *const standing_sentences[STANDING_COUNT];

/* These add up each pair's gain, which is the difference of its two times over their mean. */
typedef struct {
    double sum, squares;
} Gains;

/* Start with this zeroed. */
typedef struct {
    int64_t pairs;
    Gains as_timed, at_equal_work;
} Evidence;

typedef struct {
    Standing standing;
    double speedup;
    int64_t pairs;
} Finding;

/* The bytes measure each step's work, and may be 0. */
void evidence_add(Evidence *evidence, int64_t without_ns, int64_t with_ns, int64_t without_bytes,
                  int64_t with_bytes);

Finding evidence_weigh(const Evidence *evidence);
