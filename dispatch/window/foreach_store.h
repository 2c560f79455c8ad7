/* The store knows which tensors the held foreach launches touch. Tensors that meet in a piece
 * belong to one group, so a group is all that happens to one parameter: its weights, gradient,
 * moments and temporaries. Each group can become one pass. */
#pragma once

#include "dispatch/window/blocks.h"
#include "kernels/chain/arguments.h"
#include "rules/decline.h"
#include "rules/op/foreach_step.h"
#include "shim/hash.h"

enum {
    FOREACH_MAX_HELD_PIECES = 1 << 17,
    FOREACH_MAX_TENSORS = 1 << 15
};

typedef struct HeldPiece HeldPiece;
typedef struct HeldTensor HeldTensor;

/* Two operands are one tensor if these agree and they lie in one value. The struct has no
 * padding, because it is a hash key. */
typedef struct {
    char *address;
    int64_t elements;
    int32_t type;
    int32_t is_broadcast; /* Such a tensor serves many groups, and joins none. */
} TensorKey;

/* This is what one range of launches does to a tensor. */
typedef struct {
    int first_launch; /* This is -1 if no launch of the range names the tensor. */
    bool is_written;
    bool is_loaded, is_stored; /* These say what reaches memory once the launches are fused. */
    HeldPiece *first, *last;   /* A group's root has the list of the group's pieces. */
} TensorUse;

struct HeldTensor {
    TensorKey key;
    ValueId value;
    uint64_t found_at_mark; /* The value still held the address at this point in the log. */
    HeldTensor *parent;     /* This leads to the group's root, which is its own parent. */
    int instructions;       /* The root counts the group's instructions. */
    int last_launch;
    const HeldPiece *last_piece;
    bool last_launch_writes;
    /* The tensor was freed, and no launch from this one on touches its bytes. */
    int dead_from_launch;
    TensorUse use;
    UT_hash_handle hh;
};

struct HeldPiece {
    Formula formula;
    int launch;
    HeldTensor *tensor[FUNCTION_MAX_OPERANDS]; /* Operand 0 is the output. */
    int64_t first, end;
    uint8_t operands;
    bool continues; /* It goes on with the piece before it, where that one's launch ended. */
    /* In a group's list, one piece stands for those that continue it, and ends at `reach`. */
    HeldPiece *next;
    int64_t reach;
};

typedef struct {
    int piece_count, tensor_count;
    HeldTensor *latest; /* This table has the latest tensor with each key. */
    HeldPiece piece[FOREACH_MAX_HELD_PIECES];
    HeldTensor tensor[FOREACH_MAX_TENSORS];
    HeldTensor *sorted[FOREACH_MAX_TENSORS];
} ForeachStore;

/* Adds all of a launch's pieces or none. Launches are numbered from 0. It declines if a group
 * would outgrow a chain, if the store is full, if the launch's own blocks race for a tensor, or if
 * an operand lies in no block of the allocator's. */
Decline foreach_store_add(ForeachStore *store, const BlockCursor *cursor, const ForeachStep *step,
                          int launch);

void foreach_store_clear(ForeachStore *store);

HeldTensor *foreach_group_of(HeldTensor *tensor);

static inline char *foreach_tensor_end(const HeldTensor *tensor) {
    return tensor->key.address + tensor->key.elements * dtype_bytes[tensor->key.type];
}
