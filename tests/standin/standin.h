/* How tests steer and watch the stand-in driver. Device memory is host memory, and every launch
 * has finished when it returns. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    STANDIN_FIRST_NON_BLOCKING_STREAM = 0x1000 /* Any number serves as a stream. */
};

/* A vendor's kernel. Its handle serves as a CUkernel, and launching it only logs the launch. */
CUkernel standin_add_kernel(const char *name, int parameter_count, const size_t *parameter_bytes);

/* The handle now stands for another kernel, as it may after its module was unloaded. */
void standin_replace_kernel(CUkernel kernel, const char *name, int parameter_count,
                            const size_t *parameter_bytes);

/* From now on, a launch of this vendor's kernel is refused unless its grid's x is a multiple. */
void standin_require_cluster(CUkernel kernel, unsigned blocks);

/* The next launch of a vendor's kernel gets this error. A fault is also the answer to every later
 * launch and wait. */
void standin_fail_launch(CUresult error, bool is_fault);

/* A kernel of Shunt's calls the first for a device-side assert. The second counts those, and starts
 * the count again. */
void standin_fail_assert(void);
int standin_take_asserts(void);

/* From now on, launching a vendor's kernel also calls this. */
void standin_set_vendor_kernels(void (*run)(const char *name, void **arguments));

/* The device's clock moves only here. Returns its new reading. */
int64_t standin_advance_clock(int64_t nanoseconds);

/* Launches so far, of Shunt's kernels and the vendor's; and the calling thread's last one. Those
 * that only time a step are left out, since they come with the process's age. */
long standin_launch_count(void);
const char *standin_last_kernel(void);
CUstream standin_last_stream(void);

/* Gives the calling thread a new context on such a GPU. Until then threads share one on an H100. */
void standin_new_context(const char *model, int compute_capability);

/* Puts the context that the thread has just made on another GPU than the first. */
void standin_set_device(CUdevice device);

/* Marks one stream as capturing, or none. Launches on it still run. */
void standin_set_capturing(CUstream stream, bool capturing);

/* Calls that would have invalidated a real capture. */
long standin_capture_violations(void);

void standin_set_free_memory(size_t bytes);

/* The bytes of host memory that cuMemCreate has handed out and not got back. */
size_t standin_host_bytes(void);

/* Names the work that is in the stream so far. What is queued on a stream now follows such work if
 * it is the same stream, or has waited for it through events. */
long standin_mark(CUstream stream);
bool standin_follows(CUstream stream, long mark);

/* Adds a kernel to the stream's capture, which calls `work` whenever its graph is launched. */
void standin_capture_kernel(CUstream stream, void (*work)(void *), void *argument);

/* The number of nodes in the graph that was launched last. */
size_t standin_last_graph_nodes(void);

/* While this is set, every event and stream looks as if its work were still running. */
void standin_set_events_pending(bool pending);

/* Makes the driver call after `calls` more fail; -1 for none. Returns what was left to count. */
long standin_fail_after(long calls);

#ifdef __cplusplus
}
#endif
