/* Loads and launches the kernels that are embedded in the library. */
#pragma once

#include "dispatch/cuda/context.h"

/* Loads every kernel into the context, unless that is done or the stream is capturing. */
Decline cuda_kernels_load(const CudaQueue *queue);

/* `params` is the kernel's one parameter struct. Loads the kernels if need be. */
Decline cuda_launch(const CudaQueue *queue, const KernelLaunch *launch, const void *params);

/* Has the device write its clock to `stamp_ns`, once the stream's earlier work is done. */
void cuda_stamp(const CudaQueue *queue, int64_t *stamp_ns);

/* Keeps the stream waiting for so long. Returns false if it cannot. */
bool cuda_hold(const CudaQueue *queue, int64_t ns);

/* Loads only the kernels that those two need. */
Decline cuda_clock_load(const CudaQueue *queue);

/* Loads the same small module for its idle kernel, even during a capture. */
Decline cuda_idle_load(CudaContext *context);
