/* Every call of the driver arrives here, and is served as its function's role says. */
#include "dispatch/cuda/stopwatch.h"
#include "dispatch/queue/proofs.h"
#include "dispatch/queue/queue.h"
#include "dispatch/queue/refusal.h"
#include "hooks/cuda/driver_roles.h"
#include "hooks/cuda/driver_thunks.h"
#include "shim/clock.h"
#include "shim/symbols.h"

typedef struct {
    const DriverRole *_Atomic role; /* An exported thunk finds this at its first call. */
    bool per_thread;
    void *function; /* An exported thunk has none, because its target depends on the caller. */
    Binding binding;
} Entry;

static Entry entries[DRIVER_NAMES + DRIVER_SPARE_THUNKS];
static int entry_count = DRIVER_NAMES;
static pthread_mutex_t entries_lock = PTHREAD_MUTEX_INITIALIZER;

/* A library may export stubs with the driver's names, which look the real functions up. A call
 * through one of those arrives here twice. */
static _Thread_local bool inside_hook;

__attribute__((noinline)) static const DriverRole *name_entry(Entry *entry, const char *name) {
    pthread_mutex_lock(&entries_lock);
    if (!entry->role) {
        entry->binding.name = name;
        entry->per_thread = driver_name_is_per_thread(name);
        entry->role = driver_role_of(name);
    }
    pthread_mutex_unlock(&entries_lock);
    return entry->role;
}

void *driver_wrap(void *function, const DriverRole *role, bool per_thread) {
    if (!role->hook && !role->is_barrier)
        return function;
    pthread_mutex_lock(&entries_lock);
    int index = DRIVER_NAMES;
    while (index < entry_count &&
           (entries[index].function != function || entries[index].role != role))
        index++;
    bool is_full = index == DRIVER_NAMES + DRIVER_SPARE_THUNKS;
    if (index == entry_count && !is_full)
        entries[entry_count++] = (Entry){role, per_thread, function};
    pthread_mutex_unlock(&entries_lock);
    if (!is_full)
        return driver_thunk(index);
    queue_refuse("the job looked up over %d functions of the driver", DRIVER_SPARE_THUNKS);
    return function;
}

/* This may read the caller's stack beyond the arguments that a function has. */
__attribute__((no_sanitize("address", "thread"))) static Word argument_of(const ThunkFrame *frame,
                                                                          int index) {
    const int in_registers = sizeof frame->argument / sizeof *frame->argument;
    return (Word)(index < in_registers ? frame->argument[index]
                                       : frame->on_stack[index - in_registers]);
}

static void keep_order(const ThunkFrame *frame, const DriverRole *role, bool per_thread) {
    CUstream stream = (CUstream)argument_of(frame, role->stream_argument);
    queue_barrier(role->reach, !stream && per_thread ? CU_STREAM_PER_THREAD : stream);
    if (role->forgets == FORGETS_ALL)
        proofs_forget_all();
    else if (role->forgets == FORGETS_MEMORY)
        proofs_forget(PROOF_OF_MEMORY);
}

static CUresult run_hook(const ThunkFrame *frame, const Entry *entry, DriverHook *hook,
                         void *function) {
    DriverCall call = {function, frame->caller, entry->per_thread};
    for (int i = 0; i < DRIVER_MOST_ARGUMENTS; i++)
        call.argument[i] = argument_of(frame, i);
    inside_hook = true;
    CUresult result = hook(&call);
    inside_hook = false;
    return result;
}

static CUresult forward(DriverCall *call) {
    return driver_forward(call);
}

/* Any call on a stream blocks while the driver's queue is full. */
static bool is_to_be_timed(const DriverRole *role) {
    return profile_wants_laps() && (role->waits || role->reach == REACH_STREAM);
}

static CUresult run_timed(const ThunkFrame *frame, const Entry *entry, void *function) {
    const DriverRole *role = entry->role;
    int64_t began_ns = clock_now_ns();
    CUresult result = run_hook(frame, entry, role->hook ? role->hook : forward, function);
    stopwatch_note_call(began_ns, role->waits);
    return result;
}

ThunkExit driver_enter(const ThunkFrame *frame, int index) {
    Entry *entry = &entries[index];
    const DriverRole *role = entry->role;
    if (!role)
        role = name_entry(entry, driver_names[index]);
    void *function =
        entry->function ? entry->function : symbols_bind(&entry->binding, frame->caller);
    if (!function)
        return (ThunkExit){.result = CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND};
    if (inside_hook)
        return (ThunkExit){function};
    if (role->is_barrier) {
        keep_order(frame, role, entry->per_thread);
        CUresult failure = queue_failure;
        if (failure && !role->hides_failure)
            return (ThunkExit){.result = failure};
    }
    if (is_to_be_timed(role))
        return (ThunkExit){.result = run_timed(frame, entry, function)};
    return role->hook ? (ThunkExit){.result = run_hook(frame, entry, role->hook, function)}
                      : (ThunkExit){function};
}

CUresult driver_forward_in_order(DriverCall *call, CUstream stream) {
    queue_barrier(REACH_STREAM, stream);
    CUresult failure = queue_failure;
    return failure ? failure : driver_allocate(call);
}

/* The parameter is a context, or NULL for the current one. */
CUresult driver_synchronize(DriverCall *call) {
    CUcontext named = DRIVER_ARGUMENT(call, 0, CUcontext);
    CUcontext current = NULL;
    if (named && queue_exists())
        driver.cuCtxGetCurrent(&current);
    queue_barrier(named == current ? REACH_CONTEXT : REACH_ANYWHERE, NULL);
    CUresult failure = queue_failure;
    return failure ? failure : driver_forward(call);
}
