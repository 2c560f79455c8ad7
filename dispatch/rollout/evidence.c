#include "dispatch/rollout/evidence.h"

#include <stdbool.h>

enum {
    LEAST_PAIRS = 3
};

static const double least_gain = 0.01;

const char *const standing_sentences[STANDING_COUNT] = {
    "no clear difference, so it stays as it was", "faster, so it is on", "slower, so it is off"};

static void add_gain(Gains *gains, double without, double with) {
    double gain = 2 * (without - with) / (without + with);
    gains->sum += gain;
    gains->squares += gain * gain;
}

void evidence_add(Evidence *evidence, int64_t without_ns, int64_t with_ns, int64_t without_bytes,
                  int64_t with_bytes) {
    double work =
        without_bytes > 0 && with_bytes > 0 ? (double)with_bytes / (double)without_bytes : 1;
    add_gain(&evidence->as_timed, (double)without_ns, (double)with_ns);
    add_gain(&evidence->at_equal_work, (double)without_ns * work, (double)with_ns);
    evidence->pairs++;
}

static double scatter(const Gains *gains, double pairs) {
    return gains->squares - gains->sum * gains->sum / pairs;
}

/* The evidence is looked at after every pair, so the bound is stricter than Student's for one look:
 * 15 standard errors after three pairs, 4.2 after nine, and 3.2 in the end. A step's time follows
 * its work if the GPU sets the pace, and not if the host does. The scatter shows which it is. */
Finding evidence_weigh(const Evidence *evidence) {
    double pairs = (double)evidence->pairs;
    if (evidence->pairs < LEAST_PAIRS)
        return (Finding){STANDING_UNCLEAR, 1, evidence->pairs};
    bool follows_work =
        scatter(&evidence->at_equal_work, pairs) < scatter(&evidence->as_timed, pairs);
    const Gains *gains = follows_work ? &evidence->at_equal_work : &evidence->as_timed;
    double mean = gains->sum / pairs, bound = 3.2 + 6 / (pairs - 2.5);
    bool is_clear = mean * mean > least_gain * least_gain &&
                    mean * mean * pairs * (pairs - 1) > bound * bound * scatter(gains, pairs);
    return (Finding){!is_clear  ? STANDING_UNCLEAR
                     : mean > 0 ? STANDING_FASTER
                                : STANDING_SLOWER,
                     (2 + mean) / (2 - mean), evidence->pairs};
}
