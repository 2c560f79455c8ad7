/* Decodes the kernels with which PyTorch gathers, or adds with atomics, through one tensor of
 * indices. Which one serves an operator depends on the release and on the alignment. */
#include "hooks/aten/index.h"

#include "hooks/aten/types.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

enum {
    BLOCK_THREADS = 128
};

typedef enum {
    SCATTER_GATHER, /* This is from ScatterGatherKernel.cu. */
    ADVANCED,       /* This is from IndexKernel.cu, and serves x[index]. */
    BY_BLOCKS,      /* This is vectorized_gather_kernel, from 2.8 on. */
    LARGE_INDEX     /* These two are from Indexing.cu. */
} Kernel;

/* Both closures start with the byte strides of the output, the input and the indices. */
typedef struct {
    AtenSizes sizes;
    uint32_t stride[ATEN_MAX_DIMS][3];
} Offsets;

typedef struct {
    Offsets offsets;
    const char *index;
    int64_t rows;
    const void *functor;
    char *output;
    int64_t row_stride, elements;
    char *input;
} ScatterGather;

typedef struct {
    Offsets offsets;
    char *output, *input;
    int64_t index_count;
    const char *index[ATEN_MAX_DIMS];
    int64_t rows[ATEN_MAX_DIMS], row_bytes[ATEN_MAX_DIMS];
    const void *functor;
} Advanced;

/* This is TensorInfo<T, unsigned>. */
typedef struct {
    char *data;
    uint32_t size[ATEN_MAX_DIMS], stride[ATEN_MAX_DIMS];
    int32_t dims;
} TensorInfo;

_Static_assert(sizeof(ScatterGather) == 664 && sizeof(Advanced) == 1240 &&
                   sizeof(TensorInfo) == 216,
               "the kernels' parameters have these sizes");

const char *aten_index_read_types(const char *mangled, bool has_index_type, IndexTraits *traits) {
    if (!mangled || !aten_type_from_name(mangled, &traits->type))
        return NULL;
    const char *rest = aten_after_type(mangled);
    traits->index_type = has_index_type && *rest == 'i' ? DTYPE_I32 : DTYPE_I64;
    return !has_index_type ? rest : *rest == 'i' || *rest == 'l' ? rest + 1 : NULL;
}

/* PyTorch 2.8 added the type of the indices. */
static Decline recognise_scatter_gather(const KernelSignature *signature, const char *rest,
                                        IndexTraits *traits) {
    traits->thread_elements = *rest - '0';
    const char *gathers = aten_name_after(rest, "36_cuda_scatter_gather_internal_kernelILb0E");
    const char *types =
        gathers ? gathers : aten_name_after(rest, "36_cuda_scatter_gather_internal_kernelILb1E");
    traits->function = gathers ? INDEX_GATHER : INDEX_ADD;
    if (!(rest = aten_index_read_types(types, true, traits)) &&
        !(rest = aten_index_read_types(types, false, traits)))
        return DECLINE_NO_RULE;
    if (!aten_name_skip(&rest, gathers ? "EclINS0_12TensorAssignEEE" : "EclINS0_9ReduceAddEEE"))
        return DECLINE_NO_RULE;
    return aten_check_parameters(signature, (size_t[]){sizeof(int32_t), sizeof(ScatterGather), 0});
}

static Decline recognise_large_index(const KernelSignature *signature, const char *rest,
                                     IndexTraits *traits) {
    bool adds = traits->function == INDEX_ADD;
    if (!(rest = aten_index_read_types(rest, true, traits)) || *rest != 'j' ||
        (adds && !strstr(rest, "9ReduceAddE")))
        return DECLINE_NO_RULE;
    size_t info = sizeof(TensorInfo);
    return aten_check_parameters(signature,
                                 (size_t[]){info, info, info, 4, 4, 4, 4, 8, adds ? 8 : 0, 8,
                                            (size_t)dtype_bytes[traits->type], 0});
}

Decline index_recognise(const KernelSignature *signature, AtenTraits *any) {
    IndexTraits *traits = &any->index;
    const char *name = signature->name, *rest;
    if ((rest =
             aten_name_after(name, "_ZN2at6native34_scatter_gather_elementwise_kernelILi128ELi")))
        return recognise_scatter_gather(signature, rest, traits);
    if ((rest = aten_name_after(name, "_ZN2at6native24index_elementwise_kernelILi128ELi"))) {
        *traits = (IndexTraits){ADVANCED, .thread_elements = *rest - '0'};
        return aten_index_read_types(
                   aten_name_after(rest, "16gpu_index_kernelIZNS0_17index_kernel_implI"), false,
                   traits)
                   ? aten_check_parameters(signature, (size_t[]){8, sizeof(Advanced), 0})
                   : DECLINE_NO_RULE;
    }
    if ((rest = aten_name_after(name, "_ZN2at6native24vectorized_gather_kernelILi16E"))) {
        *traits = (IndexTraits){BY_BLOCKS, .type = DTYPE_F32, *rest == 'i' ? DTYPE_I32 : DTYPE_I64};
        return (*rest == 'i' || *rest == 'l') && !strcmp(rest + 1, "EEvPcS2_PT0_illllb")
                   ? aten_check_parameters(signature, (size_t[]){8, 8, 8, 4, 8, 8, 8, 8, 1, 0})
                   : DECLINE_UNKNOWN_LAYOUT;
    }
    traits->kernel = LARGE_INDEX;
    if ((rest = aten_name_after(name, "21indexSelectLargeIndexI")))
        return recognise_large_index(signature, rest, traits);
    traits->function = INDEX_ADD;
    return recognise_large_index(
        signature, aten_name_after(name, "_ZN2at6native19indexFuncLargeIndexI"), traits);
}

IndexOp *aten_index_start(const IndexTraits *traits, const Device *device, Op *op) {
    op_init(op, OP_INDEX, device);
    op->index = (IndexOp){traits->function, traits->type, traits->index_type};
    return &op->index;
}

Decline aten_index_finish(Op *op, const CudaCall *call) {
    const IndexOp *index = &op->index;
    if (!index->rank)
        return DECLINE_TOO_SMALL;
    int64_t elements = 1;
    for (const IndexAxis *axis = index->axis; axis < index->axis + index->rank; axis++) {
        if (axis->size < 1 || axis->list < 0 || axis->table < 0)
            return DECLINE_UNKNOWN_LAYOUT;
        if (MAX(axis->size, MAX(axis->list, axis->table)) > INT32_MAX ||
            (elements *= axis->size) > INT32_MAX)
            return DECLINE_TOO_LARGE;
    }
    if ((uint64_t)(index->rows | index->row_stride | index->terms) > INT32_MAX >> 1)
        return DECLINE_TOO_LARGE;
    index_set_addresses(&op->index, &call->index);
    return DECLINE_NONE;
}

static Decline read_offsets(const IndexTraits *traits, const Launch *launch, const Offsets *offsets,
                            int64_t elements, IndexOp *index) {
    if (elements < 1 || traits->thread_elements < 1 ||
        !aten_sizes_are_consistent(&offsets->sizes, elements) ||
        launch->grid.x != ceil_div(elements, (int64_t)BLOCK_THREADS * traits->thread_elements))
        return DECLINE_UNKNOWN_LAYOUT;
    uint32_t bytes = (uint32_t)dtype_bytes[index->type],
             index_bytes = (uint32_t)dtype_bytes[index->index_type];
    bool adds = index->function == INDEX_ADD;
    for (int dim = offsets->sizes.dims - 1; dim >= 0; dim--) {
        const uint32_t *stride = offsets->stride[dim];
        uint32_t size = offsets->sizes.size[dim].divisor;
        if (size > 1 && ((stride[0] | stride[1]) % bytes || stride[2] % index_bytes))
            return DECLINE_UNKNOWN_LAYOUT;
        if (!index_add_axis(index, (IndexAxis){size, stride[adds] / bytes, stride[!adds] / bytes,
                                               stride[2] / index_bytes}))
            return DECLINE_TOO_LARGE;
    }
    return DECLINE_NONE;
}

static Decline read_scatter_gather(const IndexTraits *traits, const Launch *launch, IndexOp *index,
                                   IndexArguments *arguments) {
    const ScatterGather *closure = launch->arguments[1];
    bool adds = index->function == INDEX_ADD;
    *arguments = (IndexArguments){adds ? closure->input : closure->output,
                                  adds ? closure->output : closure->input, closure->index, 1};
    index->rows = closure->rows;
    index->row_stride = closure->row_stride;
    return read_offsets(traits, launch, &closure->offsets, ATEN_ARGUMENT(launch, 0, int32_t),
                        index);
}

static Decline read_advanced(const IndexTraits *traits, const Launch *launch, IndexOp *index,
                             IndexArguments *arguments) {
    const Advanced *closure = launch->arguments[1];
    if (closure->index_count != 1)
        return DECLINE_OPERANDS;
    *arguments = (IndexArguments){closure->output, closure->input, closure->index[0]};
    index->wraps = true;
    index->rows = closure->rows[0];
    index->row_stride = closure->row_bytes[0] / dtype_bytes[index->type];
    return closure->row_bytes[0] % dtype_bytes[index->type]
               ? DECLINE_UNKNOWN_LAYOUT
               : read_offsets(traits, launch, &closure->offsets, ATEN_ARGUMENT(launch, 0, int64_t),
                              index);
}

/* The parameters are (output, input, indices, count, row's bytes, rows, input's pitch, output's
 * pitch, negative indices allowed). From 2.16 on a block takes several short rows. */
static Decline read_by_blocks(const Launch *launch, IndexOp *index, IndexArguments *arguments) {
    int64_t count = ATEN_ARGUMENT(launch, 3, int32_t),
            row_bytes = ATEN_ARGUMENT(launch, 4, int64_t);
    int64_t table_pitch = ATEN_ARGUMENT(launch, 6, int64_t),
            list_pitch = ATEN_ARGUMENT(launch, 7, int64_t);
    int bytes = dtype_bytes[index->type];
    if (launch->block.y > 1)
        return DECLINE_VENDOR_IS_FAST;
    if (launch->grid.x != count || (row_bytes | table_pitch | list_pitch) % 16 || row_bytes < 1 ||
        (uint64_t)(row_bytes | list_pitch) > INT32_MAX)
        return DECLINE_UNKNOWN_LAYOUT;
    *arguments =
        (IndexArguments){ATEN_ARGUMENT(launch, 0, char *), ATEN_ARGUMENT(launch, 1, char *),
                         ATEN_ARGUMENT(launch, 2, char *)};
    index->rows = ATEN_ARGUMENT(launch, 5, int64_t);
    index->row_stride = table_pitch / bytes;
    index->wraps = ATEN_ARGUMENT(launch, 8, uint8_t) != 0;
    index->by_blocks = true;
    index_add_axis(index, (IndexAxis){count, list_pitch / bytes, 0, 1});
    index_add_axis(index, (IndexAxis){row_bytes / bytes, 1, 1, 0});
    return DECLINE_NONE;
}

/* The parameters are (output, input, indices, output's axis, input's axis, elements, inner size,
 * rows), and for an add (table's elements, functor, alpha). Each tensor has size 1 along its axis.
 */
static Decline read_large_index(const Launch *launch, IndexOp *index, IndexArguments *arguments) {
    bool adds = index->function == INDEX_ADD;
    const TensorInfo *list = launch->arguments[adds], *table = launch->arguments[!adds],
                     *indices = launch->arguments[2];
    int32_t indexed = ATEN_ARGUMENT(launch, 3, int32_t);
    if (list->dims != table->dims || list->dims > INDEX_AXES || indices->dims != 1 ||
        indexed != ATEN_ARGUMENT(launch, 4, int32_t))
        return DECLINE_OPERANDS;
    if (indexed < 0 || indexed >= list->dims || list->size[indexed] != 1 ||
        !dtype_is_arithmetic(index->type))
        return dtype_is_arithmetic(index->type) ? DECLINE_UNKNOWN_LAYOUT : DECLINE_TYPES;
    int64_t elements = 1;
    for (int dim = 0; dim < list->dims; dim++) {
        IndexAxis axis =
            dim == indexed ? (IndexAxis){indices->size[0], list->stride[dim], 0, indices->stride[0]}
                           : (IndexAxis){list->size[dim], list->stride[dim], table->stride[dim], 0};
        if (list->size[dim] != table->size[dim] ||
            (uint64_t)(axis.size | axis.list | axis.table | axis.index) > INT32_MAX ||
            (elements *= axis.size) > INT32_MAX)
            return DECLINE_OPERANDS;
        index_add_axis(index, axis);
    }
    *arguments = (IndexArguments){list->data, table->data, indices->data,
                                  adds ? function_hold(launch->arguments[10], index->type) : 1};
    index->rows = ATEN_ARGUMENT(launch, 7, int64_t);
    index->row_stride = table->stride[indexed];
    return elements == ATEN_ARGUMENT(launch, 5, uint32_t) ? DECLINE_NONE : DECLINE_UNKNOWN_LAYOUT;
}

Decline index_decode(const AtenTraits *any, const Launch *launch, const Device *device, Op *op,
                     CudaCall *call) {
    const IndexTraits *traits = &any->index;
    IndexOp *index = aten_index_start(traits, device, op);
    Decline decline =
        traits->kernel == SCATTER_GATHER ? read_scatter_gather(traits, launch, index, &call->index)
        : traits->kernel == ADVANCED     ? read_advanced(traits, launch, index, &call->index)
        : traits->kernel == BY_BLOCKS    ? read_by_blocks(launch, index, &call->index)
                                         : read_large_index(launch, index, &call->index);
    if (decline)
        return decline;
    call->variant =
        (uint8_t)(index->wraps + 2 * (index->function == INDEX_ADD && call->index.factor != 1));
    return aten_index_finish(op, call);
}

/* An add writes wherever its indices say, so it lists nothing. */
void index_pointers(const AtenTraits *any, const Launch *launch, VendorPointers *pointers) {
    const IndexTraits *traits = &any->index;
    if (traits->function == INDEX_ADD)
        return;
    if (traits->kernel == SCATTER_GATHER)
        aten_add_output(pointers, ATEN_ARGUMENT(launch, 1, ScatterGather).output,
                        ATEN_ARGUMENT(launch, 0, int32_t));
    else if (traits->kernel == ADVANCED)
        aten_add_output(pointers, ATEN_ARGUMENT(launch, 1, Advanced).output,
                        ATEN_ARGUMENT(launch, 0, int64_t));
    else if (traits->kernel == BY_BLOCKS)
        aten_add_output(pointers, ATEN_ARGUMENT(launch, 0, char *),
                        launch->grid.x * ATEN_ARGUMENT(launch, 4, int64_t) /
                            dtype_bytes[traits->type]);
    else
        aten_add_output(pointers, ATEN_ARGUMENT(launch, 0, TensorInfo).data,
                        ATEN_ARGUMENT(launch, 5, uint32_t));
}
