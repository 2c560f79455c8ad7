/* Sorts kernels into families that a reader knows, by their names. */
#pragma once

/* Each row has an id, the name in records, and parts of kernels' names. The first row that has a
 * part of a name takes it. A part must be the same whether the name is mangled or not. */
#define FAMILIES(X)                                                                                \
    X(COLLECTIVES, "collectives", "nccl")                                                          \
    X(GRAPHS, "CUDA graphs", "cuGraphLaunch")                                                      \
    X(COMPILED, "compiled kernels", "triton_")                                                     \
    X(LISTS, "optimiser and other lists", "multi_tensor_apply", "shunt_foreach", "kOptimizer")     \
    X(CHAINS, "fused chains", "shunt_chain")                                                       \
    X(LAYOUTS, "changes of layout in cuDNN", "nchwToNhwc", "nhwcToNchw", "nhwcAddPadding")         \
    X(SLOW_ATTENTION, "attention without flash", "fmha_cutlass")                                   \
    X(ATTENTION, "attention", "flash", "sdpa", "fmha", "compute_dot_do_o", "convert_dq")           \
    X(DEPTHWISE, "depthwise convolutions", "conv_depthwise", "shunt_conv")                         \
    X(CONVOLUTIONS, "convolutions", "fprop", "dgrad", "wgrad", "conv2d", "convol", "Convol",       \
      "winograd")                                                                                  \
    X(F32_MATMULS, "f32 matmuls", "sgemm", "f32f32_f32f32")                                        \
    X(MATMULS, "matmuls", "nvjet", "gemm", "gemv", "cutlass", "splitKreduce", "shunt_product")     \
    X(CHANNEL_NORMS, "batch and group norms", "batch_norm", "batchnorm", "bn_fw", "bn_bw",         \
      "RowwiseMoments", "ComputeInternalGradients", "GroupNorm", "shunt_channel")                  \
    X(NORMS, "layer norms", "layer_norm", "GammaBetaBackward", "shunt_norm", "shunt_ragged_norm",  \
      "shunt_reduce_affine")                                                                       \
    X(SOFTMAX, "softmax and loss", "softmax", "SoftMax", "nll_loss", "shunt_across")               \
    X(SUMS, "sums", "reduce_kernel", "shunt_reduce", "shunt_short_sum")                            \
    X(INDEXING, "indexing and sorting", "index", "gather", "scatter", "mbedding", "Sort", "sort",  \
      "compute_grad_weight", "shunt_add_", "shunt_bags")                                           \
    X(RANDOM, "dropout and random numbers", "dropout", "distribution")                             \
    X(POOLING, "pooling and resizing", "pool", "upsample")                                         \
    X(MAPS, "elementwise ops and copies", "elementwise", "CatArray", "chunk_cat", "roll_cuda",     \
      "shunt_permute", "cpyDtoD", "cpy DtoD")                                                      \
    X(OTHER, "other kernels", "")

#define FAMILY_ID(id, ...) FAMILY_##id,
typedef enum {
    FAMILIES(FAMILY_ID) FAMILY_COUNT
} Family;
#undef FAMILY_ID

extern const char *const family_names[FAMILY_COUNT];

Family family_of(const char *kernel_name);
