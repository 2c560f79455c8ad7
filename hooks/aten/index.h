/* What the decoders of PyTorch's indexing kernels have in common. */
#pragma once

#include "hooks/aten/family.h"

/* Reads "I", an element type, and an index type if `has_index_type`. Returns what follows, or NULL.
 */
const char *aten_index_read_types(const char *mangled, bool has_index_type, IndexTraits *traits);

IndexOp *aten_index_start(const IndexTraits *traits, const Device *device, Op *op);

/* Declines an op without axes, and otherwise notes the call's addresses in it. */
Decline aten_index_finish(Op *op, const CudaCall *call);
