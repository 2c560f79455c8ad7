#include "tests/unit/chains.h"

#include "dispatch/cuda/run/run.h"
#include "rules/chain/build.h"
#include "tests/standin/standin.h"
#include "tests/unit/floats.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_BUFFERS = 32
};

static char *buffers[MOST_BUFFERS];
static int buffer_count;

char *noise(int64_t count, DType type, double centre) {
    char *data = buffers[buffer_count++] = malloc((size_t)(count * dtype_bytes[type]));
    for (int64_t i = 0; i < count; i++)
        store_float(data + i * dtype_bytes[type], type,
                    centre + (random_below(20001) - 10000) / 3001.0);
    return data;
}

void free_buffers(void) {
    while (buffer_count)
        free(buffers[--buffer_count]);
}

float at(const char *data, DType type, int64_t index) {
    return (float)load_float(data + index * dtype_bytes[type], type);
}

DType random_type(void) {
    return RANDOM_PICK(DTYPE_F32, DTYPE_F32, DTYPE_BF16, DTYPE_F16);
}

void expect_element(const char *data, DType type, int64_t index, float expected) {
    float rounded = type == DTYPE_F32 ? expected : (float)round_to_type(expected, type);
    float found = at(data, type, index);
    if (found != rounded && !(isnan(found) && isnan(rounded)))
        fail_msg("element %ld is %a, not %a", index, found, rounded);
}

void run_as(RuleId rule, const Op *op, const CudaCall *call) {
    Decision decision;
    Op placed = *op;
    Device device = *op->device;
    if (random_below(2)) {
        device.sm_count = 1;
        device.chain.large_sm_elements = device.chain.large_row_columns = 0;
        device.copy_bytes_per_us *= 100;
    }
    placed.device = &device;
    rules_choose_at_any_cost(&placed, &decision);
    assert_int_equal(decision.decline, DECLINE_NONE);
    assert_int_equal(decision.plan.rule, rule);
    assert_int_equal(cuda_run(call, op, &decision.plan), DECLINE_NONE);
}

void expect_line_to_read_back(const Op *op) {
    Op parsed;
    char line[OP_LINE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(line);
    op_print(op, &buffer);
    parse_op(line, op->device, &parsed);
    assert_memory_equal(&parsed, op, op_key_bytes(op));
}

void make_op(Op *op, const char *format, ...) {
    char line[OP_LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    parse_op(line, cuda_context_current()->device, op);
    expect_line_to_read_back(op);
}

void expect_close(const char *data, DType type, int64_t index, double expected, double scale) {
    double rounding = type == DTYPE_BF16 ? 0x1p-8 : type == DTYPE_F16 ? 0x1p-11 : 0x1p-24;
    double found = at(data, type, index), least = type == DTYPE_F16 ? 0x1p-25 : 0;
    if (!(fabs(found - expected) <= fabs(expected) * rounding + scale * 0x1p-21 + least) &&
        found != expected && !(isnan(found) && isnan(expected)))
        fail_msg("%s element %ld is %.9g, not %.9g", dtype_names[type], index, found, expected);
}

const char *run_launch(const Steps *steps) {
    CudaCall call = {{cuda_context_current()}};
    Op op;
    op_init(&op, OP_CHAIN, call.queue.context->device);
    chain_set_scratch(&op.chain, REDUCE_DEFAULT_SCRATCH);
    chain_of_launch(steps->step, steps->count, &op.chain, &call.chain);
    expect_line_to_read_back(&op);
    run_as(RULE_FUSE_ROWS, &op, &call);
    return standin_last_kernel();
}

void run_line(const char *line, const ChainArguments *arguments) {
    CudaCall call = {{cuda_context_current()}, .chain = *arguments};
    Op op;
    parse_op(line, call.queue.context->device, &op);
    chain_set_addresses(&op.chain, arguments);
    run_as(chain_needs_rows_kernel(&op.chain) ? RULE_FUSE_ROWS : RULE_FUSE_MAP, &op, &call);
}

Decline decline_of(const char *fields, const Device *device,
                   void (*choose)(const Op *, Decision *)) {
    char line[OP_LINE_BYTES];
    snprintf(line, sizeof line, "chain dtype=f32 %s", fields);
    Op op;
    Decision decision;
    parse_op(line, device, &op);
    choose(&op, &decision);
    return decision.decline;
}
