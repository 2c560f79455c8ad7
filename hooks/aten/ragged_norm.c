/* Decodes the two kernels with which PyTorch's layer_norm_kernel.cu computes a norm whose rows are
 * not aligned groups of four. The first finds each row's statistics, and the second normalises. */
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"

enum {
    STATISTICS_THREADS = 512
};

/* PyTorch 2.9 added a flag for an RMS norm, and 2.14 the number of rows as a first parameter. */
Decline ragged_norm_recognise(const KernelSignature *signature, AtenTraits *any) {
    static const size_t statistics[] = {8, 8, 4, 8, 8, 8, 0};
    static const size_t normalising[] = {8, 8, 8, 8, 8, 8, 8, 8, 0};
    RaggedTraits *traits = &any->ragged;
    const char *file = aten_name_after(signature->name, "_layer_norm_kernel_cu_");
    const char *rest = file ? aten_name_after(file, "24RowwiseMomentsCUDAKernelI") : NULL;
    traits->normalises = !rest;
    if (file && !rest)
        rest = aten_name_after(file, "26LayerNormForwardCUDAKernelI");
    if (!rest || !aten_type_from_name(rest, &traits->type) || !dtype_is_arithmetic(traits->type))
        return DECLINE_NO_RULE;
    rest = aten_after_type(rest);
    if (!aten_name_skip(&rest, "f"))
        return DECLINE_UNKNOWN_LAYOUT;
    traits->is_centred = aten_name_skip(&rest, "Lb0E") || !aten_name_skip(&rest, "Lb1E");
    if (!aten_name_skip(&rest, "EEvl"))
        return DECLINE_UNKNOWN_LAYOUT;
    traits->counts_rows = aten_name_skip(&rest, "l");
    return aten_check_parameters(signature, (traits->normalises ? normalising : statistics) +
                                                !traits->counts_rows);
}

typedef struct {
    int64_t rows, columns;
    float epsilon;
    const char *input, *weight, *bias, *result, *mean, *rstd;
} Norm;

/* The parameters are (N, eps, X, mean, rstd), or (N, X, mean, rstd, gamma, beta, Y). An RMS norm
 * does not use the mean. */
static Norm read_norm(const RaggedTraits *traits, const Launch *launch) {
    int at = traits->counts_rows;
    Norm norm = {at ? ATEN_ARGUMENT(launch, 0, int64_t) : launch->grid.x,
                 ATEN_ARGUMENT(launch, at, int64_t)};
    if (!traits->normalises)
        norm.epsilon = ATEN_ARGUMENT(launch, ++at, float);
    norm.input = ATEN_ARGUMENT(launch, at + 1, char *);
    norm.mean = traits->is_centred ? ATEN_ARGUMENT(launch, at + 2, char *) : NULL;
    norm.rstd = ATEN_ARGUMENT(launch, at + 3, char *);
    if (traits->normalises) {
        norm.weight = ATEN_ARGUMENT(launch, at + 4, char *);
        norm.bias = ATEN_ARGUMENT(launch, at + 5, char *);
        norm.result = ATEN_ARGUMENT(launch, at + 6, char *);
    }
    return norm;
}

static void add_statistic(const Norm *norm, DType type, Function function, const char *result,
                          Steps *steps) {
    Step *step = steps_add(steps, function, (int32_t)norm->rows, (int32_t)norm->columns);
    step_add_operand(step, result, DTYPE_F32, 1, 0);
    step_add_operand(step, norm->input, type, (uint32_t)norm->columns, 1);
    step->formula.scalar[0] = function_info[function].scalars ? norm->epsilon : 0;
}

static void add_normalising(const Norm *norm, DType type, Steps *steps) {
    Step *step = steps_add(steps, norm->mean ? FUNCTION_NORMALISE : FUNCTION_RESCALE,
                           (int32_t)norm->rows, (int32_t)norm->columns);
    step_add_operand(step, norm->result, type, (uint32_t)norm->columns, 1);
    step_add_operand(step, norm->input, type, (uint32_t)norm->columns, 1);
    if (norm->mean)
        step_add_operand(step, norm->mean, DTYPE_F32, 1, 0);
    step_add_operand(step, norm->rstd, DTYPE_F32, 1, 0);
    step_add_operand(step, norm->weight, type, 0, 1);
    if (norm->mean)
        step_add_operand(step, norm->bias, type, 0, 1);
}

Decline ragged_norm_steps(const AtenTraits *any, const Launch *launch, Steps *steps) {
    const RaggedTraits *traits = &any->ragged;
    Norm norm = read_norm(traits, launch);
    if (norm.rows < 1 || norm.columns < 1 || norm.rows != launch->grid.x || launch->grid.y != 1 ||
        !norm.rstd || traits->is_centred != (norm.mean != NULL) ||
        (!traits->normalises && launch->block.x != STATISTICS_THREADS))
        return DECLINE_UNKNOWN_LAYOUT;
    if (norm.columns > INT32_MAX / norm.rows ||
        (traits->normalises && (!norm.weight || traits->is_centred != (norm.bias != NULL))))
        return DECLINE_NO_RULE;
    if (traits->normalises) {
        add_normalising(&norm, traits->type, steps);
    } else if (traits->is_centred) {
        add_statistic(&norm, traits->type, FUNCTION_RAGGED_MEAN, norm.mean, steps);
        add_statistic(&norm, traits->type, FUNCTION_RAGGED_RSTD, norm.rstd, steps);
    } else {
        add_statistic(&norm, traits->type, FUNCTION_RAGGED_RMS_RSTD, norm.rstd, steps);
    }
    return DECLINE_NONE;
}

void ragged_norm_pointers(const AtenTraits *any, const Launch *launch, VendorPointers *pointers) {
    Norm norm = read_norm(&any->ragged, launch);
    if (any->ragged.normalises)
        return aten_add_output(pointers, norm.result, norm.rows * norm.columns);
    aten_add_output(pointers, ATEN_ARGUMENT(launch, any->ragged.counts_rows + 3, char *),
                    norm.rows);
    aten_add_output(pointers, norm.rstd, norm.rows);
}
