/* Tells whether the GPU has work waiting for it. If it has not, the job's thread sets the pace:
 * time that Shunt takes from that thread is lost, and time that it saves on the GPU gains nothing.
 */
#pragma once

#include "dispatch/cuda/driver.h"

/* Call this before each launch. It asks the stream now and then, and goes by the recent answers. */
bool backlog_exists(CUstream stream);

/* A sample takes host time, so there are this few while the answer is steady. */
enum {
    BACKLOG_LAUNCHES_PER_SAMPLE = 128
};

typedef struct {
    uint8_t launches;  /* These have come since the last sample. */
    uint16_t was_idle; /* Each of the last 16 samples has a bit, and the latest is lowest. */
    bool waits_for_host;
    bool is_steady; /* The last sample agreed with that answer. */
} BacklogSamples;

extern _Thread_local BacklogSamples backlog_samples;

/* Returns true if this thread's last samples found the GPU waiting. It takes no new one. */
static inline bool backlog_is_missing(void) {
    return backlog_samples.waits_for_host;
}

/* Returns true, and counts the launch, if the GPU waits for the host and no sample is due. */
static inline bool backlog_stays_missing(void) {
    BacklogSamples *samples = &backlog_samples;
    bool stays = samples->waits_for_host && samples->is_steady &&
                 samples->launches + 1 < BACKLOG_LAUNCHES_PER_SAMPLE;
    samples->launches += stays;
    return stays;
}
