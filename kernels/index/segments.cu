// These kernels add a list into a table once PyTorch has sorted the indices, in PyTorch's order. A
// segment is all the terms of one row. A block finds the segments that start in its chunk, and
// takes a tile of their columns. A thread adds up a short segment alone:
//
//   sorted indices   2   2   5   7   7   7   7   7 ...
//   unit 0           | t0  | t2 | the whole block
//   unit 1           | t1  | t3 |
//
// The whole block loads a long segment into shared memory, where a thread adds up each column.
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
DEVICE void find_segments(const IndexParams &params, uint32_t chunk, Segments &found) {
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
        if constexpr (HasPartials) {
            int64_t begin = entry(arguments.starts, i),
                    row = entry(arguments.index, entry(arguments.firsts, i));
            int64_t next =
                i + 1 < count ? entry(arguments.starts, i + 1) : *arguments.partial_count;
            if (row != arguments.padding)
                found.add({static_cast<uint32_t>(begin), static_cast<uint32_t>(next - begin), row},
                          least_long);
        } else if (const auto *sorted = reinterpret_cast<const int64_t *>(arguments.index) + i;
                   !i || sorted[-1] != *sorted) {
            found.add({i, length_of_run(sorted, count - i), *sorted}, least_long);
        }
    }
}

template <bool HasPartials, bool IsVector, int Type> struct Adder {
    static constexpr int term_type = HasPartials ? DTYPE_F32 : Type;
    static constexpr int term_bytes = type_bytes<term_type>;
    static constexpr int bytes = IsVector ? sizeof(Vector) : term_bytes, width = bytes / term_bytes;
    // This many fill the stage.
    static constexpr int staged_loads =
        INDEX_STAGE_BYTES / INDEX_THREADS / (IsVector ? bytes : sizeof(float));
    const IndexParams &params;
    const Sink &sink;
    const char *terms; // These two point at the tile's first column.
    char *table;
    Divider tile;
    uint32_t units; // The last tile of a row may have fewer than the others.

    DEVICE uint64_t place_of(uint32_t position) const {
        return HasPartials ? position : static_cast<uint64_t>(params.arguments.places[position]);
    }

    DEVICE Vector load(uint64_t place, uint32_t unit) const {
        return load_bytes<bytes>(terms + place * params.geometry.list[1] + unit * bytes);
    }

    DEVICE char *target(const Segment &segment, uint32_t column) const {
        return table + static_cast<uint64_t>(segment.row) * params.geometry.row_bytes +
               column * type_bytes<Type>;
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

    DEVICE void fetch_ahead(const Segment &segment, uint32_t unit) const {
        prefetch(target(segment, unit));
        for (uint32_t i = 0; i < min(segment.length, uint32_t{INDEX_IN_FLIGHT}); i++)
            prefetch(terms + place_of(segment.begin + i) * params.geometry.list[1] + unit * bytes);
    }

    DEVICE void add_short(const Segment &segment, uint32_t unit) const {
        char *address = target(segment, unit * width);
        Floats<width> old = old_values<width>(address), sums = rounds() ? old : Floats<width>{};
#pragma unroll 1
        for (uint32_t next = 0; next < segment.length; next += INDEX_IN_FLIGHT) {
            uint64_t places[INDEX_IN_FLIGHT];
            Vector loaded[INDEX_IN_FLIGHT];
#pragma unroll
            for (uint32_t i = 0; i < INDEX_IN_FLIGHT; i++)
                places[i] = place_of(segment.begin + min(next + i, segment.length - 1));
#pragma unroll
            for (uint32_t i = 0; i < INDEX_IN_FLIGHT; i++)
                loaded[i] = load(places[i], unit);
#pragma unroll
            for (uint32_t i = 0; i < INDEX_IN_FLIGHT && next + i < segment.length; i++)
#pragma unroll
                for (int j = 0; j < width; j++)
                    sums.at[j] = with_term(sums.at[j], unpack<term_type, width>(loaded[i]).at[j]);
        }
        sink.put_floats<Type>(address, rounds() || HasPartials ? sums : old + sums);
    }

    DEVICE void fill_stage(char *stage, uint32_t begin, uint32_t rows) const {
        uint64_t places[staged_loads];
        Vector loaded[staged_loads];
#pragma unroll
        for (uint32_t i = 0; i < staged_loads; i++)
            places[i] =
                place_of(begin + min(divide(threadIdx.x + i * INDEX_THREADS, tile), rows - 1));
#pragma unroll
        for (uint32_t i = 0; i < staged_loads; i++) {
            uint32_t row = threadIdx.x + i * INDEX_THREADS;
            loaded[i] = load(places[i], min(split_off(row, tile), units - 1));
        }
        __syncthreads();
#pragma unroll
        for (uint32_t i = 0; i < staged_loads; i++)
            store_bytes<bytes>(stage + (threadIdx.x + i * INDEX_THREADS) * bytes, loaded[i]);
        __syncthreads();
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

    // While these threads add, the block's other warps already load the next batch. By warp, a row
    // is one element, and each batch but the last is whole rounds.
    DEVICE void add_long(const Segment &segment, char *stage) const {
        bool by_warp = !IsVector && params.geometry.order == SEGMENT_BY_WARP;
        bool adds = threadIdx.x < (by_warp ? warp_threads : units * width);
        bool stores = by_warp ? threadIdx.x == 0 : adds;
        char *address = target(segment, threadIdx.x);
        float old = stores ? old_values<1>(address).at[0] : 0, sum = rounds() ? old : 0;
        uint32_t batch_rows = divide(staged_loads * INDEX_THREADS, tile), rows = 0;
#pragma unroll 1
        for (uint32_t done = 0; done < segment.length; done += rows) {
            rows = min(batch_rows, segment.length - done);
            fill_stage(stage, segment.begin + done, rows);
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
    uint32_t first_unit = split_off(plane, geometry.tiles) * geometry.tile.divisor;
    uint32_t chunk = split_off(plane, geometry.chunks);
    if (threadIdx.x == 0)
        found.short_count = found.long_count = 0;
    __syncthreads();
    find_segments<HasPartials>(params, chunk, found);
    __syncthreads();

    Own adder = {params,
                 sink,
                 params.arguments.list + uint64_t{plane} * geometry.list[2] +
                     first_unit * Own::bytes,
                 params.arguments.table + uint64_t{plane} * geometry.table[2] +
                     first_unit * Own::width * type_bytes<Type>,
                 geometry.tile,
                 min(geometry.tile.divisor, geometry.size[0].divisor - first_unit)};
#pragma unroll 1
    for (uint32_t i = 0; i < found.long_count; i++)
        adder.add_long(found.list[INDEX_BLOCK_SEGMENTS - 1 - i], stage);
    // Loads of single elements keep few bytes in flight, so each round has later rows fetched.
    uint32_t items = found.short_count * geometry.tile.divisor, fetched = 0;
    constexpr uint32_t batch = INDEX_THREADS / 4;
#pragma unroll 1
    for (uint32_t first = 0; first < items; first += INDEX_THREADS) {
        if (!IsVector && !HasPartials && fetched < divide(first, geometry.tile) + batch / 2) {
            if (uint32_t ahead = fetched + threadIdx.x / 4; ahead < found.short_count)
                adder.fetch_ahead(found.list[ahead], threadIdx.x % 4 * (adder.units - 1) / 3);
            fetched += batch;
        }
        uint32_t segment = first + threadIdx.x, unit = split_off(segment, geometry.tile);
        if (segment < found.short_count && unit < adder.units)
            adder.add_short(found.list[segment], unit);
    }
    sink.finish();
}

INDEX_SEGMENT_KERNELS(DEFINE_INDEX_KERNEL)
