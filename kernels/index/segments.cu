// These kernels add a list into a table once PyTorch has sorted the indices, in PyTorch's order. A
// segment is all the terms of one row. Each chunk of the indices has a block for each tile of the
// columns, which finds the segments that start there.
//
//   sorted indices   2   2   5   7   7   7   7   7 ...
//   tile 0           |block|block|  block 0
//   tile 1           |  0  |  1  |  block 1
//
// Those blocks share out the short segments, of which a thread adds up a few columns alone. Each
// loads its tile of a long segment into shared memory, where a thread adds up one column.
#include "kernels/index/common.cuh"

struct Segment {
    uint32_t begin, length;
    int64_t row;
};

struct Segments {
    uint32_t short_count, long_count;
    Segment list[INDEX_BLOCK_SEGMENTS]; // Short ones fill it from the front, and long ones from the
                                        // end.

    DEVICE void add(const Segment &segment, uint32_t least_long) {
        list[segment.length < least_long ? atomicAdd(&short_count, 1U)
                                         : INDEX_BLOCK_SEGMENTS - 1 - atomicAdd(&long_count, 1U)] =
            segment;
    }
};

// Steps ahead twice as far each time, and then halves the step again.
DEVICE uint32_t length_of_run(const int64_t *sorted, uint32_t most) {
    uint32_t length = 1, step = 1;
    auto reaches = [&] { return step <= most - length && sorted[length + step - 1] == *sorted; };
    for (; reaches(); step *= 2)
        length += step;
    while (step /= 2)
        length += reaches() ? step : 0;
    return length;
}

template <bool HasPartials>
DEVICE void find_segments(const IndexParams &params, uint32_t chunk, uint32_t tile,
                          Segments &found) {
    const IndexArguments &arguments = params.arguments;
    const IndexGeometry &geometry = params.geometry;
    uint32_t least_long = geometry.order == SEGMENT_BY_WARP ? warp_threads : 2 * warp_threads;
    uint32_t count =
        HasPartials ? static_cast<uint32_t>(*arguments.row_count) : geometry.size[1].divisor;
    uint32_t end = min((chunk + 1) * geometry.block_rows, count);
    auto entry = [&](const char *array, int64_t i) {
        return integer_at(array + i * geometry.index_bytes, geometry.index_bytes);
    };
    for (uint32_t i = chunk * geometry.block_rows + threadIdx.x; i < end; i += INDEX_THREADS) {
        uint32_t turn = (i - chunk * geometry.block_rows) * geometry.tiles.divisor;
        bool takes_short = turn - tile * geometry.block_rows < geometry.block_rows;
        if constexpr (HasPartials) {
            int64_t begin = entry(arguments.starts, i);
            auto length = static_cast<uint32_t>(
                (i + 1 < count ? entry(arguments.starts, i + 1) : *arguments.partial_count) -
                begin);
            if (!takes_short && length < least_long)
                continue;
            if (int64_t row = entry(arguments.index, entry(arguments.firsts, i));
                row != arguments.padding)
                found.add({static_cast<uint32_t>(begin), length, row}, least_long);
        } else {
            const auto *sorted = reinterpret_cast<const int64_t *>(arguments.index) + i;
            bool is_long = i + least_long <= count && sorted[least_long - 1] == *sorted;
            if ((!i || sorted[-1] != *sorted) && (takes_short || is_long))
                found.add({i, length_of_run(sorted, count - i), *sorted}, least_long);
        }
    }
}

template <bool HasPartials, bool IsVector, int Type> struct Adder {
    static constexpr int term_type = HasPartials ? DTYPE_F32 : Type;
    static constexpr int term_bytes = type_bytes<term_type>;
    static constexpr int bytes = IsVector ? sizeof(Vector) : term_bytes, width = bytes / term_bytes;
    // Vectors fill the stage. More single elements than this would not fit in registers.
    static constexpr int staged_loads = IsVector ? INDEX_STAGE_BYTES / INDEX_THREADS / bytes : 8;
    const IndexParams &params;
    const Sink &sink;
    const char *terms; // These two point at the plane.
    char *table;

    // A list has under 2^32 elements.
    DEVICE uint32_t place_of(uint32_t position) const {
        return HasPartials ? position : static_cast<uint32_t>(params.arguments.places[position]);
    }

    DEVICE const char *term_at(uint32_t place, uint32_t unit) const {
        return terms + uint64_t{place} * params.geometry.list[1] + uint64_t{unit} * bytes;
    }

    DEVICE char *target(const Segment &segment, uint32_t column) const {
        return table + static_cast<uint64_t>(segment.row) * params.geometry.row_bytes +
               uint64_t{column} * type_bytes<Type>;
    }

    template <int Count> DEVICE Floats<Count> old_values(const char *address) const {
        return unpack<Type, Count>(load_or_zero<Count * type_bytes<Type>>(address, !HasPartials));
    }

    DEVICE bool rounds() const {
        return params.geometry.order == SEGMENT_ROUNDING;
    }

    DEVICE float with_term(float sum, float term) const {
        if (term_type == DTYPE_F32 || !rounds())
            return sum + term;
        const float pair[] = {sum + term, 0};
        return unpack<Type, 1>(from_floats(pair, Type)).at[0];
    }

    // Without vectors, a thread takes columns that lie `row_threads` apart.
    DEVICE void add_short(const Segment &segment, uint32_t unit) const {
        constexpr int columns = IsVector ? width : spread_width;
        uint32_t step = params.geometry.row_threads.divisor;
        uint32_t count =
            divide(params.geometry.size[0].divisor - unit + step - 1, params.geometry.row_threads);
        char *address = target(segment, unit * width);
        Floats<columns> old;
        if constexpr (IsVector)
            old = old_values<width>(address);
        else
            old = unpack_spread<Type>(
                load_spread<Type>(address, step * type_bytes<Type>, HasPartials ? 0 : count));
        Floats<columns> sums = rounds() ? old : Floats<columns>{};
#pragma unroll 1
        for (uint32_t next = 0; next < segment.length; next += INDEX_IN_FLIGHT) {
            uint32_t places[INDEX_IN_FLIGHT];
            Vector loaded[INDEX_IN_FLIGHT];
#pragma unroll
            for (uint32_t i = 0; i < INDEX_IN_FLIGHT; i++)
                places[i] = place_of(segment.begin + min(next + i, segment.length - 1));
#pragma unroll
            for (uint32_t i = 0; i < INDEX_IN_FLIGHT; i++)
                loaded[i] =
                    IsVector
                        ? load_or_zero<bytes>(term_at(places[i], unit), next + i < segment.length)
                        : load_spread<term_type>(term_at(places[i], unit), step * bytes,
                                                 next + i < segment.length ? count : 0);
#pragma unroll
            for (uint32_t i = 0; i < INDEX_IN_FLIGHT && next + i < segment.length; i++)
#pragma unroll
                for (int j = 0; j < columns; j++)
                    sums.at[j] = with_term(
                        sums.at[j], IsVector
                                        ? unpack<term_type, columns>(loaded[i]).at[j]
                                        : unpack_spread<term_type>(loaded[i]).at[j % spread_width]);
        }
        sums = rounds() || HasPartials ? sums : old + sums;
        if constexpr (IsVector)
            sink.put_floats<Type>(address, sums);
        else
#pragma unroll
            for (uint32_t j = 0; j < columns && j < count; j++, address += step * type_bytes<Type>)
                sink.put_floats<Type>(address, Floats<1>{{sums.at[j]}});
    }

    // Adds `count` staged terms, which lie `step` terms apart.
    DEVICE float with_terms(float sum, const char *stage, uint32_t first, uint32_t step,
                            uint32_t count) const {
#pragma unroll 16
        for (uint32_t i = 0; i < count; i++)
            sum = with_term(sum, unpack<term_type, 1>(load_bytes<term_bytes>(
                                                          stage + (first + i * step) * term_bytes))
                                     .at[0]);
        return sum;
    }

    // While one batch is added up, the next one's terms are on their way, and the places of the one
    // after that. By warp, a row is one element, and each batch but the last is whole rounds.
    DEVICE void add_long(const Segment &segment, uint32_t first_unit, char *stage) const {
        const Divider &tile = params.geometry.tile;
        uint32_t units = min(tile.divisor, params.geometry.size[0].divisor - first_unit);
        uint32_t batch_rows = divide(INDEX_THREADS, tile) * staged_loads;
        uint32_t row = threadIdx.x, unit = first_unit + min(split_off(row, tile), units - 1);
        uint32_t places[staged_loads];
        Vector loaded[staged_loads];
        auto load_places = [&](uint32_t done) {
            uint32_t next = opaque(segment.begin + done + row),
                     last = segment.begin + segment.length - 1;
#pragma unroll
            for (uint32_t i = 0; i < staged_loads; i++, next += batch_rows / staged_loads)
                places[i] = place_of(min(next, last));
        };
        auto load_terms = [&](uint32_t done) {
#pragma unroll
            for (uint32_t i = 0; i < staged_loads; i++)
                loaded[i] = load_bytes<bytes>(term_at(places[i], unit));
            load_places(done + batch_rows);
        };
        load_places(0);
        load_terms(0);
        bool by_warp = !IsVector && params.geometry.order == SEGMENT_BY_WARP;
        bool adds = threadIdx.x < (by_warp ? warp_threads : units * width);
        bool stores = by_warp ? threadIdx.x == 0 : adds;
        char *address = target(segment, first_unit * width + threadIdx.x);
        float old = stores ? old_values<1>(address).at[0] : 0, sum = rounds() ? old : 0;
        uint32_t loaders = batch_rows / staged_loads * tile.divisor, rows = 0;
#pragma unroll 1
        for (uint32_t done = 0; done < segment.length; done += rows) {
            rows = min(batch_rows, segment.length - done);
            __syncthreads();
            char *own = opaque_shared(stage + threadIdx.x * bytes);
#pragma unroll
            for (uint32_t i = 0; i < staged_loads; i++, own += loaders * bytes)
                if (threadIdx.x < loaders)
                    store_bytes<bytes>(own, loaded[i]);
            __syncthreads();
            if (done + rows < segment.length)
                load_terms(done + rows);
            if (adds)
                sum = with_terms(sum, stage, threadIdx.x,
                                 by_warp ? warp_threads : tile.divisor * width,
                                 by_warp ? rows / warp_threads : rows);
        }
        if (by_warp)
            sum = with_terms(group_sum(sum, warp_threads, 0), stage, rows - rows % warp_threads, 1,
                             rows % warp_threads);
        if (stores)
            sink.put_floats<Type>(address, Floats<1>{{rounds() || HasPartials ? sum : old + sum}});
    }
};

template <bool HasPartials, bool IsVector, int Type>
DEVICE void add_segments(const IndexParams &params) {
    using Own = Adder<HasPartials, IsVector, Type>;
    const IndexGeometry &geometry = params.geometry;
    Sink sink(params);
    char *stage = dynamic_shared() + INDEX_SINK_BYTES;
    Segments &found = *reinterpret_cast<Segments *>(stage + INDEX_STAGE_BYTES);
    uint32_t plane = blockIdx.x;
    uint32_t tile = split_off(plane, geometry.tiles), chunk = split_off(plane, geometry.chunks);
    if (threadIdx.x == 0)
        found.short_count = found.long_count = 0;
    __syncthreads();
    find_segments<HasPartials>(params, chunk, tile, found);
    __syncthreads();

    Own adder = {params, sink, params.arguments.list + uint64_t{plane} * geometry.list[2],
                 params.arguments.table + uint64_t{plane} * geometry.table[2]};
#pragma unroll 1
    for (uint32_t i = 0; i < found.long_count; i++)
        adder.add_long(found.list[INDEX_BLOCK_SEGMENTS - 1 - i], tile * geometry.tile.divisor,
                       stage);
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < found.short_count * geometry.row_threads.divisor;
         i += INDEX_THREADS) {
        uint32_t segment = i, unit = split_off(segment, geometry.row_threads);
        adder.add_short(found.list[segment], unit);
    }
    sink.finish();
}

INDEX_SEGMENT_KERNELS(DEFINE_INDEX_KERNEL)
