/* fuse.rows runs the chains that are more than elementwise: those with sums, norms, softmaxes, a
 * dropout or a roll. It adds in the vendor's order, and so gives the vendor's bits. */
#include "rules/chain/fuse_rows.h"

static const Chooser *const choosers[] = {[ROWS_WHOLE] = &whole_rows_chooser,
                                          [ROWS_SHORT] = &short_rows_chooser,
                                          [ROWS_RAGGED_NORM] = &ragged_norm_chooser,
                                          [ROWS_COLUMNS] = &columns_chooser,
                                          [ROWS_NORM_GRADIENTS] = &norm_gradients_chooser};

#define KERNEL_CASE(name, ...) case KERNEL_##name:

RowsKind rows_kind_of(const Plan *plan) {
    switch (plan->chain.launch.kernel) {
        SHORT_ROWS_KERNELS(KERNEL_CASE)
        return ROWS_SHORT;
        RAGGED_NORM_KERNELS(KERNEL_CASE)
        return ROWS_RAGGED_NORM;
        CHAIN_COLUMN_KERNELS(KERNEL_CASE)
        return ROWS_COLUMNS;
        GRADIENTS_KERNELS(KERNEL_CASE)
        return ROWS_NORM_GRADIENTS;
    default:
        return ROWS_WHOLE;
    }
}

static const Chooser *chooser_for(const Op *op) {
    if (chain_has_parameter_gradients(&op->chain))
        return &norm_gradients_chooser;
    if (chain_has_columns(&op->chain))
        return &columns_chooser;
    if (chain_count(&op->chain, FUNCTION_RAGGED_MEAN, FUNCTION_RAGGED_RMS_RSTD))
        return &ragged_norm_chooser;
    return short_rows_chooser.covers(op) ? &whole_rows_chooser : &short_rows_chooser;
}

static Decline covers(const Op *op) {
    if (op->chain.tensors || !chain_needs_rows_kernel(&op->chain))
        return DECLINE_NO_RULE;
    Decline decline = chain_check(&op->chain);
    return decline ? decline : chooser_for(op)->covers(op);
}

static Decline plan_rows(const Op *op, Plan *plan) {
    return chooser_for(op)->plan(op, plan);
}

static Decline pays(const Op *op, const Plan *plan) {
    return choosers[rows_kind_of(plan)]->pays(op, plan);
}

static void describe(const Plan *plan, PlanFields *fields) {
    choosers[rows_kind_of(plan)]->describe(plan, fields);
}

const Chooser chain_rows_chooser = {
    .covers = covers, .plan = plan_rows, .pays = pays, .describe = describe};
