/* What to run instead of a call: plain data, with no addresses. */
#pragma once

#include "kernels/catalog.h"
#include "rules/agmm.h"
#include "rules/rule_list.h"

/* In elements. Both are 0 if the blocks can only be fixed at run time. */
typedef struct {
    bool chosen; /* the plan is these blocks, and no kernel of Shunt's */
    int64_t x_block, r_block;
} BufferedBlocks;

typedef struct {
    KernelLaunch launch;
    PermuteMath math;
    BufferedBlocks buffered;
    union {
        RowsGeometry rows;
        TileGeometry tile;
    };
} PermutePlan;

typedef struct {
    RuleId rule;
    union {
        AgmmPlan agmm;
        PermutePlan permute;
    };
} Plan;

extern const char *const kernel_names[KERNEL_COUNT];
