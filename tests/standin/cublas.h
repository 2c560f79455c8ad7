/* How tests steer and watch the stand-in cuBLAS. It multiplies in double and rounds once, has a
 * fast algorithm that insists on alignment, and shares the real one's fault with split-K. */
#pragma once

#include <cublasLt.h>
#include <stdbool.h>

enum {
    STANDIN_TILED = 66,           /* needs 16-byte alignment, and can drop the end of k */
    STANDIN_STAGE = 64,           /* the part of k that one step of its loop takes */
    STANDIN_GENERAL = 24,         /* takes anything */
    STANDIN_FUTURE_ATTRIBUTE = 50 /* of a matmul descriptor, and unknown to Shunt */
};

typedef struct {
    long products, general_products;
    long tile, split, batch, workspace_bytes, compute, sm_target; /* of the last product */
    cudaStream_t stream;
} StandinProducts;

/* The calling thread's. */
StandinProducts *standin_products(void);

void standin_set_cublas_version(size_t version);

/* This counts the attributes that anyone has read, the stand-in itself included. */
extern long standin_getter_calls;

/* Takes the version and all descriptors from the real libcublasLt at `path`. Call it first. */
bool standin_borrow_descriptors(const char *path);

/* From now on the tiled kernels have only the heuristic's first tile. */
void standin_refuse_other_tiles(void);

/* From now on a product must be captured. It leaves nodes, and runs when its graph is launched. */
void standin_leave_nodes(void);

/* Makes the product after `count` more fail; -1 for none. */
void standin_fail_product_after(long count);
