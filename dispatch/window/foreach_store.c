#include "dispatch/window/foreach_store.h"

HeldTensor *foreach_group_of(HeldTensor *tensor) {
    while (tensor->parent != tensor)
        tensor = tensor->parent = tensor->parent->parent;
    return tensor;
}

/* An optimiser names each tensor several times between two events of the allocator, and only the
 * first of those has to ask which value holds it. */
static Decline find_tensor(ForeachStore *store, const BlockCursor *cursor, const TensorKey *key,
                           HeldTensor **found) {
    HeldTensor *known;
    HASH_FIND(hh, store->latest, key, sizeof *key, known);
    *found = known;
    if (known && known->found_at_mark == cursor->mark)
        return DECLINE_NONE;
    ValueId value = blocks_find(cursor, key->address, key->elements * dtype_bytes[key->type]).value;
    if (!value)
        return DECLINE_OPERANDS;
    if (known && known->value == value) {
        known->found_at_mark = cursor->mark;
        return DECLINE_NONE;
    }
    if (store->tensor_count == FOREACH_MAX_TENSORS)
        return DECLINE_TOO_LARGE;
    if (known)
        HASH_DEL(store->latest, known);
    HeldTensor *tensor = *found = &store->tensor[store->tensor_count++];
    *tensor = (HeldTensor){*key, value, cursor->mark, .parent = tensor, .last_launch = -1};
    HASH_ADD(hh, store->latest, key, sizeof *key, tensor);
    return HASH_ADDED(tensor) ? DECLINE_NONE : DECLINE_TOO_LARGE;
}

/* Returns false if another piece of the same launch names the tensor too, and either writes it.
 * The vendor's blocks then race, so the launch has no order of pieces to keep. */
static bool note_use(HeldTensor *tensor, const HeldPiece *piece, bool writes) {
    if (tensor->last_launch != piece->launch) {
        tensor->last_launch = piece->launch;
        tensor->last_piece = piece;
        tensor->last_launch_writes = writes;
        return true;
    }
    return tensor->last_piece == piece || !(writes || tensor->last_launch_writes);
}

static bool continues(const HeldPiece *before, const HeldPiece *piece) {
    const Formula *a = &before->formula;
    const Formula *b = &piece->formula;
    /* The scalars are compared as bits, which tells zeros apart and lets a NaN equal itself. */
    return before->end == piece->first && a->function == b->function &&
           memcmp((const char *)a->scalar, (const char *)b->scalar, sizeof a->scalar) == 0 &&
           memcmp(before->tensor, piece->tensor, sizeof piece->tensor) == 0;
}

/* Joins the groups of the piece's tensors. Groups that a declined launch has joined stay so, which
 * does no harm: their tensors have one size, and their instructions fit one chain. */
static bool join_groups(const HeldPiece *piece) {
    HeldTensor *root = foreach_group_of(piece->tensor[0]);
    for (int operand = 1; operand < piece->operands; operand++) {
        HeldTensor *other = foreach_group_of(piece->tensor[operand]);
        if (other == root || other->key.is_broadcast)
            continue;
        if (root->instructions + other->instructions >= CHAIN_MAX_INSTRUCTIONS)
            return false;
        other->parent = root;
        root->instructions += other->instructions;
    }
    return root->instructions < CHAIN_MAX_INSTRUCTIONS && ++root->instructions;
}

static Decline add_piece(ForeachStore *store, const BlockCursor *cursor, const ForeachStep *step,
                         const ForeachPiece *given, HeldPiece *piece) {
    for (int operand = 0; operand < step->operands; operand++) {
        bool is_broadcast = step->broadcast >> operand & 1;
        TensorKey key = {given->base[operand], is_broadcast ? 1 : given->elements,
                         given->formula.compute, is_broadcast};
        HeldTensor **tensor = &piece->tensor[operand];
        if (operand && !is_broadcast && key.address == given->base[0]) {
            *tensor = piece->tensor[0];
            continue;
        }
        Decline decline = find_tensor(store, cursor, &key, tensor);
        if (decline)
            return decline;
        if (!note_use(*tensor, piece, operand == 0))
            return DECLINE_OVERLAP;
    }
    piece->continues = piece > store->piece && continues(piece - 1, piece);
    return piece->continues || join_groups(piece) ? DECLINE_NONE : DECLINE_TOO_LARGE;
}

Decline foreach_store_add(ForeachStore *store, const BlockCursor *cursor, const ForeachStep *step,
                          int launch) {
    if (store->piece_count + step->count > FOREACH_MAX_HELD_PIECES)
        return DECLINE_TOO_LARGE;
    for (int i = 0; i < step->count; i++) {
        const ForeachPiece *given = &step->piece[i];
        HeldPiece *piece = &store->piece[store->piece_count + i];
        *piece = (HeldPiece){given->formula, launch, {0}, given->first, given->end, step->operands};
        Decline decline = add_piece(store, cursor, step, given, piece);
        if (decline)
            return decline;
    }
    store->piece_count += step->count;
    return DECLINE_NONE;
}

void foreach_store_clear(ForeachStore *store) {
    HASH_CLEAR(hh, store->latest);
    store->piece_count = store->tensor_count = 0;
}
