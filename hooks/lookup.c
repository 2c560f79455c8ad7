#include "hooks/lookup.h"

#include "hooks/thunk.h"
#include "shim/symbols.h"

#include <dlfcn.h>

typedef struct {
    const char *prefix;
    LookupWrap *wrap;
} LookupRow;

static const LookupRow rows[] = {
    {"cublas", cublas_lookup_wrap},
    {"cupti", cupti_lookup_wrap},
    {"cu", driver_lookup_wrap},
    {"acl", cann_lookup_wrap},
    {NULL, NULL},
};

/* The sanitizers call dlsym while they start, when neither instrumented code nor the string
 * functions that they intercept can run. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread")))

BEFORE_SANITIZERS static const LookupRow *row_for(const char *name) {
    for (const LookupRow *row = rows; row->prefix; row++) {
        size_t same = 0;
        while (row->prefix[same] && row->prefix[same] == name[same])
            same++;
        if (!row->prefix[same])
            return row;
    }
    return NULL;
}

static void *lookup_and_wrap(void *handle, const char *name) {
    void *real = symbols_in_handle(handle, name);
    if (!real)
        return NULL; /* The loader's own message stays in dlerror. */
    void *function = row_for(name)->wrap(name, real);
    dlerror();
    return function;
}

static void *return_first_argument(void *found, const char *name) {
    (void)name;
    return found;
}

/* What RTLD_DEFAULT and RTLD_NEXT find depends on who asks, so those go straight to the loader,
 * unless they lead to the driver. glibc tells who asks by the return address, which a thunk leaves
 * in place. */
BEFORE_SANITIZERS __attribute__((used)) static Dlsym lookup_choose(ThunkFrame *frame) {
    void *handle = frame->argument[0];
    const char *name = frame->argument[1];
    if (!row_for(name))
        return symbols_next_dlsym();
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT)
        return lookup_and_wrap;
    void *found = driver_lookup_in_scope(handle, name, frame->caller);
    if (!found)
        return symbols_next_dlsym();
    frame->argument[0] = found;
    return return_first_argument;
}

THUNK("dlsym", lookup_choose);

/* The loader searches the caller's own run path, so this too is a thunk and not a wrapper. */
BEFORE_SANITIZERS __attribute__((used)) static void *load_choose(const ThunkFrame *frame) {
    int flags = (int)(intptr_t)frame->argument[1];
    if (frame->argument[0] && !(flags & RTLD_NOLOAD))
        driver_note_load(frame->argument[0], flags);
    return symbols_next_dlopen();
}

THUNK("dlopen", load_choose);
