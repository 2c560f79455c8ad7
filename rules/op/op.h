/* An op says what a call computes, in no vendor's terms. It holds no address of the job's. Its
 * first op_key_bytes are the cache key, so zero it, padding included, before filling it in. */
#pragma once

#include "rules/device/device.h"
#include "rules/op/agmm.h"
#include "rules/op/chain.h"
#include "rules/op/channels.h"
#include "rules/op/concat.h"
#include "rules/op/conv.h"
#include "rules/op/fields.h"
#include "rules/op/index.h"
#include "rules/op/map.h"
#include "rules/op/matmul.h"
#include "rules/op/norm.h"
#include "rules/op/reduce.h"
#include "rules/policy.h"

/* A row has the kind's id, the first word of its line, and the prefix of its four functions, which
 * are declared below. */
#define OP_KINDS(X)                                                                                \
    X(MAP, "permute", map_op)                                                                      \
    X(MATMUL, "matmul", matmul_op)                                                                 \
    X(REDUCE, "reduce", reduce_op)                                                                 \
    X(AGMM, "agmm", agmm_op)                                                                       \
    X(NORM, "norm", norm_op)                                                                       \
    X(CHAIN, "chain", chain_op)                                                                    \
    X(CHANNELS, "channels", channel_op)                                                            \
    X(INDEX, "index", index_op)                                                                    \
    X(CONV, "conv", conv_op)

#define OP_ID(id, word, prefix) OP_##id,
typedef enum {
    OP_KINDS(OP_ID) OP_KIND_COUNT,
    /* A concatenation is cached, counted and printed as its pieces, which are maps. So it has no
     * row above, and op_init is the only function here that takes one. */
    OP_CONCAT
} OpKind;
#undef OP_ID

typedef struct {
    const Device *device;
    Policy policy; /* Dispatch sets this. */
    OpKind kind;
    union {
        MapOp map;
        MatmulOp matmul;
        ReduceOp reduce;
        AgmmOp agmm;
        NormOp norm;
        ConcatOp concat;
        ChainOp chain;
        ChannelOp channels;
        IndexOp index;
        ConvOp conv;
    };
} Op;

enum {
    OP_LINE_BYTES = 2048
};

#define OP_FUNCTIONS(id, word, prefix)                                                             \
    size_t prefix##_key_bytes(const Op *op);                                                       \
    int64_t prefix##_bytes_moved(const Op *op);                                                    \
    void prefix##_print(const Op *op, TextBuffer *line);                                           \
    bool prefix##_parse(Fields *fields, Op *op);
OP_KINDS(OP_FUNCTIONS)
#undef OP_FUNCTIONS

extern const char *const op_words[OP_KIND_COUNT];

void op_init(Op *op, OpKind kind, const Device *device);

/* Returns the length of the cache key, counted from the start of the Op. */
size_t op_key_bytes(const Op *op);

/* Returns the least memory traffic that the op needs. */
int64_t op_bytes_moved(const Op *op);

/* Tells whether the op moves less than `scale` times the device's min_bytes. */
bool op_is_small(const Op *op, int scale);

/* These write and read the line that `shunt explain` takes, such as "permute shape=48x300x12
 * dims=2,0,1 dtype=f32". */
void op_print(const Op *op, TextBuffer *line);
bool op_parse(const char *line, const Device *device, TextBuffer *error, Op *op);
