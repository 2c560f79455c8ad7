/* The tensors that Shunt made for an executor. It points into them until its second phase has
 * returned, which torch_npu runs later and on another thread. */
#pragma once

#include "dispatch/cann/api.h"
#include "shim/hash.h"

enum {
    CANN_MAX_TENSORS = 3
};

typedef struct {
    const AclExecutor *executor;
    AclTensor *tensor[CANN_MAX_TENSORS];
    UT_hash_handle hh;
} CannViews;

/* All zero. NULL without memory, or if too many executors are waiting. */
CannViews *cann_views_new(void);

/* Files them under their executor. */
void cann_views_keep(CannViews *views);

bool cann_views_exist(const AclExecutor *executor);

/* NULL if it has none. Take them before the executor ends: then its address may be used again. */
CannViews *cann_views_take(const AclExecutor *executor);

/* Destroys the tensors too. Takes NULL. */
void cann_views_free(CannViews *views);
