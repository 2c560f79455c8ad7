/* Queues memsets and copies within the device. The driver checks their addresses, so one is queued
 * only if the driver has accepted those before, and no memory can have been freed since. A caching
 * allocator makes that the rule from a job's second step on. */
#include "dispatch/dispatch.h"
#include "dispatch/queue/backlog.h"
#include "dispatch/queue/barrier.h"
#include "dispatch/queue/proofs.h"
#include "dispatch/queue/queue.h"
#include "hooks/cuda/coverage.h"
#include "hooks/cuda/driver_hooks.h"
#include "hooks/cuda/transfer.h"
#include "shim/clock.h"
#include "shim/thread_cache.h"

#include <errno.h>

enum {
    MAX_PROOFS = 8192,
    MOST_ARGUMENTS = 6,
    MOST_SPANS = 2,
    BYTES_ARGUMENT = 2,
    NO_VALUE = -1
};

/* Every form starts with the address to write, and ends with the stream. */
typedef struct {
    int value_argument; /* This is NO_VALUE for a copy, whose second argument is its source. */
    int stream_argument;
    QueueIssue *issue;
    /* The first so many arguments each start a span of memory, whose length is the argument at
     * BYTES_ARGUMENT. The driver checks only that such a span lies in an allocation. */
    int spans;
} Form;

typedef struct {
    DriverFunction *real;
    CudaContext *context;
    Word argument[MOST_ARGUMENTS];
} Key;

typedef struct {
    uint32_t generation;
    Queue *queue; /* This is NULL if the call is never queued. */
} Proof;

static _Thread_local ThreadCache proved_calls, proved_allocations;

static bool enqueue(Queue *queue, const Transfer *transfer, QueueIssue *issue, CUstream stream,
                    Policy policy) {
    QueuePace pace = queue_pace(policy);
    Transfer *queued = queue_reserve(queue, stream, sizeof *queued, pace);
    if (!queued)
        return false;
    *queued = *transfer;
    queue_commit(queue, issue, policy, pace);
    return true;
}

/* A call that touches the host's memory may have finished with it by the time that it returns. */
static bool is_on_device(Word address) {
    unsigned type = 0;
    unsigned is_managed = 0;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED};
    return !driver.cuPointerGetAttributes(2, asked, (void *[]){&type, &is_managed}, address) &&
           type == CU_MEMORYTYPE_DEVICE && !is_managed;
}

static Queue *queue_for(const Key *key, const Form *form, CUstream stream) {
    coverage_check_driver(key->real);
    return is_on_device(key->argument[0]) &&
                   (form->value_argument != NO_VALUE || is_on_device(key->argument[1])) &&
                   cuda_context_owns(stream)
               ? queue_of(key->context)
               : NULL;
}

static bool holds(const Proof *proof, uint32_t generation) {
    return proof && proof->generation == generation;
}

static void remember(ThreadCache *proofs, const Key *key, Proof proof) {
    Proof *place = thread_cache_find(proofs, key, sizeof *key);
    if (place || (place = thread_cache_add(proofs, key, sizeof *key, sizeof proof, MAX_PROOFS)))
        *place = proof;
}

/* With changing shapes a call is seldom repeated, but it stays within the same allocations. This
 * gives each span its allocation's key. It returns their number, or 0 if any span overruns. */
static int allocation_keys(const Key *call, const Form *form, Key *keys) {
    Word bytes = call->argument[BYTES_ARGUMENT];
    for (int i = 0; i < form->spans; i++) {
        CUdeviceptr base;
        size_t size;
        if (!bytes || driver.cuMemGetAddressRange(&base, &size, call->argument[i]) ||
            bytes > base + size - call->argument[i])
            return 0;
        keys[i] = (Key){call->real, call->context};
        keys[i].argument[i] = base;
        keys[i].argument[form->stream_argument] = call->argument[form->stream_argument];
    }
    return form->spans;
}

static Queue *queue_by_allocations(const Key *key, const Form *form, uint32_t generation) {
    Key keys[MOST_SPANS];
    const Proof *proof = NULL;
    for (int i = 0, count = allocation_keys(key, form, keys); i < count; i++) {
        proof = thread_cache_find(&proved_allocations, &keys[i], sizeof *keys);
        if (!holds(proof, generation))
            return NULL;
    }
    return proof ? proof->queue : NULL;
}

static const Proof *find_proof(const Key *key, const Form *form, uint32_t generation) {
    const Proof *proof = thread_cache_find(&proved_calls, key, sizeof *key);
    if (holds(proof, generation))
        return proof;
    int saved_errno = errno;
    Queue *queue = queue_by_allocations(key, form, generation);
    if (queue)
        remember(&proved_calls, key, (Proof){generation, queue});
    errno = saved_errno;
    return queue ? thread_cache_find(&proved_calls, key, sizeof *key) : NULL;
}

static void prove(const Key *key, const Form *form, CUstream stream, uint32_t generation) {
    int saved_errno = errno;
    Proof proof = {generation, queue_for(key, form, stream)};
    remember(&proved_calls, key, proof);
    Key keys[MOST_SPANS];
    for (int i = 0, count = proof.queue ? allocation_keys(key, form, keys) : 0; i < count; i++)
        remember(&proved_allocations, &keys[i], proof);
    errno = saved_errno;
}

static LapId begin_lap(const DriverCall *call, const Form *form) {
    return form->value_argument == NO_VALUE ? transfer_begin_lap(call) : 0;
}

static CUresult forward_now(DriverCall *call, const Form *form, CUstream stream) {
    if (!profile_wants_laps())
        return driver_forward_in_order(call, stream);
    queue_barrier(REACH_STREAM, stream);
    int64_t began_ns = clock_now_ns();
    LapId lap = begin_lap(call, form);
    CUresult result = driver_forward_in_order(call, stream);
    stopwatch_end(lap);
    stopwatch_note_call(began_ns, false);
    return result;
}

/* The job makes the call itself. Its entry only shows which chain it would join. */
static CUresult observe(Queue *queue, DriverCall *call, const Form *form, CUstream stream,
                        Policy policy) {
    int64_t began_ns = clock_now_ns();
    LapId lap = begin_lap(call, form);
    bool is_entered = enqueue(queue, &(Transfer){*call, true, lap}, form->issue, stream, policy);
    CUresult result = is_entered && !queue_failure ? driver_allocate(call)
                                                   : driver_forward_in_order(call, stream);
    stopwatch_end(lap);
    if (profile_wants_laps())
        stopwatch_note_call(began_ns, false);
    return result;
}

/* A memset does not start Shunt, because it is no reason to think that the process will launch. */
static CUresult serve(DriverCall *call, const Form *form) {
    CUstream stream =
        driver_call_stream(call, DRIVER_ARGUMENT(call, form->stream_argument, CUstream));
    Policy policy = policy_in_force();
    QueuePace pace = queue_pace(policy);
    bool is_wanted = policy_acts(policy) || pace == QUEUE_OBSERVED;
    if (!is_wanted || pace == QUEUE_AT_ONCE || stream == CU_STREAM_PER_THREAD ||
        (pace != QUEUE_BY_LAUNCHER && backlog_is_missing()))
        return forward_now(call, form, stream);
    coverage_review();
    Key key = {call->real, cuda_context_current()};
    if (!queue_is_open(key.context, policy))
        return forward_now(call, form, stream);

    for (int i = 0; i <= form->stream_argument; i++)
        key.argument[i] = i == form->value_argument ? 0 : call->argument[i];
    uint32_t generation = proofs_generation(PROOF_OF_MEMORY);
    const Proof *proof = find_proof(&key, form, generation);
    Queue *queue = proof ? proof->queue : NULL;
    if (queue && pace == QUEUE_OBSERVED)
        return observe(queue, call, form, stream, policy);
    if (queue && enqueue(queue, &(Transfer){*call}, form->issue, stream, policy))
        return CUDA_SUCCESS;

    CUresult result = forward_now(call, form, stream);
    if (!result && !proof)
        prove(&key, form, stream, generation);
    return result;
}

/* The parameters are (address, value, count, stream). */
CUresult driver_fill(DriverCall *call) {
    return serve(call, &(Form){1, 3, transfer_issue_alone});
}

CUresult driver_fill_bytes(DriverCall *call) {
    return serve(call, &(Form){1, 3, transfer_issue_byte_fill, .spans = 1});
}

/* The parameters are (address, pitch, value, width, height, stream). */
CUresult driver_fill_rows(DriverCall *call) {
    return serve(call, &(Form){2, 5, transfer_issue_alone});
}

/* The parameters are (target, source, bytes, stream). */
CUresult driver_copy(DriverCall *call) {
    return serve(call, &(Form){NO_VALUE, 3, transfer_issue_copy, .spans = 2});
}
