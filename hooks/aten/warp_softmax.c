/* Decodes softmax_warp_forward and softmax_warp_backward, from PyTorch's PersistentSoftmax.cuh,
 * which give a row of up to 2,048 elements to a warp. Their parameters are the output, the inputs,
 * and (int rows, int pitch, int columns), followed by those of a mask, which these variants ignore.
 */
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"
#include "kernels/common/threads.h"
#include "rules/tensor/arithmetic.h"

#include <stdlib.h>

enum {
    BLOCK_THREADS = 128,
    MOST_BITS = 11,
    MOST_PAIRED_COLUMNS = 128 /* A warp takes two rows that are this short. */
};

/* S2_ refers back to the input's type. */
static bool read_types(const char **name, SoftmaxTraits *traits) {
    if (!aten_type_from_name(*name, &traits->input_type))
        return false;
    *name = aten_after_type(*name);
    traits->output_type = traits->input_type;
    if (!aten_name_skip(name, "S2_")) {
        if (!aten_type_from_name(*name, &traits->output_type))
            return false;
        *name = aten_after_type(*name);
    }
    return dtype_is_arithmetic(traits->input_type) && dtype_is_arithmetic(traits->output_type) &&
           aten_name_skip(name, "fLi");
}

/* The template arguments are <input, output, accumulator, bits of the row's length, is_log,
 * is_masked>, and from PyTorch 2.12 on the warp's size. */
Decline warp_softmax_recognise(const KernelSignature *signature, AtenTraits *any) {
    static const size_t forward_parameters[] = {8, 8, 4, 4, 4, 8, 4, 1, 0};
    static const size_t backward_parameters[] = {8, 8, 8, 4, 4, 4, 8, 0};
    SoftmaxTraits *traits = &any->softmax;
    const char *forward = aten_name_after(signature->name, "20softmax_warp_forwardI");
    const char *rest =
        forward ? forward : aten_name_after(signature->name, "21softmax_warp_backwardI");
    if (!rest || !read_types(&rest, traits))
        return DECLINE_NO_RULE;
    char *end;
    long bits = strtol(rest, &end, 10);
    rest = end;
    bool is_log = aten_name_skip(&rest, "ELb1ELb0E");
    if (!is_log && !aten_name_skip(&rest, "ELb0ELb0E"))
        return DECLINE_NO_RULE;
    aten_name_skip(&rest, "Li32E");
    if (bits < 0 || bits > MOST_BITS || !aten_name_skip(&rest, "EEv"))
        return DECLINE_UNKNOWN_LAYOUT;
    if (any->build.cuda > NEWEST_CUDA_MATH)
        return DECLINE_FRAMEWORK_VERSION;
    traits->most_columns = 1 << bits;
    if (forward)
        traits->function = is_log ? FUNCTION_LOG_SOFTMAX : FUNCTION_SOFTMAX;
    else
        traits->function = is_log ? FUNCTION_LOG_SOFTMAX_BACKWARD : FUNCTION_SOFTMAX_BACKWARD;
    any->is_fast_alone = true;
    return aten_check_parameters(signature, forward ? forward_parameters : backward_parameters);
}

typedef struct {
    int32_t rows, pitch, columns;
} Matrix;

static Matrix read_matrix(const SoftmaxTraits *traits, const Launch *launch) {
    int first = 1 + function_info[traits->function].inputs;
    return (Matrix){ATEN_ARGUMENT(launch, first, int32_t),
                    ATEN_ARGUMENT(launch, first + 1, int32_t),
                    ATEN_ARGUMENT(launch, first + 2, int32_t)};
}

static bool is_consistent(const SoftmaxTraits *traits, const Launch *launch, Matrix matrix) {
    int lanes = MIN(traits->most_columns, WARP_THREADS);
    int block_rows = BLOCK_THREADS / lanes * (traits->most_columns <= MOST_PAIRED_COLUMNS ? 2 : 1);
    return matrix.rows > 0 && matrix.pitch == matrix.columns &&
           matrix.columns > traits->most_columns / 2 && matrix.columns <= traits->most_columns &&
           (int64_t)matrix.rows * matrix.columns <= INT32_MAX &&
           launch->block.x == (uint32_t)lanes &&
           launch->grid.x == ceil_div(matrix.rows, block_rows);
}

Decline warp_softmax_steps(const AtenTraits *any, const Launch *launch, Steps *steps) {
    const SoftmaxTraits *traits = &any->softmax;
    Matrix matrix = read_matrix(traits, launch);
    if (!is_consistent(traits, launch, matrix))
        return DECLINE_UNKNOWN_LAYOUT;
    Step *step = steps_add(steps, traits->function, matrix.rows, matrix.columns);
    for (int i = 0; i <= function_info[traits->function].inputs; i++)
        step_add_operand(step, ATEN_ARGUMENT(launch, i, char *),
                         i ? traits->input_type : traits->output_type, (uint32_t)matrix.columns, 1);
    return DECLINE_NONE;
}

void warp_softmax_pointers(const AtenTraits *any, const Launch *launch, VendorPointers *pointers) {
    Matrix matrix = read_matrix(&any->softmax, launch);
    aten_add_output(pointers, ATEN_ARGUMENT(launch, 0, char *),
                    (int64_t)matrix.rows * matrix.columns);
}
