/* Holds what Shunt knows of each executable graph, under the job's handle. The driver forbids two
 * threads to use one graph at once, so an entry can be read, changed and put back. */
#pragma once

#include "dispatch/cuda/scratch/graphs.h"
#include "hooks/cuda/driver_hooks.h"

typedef struct {
    /* This is the job's own graph, or the one that replaced it in an update. */
    CUgraphExec current;
    SlabSet slabs;
    CUstream last_stream; /* This is NULL before the first launch. */
    bool is_private;      /* It was made from a private capture (dispatch/cuda/captures.h). */
    bool just_replaced;
} Executable;

/* A handle that is not in the table stands for itself. */
Executable graph_table_get(CUgraphExec handle);

/* If there is no memory for a new entry, its slabs of scratch count as used by all graphs. */
void graph_table_put(CUgraphExec handle, const Executable *executable);
void graph_table_remove(CUgraphExec handle);

/* These slabs of scratch count as used by every graph's launch. */
SlabSet graph_table_slabs_of_all(void);

/* Puts the entry back, as a user of these slabs of scratch. */
void graph_table_store(CUgraphExec handle, Executable executable, SlabSet slabs);

/* Points the call at the graph that now stands for the job's handle. Returns that handle. */
CUgraphExec graph_table_redirect(DriverCall *call, Executable *executable);
