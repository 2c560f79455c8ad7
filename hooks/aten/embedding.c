/* Decodes PyTorch's kernels that add up several indexed rows in a fixed order: those of an
 * embedding bag, and the last of the gradients of indexing and of an embedding, which follow a
 * sort. */
#include "hooks/aten/index.h"
#include "kernels/common/threads.h"
#include "rules/tensor/arithmetic.h"

#include <string.h>

enum {
    MODE_OF_MEAN = 1,
    OF_INDEX = 255 /* Such a parameter has the size of an index. */
};

static const struct {
    const char *name;
    IndexFunction function;
    SegmentOrder order;
    uint8_t parameters[17];
} kernels[] = {
#define SORTED_PARAMETERS                                                                          \
    { 8, 8, 8, 8, 8, 8, 8, 8, 1 }
    {"33indexing_backward_kernel_stride_1I", INDEX_ADD_SORTED, SEGMENT_BY_WARP, SORTED_PARAMETERS},
    {"37indexing_backward_kernel_small_strideI", INDEX_ADD_SORTED, SEGMENT_IN_TURN,
     SORTED_PARAMETERS},
    {"24indexing_backward_kernelI", INDEX_ADD_SORTED, SEGMENT_ROUNDING, SORTED_PARAMETERS},
    {"15sum_and_scatterI", INDEX_SUM_PARTIALS, SEGMENT_IN_TURN, {8, 8, 8, 8, 8, 8, 8, 8, 8, 8}},
    {"40EmbeddingBag_updateOutputKernel_sum_meanI",
     INDEX_BAG_SUM,
     SEGMENT_IN_TURN,
     {8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 4, 8, 8, 8, OF_INDEX, 8}},
#undef SORTED_PARAMETERS
};

Decline embedding_recognise(const KernelSignature *signature, AtenTraits *any) {
    IndexTraits *traits = &any->index;
    for (int i = 0; i < COUNT_OF(kernels); i++) {
        *traits = (IndexTraits){(uint8_t)i, kernels[i].function};
        if (!aten_index_read_types(aten_name_after(signature->name, kernels[i].name),
                                   traits->function != INDEX_ADD_SORTED, traits) ||
            !dtype_is_arithmetic(traits->type))
            continue;
        size_t parameters[COUNT_OF(kernels->parameters)];
        for (int k = 0; k < COUNT_OF(parameters); k++)
            parameters[k] = kernels[i].parameters[k] == OF_INDEX
                                ? (size_t)dtype_bytes[traits->index_type]
                                : kernels[i].parameters[k];
        return aten_check_parameters(signature, parameters);
    }
    return DECLINE_NO_RULE;
}

#define POINTER(index) ATEN_ARGUMENT(launch, index, char *)
#define NUMBER(index) ATEN_ARGUMENT(launch, index, int64_t)

static bool is_count(int64_t number) {
    return number >= 1 && number <= INT32_MAX;
}

/* The parameters are (sorted indices, their places, terms, table, count, width, table's stride
 * between planes, planes, accumulate). */
static Decline read_sorted(const Launch *launch, IndexOp *index, IndexArguments *arguments) {
    int64_t count = NUMBER(4), width = NUMBER(5), planes = NUMBER(7);
    if (!is_count(count) || !is_count(width) || !is_count(planes))
        return DECLINE_TOO_LARGE;
    if (!launch->block.y || launch->grid.x != ceil_div(count, launch->block.y) ||
        launch->block.x != WARP_THREADS)
        return DECLINE_UNKNOWN_LAYOUT;
    *arguments =
        (IndexArguments){POINTER(2), POINTER(3), POINTER(0), .places = (const int64_t *)POINTER(1)};
    index->row_stride = width;
    index->axis[index->rank++] =
        (IndexAxis){planes, planes > 1 ? count * width : 0, planes > 1 ? NUMBER(6) : 0, 0};
    index->axis[index->rank++] = (IndexAxis){count, width, 0, 1};
    index->axis[index->rank++] = (IndexAxis){width, 1, 1, 0};
    return ATEN_ARGUMENT(launch, 8, uint8_t) ? DECLINE_NONE : DECLINE_NO_RULE;
}

/* The parameters are (sorted indices, table, width, each row's first index, rows, partial sums,
 * each row's first partial sum, partial sums' count, padding row, width in whole warps). */
static Decline read_partials(const Launch *launch, IndexOp *index, IndexArguments *arguments) {
    int64_t width = NUMBER(2);
    if (!is_count(width) || NUMBER(9) != round_up(width, WARP_THREADS) || launch->grid.y != 1)
        return DECLINE_UNKNOWN_LAYOUT;
    *arguments = (IndexArguments){POINTER(5),
                                  POINTER(1),
                                  POINTER(0),
                                  .padding = NUMBER(8),
                                  .starts = POINTER(6),
                                  .firsts = POINTER(3),
                                  .row_count = (const int64_t *)POINTER(4),
                                  .partial_count = (const int64_t *)POINTER(7)};
    index->row_stride = width;
    index->axis[index->rank++] =
        (IndexAxis){(int64_t)launch->grid.x * launch->block.x / NUMBER(9), width, 0, 1};
    index->axis[index->rank++] = (IndexAxis){width, 1, 1, 0};
    return DECLINE_NONE;
}

/* The parameters are (indices, starts, table, output, each index's bag, indices' count, bags,
 * width, table's two strides, mode, bags' sizes, weights, their stride, padding row, rows). */
static Decline read_bags(const Launch *launch, IndexOp *index, IndexArguments *arguments) {
    int32_t mode = ATEN_ARGUMENT(launch, 10, int32_t);
    if (mode < 0 || mode > MODE_OF_MEAN)
        return DECLINE_UNKNOWN_LAYOUT;
    if (NUMBER(9) != 1 || (POINTER(12) && NUMBER(13) != 1) || NUMBER(5) < 1)
        return DECLINE_OPERANDS;
    *arguments = (IndexArguments){
        POINTER(3),
        POINTER(2),
        POINTER(0),
        .padding = index->index_type == DTYPE_I32 ? ATEN_ARGUMENT(launch, 14, int32_t) : NUMBER(14),
        .starts = POINTER(1),
        .weights = POINTER(12),
        .bag_of = POINTER(4),
        .bag_sizes = POINTER(11)};
    index->function = mode == MODE_OF_MEAN ? INDEX_BAG_MEAN : INDEX_BAG_SUM;
    index->terms = NUMBER(5);
    index->rows = NUMBER(15);
    index->row_stride = NUMBER(8);
    index->axis[index->rank++] = (IndexAxis){NUMBER(6), NUMBER(7), 0, 1};
    index->axis[index->rank++] = (IndexAxis){NUMBER(7), 1, 1, 0};
    return DECLINE_NONE;
}

Decline embedding_decode(const AtenTraits *any, const Launch *launch, const Device *device, Op *op,
                         CudaCall *call) {
    const IndexTraits *traits = &any->index;
    IndexOp *index = aten_index_start(traits, device, op);
    index->order = kernels[traits->kernel].order;
    Decline decline =
        (traits->function == INDEX_ADD_SORTED     ? read_sorted
         : traits->function == INDEX_SUM_PARTIALS ? read_partials
                                                  : read_bags)(launch, index, &call->index);
    if (decline)
        return decline;
    call->variant = (uint8_t)((index->function == INDEX_BAG_MEAN) + 2 * !call->index.weights +
                              4 * (call->index.padding >= 0) +
                              8 * (index->function == INDEX_ADD_SORTED && index->axis[0].size > 1));
    return aten_index_finish(op, call);
}

/* A gradient writes wherever its indices say, so it lists nothing. */
void embedding_pointers(const AtenTraits *any, const Launch *launch, VendorPointers *pointers) {
    if (any->index.function != INDEX_BAG_SUM)
        return;
    aten_add_output(pointers, POINTER(3), NUMBER(6) * NUMBER(7));
    aten_add_output(pointers, POINTER(4), NUMBER(5));
    aten_add_output(pointers, POINTER(11), NUMBER(6));
}
