/* Linked into build/faults/misread.so, in front of each decoder. Probation has to stop the
 * misreading that the variable MISREAD names:
 *
 *   meaning    the op computes something else, into the right outputs
 *   function   a step of two inputs multiplies them
 *   type       a step computes in bf16
 *   operands   a step copies its first input, and ignores the others
 *   bias       the op ignores a norm's bias
 *   output     the op leaves out an output, or a piece of one
 *   unwritten  the op names a second output, which its kernel then never writes
 *   stride     the op writes between and beyond the output's elements */
#include "dispatch/cuda/kernels.h"
#include "hooks/aten/family.h"

#include <stdlib.h>
#include <string.h>

static bool misreads(const char *what) {
    const char *planted = getenv("MISREAD");
    return planted && !strcmp(planted, what);
}

static void misread_step(Step *step) {
    if (misreads("meaning"))
        step->formula.scalar[0] = -step->formula.scalar[0];
    if (misreads("function") && step->operands == 3)
        step->formula.function = FUNCTION_MULTIPLY;
    if (misreads("type"))
        step->formula.compute = DTYPE_BF16;
    if (misreads("operands")) {
        step->formula.function = FUNCTION_COPY;
        step->operands = 2;
    }
    if (misreads("stride"))
        step->axis[0].stride[0] *= step->rank > 1 ? 2 : 1;
}

static void misread_sum(Op *op, CudaCall *call) {
    if (misreads("meaning"))
        call->reduce.factor *= 1.05F;
    if (misreads("stride"))
        op->reduce.axis[op->reduce.rank - 1].result_stride *= 2;
    if (misreads("output") && call->reduce.addend)
        call->reduce.result = (char *)call->reduce.addend;
}

static void misread_layer_norm(Op *op, CudaCall *call) {
    if (misreads("meaning"))
        call->norm.weight = NULL;
    if (misreads("bias"))
        call->norm.bias = NULL;
    if (misreads("output") && !op->norm.backward) {
        op->norm.function = NORM_RMS;
        call->norm.mean = NULL;
    }
}

/* Leaving out the bias's gradient is what a 2.9 nightly's "aligned" flag once caused. */
static void misread_norm_parameters(Op *op, CudaCall *call) {
    (void)op;
    if (misreads("meaning"))
        call->reduce.mean = NULL;
    if (misreads("output"))
        call->reduce.result = NULL;
}

static void misread_log_softmax(Op *op, CudaCall *call) {
    (void)call;
    if (misreads("meaning") && op->norm.type != DTYPE_F32)
        op->norm.type = op->norm.type == DTYPE_F16 ? DTYPE_BF16 : DTYPE_F16;
}

static void misread_concat(Op *op, CudaCall *call) {
    (void)call;
    ConcatOp *concat = &op->concat;
    if (misreads("meaning"))
        concat->piece[concat->piece_count - 1].stride[0] = 0;
    if (misreads("output") && concat->piece_count > 1)
        concat->piece_count--;
}

#define WRAP_DECODER(family, misread)                                                              \
    AtenDecoder __real_##family##_decode, __wrap_##family##_decode;                                \
    Decline __wrap_##family##_decode(const AtenTraits *traits, const Launch *launch,               \
                                     const Device *device, Op *op, CudaCall *call) {               \
        Decline decline = __real_##family##_decode(traits, launch, device, op, call);              \
        if (!decline)                                                                              \
            misread(op, call);                                                                     \
        return decline;                                                                            \
    }

#define WRAP_STEP_DECODER(family)                                                                  \
    AtenStepDecoder __real_##family##_step, __wrap_##family##_step;                                \
    Decline __wrap_##family##_step(const AtenTraits *traits, const Launch *launch, Step *step) {   \
        Decline decline = __real_##family##_step(traits, launch, step);                            \
        if (!decline)                                                                              \
            misread_step(step);                                                                    \
        return decline;                                                                            \
    }

WRAP_STEP_DECODER(vectorized_elementwise)
WRAP_STEP_DECODER(strided_elementwise)
WRAP_STEP_DECODER(unrolled_elementwise)
WRAP_DECODER(sum, misread_sum)
WRAP_DECODER(layer_norm, misread_layer_norm)
WRAP_DECODER(norm_parameters, misread_norm_parameters)
WRAP_DECODER(log_softmax, misread_log_softmax)
WRAP_DECODER(cat, misread_concat)
WRAP_DECODER(roll, misread_concat)

__typeof__(cuda_launch) __real_cuda_launch, __wrap_cuda_launch;

Decline __wrap_cuda_launch(const CudaQueue *queue, const KernelLaunch *launch, const void *params) {
    if (!misreads("unwritten") || !strstr(kernel_names[launch->kernel], "reduce_affine"))
        return __real_cuda_launch(queue, launch, params);
    ReduceParams wrong = *(const ReduceParams *)params;
    wrong.arguments.result = NULL;
    return __real_cuda_launch(queue, launch, &wrong);
}
