/* Plans a norm whose rows are not aligned groups of four. The chain is the vendor's launch for the
 * statistics, and perhaps the one that normalises. kernels/chain/ragged_norm.cu has a picture. */
#include "rules/chain/fuse_rows.h"

#include <string.h>

enum {
    NONE = CHAIN_MAX_OPERANDS,
    SHARED_BYTES = 256
};

static bool is_centred(const ChainOp *chain) {
    return chain->instruction->function == FUNCTION_RAGGED_MEAN;
}

static RaggedNormPlan find_operands(const ChainOp *chain) {
    bool centred = is_centred(chain);
    bool normalises = chain->instructions > 1 + centred;
    return (RaggedNormPlan){.input = 0,
                            .weight = normalises ? 1 : NONE,
                            .bias = normalises && centred ? 2 : NONE,
                            .mean = centred ? chain_output_of(chain, CHAIN_FIRST_RESULT) : NONE,
                            .rstd = chain_output_of(chain, CHAIN_FIRST_RESULT + centred),
                            .result = chain_output_of(chain, CHAIN_FIRST_RESULT + 1 + centred)};
}

static bool has_known_steps(const ChainOp *chain) {
    enum {
        FIRST = CHAIN_FIRST_RESULT,
        SECOND
    };
    uint8_t type = chain->operand[0].type;
    const ChainInstruction layer[] = {
        {FUNCTION_RAGGED_MEAN, DTYPE_F32, DTYPE_F32},
        {FUNCTION_RAGGED_RSTD, DTYPE_F32, DTYPE_F32},
        {FUNCTION_NORMALISE, DTYPE_F32, type, {0, FIRST, SECOND, 1, 2}}};
    const ChainInstruction rms[] = {{FUNCTION_RAGGED_RMS_RSTD, DTYPE_F32, DTYPE_F32},
                                    {FUNCTION_RESCALE, DTYPE_F32, type, {0, FIRST, 1}}};
    int statistics = 1 + is_centred(chain);
    return chain->instructions >= statistics && chain->instructions <= statistics + 1 &&
           !memcmp(chain->instruction, is_centred(chain) ? layer : rms,
                   chain->instructions * sizeof *layer);
}

static Decline covers(const Op *op) {
    const ChainOp *chain = &op->chain;
    if (chain->rank != 2 || !has_known_steps(chain))
        return DECLINE_OPERANDS;
    for (int input = 0; input < chain->inputs; input++)
        if (chain->operand[input].type != chain->operand[0].type ||
            !dtype_is_arithmetic(chain->operand[input].type))
            return DECLINE_TYPES;
    RaggedNormPlan at = find_operands(chain);
    int64_t columns = chain->axis[1].size;
    bool is_dense =
        chain_has_strides(chain, at.input, columns, 1) &&
        chain_has_strides(chain, at.result, columns, 1) &&
        chain_has_strides(chain, at.weight, 0, 1) && chain_has_strides(chain, at.bias, 0, 1) &&
        chain_has_strides(chain, at.mean, 1, 0) && chain_has_strides(chain, at.rstd, 1, 0);
    int found = (at.mean != NONE) + (at.rstd != NONE) + (at.result != NONE);
    return is_dense && found == chain->outputs ? DECLINE_NONE : DECLINE_OPERANDS;
}

static Decline plan_norm(const Op *op, Plan *any) {
    static const KernelId kernels[] = KERNELS_BY_TYPE(ragged_norm);
    const ChainOp *chain = &op->chain;
    RaggedNormPlan *plan = &any->ragged_norm;
    *plan = find_operands(chain);
    plan->geometry = (RaggedGeometry){(uint32_t)chain->axis[1].size, is_centred(chain)};
    plan->launch = (KernelLaunch){kernels[chain->operand[0].type], (uint32_t)chain->axis[0].size,
                                  RAGGED_THREADS, SHARED_BYTES, op->device->launch_early};
    return DECLINE_NONE;
}

/* The vendor gives a row four times as many threads, which only helps if the rows are few. */
static Decline pays(const Op *op, const Plan *plan) {
    if (plan->ragged_norm.launch.blocks < 4 * (uint32_t)op->device->sm_count)
        return DECLINE_VENDOR_IS_FAST;
    return op_is_small(op, 1) ? DECLINE_TOO_SMALL : DECLINE_NONE;
}

static void describe(const Plan *any, PlanFields *fields) {
    plan_add_word(fields, "kernel", kernel_names[any->ragged_norm.launch.kernel]);
    plan_add_number(fields, "blocks", any->ragged_norm.launch.blocks);
}

const Chooser ragged_norm_chooser = {
    .covers = covers, .plan = plan_norm, .pays = pays, .describe = describe};
