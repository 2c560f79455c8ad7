#include "rules/estimate.h"

/* The vendor's time less the substitute's, in units of a device copy of the op's bytes. */
static const double copies_saved[RULE_COUNT + 1] = {
    [RULE_PERMUTE_ROWS] = 1.0,   [RULE_PERMUTE_GATHER] = 2.0, [RULE_PERMUTE_TRANS] = 2.0,
    [RULE_REDUCE_TMA] = 1.0,     [RULE_REDUCE_DIRECT] = 1.0,  [RULE_REDUCE_NORM] = 0.5,
    [RULE_REDUCE_SOFTMAX] = 0.4,
};

uint64_t estimate_gain_ns(const Op *op, RuleId rule) {
    if (copies_saved[rule] == 0)
        return 0;
    double copy_ns = 1000.0 * (double)op_bytes_moved(op) / (double)op->device->copy_bytes_per_us;
    return (uint64_t)(copies_saved[rule] * copy_ns);
}
