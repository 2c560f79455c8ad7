// These kernels add a list into a table with atomics, as PyTorch does. Adds to one address wait for
// each other, so terms with the same index are first added up in registers.
//
// For rows, a block groups its share of the list by index. A few threads then walk along each
// stretch of that order, and add to the table only where the index changes:
//
//   indices in the list     7  2  7  5  7  2
//   grouped                 7  7  7  2  2  5
//   walked by               | t0 t1 | t2 t3 |    each thread with one unit of the rows
//
// For single elements, a warp joins neighbours that have the same target.
#include "kernels/index/common.cuh"

template <int Type, int Count> DEVICE Vector pack(const Floats<Count> &values) {
    return from_floats(values.at, Type);
}

// Returns null for a place outside the window of a check.
DEVICE char *target_of(const IndexArguments &arguments, uint64_t offset) {
    offset -= arguments.window_start;
    return !arguments.window_bytes || offset < arguments.window_bytes ? arguments.table + offset
                                                                      : nullptr;
}

// A row's places in the table and in the list count units, of which each has under 2^32.
struct GroupedRow {
    uint32_t table, list;
};

constexpr uint32_t no_row = ~0U;

// Rows with equal indices fall in one bucket, and each bucket gets a stretch of `grouped`.
template <int Bytes>
DEVICE void group_rows(const IndexParams &params, uint32_t first, uint32_t count,
                       GroupedRow *grouped) {
    const IndexGeometry &geometry = params.geometry;
    auto *buckets = reinterpret_cast<uint32_t *>(grouped + geometry.block_rows);
    uint32_t *taken = buckets + geometry.block_rows;
    auto bucket_of = [&](GroupedRow row) {
        return buckets + __umulhi(row.table * 0x9e3779b1, geometry.block_rows);
    };
    for (uint32_t i = threadIdx.x; i <= geometry.block_rows; i += INDEX_THREADS)
        buckets[i] = 0;
    GroupedRow rows[INDEX_GROUPED_ROWS];
    uint32_t ranks[INDEX_GROUPED_ROWS];
    auto for_own = [&](auto visit) {
#pragma unroll
        for (uint32_t i = 0; i < INDEX_GROUPED_ROWS; i++)
            if (threadIdx.x + i * INDEX_THREADS < count)
                visit(i);
    };
    int64_t indices[INDEX_GROUPED_ROWS];
    auto item_at = [&](uint32_t i) {
        return Item::at<1>(geometry, first + threadIdx.x + i * INDEX_THREADS);
    };
    for_own([&](uint32_t i) { indices[i] = item_at(i).load_index(params); });
    __syncthreads();
    for_own([&](uint32_t i) {
        Item item = item_at(i);
        bool exists = item.choose_row(geometry, indices[i]);
        rows[i] = {exists ? static_cast<uint32_t>(item.table / Bytes) : no_row,
                   static_cast<uint32_t>(item.list / Bytes)};
        ranks[i] = atomicAdd(bucket_of(rows[i]), 1U);
    });
    __syncthreads();
    for_own([&](uint32_t i) {
        if (ranks[i] == 0)
            *bucket_of(rows[i]) = atomicAdd(taken, *bucket_of(rows[i]));
    });
    __syncthreads();
    for_own([&](uint32_t i) { grouped[*bucket_of(rows[i]) + ranks[i]] = rows[i]; });
    __syncthreads();
}

template <int Bytes, int Type> DEVICE void add_rows(const IndexParams &params) {
    constexpr int width = Bytes / type_bytes<Type>;
    const IndexArguments &arguments = params.arguments;
    const IndexGeometry &geometry = params.geometry;
    uint32_t chunk = blockIdx.x, walker = threadIdx.x;
    uint32_t unit =
        split_off(chunk, geometry.tiles) * geometry.tile.divisor + split_off(walker, geometry.tile);
    uint32_t first = chunk * geometry.block_rows,
             count = min(geometry.block_rows, geometry.items - first);
    auto *grouped = reinterpret_cast<GroupedRow *>(dynamic_shared());
    group_rows<Bytes>(params, first, count, grouped);

    uint32_t walkers = divide(INDEX_THREADS, geometry.tile),
             stretch = (count + walkers - 1) / walkers;
    uint32_t end = unit < geometry.size[0].divisor ? min((walker + 1) * stretch, count) : 0;
    uint32_t held_row = no_row;
    Floats<width> sums = {};
    auto release = [&] {
        if (char *target = target_of(arguments, (uint64_t{held_row} + unit) * Bytes);
            target && held_row != no_row)
            add_to_memory<Type, Bytes / 4>(target, pack<Type>(sums).word);
    };
#pragma unroll 1
    for (uint32_t next = walker * stretch; next < end; next += INDEX_IN_FLIGHT) {
        Vector terms[INDEX_IN_FLIGHT];
#pragma unroll
        for (uint32_t i = 0; i < INDEX_IN_FLIGHT; i++)
            terms[i] = load_bytes<Bytes>(
                arguments.list + (uint64_t{grouped[min(next + i, end - 1)].list} + unit) * Bytes);
#pragma unroll
        for (uint32_t i = 0; i < INDEX_IN_FLIGHT && next + i < end; i++) {
            bool is_new = grouped[next + i].table != held_row;
            if (is_new)
                release();
            held_row = grouped[next + i].table;
            Floats<width> term = unpack<Type, width>(terms[i]);
#pragma unroll
            for (int j = 0; j < width; j++)
                sums.at[j] = __fmaf_rn(term.at[j], arguments.factor, is_new ? -0.0F : sums.at[j]);
        }
    }
    release();
}

// Gives the first of each run of lanes with one target the run's sum. Returns false in the others.
DEVICE bool join_neighbours(uint32_t target, float &term) {
    uint32_t lane = threadIdx.x % warp_threads;
    uint32_t ends = warp_votes(shuffle_down(target, 1) != target) | 1U << (warp_threads - 1);
    term = sum_of_run(term, static_cast<uint32_t>(__ffs(static_cast<int>(ends >> lane))) - 1);
    return (ends << 1 | 1) >> lane & 1;
}

// A pair is much faster than one 16-bit element, so the neighbour gets a -0 if it is in the table.
template <int Type>
DEVICE void add_element(const IndexParams &params, uint64_t offset, float term) {
    constexpr uint32_t minus_zero = 0x8000;
    char *target = target_of(params.arguments, offset);
    if (!target)
        return;
    uint32_t bits = pack<Type>(Floats<2>{{term}}).word[0];
    bool is_upper = reinterpret_cast<uintptr_t>(target) & 2;
    if constexpr (Type == DTYPE_F32) {
        add_to_memory<Type, 1>(target, &bits);
    } else if (is_upper ? offset == 0 : offset + 2 == params.geometry.table_bytes) {
        add_half_to_memory<Type>(target, static_cast<uint16_t>(bits));
    } else {
        bits = is_upper ? bits << 16 | minus_zero : bits | minus_zero << 16;
        add_to_memory<Type, 1>(target - (is_upper ? 2 : 0), &bits);
    }
}

// With `Counts`, each term is 1 and the table has floats. A check needs that for its error bound.
template <bool Counts, int Type> DEVICE void add_elements(const IndexParams &params) {
    const IndexGeometry &geometry = params.geometry;
    uint32_t first = blockIdx.x * (INDEX_THREADS * INDEX_IN_FLIGHT) + threadIdx.x;
    Item items[INDEX_IN_FLIGHT];
    int64_t indices[INDEX_IN_FLIGHT];
    Vector terms[INDEX_IN_FLIGHT];
#pragma unroll
    for (uint32_t i = 0; i < INDEX_IN_FLIGHT; i++) {
        items[i] = Item::at<0>(geometry, min(first + i * INDEX_THREADS, geometry.items - 1));
        indices[i] = items[i].load_index(params);
        terms[i] = load_or_zero<type_bytes<Type>>(params.arguments.list + items[i].list, !Counts);
    }
#pragma unroll
    for (uint32_t i = 0; i < INDEX_IN_FLIGHT; i++) {
        bool exists =
            items[i].choose_row(geometry, indices[i]) && first + i * INDEX_THREADS < geometry.items;
        float term =
            Counts ? 1 : __fmul_rn(unpack<Type, 1>(terms[i]).at[0], params.arguments.factor);
        auto element = static_cast<uint32_t>(items[i].table / type_bytes<Type>);
        if (join_neighbours(exists ? element : no_row, term) && exists)
            add_element<Type>(params, items[i].table, term);
    }
}

INDEX_ATOMIC_KERNELS(DEFINE_INDEX_KERNEL)
