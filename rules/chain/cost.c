#include "rules/chain/cost.h"

#include "rules/chain/geometry.h"
#include "rules/tensor/arithmetic.h"

static double copy_us(const Device *device, int64_t bytes) {
    return (double)bytes / (double)device->copy_bytes_per_us;
}

/* Returns what it costs the interpreter to load or store one element of the operand. */
static double access_ps(const ChainOp *chain, const ChainLimits *limits, int operand,
                        int transposed_axis) {
    uint32_t stride = chain->axis[chain->rank - 1].stride[operand];
    if (stride > 1 && transposed_axis >= 0 && chain->axis[transposed_axis].stride[operand] == 1)
        return chain_has_aligned_quads(chain, operand, transposed_axis) ? limits->vector_ps
                                                                        : limits->scattered_ps;
    return chain_has_aligned_quads(chain, operand, chain->rank - 1) ? limits->vector_ps
                                                                    : limits->element_ps;
}

/* Returns the time that the interpreter's instructions take for one element. */
static double issuing_ps(const ChainOp *chain, const ChainLimits *limits,
                         const ChainProgram *program) {
    double picoseconds = program->turns * limits->turn_ps;
    for (const ChainTurn *turn = program->turn; turn < program->turn + program->turns; turn++)
        if (turn->action == ACTION_APPLY_LONG || turn->action == FUNCTION_TANH)
            picoseconds += limits->long_function_ps;
    int transposed_axis = chain_transposed_axis(chain);
    CHAIN_FOR_OPERANDS (operand, chain)
        picoseconds += access_ps(chain, limits, operand, transposed_axis);
    return picoseconds;
}

bool chain_is_bound_by_instructions(const ChainOp *chain, const Device *device,
                                    const ChainProgram *program) {
    return (double)chain_elements(chain) * issuing_ps(chain, &device->chain, program) / 1e6 >
           copy_us(device, chain_bytes_moved(chain));
}

/* The interpreter is limited by memory or by its instructions, which idle lanes run too. */
static double interpreter_us(const ChainOp *chain, const Device *device, const ChainPlan *plan) {
    int quads = plan->launch.kernel == KERNEL_chain_large ? CHAIN_MANY_QUADS : CHAIN_FEW_QUADS;
    double lanes = (double)plan->geometry.threads * quads * CHAIN_QUAD;
    return MAX(lanes * issuing_ps(chain, &device->chain, &plan->program) / 1e6,
               copy_us(device, chain_bytes_moved(chain)));
}

int64_t chain_unfused_bytes(const ChainOp *chain) {
    int64_t value_bytes[CHAIN_MAX_VALUES];
    for (int input = 0; input < chain->inputs; input++)
        value_bytes[input] = chain_operand_bytes(chain, input);
    int64_t total = 0;
    for (int i = 0; i < chain->instructions; i++) {
        const ChainInstruction *instruction = &chain->instruction[i];
        value_bytes[CHAIN_FIRST_RESULT + i] =
            chain_elements(chain) * dtype_bytes[instruction->type];
        total += value_bytes[CHAIN_FIRST_RESULT + i];
        for (int input = 0; input < function_info[instruction->function].inputs; input++)
            total += value_bytes[instruction->input[input]];
    }
    return total;
}

/* Run alone, each instruction reads its inputs and writes its result at the speed of a copy. But a
 * chain of one stands for the vendor's strided kernel, which its index arithmetic slows. */
static double separate_us(const ChainOp *chain, const Device *device) {
    double us = copy_us(device, chain_unfused_bytes(chain));
    if (chain->instructions == 1)
        return us + (double)chain_elements(chain) * device->chain.vendor_ps / 1e6;
    return us + (chain->instructions - 1) * device->chain.launch_us;
}

Decline chain_pays(const ChainOp *chain, const Device *device, const ChainPlan *plan) {
    double gain_us = separate_us(chain, device) - interpreter_us(chain, device, plan);
    if (gain_us < 0)
        return DECLINE_SHORT_RUNS;
    return gain_us < device->chain.start_us ? DECLINE_TOO_SMALL : DECLINE_NONE;
}
