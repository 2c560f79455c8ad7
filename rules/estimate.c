#include "rules/estimate.h"

#include "rules/chain/cost.h"
#include "rules/chain/cut.h"
#include "rules/chain/fuse_rows.h"
#include "rules/matmul/step_cost.h"
#include "rules/tensor/arithmetic.h"

/* PyTorch's strided kernels are limited by index arithmetic and not by memory, so a map's gain is
 * counted for each element. These figures are typical of bench/permute.py on an H200. */
static const double picoseconds_saved[RULE_COUNT + 1] = {
    [RULE_PERMUTE_ROWS] = 1.5, [RULE_PERMUTE_GATHER] = 4, [RULE_PERMUTE_TRANS] = 5};

/* These rules are limited by memory, so their gain is a multiple of the time that a plain copy of
 * the op's bytes takes. */
static const double copies_saved[RULE_COUNT + 1] = {
    [RULE_REDUCE_TMA] = 1.0,     [RULE_REDUCE_DIRECT] = 1.0,     [RULE_REDUCE_NORM] = 0.5,
    [RULE_REDUCE_SOFTMAX] = 0.4, [RULE_REDUCE_BATCH_NORM] = 1.5, [RULE_REDUCE_GROUP_NORM] = 0.5,
    [RULE_INDEX_GATHER] = 3.0,   [RULE_INDEX_ADD] = 3.0,         [RULE_CONV_DEPTHWISE] = 9.0,
    [RULE_MATMUL_SMALL] = 3.0,
};

/* With channels first, PyTorch's batch norm reads single elements, so its time does not depend on
 * their size. For each element, a plan saves the time that copying this many bytes takes. */
static const double channels_first_bytes_saved = 18;

/* The host takes this long to plan a new map, sum or norm, as measured in a job on an H100. */
static const uint64_t planning_ns = 15000;
static const uint64_t chain_planning_ns = 3000;

static uint64_t map_gain_ns(const MapOp *map, RuleId rule) {
    double picoseconds = picoseconds_saved[rule];
    for (int axis = 0; axis < map->rank; axis++)
        picoseconds *= (double)map->axis[axis].size;
    return (uint64_t)(picoseconds / 1000);
}

static Gain chain_gain(const Device *device, const ChainOp *chain) {
    int64_t launches = chain_launches(chain) - 1;
    int64_t bytes = MAX(chain_unfused_bytes(chain) - chain_bytes_moved(chain), 0);
    int64_t ns = 1000 * (launches * CUT_LAUNCH_US) + 1000 * bytes / device->copy_bytes_per_us;
    return (Gain){(uint64_t)ns, chain_planning_ns, (uint64_t)launches, (uint64_t)bytes};
}

/* The matmul rules make their own estimates. */
static Gain matmul_gain(const Device *device, const MatmulPlan *plan) {
    double us = plan->vendor_us - plan->time_us - step_cost_launching_us(device, plan);
    return (Gain){(uint64_t)(1000 * MAX(us, 0)),
                  (uint64_t)(1000 * step_cost_planning_us(device, plan))};
}

static double copies_saved_by(const Op *op, RuleId rule) {
    return rule == RULE_REDUCE_BATCH_NORM && op->channels.inner > 1
               ? channels_first_bytes_saved / dtype_bytes[op->channels.type]
               : copies_saved[rule];
}

static Gain gain_over_vendor(const Op *op, const Plan *plan) {
    if (op->kind == OP_MAP)
        return (Gain){map_gain_ns(&op->map, plan->rule), planning_ns};
    if (op->kind == OP_CHAIN)
        return chain_gain(op->device, &op->chain);
    if (op->kind == OP_MATMUL && plan->rule != RULE_MATMUL_SMALL)
        return matmul_gain(op->device, &plan->matmul);
    if (copies_saved[plan->rule] == 0)
        return (Gain){0};
    double copy_ns = 1000.0 * (double)op_bytes_moved(op) / (double)op->device->copy_bytes_per_us;
    return (Gain){(uint64_t)(copies_saved_by(op, plan->rule) * copy_ns), planning_ns};
}

static const double h200_copy_bytes_per_us = 4.3e6;

/* In the jobs of bench/ on an H200, a rule's plans take this long to start, and then reach this
 * share of a copy's speed. Instructions and latency set that speed, so it holds on any card whose
 * own copy is at least as fast. */
static const struct {
    double start_ns, copy_share;
} speeds[RULE_COUNT] = {
    [RULE_REDUCE_TMA] = {5000, 0.9},         [RULE_REDUCE_DIRECT] = {5000, 0.9},
    [RULE_REDUCE_NORM] = {5000, 0.9},        [RULE_REDUCE_SOFTMAX] = {5000, 0.9},
    [RULE_REDUCE_BATCH_NORM] = {5000, 0.88}, [RULE_REDUCE_GROUP_NORM] = {5000, 0.92},
    [RULE_INDEX_GATHER] = {2000, 1},         [RULE_INDEX_ADD] = {8000, 0.57},
    [RULE_CONV_DEPTHWISE] = {17000, 0.8},    [RULE_MATMUL_SMALL] = {2000, 0.7},
    [RULE_PERMUTE_ROWS] = {2000, 0.98},      [RULE_PERMUTE_GATHER] = {2000, 0.8},
    [RULE_PERMUTE_TRANS] = {3000, 0.95},     [RULE_FUSE_MAP] = {4400, 0.87},
    [RULE_FUSE_ROWS] = {6700, 0.75},         [RULE_FUSE_FOREACH] = {10000, 0.85}};

/* The interpreter's model is of cold caches. In those jobs, a chain takes this multiple of it. */
static const double chain_factors[RULE_COUNT] = {[RULE_FUSE_MAP] = 0.92, [RULE_FUSE_ROWS] = 1.06};

/* Only the interpreter has a model of its time. Other plans get their share of a copy's speed. */
static bool is_interpreted_chain(const Plan *plan) {
    if (plan->rule == RULE_FUSE_ROWS)
        return rows_kind_of(plan) == ROWS_WHOLE || rows_kind_of(plan) == ROWS_COLUMNS;
    return plan->rule == RULE_FUSE_MAP && !plan->chain.lookup.blocks;
}

/* A new tiling changes the vendor's own kernel by a few percent, which its model knows better than
 * the time of either. */
Gain estimate_gain(const Op *op, const Plan *plan) {
    Gain gain = gain_over_vendor(op, plan);
    if (plan->rule == RULE_NONE)
        return gain;
    const MatmulPlan *matmul = &plan->matmul;
    double start_ns = speeds[plan->rule].start_ns;
    double bytes_per_us = MIN(speeds[plan->rule].copy_share * h200_copy_bytes_per_us,
                              (double)op->device->copy_bytes_per_us);
    if (is_interpreted_chain(plan))
        gain.own_ns =
            (uint64_t)(start_ns + 1000 * chain_factors[plan->rule] *
                                      chain_likely_us(&op->chain, op->device, &plan->chain));
    else if (bytes_per_us > 0)
        gain.own_ns = (uint64_t)(start_ns + 1000.0 * (double)op_bytes_moved(op) / bytes_per_us);
    else if (op->kind == OP_MATMUL && matmul->products)
        gain.own_ns = (uint64_t)(1000 * matmul->time_us);
    else
        gain.own_share = op->kind == OP_MATMUL && matmul->vendor_us > 0
                             ? (float)(matmul->time_us / matmul->vendor_us)
                             : 1;
    return gain;
}

uint64_t estimate_total_ns(const Gain *gain, uint64_t calls) {
    return MAX(calls * gain->call_ns, gain->planning_ns) - gain->planning_ns;
}
