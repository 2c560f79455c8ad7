#include "hooks/cuda/kernel_table.h"

#include "dispatch/cuda/context.h"
#include "dispatch/ledger.h"
#include "rules/tensor/arithmetic.h"
#include "shim/hash.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_KERNELS = 16384
};

/* A kernel of PyTorch's that comes through the driver is only counted, so the way is in the key. */
typedef struct {
    const void *handle;
    uintptr_t is_from_runtime;
} Key;

typedef struct {
    UT_hash_handle hh;
    Key key;
    _Atomic uint32_t epoch; /* In this epoch, the handle stands for this kernel. */
    KnownKernel kernel;
    char name[];
} Node;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Node *table;
static atomic_int nodes_made;
static KnownKernel past_the_limit = {DECLINE_NO_RULE, .name = "other"};
static KnownKernel without_context = {DECLINE_NO_CONTEXT, .name = "other"};

static Node *find(const Key *key) {
    Node *node;
    pthread_mutex_lock(&lock);
    HASH_FIND(hh, table, key, sizeof *key, node);
    pthread_mutex_unlock(&lock);
    return node;
}

static KnownKernel *replace(Node *node) {
    Node *earlier;
    pthread_mutex_lock(&lock);
    HASH_REPLACE(hh, table, key, sizeof node->key, node, earlier);
    bool is_added = HASH_ADDED(node);
    pthread_mutex_unlock(&lock);
    if (is_added)
        return &node->kernel;
    free(node);
    return NULL;
}

static Node *identify(const Launch *launch, KernelSignature *signature, const char *name) {
    size_t length = MIN(strlen(name), LEDGER_NAME_BYTES - 1U);
    Node *node = calloc(1, sizeof *node + length + 1);
    if (!node)
        return NULL;
    KnownKernel *kernel = &node->kernel;
    snprintf(node->name, length + 1, "%s", name);
    kernel->name = node->name;
    kernel->has_subject = signature != NULL;
    kernel->subject = proofs_subject_of_kernel(name);
    Decline decline = DECLINE_NO_RULE;
    if (signature) {
        signature->promised_count = &kernel->promised_parameters;
        decline = aten_recognise(signature, launch, &kernel->aten);
    }
    kernel->decline = decline;
    if (decline || (kernel->probation = probation_of(launch->handle, kernel->aten.family->name)))
        return node;
    free(node);
    return NULL;
}

/* A handle can be used again after its module is unloaded. That can change only a count and a
 * proof's subject: PyTorch's own library alone is decoded, and it is kept loaded. */
KnownKernel *kernel_table_find(const Launch *launch) {
    Key key = {launch->handle, launch->runtime != NULL};
    uint32_t epoch = proofs_epoch;
    Node *node = find(&key);
    if (node && (node->epoch == epoch || node->kernel.probation))
        return &node->kernel;
    /* Without a context the driver does not describe a kernel's parameters. */
    if (!cuda_context_current())
        return &without_context;
    KernelSignature signature;
    bool is_named = signature_read(launch, &signature);
    const char *name = is_named ? signature.name : "unnamed";
    if (node && !strncmp(node->name, name, LEDGER_NAME_BYTES - 1) &&
        node->kernel.subject == proofs_subject_of_kernel(name)) {
        node->epoch = epoch;
        return &node->kernel;
    }
    if (nodes_made >= MAX_KERNELS)
        return &past_the_limit;
    if (!(node = identify(launch, is_named ? &signature : NULL, name)))
        return NULL;
    nodes_made++;
    node->key = key;
    node->epoch = epoch;
    return replace(node);
}

void kernel_count_forwarded(const KnownKernel *kernel, Decline reason) {
    ledger_count_named(kernel->name, reason);
}
