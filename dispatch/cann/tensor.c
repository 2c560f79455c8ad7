#include "dispatch/cann/tensor.h"

#include "shim/text.h"

#include <string.h>

typedef int32_t Getter(const AclTensor *, int64_t **, uint64_t *);

static const struct {
    int32_t acl_type;
    DType type;
} types[] = {{0, DTYPE_F32},   {1, DTYPE_F16},   {2, DTYPE_I8},   {3, DTYPE_I32},   {4, DTYPE_U8},
             {6, DTYPE_I16},   {9, DTYPE_I64},   {11, DTYPE_F64}, {12, DTYPE_BOOL}, {16, DTYPE_C64},
             {17, DTYPE_C128}, {27, DTYPE_BF16}, {35, DTYPE_FP8}, {36, DTYPE_FP8}};

/* torch_npu labels a plain strided tensor by its rank. */
static bool is_strided(int32_t format) {
    enum {
        NCHW = 0,
        ND = 2,
        NCDHW = 30,
        NCL = 47
    };
    return format == ND || format == NCL || format == NCHW || format == NCDHW;
}

static bool find_type(CannTensor *tensor) {
    for (int i = 0; i < COUNT_OF(types); i++)
        if (types[i].acl_type == tensor->acl_type) {
            tensor->type = types[i].type;
            return true;
        }
    return false;
}

static bool read_numbers(Getter *get, const AclTensor *handle, int64_t *numbers, int *count) {
    int64_t *array;
    uint64_t length;
    if (get(handle, &array, &length) != ACL_OK)
        return false;
    bool fits = length <= LAYOUT_MAX_RANK;
    if (fits) {
        memcpy(numbers, array, length * sizeof *array);
        *count = (int)length;
    }
    cann.delete_array(array);
    return fits;
}

Decline cann_tensor_read(const AclTensor *handle, CannTensor *tensor) {
    Layout *view = &tensor->view;
    int strides;
    int64_t offset;
    void *storage;
    if (!handle || cann.aclGetFormat(handle, &tensor->format) != ACL_OK ||
        !is_strided(tensor->format) || cann.aclGetDataType(handle, &tensor->acl_type) != ACL_OK ||
        cann.aclGetViewOffset(handle, &offset) != ACL_OK ||
        cann.aclGetRawTensorAddr(handle, &storage) != ACL_OK ||
        !read_numbers(cann.aclGetViewShape, handle, view->size, &view->rank) ||
        !read_numbers(cann.aclGetViewStrides, handle, view->stride, &strides) ||
        !read_numbers(cann.aclGetStorageShape, handle, tensor->storage_size, &tensor->storage_rank))
        return DECLINE_OPERANDS;
    if (!find_type(tensor))
        return DECLINE_TYPES;
    tensor->storage = storage;
    view->element_bytes = dtype_bytes[tensor->type];
    bool valid = storage && strides == view->rank && offset >= 0 &&
                 !__builtin_mul_overflow(offset, view->element_bytes, &view->offset) &&
                 layout_is_valid(view);
    return valid ? DECLINE_NONE : DECLINE_OPERANDS;
}

AclTensor *cann_tensor_create(const CannTensor *tensor) {
    const Layout *view = &tensor->view;
    return cann.aclCreateTensor(view->size, (uint64_t)view->rank, tensor->acl_type, view->stride,
                                view->offset / view->element_bytes, tensor->format,
                                tensor->storage_size, (uint64_t)tensor->storage_rank,
                                tensor->storage);
}
