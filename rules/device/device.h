/* What the rules know about an accelerator. The numbers that `make fit` finds are in a file for
 * each card, and the others stand in device.c with their measurements. */
#pragma once

#include "rules/device/agmm_limits.h"
#include "rules/device/chain_limits.h"
#include "rules/device/conv_limits.h"
#include "rules/device/index_limits.h"
#include "rules/device/map_limits.h"
#include "rules/device/matmul_limits.h"
#include "rules/device/product_limits.h"
#include "rules/device/reduce_limits.h"
#include "rules/rule_list.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    VENDOR_CUDA,
    VENDOR_TENSTORRENT,
    VENDOR_ASCEND
} Vendor;

typedef struct {
    const char *name;
    Vendor vendor;
    RuleSet measured; /* These rules were measured to win here, and so fire by default. */
    RuleSet foreign;  /* These mean nothing to this vendor's runtime. */
    RuleSet
        advised; /* The runtime has no way to take these rules' plans, which are only reported. */
    int compute_capability; /* It is 90 for 9.0. */
    int sm_count;
    int64_t copy_bytes_per_us; /* A large copy on the device reads and writes this much in all. */
    int64_t min_bytes;         /* A memory-bound call that moves less is left alone. */
    bool launch_early;         /* A kernel may start before the last has ended: see KernelLaunch. */
    MapLimits map;
    ChainLimits chain;
    IndexLimits index;
    ProductLimits product;
    ConvLimits conv;
    BufferedLimits buffered;
    AgmmLimits agmm;
    ReduceLimits reduce;
    MatmulLimits matmul;
    FoldLimits fold;
} Device;

extern const Device devices[];
extern const int device_count;

/* Finds a device by its name, in any letter case. Gives NULL if there is none. */
const Device *device_find(const char *name);

/* Gives the description that is nearest to a GPU that the driver reports. */
const Device *device_for_cuda(int compute_capability, const char *model);
