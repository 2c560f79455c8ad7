/* These traits hold what the simpler families learn from a kernel's name. */
#pragma once

#include "rules/op/op.h"

typedef struct {
    ReduceFunction function;
    DType source_type, result_type;
    int vector; /* A thread loads this many of a row's elements at once. It is 0 if unknown. */
} SumTraits;

typedef struct {
    Function function;
    DType input_type, output_type;
    int most_columns; /* The kernel takes rows of over half this many elements. */
} SoftmaxTraits;

typedef struct {
    DType type;
    int vector; /* A thread takes this many elements at once. */
    bool has_long_offset;
} DropoutTraits;

typedef struct {
    NormFunction function;
    DType type;
    bool backward;
} NormTraits;

typedef struct {
    uint8_t kernel; /* This numbers the kernels of the family's file. */
    IndexFunction function;
    DType type, index_type;
    int thread_elements;
} IndexTraits;

typedef struct {
    DType type;
    bool is_centred, normalises;
    bool counts_rows; /* The first parameter is the number of rows. */
} RaggedTraits;

typedef struct {
    DType type;
    const struct BatchNormKernel *kernel; /* This and the next are for a batch norm. */
    bool has_float_weight;
    bool is_backward, also_stores_floats; /* These are for a group norm. */
} ChannelTraits;

typedef struct {
    int element_bytes;
    int rank;
    bool strided; /* Each input has strides of its own. */
    DType type;   /* Only a roll's name gives this. */
} CopyTraits;

typedef struct {
    DType type;       /* Any type of this size would do. */
    int packing;      /* A word holds this many elements. */
    int access, tile; /* A thread loads this many words at once, of a tile this many wide. */
    bool takes_batch; /* The shape is one struct, with room for the axes of a batch. */
    bool is_tall;     /* The kernel can take a batch, or more rows of tiles than a grid has. */
} TransposeTraits;

typedef struct {
    ConvPass pass;
    DType type;
} ConvTraits;
