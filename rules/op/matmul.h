/* A matmul computes D = activation(alpha * A B + beta * C + bias) for each batch. A is m by k, and
 * B is k by n. */
#pragma once

#include "rules/tensor/dtype.h"
#include "rules/tensor/layout.h"

typedef enum {
    AXIS_BATCH,
    AXIS_M,
    AXIS_N,
    AXIS_K,
    MATMUL_AXES
} MatmulAxis;

typedef enum {
    MATMUL_A,
    MATMUL_B,
    MATMUL_C,
    MATMUL_D,
    MATMUL_BIAS,
    MATMUL_OPERANDS
} MatmulRole;

typedef enum {
    COMPUTE_F32,
    COMPUTE_TF32, /* Inputs in f32 may be rounded to 10 bits of mantissa. */
    COMPUTE_F16,
    COMPUTE_F64,
    COMPUTE_COUNT
} MatmulCompute;

typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_GELU,
    ACTIVATION_COUNT
} Activation;

typedef enum {
    BETA_ZERO,    /* C is not read. */
    BETA_NONZERO, /* C is read. */
    BETA_DEVICE,  /* Alpha and beta are in device memory, so beta may be anything. */
    BETA_COUNT
} MatmulBeta;

enum {
    MATMUL_ADDRESS_BYTES = 256,
    MATMUL_VECTOR_BYTES = 16
};

/* Strides are in elements, and 0 along an axis that the operand lacks. One of a matrix's two axes
 * has stride 1. An absent operand is all zero. */
typedef struct {
    int64_t stride[MATMUL_AXES];
    int32_t type;         /* This holds a DType. */
    int32_t misalignment; /* This is the base address modulo MATMUL_ADDRESS_BYTES. */
} MatmulOperand;

/* The fields are in cuBLAS's order, with n before m. */
typedef struct {
    int16_t n, m;
} MatmulShape;

/* A tiling says how a library kernel shares out the work. Each block computes one tile of the
 * output at a time, and the blocks of a cluster share their loads. */
typedef struct {
    MatmulShape tile;
    MatmulShape cluster;
    int16_t variant; /* cuBLASLt calls this the custom option. */
    int16_t split;   /* The sum over k is cut into this many parts. */
} MatmulTiling;

/* This is the kernel that the library itself chose for a call. It is all zero if that is not known.
 */
typedef struct {
    int32_t library;   /* This is cuBLASLt's version, such as 130100 for 13.1.0. */
    int32_t algorithm; /* This is cuBLASLt's number for the family of kernels. */
    /* One step of a TMA kernel's loop takes this much of k. It is 0 if unknown. */
    int32_t stage_k;
    MatmulTiling tiling;
} MatmulChoice;

typedef struct {
    int64_t size[MATMUL_AXES];
    MatmulOperand operand[MATMUL_OPERANDS];
    int64_t scratch_bytes;   /* One plan may use this much of Shunt's scratch. */
    int64_t workspace_bytes; /* The caller gave the library this much workspace. */
    MatmulChoice choice;
    int32_t sm_target;  /* The caller allows this many SMs, or any number if it is 0. */
    uint8_t compute;    /* This holds a MatmulCompute. */
    uint8_t beta;       /* This holds a MatmulBeta. */
    uint8_t activation; /* This holds an Activation. */
    /* OVERLAP_SAME means that C is D, and OVERLAP_PARTIAL that D overlaps an operand in any other
     * way. */
    uint8_t overlap;
    bool bias;       /* A bias has one value for each n. */
    bool no_split;   /* The caller forbids cutting k. */
    bool self_tuned; /* The caller chose the kernel itself. */
    /* The call goes into a graph that the job may edit. It may only be corrected, in the vendor's
     * launches and without scratch. */
    bool no_scratch;
    /* The call has attributes that this op cannot express, so only the caller's own descriptors can
     * run it. */
    bool opaque;
    bool planned; /* The plan file has a kernel for this call. */
} MatmulOp;

typedef unsigned MatmulRoles;
#define ROLE_BIT(role) ((MatmulRoles)1 << (role))

typedef struct {
    MatmulAxis rows, columns;
} MatrixAxes;

/* Each operand spans these two axes. The bias varies along its columns alone. */
extern const MatrixAxes matmul_axes[MATMUL_OPERANDS];
extern const char *const matmul_role_names[MATMUL_OPERANDS];

/* Makes an op with dense, aligned, row-major operands of one type, a beta of zero and the default
 * scratch. */
void matmul_init(MatmulOp *matmul, int64_t batch, int64_t m, int64_t n, int64_t k, DType type);

bool matmul_has(const MatmulOp *matmul, MatmulRole role);

/* Given one axis of a matrix, returns the other. */
MatmulAxis matmul_other_axis(MatmulRole role, MatmulAxis axis);

/* A matrix's inner axis is its contiguous one. The stride of its outer axis is its leading
 * dimension. */
MatmulAxis matmul_inner_axis(const MatmulOp *matmul, MatmulRole role);
MatmulAxis matmul_outer_axis(const MatmulOp *matmul, MatmulRole role);

/* Describes the operand as a tensor of batches, rows and columns. */
void matmul_view(const MatmulOp *matmul, MatmulRole role, Layout *view);

/* An element that several batches or rows share is counted once. */
int64_t matmul_operand_bytes(const MatmulOp *matmul, MatmulRole role);

/* Returns the largest power of two that divides the operand's base and strides, in bytes. */
int matmul_alignment(const MatmulOp *matmul, MatmulRole role);

/* Returns the least alignment, in bytes, of any matrix's base, strides or contiguous extent. It
 * decides which kernels cuBLAS can use, and is at most MATMUL_VECTOR_BYTES. */
int matmul_kernel_alignment(const MatmulOp *matmul);

/* Returns the operands whose address or strides keep cuBLAS from its fast kernels. */
MatmulRoles matmul_misaligned(const MatmulOp *matmul);

/* Returns how many elements of an input fill one aligned vector. */
int64_t matmul_vector(const MatmulOp *matmul);

/* Returns true if all sizes are positive and no operand is too large to address. The other
 * functions here take only valid ops. */
bool matmul_is_valid(const MatmulOp *matmul);

/* Sets what the op says about this call's addresses: misalignment and overlap. */
void matmul_set_addresses(MatmulOp *matmul, const void *const address[MATMUL_OPERANDS]);

/* These join the batch to `axis`, as its faster part if `batch_inner` is set and else as its slower
 * part. They return false if the strides do not allow that without a copy. */
bool matmul_merge_operand(const MatmulOp *matmul, MatmulRole role, MatmulAxis axis,
                          bool batch_inner, MatmulOperand *merged);
bool matmul_merge(const MatmulOp *matmul, MatmulAxis axis, bool batch_inner, MatmulOp *merged);
