// These kernels compute a softmax, a log-softmax or their gradients down the columns of slabs.
// Neighbouring threads take neighbouring units, and the lanes of a group take the rows in turn.
// With a tile of three units and two lanes:
//
//   row 0   | t0 | t1 | t2 |
//   row 1   | t3 | t4 | t5 |
//   row 2   | t0 | t1 | t2 |
//
// A thread's last batch of rows stays in its registers between the two passes. It reads earlier
// batches again, starting with those that the cache is likeliest to have.
#include "kernels/common/floats.cuh"
#include "kernels/norm/across.h"

#include <float.h>

template <AcrossUnit Unit, bool IsBackward, int Type> struct Columns {
    static constexpr bool is_spread = Unit == ACROSS_SPREAD;
    static constexpr int bytes = Unit == ACROSS_VECTOR ? sizeof(Vector) : type_bytes<Type>;
    static constexpr int width = is_spread ? spread_width : bytes / type_bytes<Type>;
    static constexpr uint32_t depth = ACROSS_DEPTH(Unit);

    // Forward, the sum is of exponentials relative to the peak. Backward, it is of the gradient.
    struct Totals {
        Floats<width> peak, sum;
    };

    const AcrossParams &params;
    const AcrossGeometry &geometry = params.geometry;
    uint32_t lanes = geometry.lanes.divisor, lane, unit, chunk = 0, slab;
    uint32_t first_row, rows = 0; // The thread has this many rows, which lie `lanes` apart.
    uint32_t spread_count = 0;
    bool is_inside;
    Vector held[depth];
    Totals totals;

    DEVICE explicit Columns(const AcrossParams &params) : params(params) {
        uint32_t group = threadIdx.x;
        unit = split_off(group, geometry.tile);
        lane = split_off(group, geometry.lanes);
        slab = blockIdx.x * geometry.block_groups + group;
        unit += split_off(slab, geometry.tiles) * geometry.tile.divisor;
        if (params.phase != ACROSS_MERGE_CHUNKS)
            chunk = split_off(slab, geometry.chunks);
        is_inside = slab < geometry.slabs && unit < geometry.units;
        first_row = chunk * geometry.chunk_length + lane;
        uint32_t end = min((chunk + 1) * geometry.chunk_length, geometry.length);
        if (is_inside && first_row < end)
            rows = divide(end - first_row + lanes - 1, geometry.lanes);
#pragma unroll
        for (int j = 0; j < width; j++) {
            spread_count += unit + j * geometry.units < geometry.columns;
            totals.peak.at[j] = -FLT_MAX;
            totals.sum.at[j] = 0;
        }
    }

    DEVICE uint64_t offset(uint32_t row, uint32_t pitch) const {
        return (uint64_t{slab} * geometry.length + first_row + row * lanes) * pitch + unit * bytes;
    }

    template <uint32_t Count>
    DEVICE void load(const char *tensor, uint32_t first, Vector (&units)[Count]) const {
        const char *address = tensor + offset(first, geometry.pitch);
#pragma unroll
        for (uint32_t d = 0; d < Count; d++, address += uint64_t{lanes} * geometry.pitch)
            units[d] = is_spread ? load_spread<Type>(address, geometry.units * bytes,
                                                     first + d < rows ? spread_count : 0)
                                 : load_or_zero<bytes>(address, first + d < rows);
    }

    DEVICE static Floats<width> values_of(const Vector &unit) {
        if constexpr (is_spread)
            return unpack_spread<Type>(unit);
        else
            return unpack<Type, width>(unit);
    }

    DEVICE void store(char *address, const Floats<width> &values) const {
        if constexpr (!is_spread)
            store_floats<Type, width>(address, values.at);
        else
#pragma unroll
            for (uint32_t j = 0; j < width; j++, address += geometry.units * bytes)
                if (j < spread_count)
                    store_floats<Type, 1>(address, values.at + j);
    }

    DEVICE void hold(uint32_t first) {
        load(IsBackward ? params.arguments.gradient : params.arguments.input, first, held);
    }

    // At 16 bits it does no harm that this gives 0 where a float would be subnormal.
    DEVICE static float power(float exponent) {
        return Type == DTYPE_F32 ? expf(exponent) : rough_exp2(exponent * 1.442695041F);
    }

    DEVICE void raise_peak(const Floats<width> &peak) {
#pragma unroll
        for (int j = 0; j < width; j++)
            totals.sum.at[j] *= power(totals.peak.at[j] - peak.at[j]);
        totals.peak = peak;
    }

    DEVICE static Floats<width> larger(Floats<width> a, const Floats<width> &b) {
#pragma unroll
        for (int j = 0; j < width; j++)
            a.at[j] = fmaxf(a.at[j], b.at[j]);
        return a;
    }

    DEVICE void add_held(uint32_t count) {
        if constexpr (!IsBackward) {
            Floats<width> peak = totals.peak;
#pragma unroll
            for (uint32_t d = 0; d < depth && d < count; d++)
                peak = larger(peak, values_of(held[d]));
            raise_peak(peak);
        }
        Floats<width> sum = {};
#pragma unroll
        for (uint32_t d = 0; d < depth && d < count; d++) {
            Floats<width> values = values_of(fresh(held[d]));
#pragma unroll
            for (int j = 0; j < width; j++)
                sum.at[j] += IsBackward ? values.at[j] : power(values.at[j] - totals.peak.at[j]);
        }
        totals.sum = totals.sum + sum;
    }

    // Without this, the compiler would keep a whole batch unpacked, in twice the registers.
    DEVICE static Vector fresh(Vector vector) {
#pragma unroll
        for (int i = 0; i < (is_spread ? width : bytes / 4) && Type != DTYPE_F32; i++)
            vector.word[i] = opaque(vector.word[i]);
        return vector;
    }

    // The whole block must call this.
    template <class Combine>
    DEVICE Floats<width> over_lanes(Floats<width> value, uint32_t slot, Combine combine) const {
        auto *own =
            reinterpret_cast<Floats<width> *>(dynamic_shared()) + slot * blockDim.x + threadIdx.x;
        *own = value;
        for (uint32_t count = lanes; count > 1; count -= count / 2) {
            __syncthreads();
            if (lane < count / 2)
                *own = value = combine(value, own[(count - count / 2) * geometry.tile.divisor]);
        }
        __syncthreads();
        return *(own - lane * geometry.tile.divisor);
    }

    DEVICE void join_lanes() {
        if (lanes == 1)
            return;
        if constexpr (!IsBackward)
            raise_peak(over_lanes(totals.peak, 0, [](auto a, auto b) { return larger(a, b); }));
        totals.sum = over_lanes(totals.sum, 1, [](auto a, auto b) { return a + b; });
    }

    // The totals of a whole slab lie after those of its last chunk.
    DEVICE Totals *stored(uint32_t of_chunk) const {
        return reinterpret_cast<Totals *>(params.partials) +
               (slab * (geometry.chunks.divisor + 1) + of_chunk) * geometry.units + unit;
    }

    DEVICE void merge_chunks() {
#pragma unroll 2
        for (uint32_t i = lane; is_inside && i < geometry.chunks.divisor; i += lanes) {
            Totals part = *stored(i);
            if constexpr (!IsBackward)
                raise_peak(larger(totals.peak, part.peak));
#pragma unroll
            for (int j = 0; j < width; j++)
                totals.sum.at[j] +=
                    part.sum.at[j] * (IsBackward ? 1 : power(part.peak.at[j] - totals.peak.at[j]));
        }
    }

    // For a softmax's gradient, PyTorch has already multiplied the gradient by the output.
    template <bool IsLogarithm> DEVICE float result(int j, float value, float output) const {
        float peak = totals.peak.at[j], sum = totals.sum.at[j];
        if constexpr (IsBackward)
            return value - (IsLogarithm ? power(output) : output) * sum;
        else if constexpr (IsLogarithm)
            return value - peak - sum;
        else
            return Type == DTYPE_F32 ? __fdiv_rn(expf(value - peak), sum)
                                     : power(value - peak) * sum;
    }

    template <bool IsLogarithm> DEVICE void write_held(uint32_t first) const {
        constexpr uint32_t half = depth / 2;
        char *address = params.arguments.result + offset(first, geometry.result_pitch);
#pragma unroll
        for (uint32_t start = 0; start < depth; start += half) {
            Vector outputs[half] = {};
            if constexpr (IsBackward)
                load(params.arguments.input, first + start, outputs);
#pragma unroll
            for (uint32_t d = 0; d < half && first + start + d < rows; d++) {
                Floats<width> values = values_of(fresh(held[start + d]));
#pragma unroll
                for (int j = 0; j < width; j++)
                    values.at[j] =
                        result<IsLogarithm>(j, values.at[j], values_of(outputs[d]).at[j]);
                store(address, values);
                address += uint64_t{lanes} * geometry.result_pitch;
            }
        }
    }

    DEVICE void write(bool holds_last) {
#pragma unroll
        for (float &sum : totals.sum.at)
            if constexpr (!IsBackward)
                sum = geometry.is_logarithm ? logf(sum)
                      : Type == DTYPE_F32   ? sum
                                            : rough_reciprocal(sum);
#pragma unroll 1
        for (uint32_t batch = (rows + depth - 1) / depth; batch-- > 0; holds_last = false) {
            if (!holds_last)
                hold(batch * depth);
            if (geometry.is_logarithm)
                write_held<true>(batch * depth);
            else
                write_held<false>(batch * depth);
        }
    }

    DEVICE void run() {
        uint32_t whole_slab = geometry.chunks.divisor;
        bool merges = params.phase == ACROSS_MERGE_CHUNKS;
        if (params.phase == ACROSS_WRITE_CHUNKS) {
            if (is_inside)
                totals = *stored(whole_slab);
        } else {
            if (merges)
                merge_chunks();
#pragma unroll 1
            for (uint32_t first = 0; !merges && first < rows; first += depth) {
                hold(first);
                add_held(rows - first);
            }
            join_lanes();
        }
        if (params.phase == ACROSS_WHOLE || params.phase == ACROSS_WRITE_CHUNKS)
            write(params.phase == ACROSS_WHOLE);
        else if (is_inside && lane == 0)
            *stored(merges ? whole_slab : chunk) = totals;
    }
};

#define DEFINE(name, unit, is_backward, Type)                                                      \
    KERNEL(name, AcrossParams, ACROSS_MAX_THREADS,                                                 \
           unit == ACROSS_VECTOR || (unit == ACROSS_SPREAD && is_backward) ? 1 : 2) {              \
        wait_for_earlier_work();                                                                   \
        Columns<unit, is_backward, Type>(params).run();                                            \
    }
ACROSS_KERNELS(DEFINE)
