/* A caller that looks up a function of the driver gets a thunk, whether it asks dlsym or
 * cuGetProcAddress, as every CUDA runtime does. */
#include "dispatch/queue/refusal.h"
#include "hooks/cuda/coverage.h"
#include "hooks/cuda/driver_roles.h"
#include "hooks/cuda/driver_thunks.h"
#include "hooks/lookup.h"
#include "shim/symbols.h"

#include <dlfcn.h>

/* A thunk stays valid for good, so its function's library is kept loaded. */
static void *wrap(const char *name, void *function) {
    LoadedObject pinned;
    void *wrapper = driver_wrap(function, driver_role_of(name), driver_name_is_per_thread(name));
    if (wrapper != function)
        symbols_object_at(function, &pinned);
    return wrapper;
}

/* The driver chooses among a function's versions by the caller's CUDA version and flags. The
 * address that it returns tells which version that is. */
CUresult driver_get_address(DriverCall *call) {
    void **function = DRIVER_ARGUMENT(call, 1, void **);
    CUresult result = driver_forward(call);
    Dl_info symbol;
    if (!result && *function) {
        bool is_named = dladdr(*function, &symbol) && symbol.dli_saddr == *function;
        *function = wrap(is_named ? symbol.dli_sname : "", *function);
    }
    return result;
}

void *driver_lookup_wrap(const char *name, void *function) {
    bool is_drivers = coverage_is_driver_name(name) &&
                      (driver_name_is_known(name) || coverage_is_in_driver(function));
    return is_drivers ? wrap(name, function) : function;
}

/* A library that stands in front of the driver asks for the next definition, and only the loader
 * can tell which that is. */
void *driver_lookup_in_scope(void *scope, const char *name, const void *caller) {
    if (!coverage_is_driver_name(name))
        return NULL;
    void *function = symbols_visible_from(caller, name);
    if (function && coverage_is_in_driver(function))
        return wrap(name, function);
    if ((!function || scope == RTLD_NEXT) && coverage_driver_exports(name))
        queue_refuse("%s looks %s up in a way that Shunt cannot follow", symbols_file_name(caller),
                     name);
    return NULL;
}
