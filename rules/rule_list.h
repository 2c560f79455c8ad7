/* This file lists every rule, in the order in which they are tried. */
#pragma once

#include <stdint.h>

enum {
    RULE_EXACT = 1,    /* The rule gives the vendor's result bit for bit. */
    RULE_CORRECTS = 2, /* It mends a wrong result, so it fires on unmeasured hardware too. */
    /* Its chooser tells from the op alone whether it is exact, in every mode. */
    RULE_EXACT_BY_OP = 4
};

/* Each row holds an id, the released name, the kind of op, flags, and the Chooser that implements
 * the rule. The queue plans no op, and so has neither a kind nor a chooser. */
#define RULES(X)                                                                                   \
    X(LAUNCH_QUEUE, "launch.queue", OP_KIND_COUNT, RULE_EXACT, no_chooser)                         \
    X(AGMM_BLOCKS, "agmm.blocks", OP_AGMM, 0, agmm_blocks_chooser)                                 \
    X(REDUCE_TMA, "reduce.tma", OP_REDUCE, 0, reduce_tma_chooser)                                  \
    X(REDUCE_DIRECT, "reduce.direct", OP_REDUCE, 0, reduce_direct_chooser)                         \
    X(REDUCE_NORM, "reduce.norm", OP_NORM, 0, norm_rows_chooser)                                   \
    X(REDUCE_SOFTMAX, "reduce.softmax", OP_NORM, 0, norm_softmax_chooser)                          \
    X(REDUCE_BATCH_NORM, "reduce.batch_norm", OP_CHANNELS, 0, norm_batch_chooser)                  \
    X(REDUCE_GROUP_NORM, "reduce.group_norm", OP_CHANNELS, 0, norm_group_chooser)                  \
    X(INDEX_GATHER, "index.gather", OP_INDEX, RULE_EXACT, index_gather_chooser)                    \
    X(INDEX_ADD, "index.add", OP_INDEX, RULE_EXACT_BY_OP, index_add_chooser)                       \
    X(CONV_DEPTHWISE, "conv.depthwise", OP_CONV, RULE_EXACT_BY_OP, conv_depthwise_chooser)         \
    X(MATMUL_SMALL, "matmul.small", OP_MATMUL, 0, matmul_small_chooser)                            \
    X(MATMUL_FOLD, "matmul.fold", OP_MATMUL, 0, matmul_fold_chooser)                               \
    X(MATMUL_PAD, "matmul.pad", OP_MATMUL, 0, matmul_pad_chooser)                                  \
    X(MATMUL_TILE, "matmul.tile", OP_MATMUL, 0, matmul_tile_chooser)                               \
    X(MATMUL_SPLITK_TAIL, "matmul.splitk_tail", OP_MATMUL, RULE_CORRECTS,                          \
      matmul_splitk_tail_chooser)                                                                  \
    X(PERMUTE_ROWS, "permute.rows", OP_MAP, RULE_EXACT, map_rows_chooser)                          \
    X(PERMUTE_GATHER, "permute.gather", OP_MAP, RULE_EXACT, map_tile_chooser)                      \
    X(PERMUTE_TRANS, "permute.trans", OP_MAP, RULE_EXACT, map_tile_chooser)                        \
    X(FUSE_MAP, "fuse.map", OP_CHAIN, RULE_EXACT, chain_map_chooser)                               \
    X(FUSE_ROWS, "fuse.rows", OP_CHAIN, RULE_EXACT, chain_rows_chooser)                            \
    X(FUSE_FOREACH, "fuse.foreach", OP_CHAIN, RULE_EXACT, chain_foreach_chooser)

#define RULE_ID(id, ...) RULE_##id,
typedef enum {
    RULES(RULE_ID) RULE_COUNT,
    RULE_NONE = RULE_COUNT
} RuleId;
#undef RULE_ID

typedef uint32_t RuleSet;
#define RULE_BIT(rule) ((RuleSet)1 << (rule))
