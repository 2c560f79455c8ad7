/* The job's ttnn: which build it is, and what its tensors hold. */
#pragma once

#include "dispatch/ttnn/abi.h"
#include "rules/rules.h"

/* A tensor on a device, as ttnn's matmuls see it. */
typedef struct {
    const Device *device;
    CoreGrid grid;
    int64_t rows; /* with the leading axes folded in */
    int64_t columns;
    DType type;
} TtnnMatrix;

/* True if `function` belongs to a build whose layouts are known. The rest needs that. */
bool ttnn_library_is_known(const void *function);

Decline ttnn_read_matrix(const TtnnTensor *tensor, TtnnMatrix *matrix);

/* bf16 for the types whose tiles are no larger than its own, and f32 for the others. */
DType ttnn_tile_type(uint32_t data_type);
DType ttnn_tensor_type(const TtnnTensor *tensor);

/* The chips along the axis of the mesh, or all of them. Throws what the op itself would throw if
 * there is no such axis, so hold nothing while it runs. */
int64_t ttnn_ring_size(const TtnnTensor *tensor, const TtnnOptionalWord *axis);
