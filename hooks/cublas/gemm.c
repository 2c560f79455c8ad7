/* Decodes a GEMM on a cuBLAS handle. cuBLAS is column-major and the op is row-major, so they swap A
 * with B, and m with n. */
#include "hooks/cublas/decode.h"
#include "hooks/cublas/workspace.h"
#include "shim/symbols.h"

/* A handle has a pool of this size when the caller gives it no workspace. */
static const int64_t library_workspace_bytes = 32 << 20;

typedef struct {
    cublasMath_t math;
    bool any_reduction;
    cublasPointerMode_t pointers;
    int sm_target;
    bool has_workspace;
} HandleModes;

static bool read_handle(const Cublas *cublas, cublasHandle_t handle, HandleModes *modes,
                        LtArguments *arguments) {
    if (!cublas || !cublas->has_handle_functions ||
        cublas->cublasGetMathMode(handle, &modes->math) ||
        cublas->cublasGetPointerMode_v2(handle, &modes->pointers) ||
        cublas->cublasGetSmCountTarget(handle, &modes->sm_target))
        return false;
    modes->any_reduction = !(modes->math & CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    modes->math &= ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    modes->has_workspace =
        workspace_get(handle, &arguments->workspace, &arguments->workspace_bytes);
    return true;
}

static bool leaves_the_choice_to_cublas(const Gemm *gemm) {
    return gemm->algorithm == CUBLAS_GEMM_DEFAULT ||
           gemm->algorithm == CUBLAS_GEMM_DEFAULT_TENSOR_OP;
}

/* Returns false where the precision that cuBLAS would use is unclear, or stricter than an op can
 * say. */
static bool decode_precision(const Gemm *gemm, cublasMath_t math, MatmulOp *matmul) {
    bool single = gemm->a.type == CUDA_R_32F;
    bool tf32 = math == CUBLAS_TF32_TENSOR_OP_MATH;
    if (math != CUBLAS_DEFAULT_MATH && !tf32 && (math != CUBLAS_TENSOR_OP_MATH || single))
        return false;
    if (gemm->compute == GEMM_COMPUTE_BY_HANDLE) {
        matmul->compute = gemm->a.type == CUDA_R_16F   ? COMPUTE_F16
                          : gemm->a.type == CUDA_R_64F ? COMPUTE_F64
                          : tf32                       ? COMPUTE_TF32
                                                       : COMPUTE_F32;
        return true;
    }
    if (!single || gemm->compute != CUBLAS_COMPUTE_32F)
        return decode_compute(gemm->compute, matmul);
    /* As in cublasSgemm, the math mode alone decides, whichever default algorithm is named. */
    matmul->compute = tf32 ? COMPUTE_TF32 : COMPUTE_F32;
    return leaves_the_choice_to_cublas(gemm);
}

/* FP8 is refused, because only cuBLASLt runs it, and an op does not say which of its formats a
 * matrix has. */
static bool decode_operands(const Gemm *gemm, MatmulOp *matmul) {
    matmul->size[AXIS_BATCH] = gemm->batch;
    matmul->size[AXIS_M] = gemm->n;
    matmul->size[AXIS_N] = gemm->m;
    matmul->size[AXIS_K] = gemm->k;
    return (unsigned)gemm->transa <= CUBLAS_OP_C && (unsigned)gemm->transb <= CUBLAS_OP_C &&
           decode_matrix(&gemm->b, gemm->transb != CUBLAS_OP_N, MATMUL_A, matmul) &&
           decode_matrix(&gemm->a, gemm->transa != CUBLAS_OP_N, MATMUL_B, matmul) &&
           decode_matrix(&gemm->c, false, MATMUL_C, matmul) &&
           decode_matrix(&gemm->c, false, MATMUL_D, matmul) &&
           matmul->operand[MATMUL_A].type != DTYPE_FP8;
}

static Decline decode(const Gemm *gemm, const HandleModes *modes, MatmulCall *call, Op *op) {
    MatmulOp *matmul = &op->matmul;
    if (call->problem.cublas->cublasGetStream_v2(gemm->handle, &call->arguments.stream))
        return DECLINE_LIBRARY_REFUSED;
    if (!decode_precision(gemm, modes->math, matmul))
        return DECLINE_ATTRIBUTES;
    if (!decode_operands(gemm, matmul))
        return DECLINE_ARGUMENTS;
    matmul->sm_target = modes->sm_target;
    matmul->self_tuned = !leaves_the_choice_to_cublas(gemm);
    Decline decline = decode_finish(call, modes->pointers == CUBLAS_POINTER_MODE_DEVICE, op);
    if (!decline)
        matmul_predict(call,
                       modes->has_workspace ? matmul->workspace_bytes : library_workspace_bytes,
                       modes->any_reduction, matmul);
    return decline;
}

typedef struct {
    const CublasEntry *entry;
    const Gemm *gemm;
    const MatmulOp *matmul;
} Given;

/* Runs the caller's own call through the general function of which every form of GEMM is a
 * case. */
static bool run_as_given(const void *context, const ElementRange *part) {
    const Given *given = context;
    const Gemm *gemm = given->gemm;
    __typeof__(cublasGemmStridedBatchedEx_64) *general =
        symbols_beside(given->entry->real, "cublasGemmStridedBatchedEx_64");
    cublasComputeType_t compute = gemm->compute == GEMM_COMPUTE_BY_HANDLE
                                      ? lt_compute_type(given->matmul)
                                      : (cublasComputeType_t)gemm->compute;
    return !part && general &&
           general(gemm->handle, gemm->transa, gemm->transb, gemm->m, gemm->n, gemm->k, gemm->alpha,
                   gemm->a.address, gemm->a.type, gemm->a.ld, gemm->a.batch_stride, gemm->b.address,
                   gemm->b.type, gemm->b.ld, gemm->b.batch_stride, gemm->beta,
                   (void *)gemm->c.address, gemm->c.type, gemm->c.ld, gemm->c.batch_stride,
                   gemm->batch, compute, gemm->algorithm) == CUBLAS_STATUS_SUCCESS;
}

static void add_to_key(const Gemm *gemm, const HandleModes *modes, CallKey *key) {
    const int64_t sizes[] = {gemm->m,    gemm->n,
                             gemm->k,    gemm->batch,
                             gemm->a.ld, gemm->a.batch_stride,
                             gemm->b.ld, gemm->b.batch_stride,
                             gemm->c.ld, gemm->c.batch_stride};
    const int32_t choices[] = {gemm->a.type,     gemm->b.type,         gemm->c.type,
                               gemm->compute,    gemm->transa,         gemm->transb,
                               gemm->algorithm,  modes->math,          modes->pointers,
                               modes->sm_target, modes->any_reduction, modes->has_workspace};
    call_key_add_plain(key, sizes, sizeof sizes);
    call_key_add_plain(key, choices, sizeof choices);
}

/* This is not inlined, so that a repeated call does not pay for its large stack frame. */
__attribute__((noinline)) static bool
decode_and_dispatch(CublasEntry *entry, const Cublas *cublas, const Gemm *gemm,
                    const HandleModes *modes, const LtArguments *arguments, const Repeat *repeat) {
    MatmulCall call = {.problem = {cublas, (cublasLtHandle_t)gemm->handle},
                       .arguments = *arguments};
    Op op;
    op_init(&op, OP_MATMUL, NULL);
    call.vendor = (VendorCall){run_as_given, &(Given){entry, gemm, &op.matmul}};
    return decode_dispatch(entry, decode(gemm, modes, &call, &op), &call, &op, repeat);
}

bool cublas_gemm_intercept(CublasEntry *entry, const Gemm *gemm) {
    if (!cublas_is_wanted())
        return false;
    const Cublas *cublas = cublas_beside(entry->real);
    LtArguments arguments = {{gemm->b.address, gemm->a.address, gemm->c.address, gemm->c.address},
                             gemm->alpha,
                             gemm->beta};
    HandleModes modes;
    if (!read_handle(cublas, gemm->handle, &modes, &arguments)) {
        dispatch_count_forwarded(entry->name, DECLINE_LIBRARY_REFUSED);
        return false;
    }
    Repeat repeat;
    if (repeat_begin(entry, cublas, &arguments, &repeat)) {
        add_to_key(gemm, &modes, &repeat.key);
        if (repeat_count(&repeat, &arguments, NULL))
            return false;
    }
    return decode_and_dispatch(entry, cublas, gemm, &modes, &arguments, &repeat);
}
