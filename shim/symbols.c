#include "shim/symbols.h"

#include "shim/hash.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

enum {
    ANY_POSITION = -1,
    PAGE_BYTES = 4096,
    RECENT_ROUTES = 1024
};

/* A Search looks for a loaded object, by an address in it or by its position in load order. */
typedef struct {
    uintptr_t address;
    int wanted_position;
    int position;
    LoadedObject object;
} Search;

static int search_visit(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    Search *search = data;
    LoadedObject object = {.path = info->dlpi_name, .begin = UINTPTR_MAX};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t begin = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD)
            continue;
        if (begin < object.begin)
            object.begin = begin;
        if (begin + segment->p_memsz > object.end)
            object.end = begin + segment->p_memsz;
    }
    search->object = object;
    return ++search->position == search->wanted_position ||
           (search->address >= object.begin && search->address < object.end);
}

/* Returns the object's position in load order, from 1 for the main program, or 0 if there is
 * none. */
static int object_find(const void *address, int position, LoadedObject *out) {
    Search search = {.address = (uintptr_t)address, .wanted_position = position};
    if (!dl_iterate_phdr(search_visit, &search))
        return 0;
    *out = search.object;
    return search.position;
}

static int position_of(const void *address) {
    LoadedObject object;
    return object_find(address, ANY_POSITION, &object);
}

static void *open_loaded(const char *path) {
    return dlopen(path[0] ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
}

/* The sanitizers call dlsym while they start, before instrumented code can run. */
__attribute__((no_sanitize("address", "thread"))) static Dlsym libc_dlsym(void) {
    /* dlvsym passes over unversioned definitions, which is what other preloads' hooks are. */
    return (Dlsym)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
}

__attribute__((no_sanitize("address", "thread"))) Dlsym symbols_next_dlsym(void) {
    static Dlsym next; /* Threads that race here store the same value. */
    Dlsym found = __atomic_load_n(&next, __ATOMIC_RELAXED);
    if (!found) {
        found = (Dlsym)libc_dlsym()(RTLD_NEXT, "dlsym");
        __atomic_store_n(&next, found, __ATOMIC_RELAXED);
    }
    return found;
}

__attribute__((no_sanitize("address", "thread"))) void *symbols_next_dlopen(void) {
    static void *next;
    void *found = __atomic_load_n(&next, __ATOMIC_RELAXED);
    if (!found) {
        found = libc_dlsym()(RTLD_NEXT, "dlopen");
        __atomic_store_n(&next, found, __ATOMIC_RELAXED);
    }
    return found;
}

static bool is_unversioned(const void *function) {
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    const struct link_map *map = NULL;
    if (!dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        !dladdr1(function, &info, (void **)&map, RTLD_DL_LINKMAP))
        return false;
    const ElfW(Sym) *symbols = NULL;
    const ElfW(Versym) *versions = NULL;
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        /* The loader has made these addresses absolute, unless the section is read-only. */
        uintptr_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < map->l_addr ? map->l_addr : 0);
        if (entry->d_tag == DT_SYMTAB)
            symbols = (const ElfW(Sym) *)address;
        if (entry->d_tag == DT_VERSYM)
            versions = (const ElfW(Versym) *)address;
    }
    return !versions || !symbols || versions[symbol - symbols] == VER_NDX_GLOBAL;
}

/* Accepts only a function that was loaded after Shunt. Shunt's own wrapper, or an earlier preload's
 * that leads to it, would call back here for ever. */
static void *if_after_shunt(void *function) {
    return position_of(function) > position_of((void *)if_after_shunt) ? function : NULL;
}

typedef void *(*Finder)(void *scope, const Binding *binding);

static void *find_any_version(void *scope, const Binding *binding) {
    return if_after_shunt(libc_dlsym()(scope, binding->name));
}

static void *find_exact_version(void *scope, const Binding *binding) {
    if (!binding->version)
        return find_any_version(scope, binding);
    return if_after_shunt(dlvsym(scope, binding->name, binding->version));
}

/* Finds what the loader would bind: unlike dlvsym, it accepts an unversioned definition too. */
static void *find_as_loader(void *scope, const Binding *binding) {
    void *first = find_any_version(scope, binding);
    return first && is_unversioned(first) ? first : find_exact_version(scope, binding);
}

static void *find_in_object(const LoadedObject *object, Finder find, const Binding *binding) {
    void *handle = open_loaded(object->path);
    if (!handle)
        return NULL;
    void *function = find(handle, binding);
    dlclose(handle);
    return function;
}

/* The list is searched anew for each object, because dlopen inside dl_iterate_phdr would take the
 * loader's locks in the wrong order. */
static void *find_anywhere(Finder find, const Binding *binding) {
    LoadedObject object;
    for (int position = 1; object_find(NULL, position, &object); position++) {
        void *function = find_in_object(&object, find, binding);
        if (function)
            return function;
    }
    return NULL;
}

/* The global scope comes first, unless it gained its definition only after the caller was bound. */
static void *choose_scope(void *global, void *own, const void *caller) {
    if (!global || !own)
        return global ? global : own;
    int position = position_of(global);
    return position > position_of(caller) && position > position_of(own) ? own : global;
}

static void *resolve(const Binding *binding, const void *caller, Route *route) {
    /* Generated code lies in no object, and gets a route for its page. */
    uintptr_t page = (uintptr_t)caller / PAGE_BYTES * PAGE_BYTES;
    LoadedObject from = {.begin = page, .end = page + PAGE_BYTES};
    bool in_object = object_find(caller, ANY_POSITION, &from);
    void *global = find_as_loader(RTLD_NEXT, binding);
    void *own = in_object ? find_in_object(&from, find_as_loader, binding) : NULL;
    void *target = choose_scope(global, own, caller);
    if (!target) /* A tail call may have hidden the true caller. */
        target = find_anywhere(find_exact_version, binding);
    /* An unversioned reference reaches the oldest wrapper, whichever version is loaded. */
    if (!target)
        target = find_anywhere(find_any_version, binding);

    /* A route must stay valid after dlclose, so its target is kept loaded. So is a caller with a
     * private copy of the library, since another object at its addresses would need another
     * target. */
    LoadedObject pinned;
    symbols_object_at(target, &pinned);
    if (target && target != global)
        symbols_object_at(caller, &pinned);
    *route = (Route){from.begin, from.end, target, binding};
    return target;
}

/* A job can have hundreds of small libraries that call the driver, as Triton's launchers do. So the
 * route that each place of call took last is kept, under a hash of that place. */
static const Route *find_route(const Binding *binding, const void *caller) {
    static const Route *_Atomic recent[RECENT_ROUTES];
    const Route *_Atomic *kept = &recent[hash_bytes(&caller, sizeof caller) % RECENT_ROUTES];
    const Route *route = *kept;
    if (route && route->binding == binding && route_serves(route, caller))
        return route;
    for (route = binding->routes; route && !route_serves(route, caller);)
        route = route->next;
    *kept = route;
    return route;
}

/* Every hook reads its route, and routes that lie together cost fewer misses of the TLB. */
static Route *new_route(void) {
    enum {
        NEAR_ROUTES = 96
    };
    static Route near[NEAR_ROUTES];
    static _Atomic size_t taken;
    size_t index = taken++;
    return index < NEAR_ROUTES ? &near[index] : malloc(sizeof(Route));
}

void *symbols_bind_slow(Binding *binding, const void *caller) {
    const Route *known = find_route(binding, caller);
    if (known)
        return known->target;
    Route found;
    void *target = resolve(binding, caller, &found);
    dlerror();
    Route *route = target ? new_route() : NULL;
    if (!route)
        return target;
    /* Threads that race here add the same route twice, which is harmless. */
    *route = found;
    while (!atomic_compare_exchange_weak(&binding->routes, &route->next, route)) {
    }
    return target; /* NOLINT(clang-analyzer-unix.Malloc): the binding holds the route */
}

bool symbols_bind_to(Binding *binding, void *target) {
    const Route *bound = atomic_load(&binding->routes);
    if (bound)
        return bound->target == target;
    LoadedObject pinned;
    symbols_object_at(target, &pinned);
    Route *route = malloc(sizeof *route);
    if (!route)
        return false;
    *route = (Route){.end = UINTPTR_MAX, .target = target};
    if (atomic_compare_exchange_strong(&binding->routes, &bound, route))
        return true; /* NOLINT(clang-analyzer-unix.Malloc): the binding holds the route */
    free(route);
    return bound->target == target;
}

void *symbols_beside(const void *address, const char *name) {
    LoadedObject object;
    if (!object_find(address, ANY_POSITION, &object))
        return NULL;
    return symbols_in_loaded(object.path, name);
}

/* Nsight Compute answers a dlopen of the driver with its own library, which it takes to be the one
 * that defines dlopen. Where Shunt is preloaded first, it thus hands out Shunt's handle. */
void *symbols_in_handle(void *handle, const char *name) {
    Dl_info info;
    void *own = NULL;
    dladdr1((void *)symbols_in_handle, &info, &own, RTLD_DL_LINKMAP);
    void *function = symbols_next_dlsym()(handle == own ? RTLD_NEXT : handle, name);
    /* RTLD_NEXT goes by the return address, so the call must not become a jump. */
    __asm__ volatile("");
    return function;
}

/* A handle that is never closed is what keeps a library loaded, here and below. */
void *symbols_in_loaded(const char *soname, const char *name) {
    void *handle = open_loaded(soname);
    void *function = handle ? symbols_in_handle(handle, name) : NULL;
    dlerror();
    return function;
}

bool symbols_in_any_object(const void *address) {
    return position_of(address) > 0;
}

static int holds_as_code(struct dl_phdr_info *info, size_t size, void *address) {
    (void)size;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            (uintptr_t)address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return 1;
    return 0;
}

bool symbols_is_code(const void *address) {
    return dl_iterate_phdr(holds_as_code, (void *)address);
}

bool symbols_object_at(const void *address, LoadedObject *out) {
    LoadedObject object;
    if (!object_find(address, ANY_POSITION, &object))
        return false;
    if (!open_loaded(object.path)) {
        dlerror();
        return false;
    }
    *out = object;
    return true;
}

void *symbols_visible_from(const void *caller, const char *name) {
    void *function = libc_dlsym()(RTLD_DEFAULT, name);
    LoadedObject object;
    void *handle =
        !function && object_find(caller, ANY_POSITION, &object) ? open_loaded(object.path) : NULL;
    if (handle) {
        function = libc_dlsym()(handle, name);
        dlclose(handle);
    }
    dlerror();
    return function;
}

const char *symbols_file_name(const void *address) {
    LoadedObject object;
    if (!object_find(address, ANY_POSITION, &object))
        return "generated code";
    return object.path[0] ? basename(object.path) : program_invocation_short_name;
}

void *symbols_rival_dlsym(void) {
    void *first = libc_dlsym()(RTLD_DEFAULT, "dlsym");
    if (position_of(first) != position_of((void *)symbols_rival_dlsym))
        return first;
    void *next = symbols_next_dlsym();
    return position_of(next) == position_of(libc_dlsym()) ? NULL : next;
}
