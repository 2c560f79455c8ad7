/* matmul.small: matrices that are tiny, skinny, or small and misaligned run on Shunt's own kernels.
 * Such a product is limited by memory, and most of a vendor's tile would be empty. */
#include "rules/chooser.h"
#include "rules/matmul/small_kernels.h"
#include "rules/matmul/steps.h"
#include "rules/tensor/arithmetic.h"

enum {
    /* A thread adds up k in one running sum. */
    MOST_THREAD_K = 32,
    MOST_THREAD_SIDE = 24,
    LEAST_THREAD_ROWS = 1024,
    LEAST_BLOCK_BATCH = 8,
    MOST_BLOCK_SIDE = 1024,
    MOST_BLOCK_K = 1024
};

static int64_t shorter_side(const MatmulOp *matmul) {
    return MIN(matmul->size[AXIS_M], matmul->size[AXIS_N]);
}

static int64_t longer_side(const MatmulOp *matmul) {
    return MAX(matmul->size[AXIS_M], matmul->size[AXIS_N]);
}

static bool is_tiny_or_skinny(const MatmulOp *matmul) {
    return matmul->size[AXIS_K] <= MOST_THREAD_K && shorter_side(matmul) <= MOST_THREAD_SIDE;
}

static bool suits_blocks(const MatmulOp *matmul) {
    return dtype_bytes[matmul->operand[MATMUL_A].type] == 2 &&
           matmul->size[AXIS_BATCH] >= LEAST_BLOCK_BATCH &&
           longer_side(matmul) <= MOST_BLOCK_SIDE && matmul->size[AXIS_K] <= MOST_BLOCK_K &&
           matmul_kernel_alignment(matmul) < MATMUL_VECTOR_BYTES;
}

static Decline covers(const Op *op) {
    const MatmulOp *matmul = &op->matmul;
    bool has_many_rows = matmul->size[AXIS_BATCH] * longer_side(matmul) >= LEAST_THREAD_ROWS;
    if (op->device->vendor != VENDOR_CUDA || matmul->planned ||
        !((is_tiny_or_skinny(matmul) && has_many_rows) || suits_blocks(matmul)))
        return DECLINE_NO_RULE;
    if (matmul->no_split || matmul->self_tuned || matmul->sm_target || matmul->activation ||
        matmul->beta != BETA_ZERO || matmul->overlap || matmul->compute > COMPUTE_TF32)
        return DECLINE_NO_RULE;
    int32_t type = matmul->operand[MATMUL_D].type;
    for (MatmulRole role = 0; role < MATMUL_OPERANDS; role++) {
        const MatmulOperand *operand = &matmul->operand[role];
        if (matmul_has(matmul, role) && (operand->type != type || !dtype_is_arithmetic(type)))
            return DECLINE_NO_RULE;
        if (MAX(operand->stride[AXIS_K], MAX(operand->stride[AXIS_M], operand->stride[AXIS_N])) >
            INT32_MAX / 4)
            return DECLINE_TOO_LARGE;
    }
    double results = (double)matmul->size[AXIS_BATCH] * (double)matmul->size[AXIS_M] *
                     (double)matmul->size[AXIS_N];
    return results > INT32_MAX || matmul->size[AXIS_K] > INT32_MAX ? DECLINE_TOO_LARGE
                                                                   : steps_can_cut(matmul);
}

static Decline worth_planning(const Op *op) {
    return op_is_small(op, op->device->product.size_scale) ? DECLINE_NO_RULE : DECLINE_NONE;
}

static ProductMatrix matrix_of(const MatmulOp *matmul, MatmulRole role) {
    const MatmulOperand *operand = &matmul->operand[role];
    MatmulAxis side = role == MATMUL_B ? AXIS_N : AXIS_M;
    MatmulAxis inner = role == MATMUL_D ? AXIS_N : operand->stride[AXIS_K] == 1 ? AXIS_K : side;
    int64_t bytes = dtype_bytes[operand->type];
    int64_t distances = matmul->size[inner] | operand->stride[matmul_other_axis(role, inner)] |
                        operand->stride[AXIS_BATCH];
    uint64_t all = (uint64_t)(distances * bytes | operand->misalignment | MATMUL_VECTOR_BYTES);
    return (ProductMatrix){(uint64_t)(operand->stride[AXIS_BATCH] * bytes),
                           (uint32_t)(operand->stride[side] * bytes),
                           (uint32_t)(operand->stride[AXIS_K] * bytes), (uint32_t)(all & -all)};
}

static Decline plan_small(const Op *op, Plan *any) {
    const MatmulOp *matmul = &op->matmul;
    const int64_t *size = matmul->size;
    ProductPlan *plan = &any->product;
    plan->geometry = (ProductGeometry){
        (uint32_t)size[AXIS_BATCH], (uint32_t)size[AXIS_M],           (uint32_t)size[AXIS_N],
        (uint32_t)size[AXIS_K],     .a = matrix_of(matmul, MATMUL_A), matrix_of(matmul, MATMUL_B),
        matrix_of(matmul, MATMUL_D)};
    small_choose_kernel(&op->device->product, matmul->operand[MATMUL_D].type,
                        is_tiny_or_skinny(matmul), plan);
    plan->launch.early = op->device->launch_early;
    return DECLINE_NONE;
}

static bool tiles_gain(const Op *op, const ProductGeometry *geometry) {
    const ProductLimits *limits = &op->device->product;
    return MIN(geometry->a.unit, geometry->b.unit) >= (uint32_t)limits->least_tile_unit &&
           geometry->k <= (uint32_t)limits->most_tile_k &&
           shorter_side(&op->matmul) > PRODUCT_TILE_SIDE / 2;
}

/* Neighbouring threads read neighbouring rows of the long side. */
static bool gains_in_place(const Op *op, const ProductGeometry *geometry) {
    const ProductLimits *limits = &op->device->product;
    const ProductMatrix *longer = geometry->m > geometry->n ? &geometry->a : &geometry->b;
    return geometry->k * shorter_side(&op->matmul) <= limits->most_in_place_products &&
           longer->side <= (uint32_t)limits->most_in_place_pitch;
}

/* A batch on the tensor cores gains far less than a tiny matrix. It is often a model's attention,
 * where other rounding can move the losses further than a last bit of the weights does. */
static Decline pays(const Op *op, const Plan *plan) {
    KernelId kernel = plan->product.launch.kernel;
    if ((kernel == KERNEL_product_tiles_f16 || kernel == KERNEL_product_tiles_bf16) &&
        !tiles_gain(op, &plan->product.geometry))
        return DECLINE_NO_RULE;
    if (!plan->product.launch.shared_bytes && !gains_in_place(op, &plan->product.geometry))
        return DECLINE_NO_RULE;
    return is_tiny_or_skinny(&op->matmul) || op->policy.enabled & RULE_BIT(RULE_MATMUL_SMALL)
               ? DECLINE_NONE
               : DECLINE_OPT_IN;
}

static void describe(const Plan *plan, PlanFields *fields) {
    plan_add_word(fields, "kernel", kernel_names[plan->product.launch.kernel]);
    plan_add_number(fields, "blocks", plan->product.launch.blocks);
}

const Chooser matmul_small_chooser = {.covers = covers,
                                      .worth_planning = worth_planning,
                                      .plan = plan_small,
                                      .pays = pays,
                                      .describe = describe};
