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
    if (chain_is_position(chain, operand))
        return limits->draw_ps *
               (chain_has_aligned_quads(chain, operand, chain->rank - 1) ? 1 : CHAIN_QUAD);
    if (!stride && chain_keeps_threads_in_rows(chain))
        return limits->vector_ps;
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

static double issuing_us(const ChainOp *chain, const Device *device, const ChainProgram *program) {
    return (double)chain_elements(chain) * issuing_ps(chain, &device->chain, program) / 1e6;
}

bool chain_is_bound_by_instructions(const ChainOp *chain, const Device *device,
                                    const ChainProgram *program) {
    return issuing_us(chain, device, program) > copy_us(device, chain_bytes_moved(chain));
}

bool chain_table_pays(const ChainOp *chain, const Device *device, const ChainProgram *program) {
    double lookup_us = copy_us(device, chain_bytes_moved(chain)) / device->chain.rows_share;
    return device->chain.table_us + lookup_us < issuing_us(chain, device, program);
}

static double total_ps(const ChainLimits *limits, const ChainPlan *plan, RowOrder order,
                       int floats) {
    int64_t held = (int64_t)plan->geometry.lanes_x.divisor * plan->quads * CHAIN_QUAD;
    int lanes = 1 << (order.lanes + order.sets);
    return floats * (limits->stage_ps + limits->lane_ps * lanes / (double)held);
}

/* Returns what a turn takes for each element beyond a plain one, if it is a row function's. */
static double row_function_ps(const ChainLimits *limits, const ChainPlan *plan, int action) {
    const ChainStage *stage = &plan->geometry.stage;
    if (action < FUNCTION_SUM || action > FUNCTION_WEIGHTED_LAYER_NORM_BACKWARD ||
        function_is_statistic(action))
        return 0;
    if (function_is_sum(action))
        return total_ps(limits, plan, stage->sum, 1) + limits->sum_ps;
    if (action <= FUNCTION_LOG_SOFTMAX)
        return total_ps(limits, plan, stage->maximum, 1) +
               total_ps(limits, plan, stage->softmax, 1) + limits->long_function_ps;
    if (action <= FUNCTION_LOG_SOFTMAX_BACKWARD)
        return total_ps(limits, plan, stage->softmax, 1);
    bool is_rms_forward = action <= FUNCTION_WEIGHTED_RMS_NORM;
    return total_ps(limits, plan, stage->norm, is_rms_forward ? 1 : CHAIN_TOTAL_FLOATS);
}

/* Idle lanes run the instructions too. */
static double all_lanes_us(const ChainOp *chain, const Device *device, const ChainPlan *plan) {
    double lanes =
        (double)plan->geometry.threads * plan->quads * CHAIN_QUAD * MAX(plan->columns.rounds, 1);
    double picoseconds = issuing_ps(chain, &device->chain, &plan->program);
    for (uint32_t i = 0; i < plan->program.turns; i++)
        picoseconds += row_function_ps(&device->chain, plan, plan->program.turn[i].action);
    return lanes * picoseconds / 1e6;
}

/* A block that adds up rows or columns waits for its sums, and works for only this share. */
static double share_between_waits(const Device *device, const ChainPlan *plan) {
    return plan->geometry.stage.rows || plan->columns.rounds ? device->chain.rows_share : 1;
}

/* The interpreter is limited by memory or by its instructions. */
static double interpreter_us(const ChainOp *chain, const Device *device, const ChainPlan *plan) {
    return MAX(all_lanes_us(chain, device, plan), copy_us(device, chain_bytes_moved(chain))) /
           share_between_waits(device, plan);
}

/* Memory and instructions overlap only in part. Where they take equally long, the chains of
 * bench/chains.py take longer than either by this share. */
static const double unhidden_share = 0.42;

double chain_likely_us(const ChainOp *chain, const Device *device, const ChainPlan *plan) {
    double issuing = all_lanes_us(chain, device, plan) / share_between_waits(device, plan);
    double moving = copy_us(device, chain_bytes_moved(chain));
    double longer = MAX(issuing, moving), shorter = MIN(issuing, moving);
    return longer + unhidden_share * shorter * shorter / longer;
}

/* A result has one element for each row if it is a sum or a statistic, or follows from those. */
int64_t chain_unfused_bytes(const ChainOp *chain) {
    int64_t value_bytes[CHAIN_MAX_VALUES];
    bool is_per_row[CHAIN_MAX_VALUES];
    bool has_rows = chain_has_rows(chain);
    for (int input = 0; input < chain->inputs; input++) {
        value_bytes[input] = chain_operand_bytes(chain, input);
        is_per_row[input] = has_rows && chain_is_per_row(chain, input);
    }
    int64_t total = 0;
    for (int i = 0, result = CHAIN_FIRST_RESULT; i < chain->instructions; i++, result++) {
        const ChainInstruction *instruction = &chain->instruction[i];
        int inputs = function_info[instruction->function].inputs;
        is_per_row[result] = inputs || function_is_statistic(instruction->function);
        for (int input = 0; input < inputs; input++) {
            /* The launch for a weight's gradient gives the bias's too. */
            if (instruction->function != FUNCTION_BIAS_GRADIENT)
                total += value_bytes[instruction->input[input]];
            is_per_row[result] &= is_per_row[instruction->input[input]];
        }
        is_per_row[result] |= function_is_sum(instruction->function) ||
                              function_is_column_sum(instruction->function) ||
                              function_is_ragged(instruction->function);
        int64_t columns = is_per_row[result] ? chain->axis[chain->rank - 1].size : 1;
        value_bytes[result] = chain_elements(chain) / columns * dtype_bytes[instruction->type];
        if (function_is_parameter_gradient(instruction->function))
            value_bytes[result] = 0;
        total += value_bytes[result];
    }
    return total;
}

static bool is_in_memory(const ChainOp *chain, int value) {
    return value < CHAIN_FIRST_RESULT || chain_output_of(chain, value) < CHAIN_MAX_OPERANDS;
}

/* Without fuse.rows the other steps would still be fused. Each of its functions would then cost
 * about one more store and load of its input. Steps that go on after a sum need another value too.
 */
static int64_t bytes_without_rows(const ChainOp *chain) {
    int64_t bytes = chain_bytes_moved(chain);
    for (int i = 0; i < chain->instructions; i++) {
        const ChainInstruction *instruction = &chain->instruction[i];
        int values = 1 + (function_is_sum(instruction->function) && i + 1 < chain->instructions);
        if (instruction->function == FUNCTION_KEEP)
            bytes += chain_elements(chain) * 2 * (int64_t)sizeof(uint16_t);
        else if (function_is_column_sum(instruction->function))
            bytes += chain_elements(chain) * (is_in_memory(chain, instruction->input[0]) ? 1 : 2) *
                     dtype_bytes[chain_value_type(chain, instruction->input[0])];
        else if (instruction->function >= FUNCTION_COUNT &&
                 !function_is_statistic(instruction->function))
            bytes += chain_elements(chain) * 2 * values *
                     dtype_bytes[chain_value_type(chain, instruction->input[0])];
    }
    return bytes;
}

/* Run alone, each instruction reads its inputs and writes its result at the speed of a copy. But a
 * chain of one stands for the vendor's strided kernel, which its index arithmetic slows. */
static double separate_us(const ChainOp *chain, const Device *device) {
    int64_t bytes = chain_unfused_bytes(chain);
    double us = copy_us(
        device, chain_needs_rows_kernel(chain) ? MIN(bytes, bytes_without_rows(chain)) : bytes);
    if (chain->instructions == 1)
        return us + (double)chain_elements(chain) * device->chain.vendor_ps / 1e6;
    return us + (chain_launches(chain) - 1) * device->chain.launch_us;
}

Decline chain_pays(const ChainOp *chain, const Device *device, const ChainPlan *plan) {
    return chain_pays_as(chain, chain, device, plan);
}

Decline chain_pays_as(const ChainOp *chain, const ChainOp *tiled, const Device *device,
                      const ChainPlan *plan) {
    double gain_us = separate_us(chain, device) - interpreter_us(tiled, device, plan);
    if (gain_us < 0)
        return DECLINE_SHORT_RUNS;
    return gain_us < device->chain.start_us ? DECLINE_TOO_SMALL : DECLINE_NONE;
}
