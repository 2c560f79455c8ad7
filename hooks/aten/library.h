/* Finds PyTorch's CUDA library and its version. */
#pragma once

#include <stdbool.h>

#define TORCH_VERSION(major, minor) ((major)*100 + (minor))

/* Up to this CUDA, NVIDIA's math library was seen to give the same code for exp, log and the like.
 */
#define NEWEST_CUDA_MATH TORCH_VERSION(13, 5)

/* Both are numbered as TORCH_VERSION does, and are 0 if they cannot be read. */
typedef struct {
    int version;
    int cuda; /* This CUDA compiled PyTorch's kernels. The job may run another. */
} TorchBuild;

/* Returns the version of the PyTorch that this libtorch_cuda.so belongs to, or 0 if it cannot be
 * read. Every path that leads to the same file gives the same answer. */
int aten_library_version(const char *path);

/* Returns true if `address` is in libtorch_cuda.so, and then keeps that library loaded. */
bool aten_library_at(const void *address, TorchBuild *build);
