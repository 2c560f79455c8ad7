// These kernels add up the rows of matrices in the order that suits the GPU best, with plain loads
// or through TMA. With two lanes, two splits and a tile of three vectors, a step is 16 rows:
//
//                   tile 0           tile 1
//   row 0           | t0 | t1 | t2 | | t0 | t1 | t2 |   split 0
//   row 1           | t3 | t4 | t5 | | t3 | t4 | t5 |
//   rows 2 to 15    the same, lane by lane
//   rows 16 to 31   the same again                      split 1
//   rows 32 to 47   the same again                      split 0
//
// Each pair of a tile and a split is one block. finish.cuh adds up the threads' sums.
#include "kernels/reduce/boxes.cuh"
#include "kernels/reduce/finish.cuh"

template <int Type, int Width>
DEVICE void add_vectors(Floats<Width> &sums, const Vector (&vectors)[REDUCE_DEPTH],
                        bool in_turn = false) {
    Floats<Width> rows[REDUCE_DEPTH];
#pragma unroll
    for (int i = 0; i < REDUCE_DEPTH; i++)
        rows[i] = unpack<Type, Width>(vectors[i]);
    if (!in_turn)
        return add_rows(sums, rows);
#pragma unroll
    for (const Floats<Width> &row : rows)
        sums = sums + row;
}

template <int Type, int Width> DEVICE void sum_direct(const ReduceParams &params) {
    constexpr int bytes = Width * type_bytes<Type>;
    const ReduceGeometry &geometry = params.geometry;
    Place at(geometry);
    const char *item = params.arguments.source + offset_of(geometry.slab_source, at.slab) +
                       static_cast<uint64_t>(at.vector) * bytes;
    uint64_t lane_stride = geometry.lanes * geometry.row_stride;
    uint32_t steps = at.slab < geometry.slabs ? geometry.steps : 0;
    Floats<Width> sums = {};
    for (uint32_t step = at.split; step < steps; step += geometry.splits) {
        uint32_t plane = step;
        uint32_t row =
            split_off(plane, geometry.plane_steps) * geometry.lanes * REDUCE_DEPTH + at.lane;
        const char *source = item + offset_of(geometry.planes, plane) + row * geometry.row_stride;
        Vector vectors[REDUCE_DEPTH];
#pragma unroll
        for (uint32_t i = 0; i < REDUCE_DEPTH; i++)
            vectors[i] = load_or_zero<bytes>(source + i * lane_stride,
                                             row + i * geometry.lanes < geometry.rows);
        add_vectors<Type>(sums, vectors,
                          Width * type_bytes<Type> == REDUCE_VECTOR_BYTES && geometry.order.lanes);
    }
    finish<Type>(params, at, sums);
}

// One TMA copy brings all the rows of a step.
template <int Type, int Width> DEVICE void sum_tma(const ReduceTmaParams &params) {
    const ReduceGeometry &geometry = params.sum.geometry;
    Place at(geometry);
    auto copy = [&](uint32_t turn, char *to, uint64_t *barrier) {
        uint32_t plane = at.split + turn * geometry.splits;
        uint32_t row = split_off(plane, geometry.plane_steps) * geometry.lanes * REDUCE_DEPTH;
        tensor_copy(to, params.map, {at.vector * Width, row, plane, at.slab}, barrier);
    };
    Boxes boxes(geometry.stages, at.share_of(geometry.steps, geometry.splits), copy);
    Floats<Width> sums = {};
    while (boxes.step < boxes.steps)
        boxes.take([&](const auto &vectors) { add_vectors<Type>(sums, vectors); });
    finish<Type>(params.sum, at, sums);
}

#define DEFINE(name, Params, function, ...)                                                        \
    KERNEL(name, Params, REDUCE_MAX_THREADS, 2) {                                                  \
        wait_for_earlier_work();                                                                   \
        function<__VA_ARGS__>(params);                                                             \
    }
REDUCE_KERNELS(DEFINE)
