/* A hook serves one of the driver's functions in its place. driver_roles.c says which. */
#pragma once

#include "dispatch/cuda/driver.h"

#include <stdint.h>

/* Each hooked function takes at most eleven integers or pointers. On x86-64 it does no harm to pass
 * a function more than it takes, so one prototype serves them all. */
enum {
    DRIVER_MOST_ARGUMENTS = 11
};
typedef uintptr_t Word;
typedef CUresult DriverFunction(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

typedef struct {
    DriverFunction *real;
    const void *caller;
    bool per_thread; /* Stream 0 means the per-thread stream. */
    Word argument[DRIVER_MOST_ARGUMENTS];
} DriverCall;

#define DRIVER_ARGUMENT(call, index, Type) ((Type)(call)->argument[index])

/* The per-thread stream is CU_STREAM_PER_THREAD here, never 0. */
static inline CUstream driver_call_stream(const DriverCall *call, CUstream stream) {
    return !stream && call->per_thread ? CU_STREAM_PER_THREAD : stream;
}

static inline CUresult driver_forward(const DriverCall *call) {
    const Word *a = call->argument;
    return call->real(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
}

/* Serves the call, and may change its arguments. */
typedef CUresult DriverHook(DriverCall *call);

/* Forwards the call. If the device is out of memory, Shunt frees its own and repeats the call. */
DriverHook driver_allocate;

DriverHook driver_report_memory, driver_destroy_context, driver_destroy_green_context,
    driver_end_primary_context;
DriverHook driver_synchronize, driver_get_address, driver_get_table;
DriverHook driver_launch, driver_launch_extended, driver_fill, driver_fill_bytes, driver_fill_rows,
    driver_copy;
DriverHook driver_set_function_attribute, driver_set_kernel_attribute;
DriverHook driver_begin_capture, driver_end_capture;
DriverHook driver_instantiate_graph, driver_launch_graph, driver_update_graph,
    driver_update_graph_v1, driver_use_graph, driver_destroy_graph;

/* Makes a call that was not queued, after a barrier for its stream. */
CUresult driver_forward_in_order(DriverCall *call, CUstream stream);
