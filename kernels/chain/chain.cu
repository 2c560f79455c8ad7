// This kernel runs a chain over strided operands. Each thread owns a few quads of four elements, at
// the same coordinates in every operand. The plan cuts each plane into tiles, and says how a tile's
// threads and their quads are spaced. In the pictures each cell is a quad, and a thread has two.
//
//   Long rows           | t0 | t1 | t2 | t0 | t1 | t2 |
//
//   Short rows          | t0 | t1 |        A transposed operand   | t0 | t1 |
//                       | t2 | t3 |                               | t0 | t1 |
//                       | t0 | t1 |                               | t2 | t3 |
//                       | t2 | t3 |                               | t2 | t3 |
//
// In the last case a thread's quads lie under each other, so it transposes in its own registers.
// Where an output is misaligned, each cell is one element instead, so that a warp's stores are
// still neighbours.
#include "kernels/chain/interpret.cuh"
#include "kernels/chain/tiled.cuh"

// Each SM should have room for this many blocks. With eight quads a few rare paths then spill
// registers, but the further warps hide more of each turn's jump.
constexpr int sm_blocks = 6;

template <int Quads> DEVICE void run_chain(const ChainParams &params) {
    uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    TiledAccess<Quads> access(params, thread);
    wait_for_earlier_work();
    if (thread < params.geometry.threads && access.inside.bits)
        interpret<Quads>(params.program, access, params.geometry.vector_inputs);
}

#define DEFINE(name, quads)                                                                        \
    KERNEL(name, ChainParams, CHAIN_THREADS, sm_blocks) {                                          \
        run_chain<quads>(params);                                                                  \
    }
CHAIN_KERNELS(DEFINE)
