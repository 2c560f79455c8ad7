#include "hooks/cublas/workspace.h"

#include "hooks/cublas/slots.h"

typedef struct {
    void *_Atomic address;
    _Atomic size_t bytes;
    atomic_bool given;
} Workspace;

/* A destroyed handle keeps its slot, for the next one at its address. */
enum {
    MAX_HANDLES = 1024
};

static Slot handles[MAX_HANDLES];
static Workspace workspaces[MAX_HANDLES];
static atomic_bool distrusted;

/* A thread asks about the same handle three times for each matmul. */
static Workspace *find(cublasHandle_t handle, bool add) {
    static _Thread_local cublasHandle_t last_handle;
    static _Thread_local Workspace *last;
    if (last && last_handle == handle)
        return last;
    int slot = slots_find(handles, MAX_HANDLES, (uintptr_t)handle, add);
    last_handle = handle;
    return last = slot < 0 ? NULL : &workspaces[slot];
}

cublasStatus_t workspace_set(cublasHandle_t handle, void *address, size_t bytes,
                             cublasStatus_t status) {
    Workspace *workspace = find(handle, true);
    if (workspace) {
        atomic_store_explicit(&workspace->address, address, memory_order_relaxed);
        atomic_store_explicit(&workspace->bytes, address ? bytes : 0, memory_order_relaxed);
        atomic_store_explicit(&workspace->given, !status, memory_order_release);
    }
    return status;
}

void workspace_forget(cublasHandle_t handle) {
    Workspace *workspace = find(handle, false);
    if (workspace)
        atomic_store_explicit(&workspace->given, false, memory_order_release);
}

void workspace_distrust(void) {
    distrusted = true;
}

bool workspace_get(cublasHandle_t handle, void **address, size_t *bytes) {
    const Workspace *workspace = find(handle, false);
    if (!workspace || !workspace->given || distrusted)
        return false;
    *address = workspace->address;
    *bytes = workspace->bytes;
    return true;
}
