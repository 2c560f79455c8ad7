// This kernel computes the gradients of a norm's input, weight and bias in one pass, each in
// PyTorch's order. For the last two, PyTorch deals runs of eight rows out to 32 strands, adds each
// strand's rows one after another, and then halves the strands.
//
// A block for each strand would leave most of the GPU idle, so several blocks share one. In each
// round a block takes a few whole rows for the input's gradient, and a tile of columns of all the
// round's rows for the other two. Here are a round's rows with three blocks:
//
//   the input's gradient      the weight's and bias's
//   | b0           |          | b0 | b1 | b2 |
//   | b1           |          | b0 | b1 | b2 |
//   | b2           |          | b0 | b1 | b2 |
//
// The blocks do equal work and so keep pace, and the second of an element's readers finds it in L2.
// No result may overlap the norm's input or the output's gradient.
#include "kernels/common/held.cuh"
#include "kernels/norm/gradients.h"
#include "kernels/norm/row.cuh"

struct Strand {
    uint32_t number, part;
    uint32_t strands, length;

    DEVICE explicit Strand(const GradientsGeometry &geometry)
        : number(blockIdx.x / GRADIENTS_PARTS), part(blockIdx.x % GRADIENTS_PARTS),
          strands(geometry.strands) {
        uint32_t rest = geometry.norm.rows & (strands * GRADIENTS_RUN - 1);
        uint32_t before = min(rest, number * GRADIENTS_RUN);
        length =
            (geometry.norm.rows - rest) / strands + min(rest - before, uint32_t{GRADIENTS_RUN});
    }

    DEVICE uint32_t row(uint32_t place) const {
        return (place / GRADIENTS_RUN * strands + number) * GRADIENTS_RUN + place % GRADIENTS_RUN;
    }
};

// A thread adds up one column of its block's tile, or two. While it adds a round's rows from one
// buffer, the next round's are on their way to the other.
template <int Type, int GradientType, int Run> struct ColumnSums {
    static constexpr int count = Run > NORM_DEPTH ? Run / NORM_DEPTH : 1;
    const GradientsParams &params;
    Strand strand;
    uint32_t tile, first_column, columns;
    Floats<2> sums[count] = {};

    DEVICE ColumnSums(const GradientsParams &params, Strand strand)
        : params(params), strand(strand), tile(params.geometry.tile_quads.divisor * NORM_WIDTH),
          first_column(min(strand.part * tile, params.geometry.norm.columns)),
          columns(params.weight_result || params.bias_result
                      ? min(tile, params.geometry.norm.columns - first_column)
                      : 0) {}

    struct Buffer {
        Floats<2> *statistics;
        char *inputs, *gradients;
    };

    DEVICE Buffer buffer(uint32_t round) const {
        const GradientsGeometry &geometry = params.geometry;
        char *first = dynamic_shared() + NORM_SHARED_BYTES + round % 2 * geometry.buffer_bytes;
        char *inputs = first + geometry.round_rows * sizeof(Floats<2>);
        return {reinterpret_cast<Floats<2> *>(first), inputs,
                inputs + geometry.round_rows * tile * type_bytes<Type>};
    }

    DEVICE uint32_t rows_in(uint32_t round) const {
        uint32_t round_rows = params.geometry.round_rows;
        return columns ? min(round_rows, strand.length - round * round_rows) : 0;
    }

    template <int Own>
    DEVICE static void start_quad(char *to, uint32_t quad, const char *matrix, size_t element) {
        constexpr int bytes = NORM_WIDTH * type_bytes<Own>;
        copy_async<bytes>(to + quad * bytes, matrix + element * type_bytes<Own>);
    }

    DEVICE void start_loads(uint32_t round) const {
        const GradientsGeometry &geometry = params.geometry;
        const NormArguments &norm = params.norm;
        Buffer to = buffer(round);
        uint32_t first = round * geometry.round_rows;
        uint32_t rows = rows_in(round);
#pragma unroll 1
        for (uint32_t i = threadIdx.x; i < rows * geometry.tile_quads.divisor; i += NORM_LANES) {
            uint32_t place = i;
            uint32_t column = split_off(place, geometry.tile_quads) * NORM_WIDTH;
            size_t element =
                size_t{strand.row(first + place)} * geometry.norm.columns + (first_column + column);
            if (column >= columns)
                continue;
            start_quad<Type>(to.inputs, i, norm.input, element);
            start_quad<GradientType>(to.gradients, i, norm.gradient, element);
        }
#pragma unroll 1
        for (uint32_t i = threadIdx.x; i < rows; i += NORM_LANES) {
            uint32_t row = strand.row(first + i);
            copy_async_or_clear<4>(&to.statistics[i].at[0],
                                   (norm.mean ? norm.mean : norm.rstd) + row, norm.mean != nullptr);
            copy_async<4>(&to.statistics[i].at[1], norm.rstd + row);
        }
    }

    DEVICE void add(uint32_t round) {
        Buffer from = buffer(round);
        uint32_t rows = rows_in(round);
#pragma unroll
        for (int k = 0; k < count; k++) {
            uint32_t at = k * NORM_LANES + threadIdx.x;
            if (at >= columns)
                return;
#pragma unroll 8
            for (uint32_t i = 0; i < rows; i++, at += tile) {
                Floats<2> row = from.statistics[i];
                float input = load_float<Type>(from.inputs + at * type_bytes<Type>);
                float gradient =
                    load_float<GradientType>(from.gradients + at * type_bytes<GradientType>);
                sums[k] = {
                    {__fmaf_rn(__fmul_rn(input - row.at[0], gradient), row.at[1], sums[k].at[0]),
                     sums[k].at[1] + gradient}};
            }
        }
    }

    // The whole block must call this. Adding -0 for a strand that does not exist changes no bit.
    DEVICE void finish() const {
        auto *partials = reinterpret_cast<Floats<2> *>(params.partials) + first_column;
        uint32_t pitch = params.geometry.norm.columns;
#pragma unroll
        for (int k = 0; k < count; k++)
            if (k * NORM_LANES + threadIdx.x < columns)
                partials[strand.number * pitch + k * NORM_LANES + threadIdx.x] = sums[k];
        if (!is_last_block(&params.tickets[strand.part], strand.strands))
            return;
#pragma unroll 1
        for (uint32_t at = threadIdx.x; at < columns; at += NORM_LANES) {
            auto of_strand = [&](uint32_t i) {
                return i < strand.strands ? partials[i * pitch + at] : Floats<2>{{-0.0F, -0.0F}};
            };
            Floats<2> totals = join_sets<GRADIENTS_MAX_STRANDS>(of_strand, operator+<2>);
            uint32_t offset = (first_column + at) * type_bytes<Type>;
            if (params.weight_result)
                store_floats<Type, 1>(params.weight_result + offset, &totals.at[0]);
            if (params.bias_result)
                store_floats<Type, 1>(params.bias_result + offset, &totals.at[1]);
        }
    }
};

// The whole block must call this. It calls meanwhile() once its loads are on their way.
template <int Type, int GradientType, int Run, class Meanwhile>
DEVICE void input_gradient(const GradientsParams &params, uint32_t row, Meanwhile meanwhile) {
    const GradientsGeometry &geometry = params.geometry;
    BackwardShare<Type, GradientType, Run> share({geometry.norm, row}, params.norm);
    Vector addends[share.depth];
#pragma unroll
    for (int i = 0; i < share.depth; i++)
        addends[i] = params.addend ? share.load(params.addend, i) : Vector{};
    meanwhile();
    share.for_results(params.norm, geometry.norm.columns, [&](int i, Floats<NORM_WIDTH> result) {
        if (params.addend) {
            auto addend = unpack<Type, NORM_WIDTH>(addends[i]);
            round_held(Type, result.at);
            set_each(result.at, [&](int j) {
                return geometry.scales_addend
                           ? __fmaf_rn(params.factor, addend.at[j], result.at[j])
                           : __fmaf_rn(params.factor, result.at[j], addend.at[j]);
            });
        }
        if (params.norm.result)
            share.store(params.norm.result, i, result);
        if (Type != DTYPE_F32 || !params.narrow_result)
            return;
        if (geometry.narrow_type == DTYPE_BF16)
            share.template store<DTYPE_BF16>(params.narrow_result, i, result);
        else
            share.template store<DTYPE_F16>(params.narrow_result, i, result);
    });
}

template <int Type, int GradientType, int Run>
DEVICE void norm_gradients(const GradientsParams &params) {
    const GradientsGeometry &geometry = params.geometry;
    Strand strand(geometry);
    ColumnSums<Type, GradientType, Run> sums(params, strand);
    bool takes_rows = params.norm.result || params.narrow_result;
    uint32_t place =
        strand.part * (geometry.round_rows / GRADIENTS_PARTS) + threadIdx.x / geometry.norm.group;
    uint32_t round = 0;
#pragma unroll 1
    for (; round * geometry.round_rows < strand.length; round++, place += geometry.round_rows) {
        uint32_t row = takes_rows ? strand.row(place) : geometry.norm.rows;
        input_gradient<Type, GradientType, Run>(params, row, [&] {
            sums.start_loads(round);
            if (round)
                sums.add(round - 1);
        });
        copy_async_wait();
        __syncthreads();
    }
    if (round)
        sums.add(round - 1);
    sums.finish();
}

#define DEFINE(name, ...)                                                                          \
    KERNEL(name, GradientsParams, NORM_LANES, GRADIENTS_SM_BLOCKS) {                               \
        wait_for_earlier_work();                                                                   \
        norm_gradients<__VA_ARGS__>(params);                                                       \
    }
GRADIENTS_KERNELS(DEFINE)
