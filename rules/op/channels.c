#include "rules/op/channels.h"

#include "rules/tensor/layout.h"

bool channels_set_shape(ChannelOp *op, int64_t outer, int64_t channels, int64_t inner) {
    Layout tensor;
    if (!layout_dense(3, (int64_t[]){outer, channels, inner}, dtype_bytes[op->type], &tensor))
        return false;
    op->outer = outer;
    op->channels = channels;
    op->inner = inner;
    op->pitch = op->result_pitch = channels * inner;
    return true;
}

static uintptr_t span_bytes(const ChannelOp *op, int64_t pitch) {
    return (uintptr_t)(((op->outer - 1) * pitch + op->channels * op->inner) *
                       dtype_bytes[op->type]);
}

static bool result_overlaps(const ChannelOp *op, uintptr_t result, uintptr_t input) {
    return result && input &&
           (result - input < span_bytes(op, op->pitch) ||
            input - result < span_bytes(op, op->result_pitch));
}

void channels_set_addresses(ChannelOp *op, const ChannelArguments *arguments) {
    uintptr_t input = (uintptr_t)arguments->input;
    uintptr_t gradient = (uintptr_t)arguments->gradient;
    uintptr_t result = (uintptr_t)arguments->result;
    op->misalignment = (input | gradient | result) % CHANNEL_VECTOR_BYTES;
    op->overlaps = result_overlaps(op, result, input) || result_overlaps(op, result, gradient);
}

bool channels_as_step(const ChannelOp *op, const ChannelArguments *arguments, Steps *steps) {
    if (!arguments->weight || !arguments->bias || op->outer * op->pitch > INT32_MAX)
        return false;
    uint32_t inner = (uint32_t)op->inner, pitch = (uint32_t)op->pitch;
    Step *step = steps_add(steps, FUNCTION_NORMALISE, (int32_t)op->outer, (int32_t)pitch);
    step_add_operand(step, arguments->result, op->type, pitch, inner);
    step_add_operand(step, arguments->input, op->type, pitch, inner);
    step_add_operand(step, arguments->mean, DTYPE_F32, 0, 1);
    step_add_operand(step, arguments->weight, channels_weight_type(op), 0, 1);
    step_add_operand(step, arguments->rstd, DTYPE_F32, 0, 1);
    step_add_operand(step, arguments->bias, channels_weight_type(op), 0, 1);
    step->axis[1].size = (uint32_t)op->channels;
    step->axis[step->rank++] = (StepAxis){inner, {1, 1}};
    return true;
}
