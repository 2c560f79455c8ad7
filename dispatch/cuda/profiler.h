/* A profiler ties a kernel to the operator that was running on the launching thread. CUPTI keeps
 * that operator's id on a stack for each thread. A launch that is held back takes the id with it.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    PROFILER_STACKS = 2 /* PyTorch has one for operators, and one for the user's own ranges. */
};

typedef struct {
    uint64_t id[PROFILER_STACKS]; /* An id is 0 if there is none. */
} ProfilerTag;

/* These are CUPTI's functions. Each returns 0 if it succeeds. */
typedef int ProfilerPush(int stack, uint64_t id);
typedef int ProfilerPop(int stack, uint64_t *id);

/* Each way in which CUPTI records kernels has a bit here, and so does a tool from outside. */
extern _Atomic uint64_t profiler_activities;

static inline bool profiler_is_active(void) {
    return atomic_load_explicit(&profiler_activities, memory_order_relaxed);
}

void profiler_begin_activity(unsigned kind, ProfilerPush *push, ProfilerPop *pop);
void profiler_end_activity(unsigned kind);
void profiler_end_all_activities(void);

/* A tool such as Nsight Systems or compute-sanitizer stays for the life of the process. */
void profiler_attach_tool(void);
bool profiler_has_tool(void);

/* Tells whether the process itself records kernels, as torch.profiler does. */
bool profiler_ties_operators(void);

/* Returns the calling thread's tag. */
ProfilerTag profiler_tag(void);

/* What this thread launches between these two is tied to the tag's operator. */
void profiler_resume(const ProfilerTag *tag);
void profiler_leave(const ProfilerTag *tag);
