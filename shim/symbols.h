/* Finds the function that a hooked call would have reached without Shunt.
 *
 * Look vendor functions up through this file and not with dlsym, which is itself hooked. Nothing
 * here loads a library or leaves a message for dlerror, and what is found stays loaded. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Exports `function`, which may be static, as "name@version". The version is not the default one,
 * so references bind to it but dlsym never finds a name that the job's own libraries lack. */
#define SHUNT_EXPORT_VERSION(function, symbol) SYMBOLS_EXPORT(function, symbol, __COUNTER__)
#define SYMBOLS_EXPORT(function, symbol, n) SYMBOLS_EXPORT_ALIAS(function, symbol, n)
#define SYMBOLS_EXPORT_ALIAS(function, symbol, n)                                                  \
    extern __typeof__(function) shunt_export_##function##_##n                                      \
        __attribute__((alias(#function), visibility("default")));                                  \
    __asm__(".symver shunt_export_" #function "_" #n ", " symbol)

/* A route says where the calls from one loaded object go. Once published, it never changes. */
typedef struct Route {
    uintptr_t begin, end;
    void *target;
    const struct Binding *binding;
    const struct Route *next;
} Route;

static inline bool route_serves(const Route *route, const void *caller) {
    return (uintptr_t)caller >= route->begin && (uintptr_t)caller < route->end;
}

/* A binding stands for one hooked symbol. Set its name and its version, if it has one, and leave
 * the rest zero. A process can hold several copies of a library, so the target depends on the
 * caller. */
typedef struct Binding {
    const char *name;
    const char *version;
    _Atomic(const Route *) routes;
} Binding;

typedef struct {
    const char *path; /* The main program's path is empty. */
    uintptr_t begin, end;
} LoadedObject;

typedef void *(*Dlsym)(void *handle, const char *name);

void *symbols_bind_slow(Binding *binding, const void *caller);

/* Returns the definition that a call from the address `caller` would have reached, or NULL. */
static inline void *symbols_bind(Binding *binding, const void *caller) {
    const Route *route = atomic_load_explicit(&binding->routes, memory_order_acquire);
    return route && route_serves(route, caller) ? route->target
                                                : symbols_bind_slow(binding, caller);
}

/* Sends every caller to `target`. This serves a wrapper that is handed out in place of a pointer
 * which the job looked up. Returns false if the binding already stands for another function. */
bool symbols_bind_to(Binding *binding, void *target);

/* Looks `name` up in the loaded object that holds `address`, and in its dependencies. */
void *symbols_beside(const void *address, const char *name);

/* Looks `name` up in the library `soname`, if the job has loaded it. */
void *symbols_in_loaded(const char *soname, const char *name);

/* Returns true if the address lies in a loaded object, and not on the heap. */
bool symbols_in_any_object(const void *address);

/* Returns true if the address lies among a loaded object's instructions. */
bool symbols_is_code(const void *address);

/* Describes the loaded object that holds `address`, and keeps it loaded from now on. */
bool symbols_object_at(const void *address, LoadedObject *out);

/* Returns the first definition that the code at `caller` can see, in the global scope or among its
 * own dependencies. */
void *symbols_visible_from(const void *caller, const char *name);

/* Returns the file name of the object that holds `address`, without its folder. */
const char *symbols_file_name(const void *address);

/* Returns another library's dlsym if one stands before or after Shunt's, or else NULL. */
void *symbols_rival_dlsym(void);

/* Does what the job's dlsym would for a library's handle. */
void *symbols_in_handle(void *handle, const char *name);

/* These return what the job would have called: a later preload's function, or the C library's. */
Dlsym symbols_next_dlsym(void);
void *symbols_next_dlopen(void);
