/* Shunt may have to replace an executable graph whose update fails (driver_graph_update.c). These
 * are the copies of graphs that it keeps for that. The job goes on naming the nodes of its own
 * graph. */
#pragma once

#include "dispatch/cuda/driver.h"

typedef struct {
    CUgraph graph; /* This is NULL if there is no copy. */
    struct NodePair *pairs;
    bool is_reshaped; /* It has other nodes than the job's graph, and not only other children. */
} GraphCopy;

/* Takes the place of the earlier copy, even if this graph cannot be copied. */
void graph_copy_set(GraphCopy *copy, CUgraph graph, bool is_reshaped);
void graph_copy_clear(GraphCopy *copy);

/* Returns the copy's node that stands for this node of the job's graph, or NULL if in doubt. */
CUgraphNode graph_copy_node(GraphCopy *copy, CUgraph jobs_graph, CUgraphNode node);

bool graph_has_children(CUgraph graph);
