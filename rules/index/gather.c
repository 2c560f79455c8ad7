/* index.gather reads rows of a table, and adds up bags of them. It gives the vendor's bits. */
#include "rules/index/geometry.h"
#include "rules/tensor/arithmetic.h"

static Decline covers(const Op *op) {
    const IndexOp *index = &op->index;
    if (index->function != INDEX_GATHER && !index_is_bag(index))
        return DECLINE_NO_RULE;
    return index_check(index);
}

static bool is_plain(const IndexGeometry *geometry, uint32_t unit) {
    uint64_t row_bytes = (uint64_t)geometry->size[0].divisor * unit;
    return geometry->axes == 2 && geometry->list[0] == unit && geometry->table[0] == unit &&
           !geometry->index[0] && geometry->list[1] == row_bytes && !geometry->table[1] &&
           geometry->index_bytes == sizeof(int64_t) && geometry->index[1] == sizeof(int64_t);
}

static Decline plan_gather(const Op *op, Plan *any) {
    static const KernelId gathers[] = {
        [2] = KERNEL_gather2, [4] = KERNEL_gather4, [8] = KERNEL_gather8, [16] = KERNEL_gather16};
    static const KernelId bags[][DTYPE_COUNT] = {
        [2] = {[DTYPE_F16] = KERNEL_bags2_f16, [DTYPE_BF16] = KERNEL_bags2_bf16},
        [4] = KERNELS_BY_TYPE(bags4),
        [16] = KERNELS_BY_TYPE(bags16)};
    const IndexOp *index = &op->index;
    IndexPlan *plan = &any->index;
    int unit = index_unit_bytes(index);
    if (index_is_bag(index)) {
        unit = unit == 8 ? 4 : unit;
        index_plan_units(op, unit, 1, bags[unit][index->type], plan);
        plan->launch.shared_bytes += (INDEX_THREADS + 1) * sizeof(uint32_t);
    } else {
        index_plan_units(op, unit, INDEX_GATHER_DEPTH(unit), gathers[unit], plan);
        plan->geometry.is_plain = is_plain(&plan->geometry, (uint32_t)unit);
    }
    return DECLINE_NONE;
}

/* The vendor has a thread for each element of a bag. So few bags fill the GPU better there, and a
 * long row gains only from vectors. */
static bool bags_gain(const Op *op, const Plan *plan) {
    const IndexOp *index = &op->index;
    bool has_vectors = index_unit_bytes(index) >= (index->type == DTYPE_F32 ? 16 : 4);
    return plan->index.launch.blocks >= (uint32_t)op->device->sm_count &&
           (has_vectors || index->axis[index->rank - 1].size < op->device->index.long_bag_row);
}

/* The vendor moves one element at a time, unless it gives each row a block. Those start too slowly
 * for short rows. */
static Decline pays(const Op *op, const Plan *plan) {
    const IndexOp *index = &op->index;
    const IndexLimits *limits = &op->device->index;
    int bytes = dtype_bytes[index->type];
    if (index_is_bag(index))
        return bags_gain(op, plan) ? DECLINE_NONE : DECLINE_VENDOR_IS_FAST;
    bool gains =
        index->by_blocks
            ? index->axis[index->rank - 1].size * bytes < limits->block_row_bytes
            : index_unit_bytes(index) > bytes ||
                  (plan->index.geometry.is_plain && plan->index.geometry.size[0].divisor > 1);
    return gains ? DECLINE_NONE : DECLINE_VENDOR_IS_FAST;
}

const Chooser index_gather_chooser = {.covers = covers,
                                      .worth_planning = chooser_large_reduction,
                                      .plan = plan_gather,
                                      .pays = pays,
                                      .describe = index_describe};
