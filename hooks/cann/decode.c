#include "hooks/cann/decode.h"

enum {
    MATH_KEEP_TYPE = 0 /* Any other cubeMathType lets f32 inputs be rounded to 10 or 11 bits. */
};

static _Thread_local struct {
    const AclIntArray *array;
    int8_t count;
    int8_t axis[LAYOUT_MAX_RANK];
} latest;

void cann_remember_axes(const AclIntArray *array, const int64_t *values, uint64_t count) {
    latest.array = NULL;
    if (!array || count > LAYOUT_MAX_RANK || (count && !values))
        return;
    for (uint64_t i = 0; i < count; i++) {
        if (values[i] < -LAYOUT_MAX_RANK || values[i] >= LAYOUT_MAX_RANK)
            return;
        latest.axis[i] = (int8_t)values[i];
    }
    latest.count = (int8_t)count;
    latest.array = array;
}

/* Reads the axes that argument 1 names, as a list and as a set. Returns false unless they are
 * distinct axes of the tensor. */
static bool read_axes(const CannCall *call, int *axes, uint32_t *set) {
    int rank = call->tensor[0].view.rank;
    if (!latest.array || latest.array != CANN_ARGUMENT(call, 1, const AclIntArray *))
        return false;
    *set = 0;
    for (int i = 0; i < latest.count; i++) {
        axes[i] = latest.axis[i] < 0 ? latest.axis[i] + rank : latest.axis[i];
        if (axes[i] < 0 || axes[i] >= rank || *set & 1U << axes[i])
            return false;
        *set |= 1U << axes[i];
    }
    return true;
}

/* Stretches a view to the shape of `target`, as NumPy does. */
static bool broadcast(const Layout *view, const Layout *target, Layout *stretched) {
    int missing = target->rank - view->rank;
    if (missing < 0)
        return false;
    *stretched = *target;
    stretched->element_bytes = view->element_bytes;
    for (int axis = 0; axis < target->rank; axis++) {
        int64_t size = axis < missing ? 1 : view->size[axis - missing];
        if (size != target->size[axis] && size != 1)
            return false;
        bool replicated = axis < missing || size != target->size[axis];
        stretched->stride[axis] = replicated ? 0 : view->stride[axis - missing];
    }
    return true;
}

static Decline describe_copy(const CannTensor *to, const CannTensor *from, const Layout *source,
                             const Device *device, Op *op) {
    Layout views[2] = {to->view};
    if (!to->view.rank || !broadcast(source, &to->view, &views[1]))
        return DECLINE_OPERANDS;
    op_init(op, OP_MAP, device);
    MapOp *map = &op->map;
    map->function = FUNCTION_COPY;
    map->compute = map->type[0] = (uint8_t)to->type;
    map->type[1] = (uint8_t)from->type;
    map_set_views(map, views);
    map_set_addresses(map, (char *[]){cann_tensor_address(to), cann_tensor_address(from)});
    return DECLINE_NONE;
}

/* The parameters are (self, source). */
Decline cann_decode_copy(const CannCall *call, const Device *device, Op *op) {
    return describe_copy(&call->tensor[0], &call->tensor[1], &call->tensor[1].view, device, op);
}

/* The parameters are (self, dims, out). */
Decline cann_decode_permute(const CannCall *call, const Device *device, Op *op) {
    Layout source = call->tensor[0].view;
    int order[LAYOUT_MAX_RANK];
    uint32_t named;
    if (!read_axes(call, order, &named) || named != (1U << source.rank) - 1)
        return DECLINE_OPERANDS;
    layout_permute(&source, order);
    return describe_copy(&call->tensor[1], &call->tensor[0], &source, device, op);
}

/* The parameters are (self, dims, keep_dims, dtype, out). An empty `dims` means all axes. */
Decline cann_decode_sum(const CannCall *call, const Device *device, Op *op) {
    const CannTensor *source = &call->tensor[0];
    const CannTensor *result = &call->tensor[1];
    int axes[LAYOUT_MAX_RANK];
    uint32_t reduced;
    if (!source->view.rank || !read_axes(call, axes, &reduced))
        return DECLINE_OPERANDS;
    op_init(op, OP_REDUCE, device);
    ReduceOp *reduce = &op->reduce;
    reduce->source_type = (uint8_t)source->type;
    reduce->result_type = (uint8_t)result->type;
    reduce_set_source(reduce, &source->view, reduced ? reduced : (1U << source->view.rank) - 1);
    reduce_set_addresses(reduce, &(ReduceArguments){.source = cann_tensor_address(source),
                                                    .result = cann_tensor_address(result)});
    return DECLINE_NONE;
}

/* Broadcasts and merges the axes before each matrix. Returns false if more than one is left. */
static bool merge_batches(const CannTensor *tensor, Layout *batch) {
    Layout leading[CANN_MAX_TENSORS];
    for (int i = 0; i < CANN_MAX_TENSORS; i++) {
        leading[i] = tensor[i].view;
        leading[i].rank -= 2;
        if (leading[i].rank < 0)
            return false;
    }
    for (int i = 0; i < CANN_MAX_TENSORS; i++)
        if (!broadcast(&leading[i], &leading[2], &batch[i]))
            return false;
    layout_merge(batch, CANN_MAX_TENSORS);
    return batch->rank <= 1;
}

/* Returns false unless the tensor has the op's sizes. The stride of an axis of size 1 can be
 * anything, so it is replaced by that of a dense matrix. */
static bool set_operand(MatmulOp *matmul, MatmulRole role, const CannTensor *tensor,
                        const Layout *batch) {
    MatrixAxes axes = matmul_axes[role];
    const int64_t *size = &tensor->view.size[tensor->view.rank - 2];
    const int64_t *stride = &tensor->view.stride[tensor->view.rank - 2];
    MatmulOperand *operand = &matmul->operand[role];
    int64_t column_stride = size[1] == 1 ? 1 : stride[1];
    int64_t only_row_stride = column_stride == 1 ? size[1] : 1;
    operand->type = (int32_t)tensor->type;
    operand->stride[AXIS_BATCH] = batch->rank ? batch->stride[0] : 0;
    operand->stride[axes.rows] = size[0] == 1 ? only_row_stride : stride[0];
    operand->stride[axes.columns] = column_stride;
    return size[0] == matmul->size[axes.rows] && size[1] == matmul->size[axes.columns];
}

/* The parameters are (self, mat2, out, cubeMathType). */
Decline cann_decode_matmul(const CannCall *call, const Device *device, Op *op) {
    const CannTensor *tensor = call->tensor;
    Layout batch[CANN_MAX_TENSORS];
    if (!merge_batches(tensor, batch))
        return DECLINE_OPERANDS;
    const int64_t *a_size = &tensor[0].view.size[tensor[0].view.rank - 2];
    int64_t n = tensor[2].view.size[tensor[2].view.rank - 1];
    if (n > INT32_MAX || a_size[0] > INT32_MAX || a_size[1] > INT32_MAX)
        return DECLINE_TOO_LARGE;

    op_init(op, OP_MATMUL, device);
    MatmulOp *matmul = &op->matmul;
    matmul_init(matmul, layout_elements(batch), a_size[0], n, a_size[1], tensor[0].type);
    const void *address[MATMUL_OPERANDS] = {0};
    for (int i = 0; i < CANN_MAX_TENSORS; i++) {
        address[cann_matmul_roles[i]] = cann_tensor_address(&tensor[i]);
        if (!set_operand(matmul, cann_matmul_roles[i], &tensor[i], &batch[i]))
            return DECLINE_OPERANDS;
    }
    if (!matmul_is_valid(matmul))
        return DECLINE_OPERANDS;
    if (tensor[0].type == DTYPE_F32 && CANN_ARGUMENT(call, 3, int8_t) != MATH_KEEP_TYPE)
        matmul->compute = COMPUTE_TF32;
    matmul_set_addresses(matmul, address);
    return DECLINE_NONE;
}
