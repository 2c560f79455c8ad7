#include "dispatch/window/foreach_trial.h"

#include "rules/chain/build.h"
#include "rules/tensor/arithmetic.h"

typedef struct {
    uintptr_t begin, end;
} Bytes;

static Bytes bytes_of(const ForeachStep *step, const ForeachPiece *piece, int operand) {
    uintptr_t base = (uintptr_t)piece->base[operand];
    uintptr_t size = (uintptr_t)dtype_bytes[piece->formula.compute];
    if (step->broadcast >> operand & 1)
        return (Bytes){base, base + size};
    return (Bytes){base + (uintptr_t)piece->first * size, base + (uintptr_t)piece->end * size};
}

/* Returns true if the writer's output overlaps an operand of the piece. A piece may write over its
 * own input, element for element. */
static bool disturbs(const ForeachStep *step, const ForeachPiece *writer,
                     const ForeachPiece *piece) {
    Bytes output = bytes_of(step, writer, 0);
    for (int operand = 0; operand < step->operands; operand++) {
        Bytes other = bytes_of(step, piece, operand);
        bool is_in_place =
            writer == piece && output.begin == other.begin && output.end == other.end;
        if (output.begin < other.end && other.begin < output.end && !is_in_place)
            return true;
    }
    return false;
}

/* The result of a piece that another disturbs depends on the order of the vendor's blocks, so a
 * difference in it would prove nothing. */
static bool is_undisturbed(const ForeachStep *step, const ForeachPiece *piece) {
    for (int i = 0; i < step->count; i++)
        if (disturbs(step, &step->piece[i], piece))
            return false;
    return true;
}

static void add_work(const ForeachStep *list, const ForeachPiece *piece, const CudaCall *call,
                     Candidate *candidate) {
    int32_t elements = (int32_t)(piece->end - piece->first);
    Step step = {piece->formula, .operands = list->operands, .elements = elements, .rank = 1,
                 .axis = {{(uint32_t)elements}}};
    for (int operand = 0; operand < step.operands; operand++) {
        step.type[operand] = piece->formula.compute;
        step.base[operand] = (char *)bytes_of(list, piece, operand).begin;
        step.axis[0].stride[operand] = !(list->broadcast >> operand & 1);
    }
    Work *work = &candidate->works[candidate->work_count++];
    work->call = *call;
    op_init(&work->op, OP_CHAIN, call->queue.context->device);
    chain_of_launch(&step, 1, &work->op.chain, &work->call.chain);
    work->op.chain.tensors = 1;
    VendorPointers *pointers = &candidate->pointers;
    pointers->output[pointers->output_count++] = (VendorOutput){step.base[0], elements};
}

/* The pieces are spread from the first to the last, which are those that can be parts of tensors.
 */
void foreach_choose_works(const ForeachStep *step, const CudaCall *call, Candidate *candidate) {
    int count = MIN(step->count, FOREACH_TRIED_PIECES);
    for (int i = 0; i < count; i++) {
        const ForeachPiece *piece = &step->piece[i * (step->count - 1) / MAX(count - 1, 1)];
        if (is_undisturbed(step, piece))
            add_work(step, piece, call, candidate);
    }
}
