/* What the rule for chains knows about a device. */
#pragma once

typedef struct {
    /* A chain with this many elements for each SM fills the GPU even if threads have many quads. */
    int large_sm_elements;
    /* A block that would need more shared memory has fewer warps, so that blocks fill an SM well.
     */
    int block_shared_bytes;
    double
        launch_us; /* The GPU spends this long on each of the vendor's launches, however small. */
    /* These are the times for each element of a thread, whether it exists or not: to load or store
     * it in a vector, to do so alone, and for one turn. Each is in picoseconds of the whole GPU. */
    double vector_ps, element_ps, turn_ps;
} ChainLimits;
