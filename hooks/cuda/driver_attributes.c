/* Libraries set a kernel's attributes before each launch, nearly always to the values that they
 * have already. Such a call changes nothing, so it is no barrier. Any other keeps its place in the
 * order, and the kernel's launches must then be proved again. */
#include "dispatch/policy.h"
#include "dispatch/queue/barrier.h"
#include "dispatch/queue/proofs.h"
#include "dispatch/queue/queue.h"
#include "hooks/cuda/driver_hooks.h"
#include "hooks/launch/signature.h"
#include "shim/hash.h"

#include <stdlib.h>

enum {
    MAX_SETTINGS = 16384,
    OF_FUNCTION = -1,
    OF_NAME = -2
};

typedef struct {
    void *handle;
    const CudaContext *context;
    int attribute;
    int device; /* This is OF_FUNCTION for a function, which belongs to one context. */
} Key;

/* One kernel can have several handles. So each handle's setting points to another, which is kept
 * under a hash of the kernel's name and has the value that was written last through any of them. */
typedef struct Setting {
    UT_hash_handle hh;
    Key key;
    struct Setting *by_name;
    int value;
    uint32_t changes; /* A handle's setting is current while it has the same count as its name's. */
    uint32_t epoch;   /* In a later epoch, the handle may be another kernel's. */
} Setting;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Setting *settings;

static bool is_current(const Setting *setting, int value) {
    return setting && setting->epoch == proofs_epoch && setting->by_name->value == value &&
           setting->by_name->changes == setting->changes;
}

static bool is_repeated(const Key *key, int value) {
    Setting *setting;
    pthread_mutex_lock(&lock);
    HASH_FIND(hh, settings, key, sizeof *key, setting);
    bool repeated = is_current(setting, value);
    pthread_mutex_unlock(&lock);
    return repeated;
}

/* A new setting is from no epoch. */
static Setting *find_or_add(const Key *key) {
    Setting *setting;
    HASH_FIND(hh, settings, key, sizeof *key, setting);
    if (setting || HASH_COUNT(settings) >= MAX_SETTINGS || !(setting = calloc(1, sizeof *setting)))
        return setting;
    setting->key = *key;
    HASH_ADD(hh, settings, key, sizeof *key, setting);
    if (HASH_ADDED(setting))
        return setting;
    free(setting);
    return NULL;
}

static void note_write(const Key *key, int value) {
    KernelSignature signature;
    if (!signature_read_handle(key->handle, key->device == OF_FUNCTION, &signature)) {
        proofs_forget_all();
        return;
    }
    const char *name = signature.name;
    proofs_forget(proofs_subject_of_kernel(name));
    Key name_key = {(void *)(uintptr_t)hash_bytes(name, strlen(name)), NULL, key->attribute,
                    OF_NAME};
    pthread_mutex_lock(&lock);
    Setting *by_name = find_or_add(&name_key);
    Setting *setting = by_name ? find_or_add(key) : NULL;
    if (by_name) {
        by_name->changes += by_name->value != value;
        by_name->value = value;
    }
    if (setting) {
        setting->by_name = by_name;
        setting->changes = by_name->changes;
        setting->epoch = proofs_epoch;
    }
    pthread_mutex_unlock(&lock);
}

/* A repeated call is not even forwarded, since it would wait for the lock that the driver holds
 * during the launcher's launch. */
static CUresult set_attribute(DriverCall *call, Key key, int value) {
    if (!queue_exists())
        return driver_allocate(call);
    key.context = cuda_context_current();
    if (is_repeated(&key, value))
        return policy_acts(policy_in_force()) ? CUDA_SUCCESS : driver_allocate(call);
    queue_barrier(REACH_CONTEXT, NULL);
    CUresult result = driver_allocate(call);
    if (!result)
        note_write(&key, value);
    return result;
}

/* The parameters are (function, attribute, value). */
CUresult driver_set_function_attribute(DriverCall *call) {
    Key key = {DRIVER_ARGUMENT(call, 0, void *), NULL, DRIVER_ARGUMENT(call, 1, int), OF_FUNCTION};
    return set_attribute(call, key, DRIVER_ARGUMENT(call, 2, int));
}

/* The parameters are (attribute, value, kernel, device). */
CUresult driver_set_kernel_attribute(DriverCall *call) {
    Key key = {DRIVER_ARGUMENT(call, 2, void *), NULL, DRIVER_ARGUMENT(call, 0, int),
               DRIVER_ARGUMENT(call, 3, int)};
    return set_attribute(call, key, DRIVER_ARGUMENT(call, 1, int));
}
