/* Decodes reduce_kernel<threads, vector, ReduceOp<...>>(ReduceOp), PyTorch's sum and mean from
 * Reduce.cuh. A tensor past 32-bit indexing arrives as several launches that pass their partial
 * sums on in float. Each is decoded with that meaning, so some can be substituted and others
 * forwarded. */
#include "dispatch/cuda/scratch/scratch.h"
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"
#include "rules/op/row_order.h"
#include "rules/reduce/gate.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

typedef struct {
    int32_t accumulator_bytes, inputs, outputs; /* `inputs` is counted for each output. */
    int32_t step_input, step_output, blocks_per_output;
    int32_t input_multiplier[3], output_multiplier[2];
    int32_t block_width, block_height, threads;
    uint8_t vectorise_input;
    int32_t output_vector;
} Config;

typedef struct {
    float factor; /* A mean multiplies by this. A sum's functor is empty. */
    float identity;
    Config config;
    AtenSizes reduced;
    uint32_t reduced_stride[ATEN_MAX_DIMS]; /* All strides are in bytes. */
    AtenSizes kept;
    struct {
        uint32_t result, source;
    } kept_stride[ATEN_MAX_DIMS];
    const char *source;
    char *result[2];
    /* Partial sums wait here between launches if the result's type is too narrow for them.
     * Otherwise this is NULL. */
    float *carry;
    void *block_sums, *semaphores;
    int64_t base_index;
    uint8_t accumulates, is_final;
    int32_t result_count;
} Reduction;

_Static_assert(offsetof(Reduction, reduced) == 72 && offsetof(Reduction, kept) == 476, "");
_Static_assert(offsetof(Reduction, source) == 984 && offsetof(Reduction, carry) == 1008, "");
_Static_assert(offsetof(Reduction, accumulates) == 1040 && sizeof(Reduction) == 1048, "");

/* These are mangled names, in which S4_ is the source's type. All of them accumulate in float. */
static const struct {
    const char *functor;
    ReduceFunction function;
    bool float_result;
} functors[] = {
    {"11sum_functorIfffE", REDUCE_SUM, true},      {"11sum_functorIS4_ffE", REDUCE_SUM, true},
    {"11sum_functorIS4_fS4_E", REDUCE_SUM, false}, {"NS0_7MeanOpsIffffE", REDUCE_MEAN, true},
    {"NS0_7MeanOpsIS4_fffE", REDUCE_MEAN, true},   {"NS0_7MeanOpsIS4_ffS4_E", REDUCE_MEAN, false},
};

Decline sum_recognise(const KernelSignature *signature, AtenTraits *traits) {
    static const size_t parameters[] = {sizeof(Reduction), 0};
    const char *rest = aten_name_after(signature->name, "_ZN2at6native13reduce_kernelILi");
    DType type;
    if (!rest || !(rest = aten_name_after(rest, "ENS0_8ReduceOpI")) ||
        !aten_type_from_name(rest, &type) || !dtype_is_arithmetic(type))
        return DECLINE_NO_RULE;
    for (int i = 0; i < COUNT_OF(functors); i++) {
        if (!strstr(rest, functors[i].functor))
            continue;
        int vector = strstr(rest, "Li8EEEEEvT1_") ? 8 : strstr(rest, "Li4EEEEEvT1_") ? 4 : 0;
        traits->sum = (SumTraits){functors[i].function, type,
                                  functors[i].float_result ? DTYPE_F32 : type, vector};
        return aten_check_parameters(signature, parameters);
    }
    return DECLINE_NO_RULE;
}

static bool is_consistent(const Reduction *reduction, const Launch *launch) {
    const Config *config = &reduction->config;
    uint32_t identity;
    memcpy(&identity, &reduction->identity, sizeof identity);
    return identity == 0 && config->accumulator_bytes == sizeof(float) &&
           reduction->result_count == 1 && reduction->accumulates <= 1 &&
           reduction->is_final <= 1 && config->output_vector > 0 && config->step_output > 0 &&
           launch->grid.x ==
               ceil_div(config->outputs / config->output_vector, config->step_output) &&
           launch->grid.y == (uint32_t)config->blocks_per_output &&
           launch->block.x == (uint32_t)config->block_width &&
           launch->block.y == (uint32_t)config->block_height &&
           aten_sizes_are_consistent(&reduction->reduced, config->inputs) &&
           aten_sizes_are_consistent(&reduction->kept, config->outputs) &&
           reduction->reduced.dims + reduction->kept.dims <= LAYOUT_MAX_RANK;
}

/* An axis of size 1 is left out, because its strides may be anything. */
static bool add_axis(const SumTraits *traits, uint32_t size, uint32_t source_bytes,
                     uint32_t result_bytes, ReduceOp *reduce) {
    if (size == 1)
        return true;
    uint32_t source_element = (uint32_t)dtype_bytes[traits->source_type];
    uint32_t result_element = (uint32_t)dtype_bytes[traits->result_type];
    reduce->axis[reduce->rank++] =
        (ReduceAxis){size, source_bytes / source_element, result_bytes / result_element};
    return source_bytes % source_element == 0 && result_bytes % result_element == 0 &&
           (int64_t)(size - 1) * MAX(source_bytes, result_bytes) <= INT32_MAX;
}

static bool read_axes(const SumTraits *traits, const Reduction *reduction, ReduceOp *reduce) {
    bool known = true;
    for (int dim = reduction->reduced.dims - 1; dim >= 0; dim--)
        known &= add_axis(traits, reduction->reduced.size[dim].divisor,
                          reduction->reduced_stride[dim], 0, reduce);
    for (int dim = reduction->kept.dims - 1; dim >= 0; dim--) {
        uint32_t size = reduction->kept.size[dim].divisor;
        uint32_t result_bytes = reduction->kept_stride[dim].result;
        known &= (result_bytes || size == 1) &&
                 add_axis(traits, size, reduction->kept_stride[dim].source, result_bytes, reduce);
    }
    return known;
}

/* Records the order in which PyTorch adds, so that a plan can keep it. If a row has gaps, the
 * threads of a warp may share it. From 2.10 those are halved as lanes are, and the warps as blocks.
 */
static void read_order(const AtenTraits *traits, const Reduction *reduction, ReduceOrder *order) {
    const Config *config = &reduction->config;
    int64_t lanes = config->input_multiplier[1] ? config->block_height : 1;
    int64_t blocks = config->blocks_per_output;
    if (config->input_multiplier[0]) {
        if (traits->build.version < TORCH_VERSION(2, 10) || blocks > 1 ||
            lanes > config->block_width ||
            reduction->reduced_stride[0] == (uint32_t)dtype_bytes[traits->sum.source_type] ||
            config->vectorise_input)
            return;
        blocks = lanes;
        lanes = config->block_width;
    }
    if (reduction->reduced.dims == 1 && config->step_input == lanes * blocks)
        reduce_set_order(lanes, blocks, order);
}

/* Returns true if the partial sums between launches are floats that are laid out like the result.
 * PyTorch stores a vector of them side by side, which differs from a result that has gaps. */
static bool carries_as_result(const SumTraits *traits, const Reduction *reduction) {
    if (!reduction->carry)
        return traits->result_type == DTYPE_F32;
    return reduction->config.output_vector == 1 ||
           reduction->kept_stride[0].result == (uint32_t)dtype_bytes[traits->result_type];
}

Decline sum_decode(const AtenTraits *any, const Launch *launch, const Device *device, Op *op,
                   CudaCall *call) {
    const SumTraits *traits = &any->sum;
    const Reduction *reduction = launch->arguments[0];
    int64_t elements = (int64_t)reduction->config.inputs * reduction->config.outputs;
    Decline decline = reduce_gate(device, elements);
    if (decline)
        return decline;
    bool is_final = reduction->is_final;
    if (!is_consistent(reduction, launch) ||
        ((reduction->accumulates || !is_final) && !carries_as_result(traits, reduction)))
        return DECLINE_UNKNOWN_LAYOUT;
    if (reduction->config.inputs == 1)
        return DECLINE_NO_RULE;

    op_init(op, OP_REDUCE, device);
    ReduceOp *reduce = &op->reduce;
    if (!read_axes(traits, reduction, reduce))
        return DECLINE_UNKNOWN_LAYOUT;
    read_order(any, reduction, &reduce->order);
    reduce->function = is_final ? traits->function : REDUCE_SUM;
    reduce->source_type = traits->source_type;
    reduce->result_type = is_final ? traits->result_type : DTYPE_F32;
    reduce->scratch_bytes = scratch_limit(SCRATCH_SMALL);
    reduce->accumulates = reduction->accumulates;
    float *carry = reduction->carry ? reduction->carry : (float *)reduction->result[0];
    call->reduce = (ReduceArguments){
        .source = reduction->source,
        .result = is_final ? reduction->result[0] : (char *)carry,
        .addend = reduce->accumulates ? carry : NULL,
        .factor = reduce->function == REDUCE_MEAN ? reduction->factor : 1,
    };
    call->variant = (uint8_t)(reduction->accumulates + 2 * is_final + 4 * !reduction->carry +
                              8 * (reduction->reduced.dims > 1) + 16 * (reduction->kept.dims > 1) +
                              32 * (reduce->order.blocks > 1));
    reduce_set_addresses(reduce, &call->reduce);
    return DECLINE_NONE;
}

/* A launch that has a carry writes either that or the result. */
void sum_pointers(const AtenTraits *any, const Launch *launch, VendorPointers *pointers) {
    const Reduction *reduction = launch->arguments[0];
    int64_t results = reduction->config.outputs;
    if (!reduction->carry || !carries_as_result(&any->sum, reduction))
        return aten_add_output(pointers, reduction->result[0], results);
    *pointers = (VendorPointers){2,
                                 {{reduction->result[0], results, true, any->sum.result_type},
                                  {reduction->carry, results, true, DTYPE_F32}}};
}

/* A row that is not whole, aligned vectors has its ends added apart, and a row that is not loaded
 * as vectors is added in turn only while it is short. Before 2.10 a warp's tree joined neighbours,
 * and came after the tree over warps. */
static bool read_row_order(const AtenTraits *traits, const Reduction *reduction, RowOrder *order) {
    const Config *config = &reduction->config;
    int64_t vector = config->vectorise_input ? traits->sum.vector : 1;
    int64_t sets = config->input_multiplier[1] ? config->block_height : 1;
    uintptr_t ends = (uintptr_t)reduction->source | reduction->kept_stride[0].source |
                     (uint64_t)config->inputs * reduction->reduced_stride[0];
    order->joins_neighbours = traits->build.version < TORCH_VERSION(2, 10);
    return row_order_set(vector, config->block_width, sets, order) &&
           config->input_multiplier[0] == 1 && config->step_input == config->block_width * sets &&
           config->blocks_per_output == 1 && (sets == 1 || !order->joins_neighbours) &&
           ends % (uintptr_t)(vector * reduction->reduced_stride[0]) == 0 &&
           (config->vectorise_input || config->inputs <= 4 * config->step_input);
}

/* The blocks that share results meet at counters, and leave a vector for each of their columns. */
static void read_workspace(const Reduction *reduction, const Launch *launch, StepColumns *columns) {
    size_t floats = (size_t)launch->grid.x * launch->grid.y * launch->block.x *
                    (size_t)reduction->config.output_vector;
    uintptr_t sums = (uintptr_t)reduction->block_sums, counters = (uintptr_t)reduction->semaphores;
    if (launch->grid.y > 1)
        *columns = (StepColumns){columns->order,
                                 {{sums, sums + floats * sizeof(float)},
                                  {counters, counters + launch->grid.x * sizeof(int32_t)}}};
}

static Decline column_step(const AtenTraits *any, const Reduction *reduction, const Launch *launch,
                           Steps *steps) {
    const SumTraits *traits = &any->sum;
    ReduceOp reduce = {0};
    read_order(any, reduction, &reduce.order);
    if (!reduce.order.lanes || reduction->config.inputs < 2 ||
        reduction->kept.dims >= CHAIN_MAX_RANK)
        return DECLINE_NO_RULE;
    if (!read_axes(traits, reduction, &reduce))
        return DECLINE_UNKNOWN_LAYOUT;
    bool is_mean = traits->function == REDUCE_MEAN;
    Step *step = steps_add(steps, is_mean ? FUNCTION_COLUMN_MEAN : FUNCTION_COLUMN_SUM,
                           reduction->config.outputs, reduction->config.inputs);
    step_add_operand(step, reduction->result[0], traits->result_type, 0, 0);
    step_add_operand(step, reduction->source, traits->source_type, 0, 0);
    step->rank = reduce.rank;
    step->row_axis = 1;
    for (int axis = 0; axis < reduce.rank; axis++)
        step->axis[axis] = (StepAxis){
            (uint32_t)reduce.axis[axis].size,
            {(uint32_t)reduce.axis[axis].result_stride, (uint32_t)reduce.axis[axis].source_stride}};
    step->formula.scalar[0] = is_mean ? reduction->factor : 0;
    step->columns.order = reduce.order;
    read_workspace(reduction, launch, &step->columns);
    step->variant = ATEN_VARIANT_OF_STEPS + 4 + (reduce.order.lanes > 1) +
                    2 * (reduce.order.blocks > 1) +
                    4 * (reduction->config.input_multiplier[0] != 0);
    return reduce.rank > 1 ? DECLINE_NONE : DECLINE_NO_RULE;
}

/* Only a whole sum over one axis is a step. */
Decline sum_steps(const AtenTraits *any, const Launch *launch, Steps *steps) {
    const SumTraits *traits = &any->sum;
    const Reduction *reduction = launch->arguments[0];
    const Config *config = &reduction->config;
    uint32_t source_bytes = (uint32_t)dtype_bytes[traits->source_type];
    uint32_t result_bytes = (uint32_t)dtype_bytes[traits->result_type];
    RowOrder order;
    if (reduction->reduced.dims != 1 || reduction->accumulates || !reduction->is_final ||
        reduction->carry || (int64_t)config->inputs * config->outputs > INT32_MAX)
        return DECLINE_NO_RULE;
    if (!is_consistent(reduction, launch) || reduction->kept_stride[0].result % result_bytes)
        return DECLINE_UNKNOWN_LAYOUT;
    if (!config->input_multiplier[0] || reduction->reduced_stride[0] != source_bytes)
        return column_step(any, reduction, launch, steps);
    if (reduction->kept.dims != 1 || !read_row_order(any, reduction, &order))
        return DECLINE_NO_RULE;
    bool is_mean = traits->function == REDUCE_MEAN;
    Step *step =
        steps_add(steps, is_mean ? FUNCTION_MEAN : FUNCTION_SUM, config->outputs, config->inputs);
    step_add_operand(step, reduction->result[0], traits->result_type,
                     reduction->kept_stride[0].result / result_bytes, 0);
    step_add_operand(step, reduction->source, traits->source_type,
                     reduction->kept_stride[0].source / source_bytes, 1);
    step->formula.scalar[0] = is_mean ? reduction->factor : 0;
    step->order = order;
    step->variant = ATEN_VARIANT_OF_STEPS + (order.vector > 0) + 2 * (order.sets > 0);
    return DECLINE_NONE;
}

bool sum_bystander(const Launch *launch, Bystander *bystander) {
    const Reduction *reduction = launch->arguments[0];
    *bystander = (Bystander){
        {reduction->source},
        {reduction->result[0], reduction->carry, reduction->block_sums, reduction->semaphores}};
    return is_consistent(reduction, launch);
}
