/* Hooks the functions with which a profiler in the job starts and stops CUPTI. Each is a barrier,
 * so that a profile holds the kernels that it holds without Shunt. */
#include "dispatch/cuda/profiler.h"
#include "dispatch/queue/barrier.h"
#include "hooks/lookup.h"
#include "shim/symbols.h"

#include <string.h>

enum {
    CUPTI_ERROR_NOT_INITIALIZED = 15
};

/* cuptiFinalize takes no kind, and on x86-64 it does no harm to pass it one. */
typedef int CuptiFunction(unsigned kind);

static int enable(CuptiFunction *real, unsigned kind) {
    profiler_begin_activity(kind, symbols_beside(real, "cuptiActivityPushExternalCorrelationId"),
                            symbols_beside(real, "cuptiActivityPopExternalCorrelationId"));
    int result = real(kind);
    if (result)
        profiler_end_activity(kind);
    return result;
}

static int disable(CuptiFunction *real, unsigned kind) {
    profiler_end_activity(kind);
    return real(kind);
}

static int finalize(CuptiFunction *real, unsigned kind) {
    profiler_end_all_activities();
    return real(kind);
}

static int serve(int (*hook)(CuptiFunction *, unsigned), CuptiFunction *real, unsigned kind) {
    queue_barrier(REACH_ANYWHERE, NULL);
    return real ? hook(real, kind) : CUPTI_ERROR_NOT_INITIALIZED;
}

#define FUNCTIONS(X)                                                                               \
    X(cuptiActivityEnable, enable)                                                                 \
    X(cuptiActivityDisable, disable)                                                               \
    X(cuptiFinalize, finalize)

#define WRAPPER(id, symbol, symbol_version, hook)                                                  \
    static Binding binding_##id = {.name = #symbol, .version = (symbol_version)};                  \
    static int hook_##id(unsigned kind) {                                                          \
        return serve(hook, symbols_bind(&binding_##id, __builtin_return_address(0)), kind);        \
    }

#define EXPORTED(symbol, major, hook)                                                              \
    WRAPPER(symbol##_##major, symbol, "libcupti.so." #major, hook)                                 \
    SHUNT_EXPORT_VERSION(hook_##symbol##_##major, #symbol "@libcupti.so." #major);

#define ENTRY_POINTS(symbol, hook)                                                                 \
    EXPORTED(symbol, 12, hook) EXPORTED(symbol, 13, hook) WRAPPER(symbol, symbol, NULL, hook)
FUNCTIONS(ENTRY_POINTS)

void *cupti_lookup_wrap(const char *name, void *function) {
#define WRAP(symbol, hook)                                                                         \
    if (!strcmp(name, #symbol) && symbols_bind_to(&binding_##symbol, function))                    \
        return hook_##symbol;
    FUNCTIONS(WRAP)
    return function;
}
