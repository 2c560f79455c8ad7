#include "dispatch/window/foreach_batch.h"

#include "dispatch/window/foreach_overlap.h"
#include "rules/tensor/arithmetic.h"

typedef struct {
    const LaunchRange *range;
    const Device *device;
    Batches *batches;
    int cut; /* This is the range's end, unless something cannot be fused. */
} Maker;

/* These pieces all cover the same elements of their tensors. */
typedef struct {
    int64_t first, end;
    int count;
    const HeldPiece *piece[CHAIN_MAX_INSTRUCTIONS];
} Stretch;

static void list_groups(ForeachStore *store, const LaunchRange *range) {
    for (int i = 0; i < store->tensor_count; i++)
        store->tensor[i].use = (TensorUse){.first_launch = -1};
    for (int i = range->first_piece; i < range->end_piece; i++) {
        HeldPiece *piece = &store->piece[i];
        TensorUse *group = &foreach_group_of(piece->tensor[0])->use;
        if (piece->continues && group->last) {
            group->last->reach = piece->end;
            continue;
        }
        piece->next = NULL;
        piece->reach = piece->end;
        *(group->last ? &group->last->next : &group->first) = piece;
        group->last = piece;
        piece->tensor[0]->use.is_written = true;
        for (int operand = 0; operand < piece->operands; operand++)
            if (piece->tensor[operand]->use.first_launch < 0)
                piece->tensor[operand]->use.first_launch = piece->launch;
    }
}

/* Every piece covers its whole tensor, unless the range begins or ends in the middle of an op. The
 * tensor at which that happens goes through more steps in one part than in the other. */
static void find_stretch(const HeldTensor *root, int64_t first, Stretch *stretch) {
    stretch->first = first;
    stretch->end = MIN(root->key.elements, first + FOREACH_MAX_ROW_ELEMENTS);
    stretch->count = 0;
    for (const HeldPiece *piece = root->use.first; piece; piece = piece->next) {
        if (piece->first > first) {
            stretch->end = MIN(stretch->end, piece->first);
        } else if (piece->reach > first) {
            stretch->end = MIN(stretch->end, piece->reach);
            stretch->piece[stretch->count++] = piece;
        }
    }
}

/* A range that has too much of something is cut in half. */
static void halve(Maker *maker) {
    maker->cut = (maker->range->first_launch + maker->range->end_launch) / 2;
}

/* Returns NULL if it has chosen a cut instead. */
static Batch *find_batch(Maker *maker, const Stretch *stretch) {
    Batches *batches = maker->batches;
    Shape shape;
    foreach_shape_of(stretch->piece, stretch->count, maker->range->end_launch, &shape);
    for (Batch *batch = batches->batch; batch < batches->batch + batches->count; batch++)
        if (memcmp(&batch->shape, &shape, foreach_shape_bytes(&shape)) == 0)
            return batch;
    if (batches->count == FOREACH_MAX_BATCHES) {
        halve(maker);
        return NULL;
    }
    Batch *batch = &batches->batch[batches->count];
    op_init(&batch->op, OP_CHAIN, maker->device);
    int legal = foreach_shape_build(&shape, &batches->graph, &batch->op.chain, batch->origins);
    if (legal < shape.count) {
        maker->cut = stretch->piece[legal]->launch;
        return NULL;
    }
    batch->shape = shape;
    batch->first = batch->last = NULL;
    batches->count++;
    return batch;
}

static void fill_row(const Batch *batch, const Stretch *stretch, ForeachRow *row) {
    row->next = NULL;
    row->elements = stretch->end - stretch->first;
    int64_t offset = stretch->first * dtype_bytes[batch->shape.type];
    CHAIN_FOR_OPERANDS (place, &batch->op.chain) {
        OperandName origin = batch->origins[place];
        HeldTensor *tensor = stretch->piece[origin.step]->tensor[origin.operand];
        row->arguments.base[place] = tensor->key.address + (tensor->key.is_broadcast ? 0 : offset);
        *(place < CHAIN_FIRST_OUTPUT ? &tensor->use.is_loaded : &tensor->use.is_stored) = true;
    }
    float *scalar = row->arguments.scalar;
    for (int i = 0; i < stretch->count; i++) {
        const Formula *formula = &stretch->piece[i]->formula;
        for (int j = 0; j < function_info[formula->function].scalars; j++)
            *scalar++ = formula->scalar[j];
    }
}

static bool add_row(Maker *maker, const Stretch *stretch) {
    Batches *batches = maker->batches;
    if (batches->row_count == FOREACH_MAX_ROWS) {
        halve(maker);
        return false;
    }
    Batch *batch = find_batch(maker, stretch);
    if (!batch)
        return false;
    ForeachRow *row = &batches->row[batches->row_count++];
    fill_row(batch, stretch, row);
    *(batch->last ? &batch->last->next : &batch->first) = row;
    batch->last = row;
    batch->op.chain.tensors++;
    batch->op.chain.axis[0].size += row->elements;
    return true;
}

static bool add_group(Maker *maker, const HeldTensor *root) {
    Stretch stretch;
    for (int64_t first = 0; first < root->key.elements; first = stretch.end) {
        find_stretch(root, first, &stretch);
        if (stretch.count && !add_row(maker, &stretch))
            return false;
    }
    return true;
}

int foreach_batches_make(ForeachStore *store, const LaunchRange *range, const Device *device,
                         Batches *batches) {
    Maker maker = {range, device, batches, range->end_launch};
    batches->count = batches->row_count = 0;
    list_groups(store, range);
    for (int i = 0; i < store->tensor_count; i++)
        if (store->tensor[i].use.first && !add_group(&maker, &store->tensor[i]))
            return maker.cut;
    return foreach_first_clash(store, range->end_launch);
}
