/* What to run instead of a call: plain data, with no addresses. */
#pragma once

#include "kernels/catalog.h"
#include "rules/rule_list.h"

typedef struct {
    KernelLaunch launch;
    PermuteMath math;
    union {
        RowsGeometry rows;
        TileGeometry tile;
    };
} PermutePlan;

typedef struct {
    RuleId rule;
    union {
        PermutePlan permute;
    };
} Plan;

extern const char *const kernel_names[KERNEL_COUNT];
