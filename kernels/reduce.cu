// Sums down the columns of matrices, with plain loads or through TMA.
#include "kernels/reduce_finish.cuh"

template <int Type, int Width>
DEVICE void add_vectors(Floats<Width> &sums, const Vector (&vectors)[REDUCE_DEPTH]) {
    Floats<Width> rows[REDUCE_DEPTH];
#pragma unroll
    for (int i = 0; i < REDUCE_DEPTH; i++)
        rows[i] = unpack<Type, Width>(vectors[i]);
    add_rows(sums, rows);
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
        add_vectors<Type>(sums, vectors);
    }
    finish<Type>(params, at, sums);
}

// A step is one box. The copy engine keeps `stages` of them in flight, and fills what lies outside
// the matrix with zeros. Shared memory holds the boxes, then a barrier for each.
template <int Type, int Width> DEVICE void sum_tma(const ReduceTmaParams &params) {
    constexpr int bytes = Width * type_bytes<Type>;
    const ReduceGeometry &geometry = params.sum.geometry;
    Place at(geometry);
    uint32_t box_bytes = blockDim.x * REDUCE_DEPTH * bytes;
    char *boxes = dynamic_shared();
    auto *arrived = reinterpret_cast<uint64_t *>(boxes + geometry.stages * box_bytes);
    auto request = [&](uint32_t step, uint32_t stage) {
        if (threadIdx.x != 0 || step >= geometry.steps)
            return;
        uint32_t row = split_off(step, geometry.plane_steps) * geometry.lanes * REDUCE_DEPTH;
        barrier_expect(&arrived[stage], box_bytes);
        tensor_copy(boxes + stage * box_bytes, params.map, {at.vector * Width, row, step, at.slab},
                    &arrived[stage]);
    };
    for (uint32_t stage = 0; stage < geometry.stages && threadIdx.x == 0; stage++) {
        barrier_init(&arrived[stage], 1);
        request(at.split + stage * geometry.splits, stage);
    }
    __syncthreads();

    Floats<Width> sums = {};
    uint32_t stage = 0;
    uint32_t parity = 0;
    for (uint32_t step = at.split; step < geometry.steps; step += geometry.splits) {
        barrier_wait(&arrived[stage], parity);
        Vector vectors[REDUCE_DEPTH];
#pragma unroll
        for (uint32_t i = 0; i < REDUCE_DEPTH; i++)
            vectors[i] = load_bytes<bytes>(boxes + stage * box_bytes +
                                           (i * blockDim.x + threadIdx.x) * bytes);
        add_vectors<Type>(sums, vectors);
        __syncthreads(); // Everyone has read the box before it is filled again.
        request(step + geometry.stages * geometry.splits, stage);
        if (++stage == geometry.stages) {
            stage = 0;
            parity ^= 1;
        }
    }
    finish<Type>(params.sum, at, sums);
}

// One matrix, unfolded. The first half of the sums is the weight's gradient, the rest the bias's.
template <int Type, int Width> DEVICE void sum_affine(const ReduceParams &params) {
    constexpr int bytes = Width * type_bytes<Type>;
    constexpr int depth = REDUCE_AFFINE_DEPTH;
    const ReduceGeometry &geometry = params.geometry;
    const ReduceArguments &arguments = params.arguments;
    Place at(geometry);
    uint32_t steps = at.slab < geometry.slabs ? geometry.steps : 0;
    Floats<2 *Width> sums = {};
    for (uint32_t step = at.split; step < steps; step += geometry.splits) {
        Vector gradients[depth];
        Vector inputs[depth];
        float mean[depth];
        float rstd[depth];
#pragma unroll
        for (uint32_t i = 0; i < depth; i++) {
            uint32_t row = (step * depth + i) * geometry.lanes + at.lane;
            uint64_t offset = row * geometry.row_stride + static_cast<uint64_t>(at.vector) * bytes;
            bool inside = row < geometry.rows;
            gradients[i] = load_or_zero<bytes>(arguments.source + offset, inside);
            inputs[i] = load_or_zero<bytes>(arguments.input + offset, inside);
            mean[i] = inside && arguments.mean ? arguments.mean[row] : 0;
            rstd[i] = inside ? arguments.rstd[row] : 0;
        }
        Floats<2 * Width> terms[depth];
#pragma unroll
        for (int i = 0; i < depth; i++) {
            Floats<Width> gradient = unpack<Type, Width>(gradients[i]);
            Floats<Width> input = unpack<Type, Width>(inputs[i]);
#pragma unroll
            for (int j = 0; j < Width; j++) {
                terms[i].at[j] = gradient.at[j] * (input.at[j] - mean[i]) * rstd[i];
                terms[i].at[Width + j] = gradient.at[j];
            }
        }
        add_rows(sums, terms);
    }
    if (!add_blocks(params, at, sums))
        return;
    if (arguments.weight_result)
        store_item<Type, Width>(params, at, arguments.weight_result, sums.at);
    if (arguments.result)
        store_item<Type, Width>(params, at, arguments.result, sums.at + Width);
}

#define DEFINE(name, Params, function, ...)                                                        \
    KERNEL(name, Params, REDUCE_MAX_THREADS, 2) {                                                  \
        wait_for_earlier_work();                                                                   \
        function<__VA_ARGS__>(params);                                                             \
    }
REDUCE_KERNELS(DEFINE)
