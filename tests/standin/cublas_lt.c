/* The stand-in libcublasLt's heuristic and kernels. */
#include "tests/standin/cublas.h"
#include "tests/standin/cublas_descriptors.h"
#include "tests/standin/standin.h"
#include "tests/unit/floats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static _Thread_local StandinProducts products;
static long products_before_failure = -1;
static bool refuses_other_tiles, leaves_nodes;

StandinProducts *standin_products(void) {
    return &products;
}

void standin_refuse_other_tiles(void) {
    refuses_other_tiles = true;
}

void standin_leave_nodes(void) {
    leaves_nodes = true;
}

void standin_fail_product_after(long count) {
    products_before_failure = count;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    *handle = (cublasLtHandle_t)&refuses_other_tiles;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoInit(cublasLtHandle_t lightHandle, cublasComputeType_t computeType,
                                      cudaDataType_t scaleType, cudaDataType_t Atype,
                                      cudaDataType_t Btype, cudaDataType_t Ctype,
                                      cudaDataType_t Dtype, int algoId,
                                      cublasLtMatmulAlgo_t *algo) {
    (void)lightHandle, (void)computeType, (void)scaleType;
    *algo = (cublasLtMatmulAlgo_t){0};
    config_put(algo, CONFIG(ID), algoId);
    bool known = algoId == STANDIN_TILED || algoId == STANDIN_GENERAL;
    return known && Atype == Btype && Ctype == Dtype ? CUBLAS_STATUS_SUCCESS
                                                     : CUBLAS_STATUS_NOT_SUPPORTED;
}

/* op(A), op(B), C or D. */
typedef struct {
    cudaDataType_t type;
    int64_t bytes, size[2], stride[2], batch, batch_stride;
    int64_t alignment_bits; /* of everything but the address */
    char *base;
} Matrix;

typedef struct {
    cublasLtMatmulDesc_t operation;
    Matrix matrix[4];
    int64_t m, n, k;
} Problem;

static bool read_matrix(cublasLtMatrixLayout_t layout, bool transposed, Matrix *matrix) {
    bool row_major = layout_get(layout, LAYOUT(ORDER)) == CUBLASLT_ORDER_ROW;
    int64_t ld = layout_get(layout, LAYOUT(LD));
    matrix->type = (cudaDataType_t)layout_get(layout, LAYOUT(TYPE));
    matrix->bytes = matrix->type == CUDA_R_64F ? 8 : matrix->type == CUDA_R_32F ? 4 : 2;
    matrix->size[transposed] = layout_get(layout, LAYOUT(ROWS));
    matrix->size[!transposed] = layout_get(layout, LAYOUT(COLS));
    int inner = transposed != row_major;
    matrix->stride[inner] = 1;
    matrix->stride[!inner] = ld;
    matrix->batch = layout_get(layout, LAYOUT(BATCH_COUNT));
    matrix->batch_stride = layout_get(layout, LAYOUT(STRIDED_BATCH_OFFSET));
    matrix->alignment_bits = (ld | matrix->size[inner] | matrix->batch_stride) * matrix->bytes;
    return ld >= matrix->size[inner];
}

static bool read_problem(cublasLtMatmulDesc_t operation, const cublasLtMatrixLayout_t *layouts,
                         Problem *problem) {
    const Matrix *matrix = problem->matrix;
    problem->operation = operation;
    for (int i = 0; i < 4; i++)
        if (!read_matrix(layouts[i], i < 2 && operation_get(operation, OPERATION(TRANSA) + i),
                         &problem->matrix[i]) ||
            matrix[i].batch != matrix[0].batch)
            return false;
    problem->m = matrix[3].size[0];
    problem->n = matrix[3].size[1];
    problem->k = matrix[0].size[1];
    return matrix[0].size[0] == problem->m && matrix[1].size[1] == problem->n &&
           matrix[1].size[0] == problem->k &&
           !memcmp(matrix[2].size, matrix[3].size, sizeof matrix->size);
}

static int64_t attribute(const Problem *problem, int which) {
    return operation_get(problem->operation, which);
}

static bool is_aligned(const Problem *problem) {
    int64_t bits = attribute(problem, OPERATION(BIAS_POINTER)) |
                   attribute(problem, OPERATION(BIAS_BATCH_STRIDE)) * problem->matrix[3].bytes;
    for (int i = 0; i < 4; i++)
        bits |= problem->matrix[i].alignment_bits | (intptr_t)problem->matrix[i].base;
    return bits % 16 == 0;
}

static int64_t split_of(const cublasLtMatmulAlgo_t *algorithm) {
    return MAX(config_get(algorithm, CONFIG(SPLITK_NUM)), 1);
}

static size_t workspace_needed(const Problem *problem, int64_t split) {
    return split > 1
               ? (size_t)(split * problem->m * problem->n * problem->matrix->batch) * sizeof(float)
               : 0;
}

static bool has_known_types(const Problem *problem) {
    const Matrix *a = problem->matrix, *b = a + 1, *d = a + 3;
    return b->type == a->type && (d->type == a->type || (d->type == CUDA_R_32F && a->bytes == 2));
}

static bool accepts(const Problem *problem, const cublasLtMatmulAlgo_t *algorithm) {
    int64_t id = config_get(algorithm, CONFIG(ID));
    if (!has_known_types(problem))
        return false;
    if (refuses_other_tiles &&
        config_get(algorithm, CONFIG(TILE_ID)) != CUBLASLT_MATMUL_TILE_128x256)
        return false;
    return id == STANDIN_GENERAL ? split_of(algorithm) == 1
                                 : id == STANDIN_TILED && is_aligned(problem);
}

/* A long k is split in three. */
static void offer(const Problem *problem, size_t workspace_bytes, bool may_split, int rank,
                  cublasLtMatmulAlgo_t *algorithm) {
    *algorithm = (cublasLtMatmulAlgo_t){0};
    bool tiled = is_aligned(problem);
    bool splits = tiled && may_split && problem->k >= 4 * MAX(problem->m, problem->n) &&
                  workspace_needed(problem, 3) <= workspace_bytes;
    config_put(algorithm, CONFIG(ID), tiled ? STANDIN_TILED : STANDIN_GENERAL);
    config_put(algorithm, CONFIG(TILE_ID),
               rank ? CUBLASLT_MATMUL_TILE_256x128 : CUBLASLT_MATMUL_TILE_128x256);
    config_put(algorithm, CONFIG(CLUSTER_SHAPE_ID), CUBLASLT_CLUSTER_SHAPE_2x1x1);
    config_put(algorithm, CONFIG(CUSTOM_OPTION), 5);
    config_put(algorithm, CONFIG(STAGES_ID), CUBLASLT_MATMUL_STAGES_64xAUTO);
    config_put(algorithm, CONFIG(SPLITK_NUM), splits ? 3 : 1);
    config_put(algorithm, CONFIG(REDUCTION_SCHEME),
               splits ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE : 0);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
    Problem problem = {0};
    if (!lightHandle ||
        !read_problem(operationDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc},
                      &problem))
        return CUBLAS_STATUS_INVALID_VALUE;
    for (int i = 0; i < 4; i++)
        problem.matrix[i].alignment_bits |=
            preference_get(preference, PREFERENCE(MIN_ALIGNMENT_A_BYTES) + i);
    *returnAlgoCount = MIN(requestedAlgoCount, 2);
    for (int i = 0; i < *returnAlgoCount; i++)
        offer(&problem, (size_t)preference_get(preference, PREFERENCE(MAX_WORKSPACE_BYTES)),
              preference_get(preference, PREFERENCE(REDUCTION_SCHEME_MASK)), i,
              &heuristicResultsArray[i].algo);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t lightHandle,
                                       cublasLtMatmulDesc_t operationDesc,
                                       cublasLtMatrixLayout_t Adesc, cublasLtMatrixLayout_t Bdesc,
                                       cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
                                       const cublasLtMatmulAlgo_t *algo,
                                       cublasLtMatmulHeuristicResult_t *result) {
    Problem problem = {0};
    if (!lightHandle ||
        !read_problem(operationDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc},
                      &problem) ||
        !accepts(&problem, algo))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    result->workspaceSize = workspace_needed(&problem, split_of(algo));
    return CUBLAS_STATUS_SUCCESS;
}

static DType dtype_of(cudaDataType_t type) {
    return type == CUDA_R_16BF ? DTYPE_BF16 : type == CUDA_R_16F ? DTYPE_F16 : DTYPE_F32;
}

static double load(const void *address, cudaDataType_t type) {
    if (type == CUDA_R_32F)
        return *(const float *)address;
    return type == CUDA_R_64F ? *(const double *)address : load_float(address, dtype_of(type));
}

static char *element(const Matrix *matrix, int64_t batch, int64_t row, int64_t column) {
    return matrix->base + matrix->bytes * (batch * matrix->batch_stride + row * matrix->stride[0] +
                                           column * matrix->stride[1]);
}

static double finish(const Problem *problem, int64_t batch, int64_t row, double value) {
    const Matrix *d = &problem->matrix[3];
    int64_t epilogue = attribute(problem, OPERATION(EPILOGUE));
    const char *bias = (const char *)attribute(problem, OPERATION(BIAS_POINTER));
    if (epilogue & CUBLASLT_EPILOGUE_BIAS)
        value +=
            load(bias + (batch * attribute(problem, OPERATION(BIAS_BATCH_STRIDE)) + row) * d->bytes,
                 d->type);
    value += (double)attribute(problem, STANDIN_FUTURE_ATTRIBUTE);
    return epilogue & CUBLASLT_EPILOGUE_RELU && value < 0 ? 0 : value;
}

static void multiply(const Problem *problem, int64_t k, double alpha, double beta) {
    const Matrix *a = problem->matrix, *b = a + 1, *c = a + 2, *d = a + 3;
    for (int64_t i = 0; i < d->batch * problem->n * problem->m; i++) {
        int64_t row = i % problem->m, column = i / problem->m % problem->n,
                batch = i / problem->m / problem->n;
        double sum = 0;
        for (int64_t j = 0; j < k && alpha != 0; j++)
            sum += load(element(a, batch, row, j), a->type) *
                   load(element(b, batch, j, column), b->type);
        sum = alpha * sum + (beta != 0 ? beta * load(element(c, batch, row, column), c->type) : 0);
        sum = finish(problem, batch, row, sum);
        if (d->type == CUDA_R_64F)
            *(double *)element(d, batch, row, column) = sum;
        else
            store_float(element(d, batch, row, column), dtype_of(d->type), sum);
    }
}

typedef struct {
    Problem problem;
    cublasLtMatmulDescOpaque_t operation;
    int64_t k, *workspace;
    double alpha, beta;
} CapturedProduct;

static void multiply_whole(void *captured) {
    const CapturedProduct *product = captured;
    multiply(&product->problem, product->k, product->alpha, product->beta);
}

static void multiply_parts(void *captured) {
    const CapturedProduct *product = captured;
    *product->workspace = product->k;
}

static void add_parts(void *captured) {
    const CapturedProduct *product = captured;
    multiply(&product->problem, *product->workspace, product->alpha, product->beta);
}

/* As in cuBLAS, a split has a second kernel, and a split with many blocks clears a counter. */
static void leave_nodes(CapturedProduct product, int64_t split, CUstream stream) {
    CapturedProduct *kept = memcpy(malloc(sizeof product), &product, sizeof product);
    kept->operation = *product.problem.operation;
    kept->problem.operation = &kept->operation;
    if (split > 3)
        cuMemsetD32Async((CUdeviceptr)product.workspace, 0, 1, stream);
    standin_capture_kernel(stream, split > 1 ? multiply_parts : multiply_whole, kept);
    if (split > 1)
        standin_capture_kernel(stream, add_parts, kept);
}

/* For `shunt tune` to find: one tile is twice as fast, and one is faster still but wrong. */
static const int fast_tile = CUBLASLT_MATMUL_TILE_64x32;
static const int wrong_tile = CUBLASLT_MATMUL_TILE_32x64;

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
    Problem problem = {
        .matrix = {{.base = (char *)A}, {.base = (char *)B}, {.base = (char *)C}, {.base = D}}};
    if (!lightHandle ||
        !read_problem(computeDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc},
                      &problem))
        return CUBLAS_STATUS_INVALID_VALUE;
    cublasLtMatmulAlgo_t algorithm;
    offer(&problem, workspaceSizeInBytes, true, 0, &algorithm);
    algo = algo ? algo : &algorithm;
    int64_t split = split_of(algo);
    if (!accepts(&problem, algo) || workspace_needed(&problem, split) > workspaceSizeInBytes)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (products_before_failure >= 0 && products_before_failure-- == 0)
        return CUBLAS_STATUS_EXECUTION_FAILED;
    if (split > 1)
        memset(workspace, 0xff, workspace_needed(&problem, split));

    int64_t tile = config_get(algo, CONFIG(TILE_ID));
    cudaDataType_t scale = (cudaDataType_t)attribute(&problem, OPERATION(SCALE_TYPE));
    bool faulty = tile == wrong_tile && config_get(algo, CONFIG(CUSTOM_OPTION)) == 6;
    int64_t dropped = cublasLtGetVersion() < 130800 && problem.k / split % STANDIN_STAGE == 0
                          ? problem.k % split
                          : 0;
    CapturedProduct product = {problem, .k = problem.k - dropped - faulty, workspace,
                               load(alpha, scale), load(beta, scale)};
    if (leaves_nodes)
        leave_nodes(product, split, stream);
    else
        multiply_whole(&product);
    standin_advance_clock(faulty ? 20000 : tile == fast_tile ? 50000 : 100000);
    products = (StandinProducts){products.products + 1,
                                 products.general_products +
                                     (config_get(algo, CONFIG(ID)) == STANDIN_GENERAL),
                                 tile,
                                 split,
                                 problem.matrix->batch,
                                 (long)workspaceSizeInBytes,
                                 attribute(&problem, OPERATION(COMPUTE_TYPE)),
                                 attribute(&problem, OPERATION(SM_COUNT_TARGET)),
                                 stream};
    return CUBLAS_STATUS_SUCCESS;
}
