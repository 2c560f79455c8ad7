/* Decodes CatArrayBatchedCopy and its variants, from PyTorch's Shape.cu, which serve cat and stack.
 * The parameters are (output, inputs, the output's shape, int axis, uint32 stride along it), and
 * grid.y counts the inputs. */
#include "hooks/aten/family.h"
#include "hooks/aten/types.h"
#include "rules/map/gate.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_ELEMENT_BYTES = 16
};

typedef struct {
    uint32_t size[CONCAT_MAX_RANK], stride[CONCAT_MAX_RANK]; /* Both count elements. */
} Shape;

#define INPUTS(count, shapes)                                                                      \
    struct {                                                                                       \
        char *data[count];                                                                         \
        uint32_t start[count], extent[count]; /* Both are along the axis. */                       \
        uint32_t elements[count];                                                                  \
        uint8_t is_contiguous[count];                                                              \
        Shape shape[shapes];                                                                       \
    }

typedef INPUTS(128, 1) DenseInputs;
typedef INPUTS(64, 64) StridedInputs;

_Static_assert(sizeof(DenseInputs) == 2720 && sizeof(StridedInputs) == 3392, "");

typedef struct {
    char *data;
    int64_t start, extent, elements;
    const Shape *shape; /* This is NULL if the input is contiguous. */
} Input;

/* The template arguments are <OpaqueType<bytes>, uint32, rank, ...>. The variants that load whole
 * vectors of wide elements are near copy speed, which a launch for each piece does not beat. */
Decline cat_recognise(const KernelSignature *signature, AtenTraits *any) {
    const char *strided = aten_name_after(signature->name, "19CatArrayBatchedCopyI");
    const char *variant = aten_name_after(signature->name, "CatArrayBatchedCopy_");
    if (variant && !strncmp(variant, "vectorizedI", 11))
        return DECLINE_VENDOR_IS_FAST;
    const char *rest = variant ? aten_name_after(variant, "contigI") : strided;
    if (!rest || !(rest = aten_name_after(rest, "10OpaqueTypeILj")))
        return DECLINE_NO_RULE;

    CopyTraits *traits = &any->copy;
    char *end;
    long bytes = strtol(rest, &end, 10);
    if (bytes < 1 || bytes > MAX_ELEMENT_BYTES || MAX_ELEMENT_BYTES % bytes ||
        strncmp(end, "EEEjLi", 6) != 0)
        return DECLINE_UNKNOWN_LAYOUT;
    any->is_fast_alone = variant && !strncmp(variant, "aligned", 7) && bytes >= 4;
    long rank = strtol(end + 6, &end, 10);
    *traits = (CopyTraits){(int)bytes, (int)rank, strided != NULL};
    size_t inputs = traits->strided ? sizeof(StridedInputs) : sizeof(DenseInputs);
    if (rank < 1 || rank > CONCAT_MAX_RANK)
        return DECLINE_UNKNOWN_LAYOUT;
    return aten_check_parameters(signature, (size_t[]){8, inputs, sizeof(Shape), 4, 4, 0});
}

static Input read_input(const CopyTraits *traits, const Launch *launch, uint32_t i) {
    const DenseInputs *dense = launch->arguments[1];
    const StridedInputs *strided = launch->arguments[1];
    if (!traits->strided)
        return (Input){dense->data[i], dense->start[i], dense->extent[i], dense->elements[i]};
    return (Input){strided->data[i], strided->start[i], strided->extent[i], strided->elements[i],
                   strided->is_contiguous[i] ? NULL : &strided->shape[i]};
}

/* Returns false if the input's parameters disagree with the output's or with each other. */
static bool add_piece(const Launch *launch, const Input *input, ConcatOp *concat,
                      ConcatArguments *arguments) {
    int64_t axis_stride = ATEN_ARGUMENT(launch, 4, uint32_t);
    if (concat->axis < 0 || concat->axis >= concat->rank ||
        concat->stride[concat->axis] != axis_stride || axis_stride > INT32_MAX ||
        input->start * axis_stride > INT32_MAX)
        return false;
    int index = concat->piece_count++;
    ConcatPiece *piece = &concat->piece[index];
    piece->start = input->start;
    piece->extent = input->extent;
    arguments->input[index] = input->data;
    int64_t elements = 1;
    for (int dim = concat->rank - 1; dim >= 0; dim--) {
        int64_t size = concat_piece_size(concat, index, dim);
        piece->stride[dim] = input->shape ? input->shape->stride[dim] : elements;
        if (size > INT32_MAX || (elements *= size) > INT32_MAX ||
            (input->shape && input->shape->size[dim] != size))
            return false;
    }
    return elements == input->elements;
}

static Decline read_cat(const CopyTraits *traits, const Launch *launch, const Device *device,
                        Op *op, CudaCall *call) {
    if (launch->grid.y > CONCAT_MAX_PIECES)
        return DECLINE_MANY_PIECES;
    op_init(op, OP_CONCAT, device);
    ConcatOp *concat = &op->concat;
    concat->element_bytes = traits->element_bytes;
    concat->rank = traits->rank;
    concat->axis = ATEN_ARGUMENT(launch, 3, int32_t);
    const Shape *output = launch->arguments[2];
    for (int dim = 0; dim < traits->rank; dim++) {
        concat->size[dim] = output->size[dim];
        concat->stride[dim] = output->stride[dim];
    }
    call->concat.output = ATEN_ARGUMENT(launch, 0, char *);
    /* Probation tries each axis separately, and also inputs with and without their own strides. */
    call->variant = (uint8_t)((uint32_t)concat->axis % CONCAT_MAX_RANK << 2);
    for (uint32_t i = 0; i < launch->grid.y; i++) {
        Input input = read_input(traits, launch, i);
        call->variant |= input.shape ? 1 : 2;
        if (input.elements && !add_piece(launch, &input, concat, &call->concat))
            return DECLINE_UNKNOWN_LAYOUT;
    }
    return DECLINE_NONE;
}

Decline cat_decode(const AtenTraits *any, const Launch *launch, const Device *device, Op *op,
                   CudaCall *call) {
    Decline decline = read_cat(&any->copy, launch, device, op, call);
    return decline ? decline : concat_gate(device, &op->concat);
}

Decline cat_steps(const AtenTraits *any, const Launch *launch, Steps *steps) {
    Op op;
    CudaCall call;
    Decline decline = read_cat(&any->copy, launch, NULL, &op, &call);
    if (decline || !concat_as_steps(&op.concat, &call.concat, steps))
        return decline ? decline : DECLINE_NO_RULE;
    steps->step->variant = ATEN_VARIANT_OF_STEPS + call.variant;
    return DECLINE_NONE;
}

void cat_pointers(const AtenTraits *any, const Launch *launch, VendorPointers *pointers) {
    int64_t elements = 0;
    for (uint32_t i = 0; i < launch->grid.y; i++)
        elements += read_input(&any->copy, launch, i).elements;
    aten_add_output(pointers, ATEN_ARGUMENT(launch, 0, char *), elements);
}
