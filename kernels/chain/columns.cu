// This kernel runs a chain that ends in sums over columns. It is the interpreter of chain.cu in a
// loop: each thread takes the rows of one of PyTorch's strands, round after round, and keeps its
// running sums in a slot. So the sums have PyTorch's order, which ReduceOrder describes. With two
// lanes and two blocks, where each cell is a quad:
//
//   row 0   | t0 | t1 |   block 0   first running sum
//   row 1   | t2 | t3 |   block 0
//   row 2   | t0 | t1 |   block 1
//   row 3   | t2 | t3 |   block 1
//   row 4   | t0 | t1 |   block 0   second running sum
//
// The threads that share columns and a block of PyTorch's are a tile. Of the blocks that share
// columns, the last to finish adds the others' sums.
#include "kernels/chain/columns.h"
#include "kernels/chain/interpret.cuh"
#include "kernels/chain/tiled.cuh"
#include "kernels/common/floats.cuh"

using Access = TiledAccess<CHAIN_FEW_QUADS>;
using Quad = Floats<CHAIN_QUAD>;

// This is a thread's place in the order of addition.
struct Strand {
    uint32_t x_lane, lane, turn, block;
    uint32_t tile; // This numbers the tiles of one block of PyTorch's.

    DEVICE Strand(const ColumnParams &params, uint32_t thread) {
        const ChainGeometry &geometry = params.chain.geometry;
        uint32_t lanes = params.columns.order.lanes;
        x_lane = split_off(thread, geometry.lanes_x);
        uint32_t y_lane = split_off(thread, geometry.lanes_y);
        lane = y_lane & (lanes - 1);
        turn = y_lane >> (__ffs(static_cast<int>(lanes)) - 1);
        uint32_t inner_tiles = geometry.tiles_x.divisor * geometry.inner_planes.divisor;
        tile = split_off(thread, geometry.tiles_x);
        tile += split_off(thread, geometry.inner_planes) * geometry.tiles_x.divisor;
        block = split_off(thread, geometry.tiles_y);
        tile += thread * inner_tiles;
    }
};

struct ColumnInterpreter : Interpreter<CHAIN_FEW_QUADS, Access> {
    const ColumnGeometry &columns;

    DEVICE ColumnInterpreter(const ColumnParams &params, const Access &access)
        : Interpreter(params.chain.program, access), columns(params.columns) {}

    DEVICE Quad &running(uint32_t unit, int quad) const {
        return *reinterpret_cast<Quad *>(part_of(unit, quad * CHAIN_QUAD).first);
    }

    DEVICE Quad terms(int quad) const {
        const float *at = accumulator + quad * CHAIN_QUAD;
        return {{at[0], at[1], at[2], at[3]}};
    }

    // A running sum starts as +0, so that adding +0 for a missing row changes no bit.
    DEVICE void add(const ChainTurn &turn) {
        if (access.inside.bits != Inside::all(CHAIN_FEW_QUADS)) {
            uint32_t bits = access.inside.unseen().bits;
            set_each(accumulator, [&](int i) { return bits >> i & 1 ? accumulator[i] : 0; });
        }
        if (columns.share != COLUMN_STRAND_OF_QUAD) {
            Quad &sums = running(turn.slot, 0);
            sums = sums + terms(0) + terms(1) + terms(2) + terms(3);
            return;
        }
#pragma unroll
        for (int quad = 0; quad < CHAIN_FEW_QUADS; quad++)
            running(turn.slot, quad) = running(turn.slot, quad) + terms(quad);
    }
};

// The whole block must call each of these functions. Their results are in the first lane of a tile.
struct Finisher {
    const ColumnParams &params;
    const ColumnInterpreter &interpreter;
    Strand strand;
    bool is_busy;

    DEVICE Quad *own_room() const {
        return reinterpret_cast<Quad *>(dynamic_shared() + params.columns.first_byte) + threadIdx.x;
    }

    DEVICE uint32_t lanes_x() const {
        return params.chain.geometry.lanes_x.divisor;
    }

    DEVICE bool takes_part() const {
        return is_busy && strand.turn == 0;
    }

    DEVICE Quad sum_of_strand(uint32_t unit) const {
        auto running = [&](int quad) { return interpreter.running(unit, quad); };
        Quad sums = running(0);
        if (params.columns.share == COLUMN_STRAND_OF_QUAD)
            return sums + running(1) + running(2) + running(3);
        if (params.columns.share == COLUMN_STRAND_OF_SINGLE)
            return {{sums.at[0] + sums.at[1] + sums.at[2] + sums.at[3]}};
        __syncthreads();
        *own_room() = sums;
        __syncthreads();
        for (uint32_t turn = 1; turn < REDUCE_TURNS && takes_part(); turn++)
            sums = sums + own_room()[turn * params.columns.order.lanes * lanes_x()];
        return sums;
    }

    DEVICE Quad halve_lanes(Quad sums) const {
        __syncthreads();
        for (uint32_t half = params.columns.order.lanes / 2; half > 0; half /= 2) {
            if (takes_part() && strand.lane >= half && strand.lane < 2 * half)
                *own_room() = sums;
            __syncthreads();
            if (takes_part() && strand.lane < half)
                sums = sums + own_room()[half * lanes_x()];
        }
        return sums;
    }

    DEVICE Quad *partials(uint32_t sum, uint32_t block) const {
        uint32_t list = strand.tile * params.chain.program.sums + sum;
        return reinterpret_cast<Quad *>(params.partials) +
               ((list * params.columns.order.blocks + block) * lanes_x() + strand.x_lane);
    }

    DEVICE Quad sum_of_blocks(uint32_t sum) const {
        constexpr uint32_t batch = 8;
        const ReduceOrder &order = params.columns.order;
        Quad sums = {};
        for (uint32_t first = strand.lane; first < order.blocks && takes_part();
             first += batch * order.lanes) {
            Quad loaded[batch] = {};
#pragma unroll
            for (uint32_t i = 0; i < batch; i++)
                if (first + i * order.lanes < order.blocks)
                    loaded[i] = *partials(sum, first + i * order.lanes);
#pragma unroll
            for (const Quad &terms : loaded)
                sums = sums + terms;
        }
        return halve_lanes(sums);
    }

    DEVICE void store(const ChainTurn &turn, const Quad &sums) const {
        const Access &access = interpreter.access;
        if (!takes_part() || strand.lane)
            return;
        char *address = access.strip(turn.output).first;
        uint32_t count = params.columns.share == COLUMN_STRAND_OF_SINGLE ? 1 : CHAIN_QUAD;
#pragma unroll
        for (uint32_t i = 0; i < CHAIN_QUAD;
             i++, address += access.geometry.strides[turn.output].x) {
            if (i >= count || access.x + i >= access.geometry.size.x)
                return;
            float sum = sums.at[i];
            if (turn.function == FUNCTION_COLUMN_MEAN)
                sum = __fmul_rn(sum, access.scalar(turn.scalar));
            if (turn.type == DTYPE_F32)
                store_floats<DTYPE_F32, 1>(address, &sum);
            else if (turn.type == DTYPE_BF16)
                store_floats<DTYPE_BF16, 1>(address, &sum);
            else
                store_floats<DTYPE_F16, 1>(address, &sum);
        }
    }

    DEVICE void finish() const {
        const ChainProgram &program = params.chain.program;
        uint32_t blocks = params.columns.order.blocks;
#pragma unroll 1
        for (uint32_t sum = 0; sum < program.sums; sum++) {
            const ChainTurn &turn = program.turn[program.sum_turn[sum]];
            Quad sums = halve_lanes(sum_of_strand(turn.slot));
            if (blocks == 1)
                store(turn, sums);
            else if (takes_part() && strand.lane == 0)
                *partials(sum, strand.block) = sums;
        }
        if (blocks == 1 || !is_last_block(&params.tickets[strand.tile], blocks))
            return;
#pragma unroll 1
        for (uint32_t sum = 0; sum < program.sums; sum++)
            store(program.turn[program.sum_turn[sum]], sum_of_blocks(sum));
    }
};

// The bound leaves each thread 80 registers, as in chain_small.
KERNEL(chain_columns, ColumnParams, CHAIN_ROW_THREADS) {
    const ChainProgram &program = params.chain.program;
    const ChainGeometry &geometry = params.chain.geometry;
    const ColumnGeometry &columns = params.columns;
    uint32_t first_thread = blockIdx.x * columns.busy_threads;
    bool is_busy =
        threadIdx.x < columns.busy_threads && first_thread + threadIdx.x < geometry.threads;
    uint32_t thread = first_thread + (is_busy ? threadIdx.x : 0);
    Access access(params.chain, thread);
    access.y += Strand(params, thread).turn * (columns.order.blocks - 1) * columns.order.lanes;
    ColumnInterpreter interpreter(params, access);
    for (uint32_t quad = 0; quad < program.sums * CHAIN_FEW_QUADS; quad++)
        interpreter.running(0, static_cast<int>(quad)) = {};
    wait_for_earlier_work();
#pragma unroll 1
    for (; is_busy && (access.inside = {access.find_inside()}).bits;
         access.y += columns.round_rows) {
        interpreter.load(program, geometry.vector_inputs);
        interpreter.run(program, [&](const ChainTurn &turn, auto &) {
            interpreter.add(turn);
            return false;
        });
    }
    Finisher{params, interpreter, Strand(params, opaque(thread)), is_busy}.finish();
}
