/* Programs that take a vendor's functions with dlsym on a library handle never use Shunt's exports.
 * The dlsym hook lets each ABI hand them a wrapper instead. */
#pragma once

/* Takes a name that the job looked up and the function that it found, which is never NULL. Returns
 * that function, or a wrapper that forwards to exactly that function (see symbols_bind_to). */
typedef void *LookupWrap(const char *name, void *function);

LookupWrap driver_lookup_wrap;
LookupWrap cupti_lookup_wrap;
LookupWrap cann_lookup_wrap;
LookupWrap cublas_lookup_wrap;

/* Answers a lookup with RTLD_DEFAULT or RTLD_NEXT, if it would find a function of the CUDA driver.
 * Otherwise it returns NULL. */
void *driver_lookup_in_scope(void *scope, const char *name, const void *caller);

/* The dlopen hook calls this before a library is loaded. */
void driver_note_load(const char *path, int flags);
