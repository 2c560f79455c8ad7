/* Decodes a cublasLtMatmul call. Every attribute that the library has is read. One that Shunt does
 * not know makes the op opaque, unless it has its default value. */
#include "hooks/cublas/decode.h"
#include "hooks/cublas/repeats.h"

#define OPERATION(name) ((uint64_t)1 << CUBLASLT_MATMUL_DESC_##name)
#define LAYOUT(name) ((uint64_t)1 << CUBLASLT_MATRIX_LAYOUT_##name)

static const uint64_t known_of_operation =
    OPERATION(COMPUTE_TYPE) | OPERATION(SCALE_TYPE) | OPERATION(POINTER_MODE) | OPERATION(TRANSA) |
    OPERATION(TRANSB) | OPERATION(EPILOGUE) | OPERATION(BIAS_POINTER) | OPERATION(BIAS_DATA_TYPE) |
    OPERATION(SM_COUNT_TARGET);
static const uint64_t known_of_layout = LAYOUT(TYPE) | LAYOUT(ORDER) | LAYOUT(ROWS) | LAYOUT(COLS) |
                                        LAYOUT(LD) | LAYOUT(BATCH_COUNT) |
                                        LAYOUT(STRIDED_BATCH_OFFSET);

/* Reads either `operation` or `layout`. The other must be NULL. */
static bool read_attributes(const Cublas *cublas, cublasLtMatmulDesc_t operation,
                            cublasLtMatrixLayout_t layout, CublasValues value, bool *opaque) {
    const struct CublasAttributes *all = operation ? &cublas->operation : &cublas->layout;
    uint64_t known = operation ? known_of_operation : known_of_layout;
    if (!cublas_read_attributes(cublas, operation, layout, value))
        return false;
    for (int i = 0; i < CUBLAS_MAX_ATTRIBUTES; i++)
        *opaque |= !(known >> i & 1) && value[i] != all->usual[i];
    return true;
}

/* Sets a size, or checks it against what another matrix said. */
static bool agree(MatmulOp *matmul, MatmulAxis axis, uint64_t size) {
    if (!matmul->size[axis])
        matmul->size[axis] = (int64_t)size;
    return size && matmul->size[axis] == (int64_t)size;
}

/* `flipped` means that the stored columns, not the rows, run along the operand's first axis. */
static bool decode_layout(const CublasValues layout, bool flipped, MatmulRole role,
                          MatmulOp *matmul) {
    uint64_t order = layout[CUBLASLT_MATRIX_LAYOUT_ORDER];
    GemmMatrix matrix = {.type = (int)layout[CUBLASLT_MATRIX_LAYOUT_TYPE],
                         .ld = (int64_t)layout[CUBLASLT_MATRIX_LAYOUT_LD],
                         .batch_stride =
                             (int64_t)layout[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET]};
    MatmulAxis stored_rows = flipped ? matmul_axes[role].columns : matmul_axes[role].rows;
    return (order == CUBLASLT_ORDER_COL || order == CUBLASLT_ORDER_ROW) &&
           agree(matmul, AXIS_BATCH, layout[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT]) &&
           agree(matmul, stored_rows, layout[CUBLASLT_MATRIX_LAYOUT_ROWS]) &&
           agree(matmul, matmul_other_axis(role, stored_rows),
                 layout[CUBLASLT_MATRIX_LAYOUT_COLS]) &&
           decode_matrix(&matrix, (order == CUBLASLT_ORDER_COL) != flipped, role, matmul);
}

/* Orients the op so that the output's contiguous axis is n. */
static bool decode_layouts(const CublasValues operation, MatmulCall *call, MatmulOp *matmul) {
    LtProblem *problem = &call->problem;
    const void **address = call->arguments.address;
    CublasValues layout;
    for (int position = MATMUL_D; position >= 0; position--) {
        bool just_read =
            position == MATMUL_C && problem->layout[MATMUL_C] == problem->layout[MATMUL_D];
        if (!just_read && !read_attributes(problem->cublas, NULL, problem->layout[position], layout,
                                           &matmul->opaque))
            return false;
        if (position == MATMUL_D)
            problem->swapped = layout[CUBLASLT_MATRIX_LAYOUT_ORDER] == CUBLASLT_ORDER_COL;
        uint64_t transpose = position == MATMUL_A   ? operation[CUBLASLT_MATMUL_DESC_TRANSA]
                             : position == MATMUL_B ? operation[CUBLASLT_MATMUL_DESC_TRANSB]
                                                    : CUBLAS_OP_N;
        if (transpose > CUBLAS_OP_C ||
            !decode_layout(layout, (transpose != CUBLAS_OP_N) != problem->swapped,
                           lt_problem_role(problem, position), matmul))
            return false;
    }
    if (problem->swapped) {
        const void *first = address[MATMUL_A];
        address[MATMUL_A] = address[MATMUL_B];
        address[MATMUL_B] = first;
    }
    return true;
}

static bool decode_epilogue(const CublasValues operation, MatmulCall *call, MatmulOp *matmul) {
    uint64_t epilogue = operation[CUBLASLT_MATMUL_DESC_EPILOGUE];
    uint64_t activation = epilogue & ~(uint64_t)CUBLASLT_EPILOGUE_BIAS;
    if (epilogue == CUBLASLT_EPILOGUE_DEFAULT)
        return true;
    if (!epilogue || (activation && activation != CUBLASLT_EPILOGUE_RELU &&
                      activation != CUBLASLT_EPILOGUE_GELU))
        return false;
    if (activation)
        matmul->activation =
            activation == CUBLASLT_EPILOGUE_RELU ? ACTIVATION_RELU : ACTIVATION_GELU;
    if (epilogue == activation)
        return true;
    int32_t type = (int32_t)operation[CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE];
    int32_t output = matmul->operand[MATMUL_D].type;
    if (!call->problem.swapped || (type != -1 && type != (int32_t)cublas_from_dtype(output)))
        return false;
    matmul->bias = true;
    matmul->operand[MATMUL_BIAS] = (MatmulOperand){.stride[AXIS_N] = 1, .type = output};
    call->arguments.address[MATMUL_BIAS] =
        (const void *)operation[CUBLASLT_MATMUL_DESC_BIAS_POINTER];
    return true;
}

/* Returns false if the call has settings that an op cannot express. */
static bool decode_operation(const CublasValues operation, MatmulCall *call, MatmulOp *matmul) {
    const MatmulOperand *operand = matmul->operand;
    matmul->sm_target = (int32_t)operation[CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET];
    return decode_compute((int)operation[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE], matmul) &&
           operation[CUBLASLT_MATMUL_DESC_SCALE_TYPE] == lt_scale_type(matmul) &&
           operation[CUBLASLT_MATMUL_DESC_POINTER_MODE] <= CUBLASLT_POINTER_MODE_DEVICE &&
           dtype_bytes[operand[MATMUL_A].type] > 1 && dtype_bytes[operand[MATMUL_B].type] > 1 &&
           operand[MATMUL_C].type == operand[MATMUL_D].type &&
           operand[MATMUL_C].stride[AXIS_N] == 1 && decode_epilogue(operation, call, matmul);
}

static void decode_algorithm(const cublasLtMatmulAlgo_t *algorithm, MatmulCall *call,
                             MatmulOp *matmul, OfferRecall *offer) {
    /* It is not documented which way a tile lies on a row-major output, so the kernel of such a
     * call is treated as the caller's own choice. */
    matmul->self_tuned = !call->problem.swapped;
    if (!algorithm) {
        matmul_predict(call, matmul->workspace_bytes, true, matmul);
        return;
    }
    call->algorithm = *algorithm;
    lt_config_read(call->problem.cublas, algorithm, &call->config);
    lt_config_to_choice(call->problem.cublas, &call->config, &matmul->choice);
    *offer = offers_recall(&call->problem, algorithm, &call->config, matmul);
}

static bool is_complete(const LtMatmul *lt) {
    bool complete = lt->problem.handle && lt->problem.operation;
    for (int position = 0; position <= MATMUL_D; position++)
        complete &= lt->problem.layout[position] != NULL;
    return complete && (lt->arguments.workspace || !lt->arguments.workspace_bytes);
}

static Decline decode(const LtMatmul *lt, MatmulCall *call, Op *op, OfferRecall *offer) {
    MatmulOp *matmul = &op->matmul;
    const LtProblem *problem = &call->problem;
    CublasValues operation;
    if (!problem->cublas)
        return DECLINE_LIBRARY_REFUSED;
    if (!is_complete(lt) ||
        !read_attributes(problem->cublas, problem->operation, NULL, operation, &matmul->opaque) ||
        !decode_layouts(operation, call, matmul))
        return DECLINE_ARGUMENTS;
    matmul->opaque |= !decode_operation(operation, call, matmul);
    Decline decline = decode_finish(call, operation[CUBLASLT_MATMUL_DESC_POINTER_MODE], op);
    if (!decline)
        decode_algorithm(lt->algorithm, call, matmul, offer);
    return decline;
}

typedef struct {
    const CublasEntry *entry;
    const LtMatmul *matmul;
} Given;

static bool run_as_given(const void *context, const ElementRange *part) {
    const Given *given = context;
    const LtProblem *problem = &given->matmul->problem;
    const LtArguments *arguments = &given->matmul->arguments;
    __typeof__(cublasLtMatmul) *real = given->entry->real;
    return !part &&
           real(problem->handle, problem->operation, arguments->alpha, arguments->address[0],
                problem->layout[0], arguments->address[1], problem->layout[1], arguments->beta,
                arguments->address[2], problem->layout[2], (void *)arguments->address[3],
                problem->layout[3], given->matmul->algorithm, arguments->workspace,
                arguments->workspace_bytes, arguments->stream) == CUBLAS_STATUS_SUCCESS;
}

static bool count_if_repeated(const CublasEntry *entry, const Cublas *cublas, const LtMatmul *lt,
                              Repeat *repeat) {
    CallKey *key = &repeat->key;
    key->words = 0;
    if (!cublas || !cublas->masks.are_known || !is_complete(lt))
        return false;
    const DescriptorMasks *masks = &cublas->masks;
    LtArguments arguments = lt->arguments;
    arguments.address[MATMUL_BIAS] =
        (const void *)((uint64_t *)lt->problem.operation)[masks->bias_word];
    if (!repeat_begin(entry, cublas, &arguments, repeat))
        return false;
    call_key_add_descriptor(key, &masks->operation, lt->problem.operation);
    for (int position = 0; position <= MATMUL_D; position++)
        call_key_add_descriptor(key, &masks->layout, lt->problem.layout[position]);
    if (lt->algorithm)
        call_key_add_plain(key, lt->algorithm, sizeof *lt->algorithm);
    return repeat_count(repeat, &arguments, lt->algorithm);
}

/* This is not inlined, so that a repeated call does not pay for its large stack frame. */
__attribute__((noinline)) static bool decode_and_dispatch(CublasEntry *entry, const Cublas *cublas,
                                                          const LtMatmul *matmul, Repeat *repeat) {
    MatmulCall call = {.problem = matmul->problem, .arguments = matmul->arguments};
    call.vendor = (VendorCall){run_as_given, &(Given){entry, matmul}};
    call.problem.cublas = cublas;
    Op op;
    op_init(&op, OP_MATMUL, NULL);
    return decode_dispatch(entry, decode(matmul, &call, &op, &repeat->offer), &call, &op, repeat);
}

bool cublas_lt_intercept(CublasEntry *entry, const LtMatmul *matmul) {
    if (!cublas_is_wanted())
        return false;
    const Cublas *cublas = cublas_beside(entry->real);
    Repeat repeat;
    return !count_if_repeated(entry, cublas, matmul, &repeat) &&
           decode_and_dispatch(entry, cublas, matmul, &repeat);
}
