/* What the rules know about an accelerator. Each threshold stands in device.c with its measurement.
 */
#pragma once

#include "rules/rule_list.h"

#include <stdbool.h>

typedef enum {
    VENDOR_CUDA
} Vendor;

typedef struct {
    int gate_bytes;      /* an inner extent under this is gathered, not transposed */
    int tile_bytes;      /* of the staged input that one block takes */
    int trans_run_bytes; /* the chunk that the staged input's inner extent is cut into */
    int trans_max_chunk; /* and its most elements */
    int min_tile_bytes;  /* smaller tiles leave too few bytes in flight */
    int min_row_bytes;   /* shorter misaligned rows are mostly edges */
    int tma_run_bytes;   /* aligned runs of this length or more are staged by TMA; 0 for never */
    bool y_first;        /* neighbouring blocks read neighbouring memory, instead of writing it */
} PermuteLimits;

typedef struct {
    const char *name;
    Vendor vendor;
    RuleSet measured;       /* the rules that were measured to win on this architecture */
    int compute_capability; /* 90 for 9.0 */
    int sm_count;
    int64_t l2_bytes;
    int64_t copy_bytes_per_us; /* read plus written, in a large device-to-device copy */
    int64_t min_bytes;         /* a memory-bound call that moves less is left alone */
    PermuteLimits permute;
} Device;

extern const Device devices[];
extern const int device_count;

/* By name, in any letter case; NULL if there is none. */
const Device *device_find(const char *name);

/* The description to start from for a GPU that the driver reports. */
const Device *device_for_cuda(int compute_capability, const char *model);
