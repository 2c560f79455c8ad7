/* Plans all the gradients of a norm as one kernel, with a cast before them, and an add and a cast
 * after them. kernels/norm/gradients.cu has a picture. */
#include "rules/chain/fuse_rows.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

enum {
    NONE = CHAIN_MAX_OPERANDS,
    TILE_GRAIN = 8 /* A tile's rows then start on 16 bytes in any type. */
};

typedef struct {
    const ChainOp *chain;
    int next;
} Reader;

static const ChainInstruction *take_if(Reader *reader, Function first, Function last) {
    const ChainInstruction *step = &reader->chain->instruction[reader->next];
    bool fits = reader->next < reader->chain->instructions && step->function >= first &&
                step->function <= last;
    reader->next += fits;
    return fits ? step : NULL;
}

static uint8_t value_of(const ChainOp *chain, const ChainInstruction *step) {
    return (uint8_t)(CHAIN_FIRST_RESULT + (step - chain->instruction));
}

static uint8_t output_of(const ChainOp *chain, const ChainInstruction *step) {
    return step ? chain_output_of(chain, value_of(chain, step)) : NONE;
}

/* The input's gradient takes the weight's gradient's inputs, and then perhaps the weight. */
static bool read_backward(const ChainInstruction *backward, const ChainInstruction *of_weight,
                          NormGradientsPlan *plan) {
    int shared = function_info[of_weight->function].inputs;
    plan->weight =
        function_info[backward->function].inputs > shared ? backward->input[shared] : NONE;
    return (backward->function >= FUNCTION_LAYER_NORM_BACKWARD) == (plan->mean != NONE) &&
           backward->type == of_weight->type &&
           !memcmp(backward->input, of_weight->input, (size_t)shared);
}

/* Reads the add and the cast that may follow the input's gradient. */
static bool read_tail(Reader *reader, const ChainInstruction *wide, NormGradientsPlan *plan) {
    const ChainOp *chain = reader->chain;
    const ChainInstruction *add = take_if(reader, FUNCTION_ADD, FUNCTION_ADD);
    const ChainInstruction *narrow = take_if(reader, FUNCTION_COPY, FUNCTION_CAST);
    if (add) {
        bool is_first = add->input[0] == value_of(chain, wide);
        plan->geometry.scales_addend = is_first;
        plan->addend = add->input[is_first];
        if (add->input[!is_first] != value_of(chain, wide) || add->compute != wide->type ||
            add->type != wide->type)
            return false;
        wide = add;
    }
    plan->result = output_of(chain, wide);
    plan->narrow_result = output_of(chain, narrow);
    plan->geometry.narrow_type = narrow ? narrow->type : 0;
    return !narrow || (narrow->input[0] == value_of(chain, wide) && wide->type == DTYPE_F32 &&
                       (narrow->compute == DTYPE_F32 || narrow->compute == narrow->type) &&
                       (narrow->type == DTYPE_F16 || narrow->type == DTYPE_BF16));
}

/* Finds the operands and the norm's type. Only a trial has no gradient for the input. */
static bool read_steps(const ChainOp *chain, NormGradientsPlan *plan, DType *type) {
    Reader reader = {chain};
    const ChainInstruction *widen = take_if(&reader, FUNCTION_COPY, FUNCTION_CAST);
    const ChainInstruction *backward =
        take_if(&reader, FUNCTION_RMS_NORM_BACKWARD, FUNCTION_WEIGHTED_LAYER_NORM_BACKWARD);
    const ChainInstruction *of_weight =
        take_if(&reader, FUNCTION_RMS_WEIGHT_GRADIENT, FUNCTION_LAYER_WEIGHT_GRADIENT);
    const ChainInstruction *of_bias =
        take_if(&reader, FUNCTION_BIAS_GRADIENT, FUNCTION_BIAS_GRADIENT);
    if (!of_weight)
        return false;
    const uint8_t *input = of_weight->input;
    *type = of_weight->type;
    plan->gradient = widen ? widen->input[0] : input[0];
    plan->input = input[1];
    plan->rstd = input[2];
    plan->mean = of_weight->function == FUNCTION_LAYER_WEIGHT_GRADIENT ? input[3] : NONE;
    plan->weight = plan->addend = plan->result = plan->narrow_result = NONE;
    plan->weight_result = output_of(chain, of_weight);
    plan->bias_result = output_of(chain, of_bias);
    if (widen &&
        (input[0] != value_of(chain, widen) || widen->type != DTYPE_F32 ||
         (widen->compute != DTYPE_F32 && widen->compute != chain->operand[plan->gradient].type)))
        return false;
    if ((of_bias && (of_bias->input[0] != input[0] || of_bias->type != *type)) ||
        chain_value_type(chain, input[0]) != *type)
        return false;
    return (!backward ||
            (read_backward(backward, of_weight, plan) && read_tail(&reader, backward, plan))) &&
           reader.next == chain->instructions;
}

/* A later step's result has a number that is also an output's place, so the two are kept apart. */
static bool is_input(const ChainOp *chain, int value, DType type, int64_t row, int64_t column) {
    return value == NONE || (value < chain->inputs && chain->operand[value].type == type &&
                             chain_has_strides(chain, value, row, column));
}

static bool has_known_operands(const ChainOp *chain, const NormGradientsPlan *at, DType type) {
    int64_t columns = chain->axis[1].size;
    int outputs = (at->result != NONE) + (at->narrow_result != NONE) + (at->weight_result != NONE) +
                  (at->bias_result != NONE);
    DType gradient_type = chain_value_type(chain, at->gradient);
    return outputs == chain->outputs && dtype_is_arithmetic(gradient_type) &&
           is_input(chain, at->gradient, gradient_type, columns, 1) &&
           is_input(chain, at->input, type, columns, 1) &&
           is_input(chain, at->addend, type, columns, 1) &&
           is_input(chain, at->weight, type, 0, 1) && is_input(chain, at->rstd, DTYPE_F32, 1, 0) &&
           is_input(chain, at->mean, DTYPE_F32, 1, 0) &&
           chain_has_strides(chain, at->result, columns, 1) &&
           chain_has_strides(chain, at->narrow_result, columns, 1) &&
           chain_has_strides(chain, at->weight_result, 0, 1) &&
           chain_has_strides(chain, at->bias_result, 0, 1);
}

static bool has_aligned_quads(const ChainOp *chain, const NormGradientsPlan *at) {
    CHAIN_FOR_OPERANDS (place, chain) {
        const ChainOperand *operand = &chain->operand[place];
        bool is_single = place == at->rstd || place == at->mean || place == at->weight_result ||
                         place == at->bias_result;
        if (!is_single && operand->misalignment % (NORM_WIDTH * dtype_bytes[operand->type]))
            return false;
    }
    return true;
}

static KernelId kernel_for(DType type, DType gradient_type, uint32_t run) {
#define KERNEL_ROW(name, Type, GradientType, Run) {KERNEL_##name, Type, GradientType, Run},
    static const struct {
        KernelId id;
        DType type, gradient_type;
        uint32_t run;
    } kernels[] = {GRADIENTS_KERNELS(KERNEL_ROW)};
    int i = 0;
    while (kernels[i].type != type || kernels[i].gradient_type != gradient_type ||
           kernels[i].run != run)
        i++;
    return kernels[i].id;
}

static Decline plan_gradients(const Op *op, Plan *any) {
    const ChainOp *chain = &op->chain;
    NormGradientsPlan *plan = &any->norm_gradients;
    DType type;
    if (!read_steps(chain, plan, &type) || !has_known_operands(chain, plan, type))
        return DECLINE_OPERANDS;
    int64_t columns = chain->axis[1].size;
    if (!norm_gradients_share_pass(type, columns, chain->column_order))
        return DECLINE_TOO_LARGE;
    if (!has_aligned_quads(chain, plan))
        return DECLINE_MISALIGNED;

    GradientsGeometry *geometry = &plan->geometry;
    DType gradient_type = chain->operand[plan->gradient].type;
    uint32_t tile = (uint32_t)round_up(ceil_div(columns, GRADIENTS_PARTS), TILE_GRAIN);
    uint32_t row_bytes = tile * (uint32_t)(dtype_bytes[type] + dtype_bytes[gradient_type]) +
                         (uint32_t)(2 * sizeof(float));
    geometry->norm =
        (NormGeometry){(uint32_t)chain->axis[0].size, (uint32_t)columns, norm_row_threads(columns)};
    geometry->strands = chain->column_order.lanes;
    geometry->round_rows = NORM_LANES / geometry->norm.group * GRADIENTS_PARTS;
    geometry->tile_quads = divider_make(tile / NORM_WIDTH);
    geometry->buffer_bytes = geometry->round_rows * row_bytes;
    plan->scratch_bytes = geometry->strands * columns * 2 * (int64_t)sizeof(float);
    plan->launch =
        (KernelLaunch){kernel_for(type, gradient_type, norm_lane_vectors(columns)),
                       geometry->strands * GRADIENTS_PARTS, NORM_LANES,
                       NORM_SHARED_BYTES + 2 * geometry->buffer_bytes, op->device->launch_early};
    return plan->scratch_bytes > chain->scratch_bytes ? DECLINE_SCRATCH_CAP : DECLINE_NONE;
}

/* With more steps, one's number could be taken for NONE. */
static Decline covers(const Op *op) {
    const ChainOp *chain = &op->chain;
    return chain->rank == 2 && chain->instructions <= NONE - CHAIN_FIRST_RESULT ? DECLINE_NONE
                                                                                : DECLINE_OPERANDS;
}

static Decline pays(const Op *op, const Plan *plan) {
    (void)plan;
    return chain_launches(&op->chain) == 1 ? DECLINE_VENDOR_IS_FAST : DECLINE_NONE;
}

static void describe(const Plan *any, PlanFields *fields) {
    const NormGradientsPlan *plan = &any->norm_gradients;
    plan_add_word(fields, "kernel", kernel_names[plan->launch.kernel]);
    plan_add_number(fields, "blocks", plan->launch.blocks);
    plan_add_number(fields, "shared_bytes", plan->launch.shared_bytes);
    plan_add_number(fields, "scratch_bytes", plan->scratch_bytes);
}

const Chooser norm_gradients_chooser = {
    .covers = covers, .plan = plan_gradients, .pays = pays, .describe = describe};
