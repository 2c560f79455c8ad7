// A chain with one input of 16 bits has only 65,536 different results. So the first kernel here
// writes every such input to a table, the interpreter replaces each with its result, and the second
// kernel looks up the tensor's elements. Its speed does not depend on the length of the chain.
#include "kernels/chain/table.h"
#include "kernels/common/elements.cuh"

KERNEL(chain_table_keys, TableParams, TABLE_THREADS) {
    uint32_t key = blockIdx.x * blockDim.x + threadIdx.x;
    wait_for_earlier_work();
    store_bytes<2>(params.table + key * sizeof(uint16_t), {{key}});
}

struct Batch {
    Vector keys[TABLE_DEPTH] = {};

    DEVICE Batch(const TableParams &params, uint32_t first) {
#pragma unroll
        for (uint32_t i = 0; i < TABLE_DEPTH; i++, first += TABLE_THREADS)
            if (first < params.elements / TABLE_VECTOR)
                keys[i] = load_bytes<16>(params.input + first * sizeof(Vector));
    }
};

// Each SM has one block, which holds the table in shared memory.
KERNEL(chain_table, TableParams, TABLE_THREADS) {
    auto *table = reinterpret_cast<uint16_t *>(dynamic_shared());
    uint32_t vectors = params.elements / TABLE_VECTOR;
    uint32_t first = blockIdx.x * (TABLE_THREADS * TABLE_DEPTH) + threadIdx.x;
    wait_for_earlier_work();
    for (uint32_t key = threadIdx.x * TABLE_VECTOR; key < TABLE_KEYS;
         key += TABLE_THREADS * TABLE_VECTOR)
        copy_async(table + key, params.table + key * sizeof *table);
    Batch next(params, first);
    copy_async_wait();
    __syncthreads();
    while (first < vectors) {
        Batch batch = next;
        uint32_t at = first;
        first += gridDim.x * (TABLE_THREADS * TABLE_DEPTH);
        next = Batch(params, first);
#pragma unroll
        for (Vector &vector : batch.keys) {
#pragma unroll
            for (uint32_t &pair : vector.word)
                pair = table[pair & 0xffff] | uint32_t{table[pair >> 16]} << 16;
            if (at < vectors)
                store_bytes<16>(params.output + at * sizeof(Vector), vector);
            at += TABLE_THREADS;
        }
    }
    uint32_t last = vectors * TABLE_VECTOR + threadIdx.x;
    if (blockIdx.x == 0 && last < params.elements)
        store_bytes<2>(params.output + last * sizeof *table,
                       {{table[load_bytes<2>(params.input + last * sizeof *table).word[0]]}});
}
