#include "hooks/cuda/coverage.h"

#include "dispatch/cuda/profiler.h"
#include "dispatch/queue/barrier.h"
#include "dispatch/queue/refusal.h"
#include "hooks/cuda/driver_thunks.h"
#include "hooks/lookup.h"
#include "shim/imports.h"
#include "shim/symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_BYTES = 128,
    MAX_STRANGERS = 64
};

atomic_uint coverage_loads = 1;
_Thread_local unsigned coverage_loads_reviewed;

bool coverage_is_in_driver(const void *function) {
    return !strncmp(symbols_file_name(function), "libcuda.so", strlen("libcuda.so"));
}

bool coverage_driver_exports(const char *name) {
    return symbols_in_loaded("libcuda.so.1", name);
}

/* A library's first call comes only after it has loaded, and so after this barrier. One that is
 * bound deeply finds the driver's functions, and the C library's dlsym, before Shunt's. */
void driver_note_load(const char *path, int flags) {
    int saved_errno = errno;
    coverage_loads++;
    if (flags & RTLD_DEEPBIND)
        queue_refuse("%s was loaded with RTLD_DEEPBIND, which hides its calls", basename(path));
    queue_barrier(REACH_NOTHING, NULL);
    errno = saved_errno;
}

/* A stranger is an import that looks like the driver's, and for which Shunt has no thunk. */
typedef struct {
    int count;
    struct {
        char library[NAME_BYTES], name[NAME_BYTES];
    } at[MAX_STRANGERS];
} Strangers;

static void note_import(void *context, const char *library, const char *name) {
    Strangers *strangers = context;
    if (!coverage_is_driver_name(name) || driver_name_is_known(name) ||
        strangers->count++ >= MAX_STRANGERS)
        return;
    snprintf(strangers->at[strangers->count - 1].library, NAME_BYTES, "%s", library);
    snprintf(strangers->at[strangers->count - 1].name, NAME_BYTES, "%s", name);
}

static void review_imports(void) {
    Strangers strangers;
    strangers.count = 0;
    imports_visit(note_import, &strangers);
    if (strangers.count > MAX_STRANGERS)
        queue_refuse("the job imports over %d functions that may be the driver's", MAX_STRANGERS);
    for (int i = 0; i < strangers.count && i < MAX_STRANGERS; i++)
        if (coverage_driver_exports(strangers.at[i].name))
            queue_refuse("%s calls %s, which is newer than this Shunt", strangers.at[i].library,
                         strangers.at[i].name);
}

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *value;
}

void coverage_review_now(void) {
    int saved_errno = errno;
    coverage_loads_reviewed = coverage_loads;
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    if (blocking && strtol(blocking, NULL, 0))
        queue_refuse("CUDA_LAUNCH_BLOCKING is set");
    if (is_set("CUDA_INJECTION64_PATH"))
        profiler_attach_tool();
    /* This takes the loader's lock, and so waits for a load that another thread has begun. */
    const void *rival = symbols_rival_dlsym();
    if (rival)
        queue_refuse("%s also hooks dlsym, and may hide calls", symbols_file_name(rival));
    if (queue_refusal == REFUSAL_NONE)
        review_imports();
    errno = saved_errno;
}

static void refuse_for_hook(const void *function) {
    queue_refuse("%s also intercepts launches, and would miss queued ones",
                 symbols_file_name(function));
}

void coverage_check_driver(const void *function) {
    static const void *_Atomic checked;
    if (atomic_exchange(&checked, function) != function && !coverage_is_in_driver(function))
        refuse_for_hook(function);
}

void coverage_check_runtime(const void *function) {
    static const void *_Atomic checked;
    if (atomic_exchange(&checked, function) != function &&
        strncmp(symbols_file_name(function), "libcudart", strlen("libcudart")) != 0)
        refuse_for_hook(function);
}
