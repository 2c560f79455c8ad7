#include "dispatch/cuda/profiler.h"

enum {
    FIRST_STACK = 3, /* This is CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0. */
    KIND_KERNEL = 3,
    KIND_CONCURRENT_KERNEL = 10,
    TOOL_BIT = 63
};

_Atomic uint64_t profiler_activities;
static ProfilerPush *_Atomic push_id;
static ProfilerPop *_Atomic pop_id;

static uint64_t bit_of(unsigned kind) {
    return kind == KIND_KERNEL || kind == KIND_CONCURRENT_KERNEL ? UINT64_C(1) << kind : 0;
}

void profiler_begin_activity(unsigned kind, ProfilerPush *push, ProfilerPop *pop) {
    if (push && pop) {
        push_id = push;
        pop_id = pop;
    }
    profiler_activities |= bit_of(kind);
}

void profiler_end_activity(unsigned kind) {
    profiler_activities &= ~bit_of(kind);
}

void profiler_end_all_activities(void) {
    profiler_activities &= UINT64_C(1) << TOOL_BIT;
}

void profiler_attach_tool(void) {
    profiler_activities |= UINT64_C(1) << TOOL_BIT;
}

bool profiler_has_tool(void) {
    return profiler_activities >> TOOL_BIT;
}

bool profiler_ties_operators(void) {
    return profiler_activities & ~(UINT64_C(1) << TOOL_BIT);
}

/* CUPTI has no call that only reads a stack's top. */
ProfilerTag profiler_tag(void) {
    ProfilerTag tag = {0};
    for (int i = 0; i < PROFILER_STACKS && pop_id; i++)
        if (pop_id(FIRST_STACK + i, &tag.id[i]) || push_id(FIRST_STACK + i, tag.id[i]))
            tag.id[i] = 0;
    return tag;
}

void profiler_resume(const ProfilerTag *tag) {
    for (int i = 0; i < PROFILER_STACKS; i++)
        if (tag->id[i])
            push_id(FIRST_STACK + i, tag->id[i]);
}

void profiler_leave(const ProfilerTag *tag) {
    uint64_t id;
    for (int i = 0; i < PROFILER_STACKS; i++)
        if (tag->id[i])
            pop_id(FIRST_STACK + i, &id);
}
