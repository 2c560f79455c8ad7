/* A job may edit a graph that it captures, or update one graph from another. Both work only with
 * the nodes that it expects, which a plan would change. So plans go only into private captures,
 * whose graph the job never gets. */
#pragma once

#include "dispatch/cuda/driver.h"
#include "dispatch/rollout/graphs.h"

/* Returns 0 if the stream is not capturing. */
uint64_t capture_id(CUstream stream);

/* Past 64 private captures that are open at once, the next counts as editable. */
void capture_set_private(uint64_t id);

/* Returns true if the capture was private. */
bool capture_forget(uint64_t id);

bool capture_ask_editable(CUstream stream);

static inline bool capture_is_editable(CUstream stream) {
    return atomic_load_explicit(&graphs_open_captures, memory_order_relaxed) &&
           capture_ask_editable(stream);
}
