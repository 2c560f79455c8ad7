/* index.gather reads rows of a table, and adds up bags of them. It gives the vendor's bits. */
#include "rules/index/geometry.h"
#include "rules/tensor/arithmetic.h"

static Decline covers(const Op *op) {
    const IndexOp *index = &op->index;
    if (index->function != INDEX_GATHER && !index_is_bag(index))
        return DECLINE_NO_RULE;
    Decline decline = index_check(index);
    return !decline && index_is_bag(index) && index_unit_bytes(index) < 4 ? DECLINE_MISALIGNED
                                                                          : decline;
}

static Decline plan_gather(const Op *op, Plan *any) {
    static const KernelId gathers[] = {
        [2] = KERNEL_gather2, [4] = KERNEL_gather4, [8] = KERNEL_gather8, [16] = KERNEL_gather16};
    static const KernelId vector_bags[] = KERNELS_BY_TYPE(bags16),
                          word_bags[] = KERNELS_BY_TYPE(bags4);
    const IndexOp *index = &op->index;
    IndexPlan *plan = &any->index;
    int unit = index_unit_bytes(index);
    if (!index_is_bag(index)) {
        index_plan_units(op, unit, gathers[unit], plan);
        return DECLINE_NONE;
    }
    index_plan_units(op, unit == 16 ? unit : 4, (unit == 16 ? vector_bags : word_bags)[index->type],
                     plan);
    plan->launch.blocks = (uint32_t)ceil_div(plan->geometry.items, INDEX_THREADS);
    return DECLINE_NONE;
}

/* The vendor moves one element at a time, unless it gives each row a block. Those start too slowly
 * for short rows. A bag has a thread for each element there, so few bags fill the GPU better. */
static Decline pays(const Op *op, const Plan *plan) {
    const IndexOp *index = &op->index;
    const IndexLimits *limits = &op->device->index;
    int bytes = dtype_bytes[index->type];
    if (index_is_bag(index))
        return plan->index.launch.blocks < (uint32_t)op->device->sm_count ? DECLINE_VENDOR_IS_FAST
                                                                          : DECLINE_NONE;
    bool gains = index->by_blocks
                     ? index->axis[index->rank - 1].size * bytes < limits->block_row_bytes
                     : index_unit_bytes(index) > bytes;
    return gains ? DECLINE_NONE : DECLINE_VENDOR_IS_FAST;
}

const Chooser index_gather_chooser = {.covers = covers,
                                      .worth_planning = chooser_large_reduction,
                                      .plan = plan_gather,
                                      .pays = pays,
                                      .describe = index_describe};
