#include "rules/estimate.h"

/* PyTorch's strided kernels are bound by index arithmetic and not by bytes, so the gain goes by
 * elements. Typical of bench/permute.py on an H200. */
static const double picoseconds_saved[RULE_COUNT + 1] = {
    [RULE_PERMUTE_ROWS] = 1.5, [RULE_PERMUTE_GATHER] = 4, [RULE_PERMUTE_TRANS] = 5};

/* The vendor's time less the substitute's, in units of a device copy of the op's bytes. */
static const double copies_saved[RULE_COUNT + 1] = {
    [RULE_REDUCE_TMA] = 1.0,
    [RULE_REDUCE_DIRECT] = 1.0,
    [RULE_REDUCE_NORM] = 0.5,
    [RULE_REDUCE_SOFTMAX] = 0.4,
};

static uint64_t map_gain_ns(const MapOp *map, RuleId rule) {
    double picoseconds = picoseconds_saved[rule];
    for (int axis = 0; axis < map->rank; axis++)
        picoseconds *= (double)map->axis[axis].size;
    return (uint64_t)(picoseconds / 1000);
}

/* The matmul rules make their own estimates. */
static uint64_t matmul_gain_ns(const Op *op, RuleId rule) {
    Plan plan = {.rule = rule, .matmul = {0}};
    if (rule == RULE_NONE || rules[rule].choose(op, &plan) ||
        plan.matmul.vendor_us < plan.matmul.time_us)
        return 0;
    return (uint64_t)(1000 * (plan.matmul.vendor_us - plan.matmul.time_us));
}

uint64_t estimate_gain_ns(const Op *op, RuleId rule) {
    if (op->kind == OP_MAP)
        return map_gain_ns(&op->map, rule);
    if (op->kind == OP_MATMUL)
        return matmul_gain_ns(op, rule);
    if (copies_saved[rule] == 0)
        return 0;
    double copy_ns = 1000.0 * (double)op_bytes_moved(op) / (double)op->device->copy_bytes_per_us;
    return (uint64_t)(copies_saved[rule] * copy_ns);
}
