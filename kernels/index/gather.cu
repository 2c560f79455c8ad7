// These kernels read rows of a table. Neighbouring threads take neighbouring units of the list,
// however short a row is. With rows of two units:
//
//   list row 0   | t0 | t1 |   from the table's row index[0]
//   list row 1   | t2 | t3 |   from the table's row index[1]
//
// For a bag, a thread adds up its unit of all the bag's rows in turn, as PyTorch does.
#include "kernels/index/common.cuh"

// With `IsPlain`, an item costs a third of the instructions, which is what limits small units.
template <int Bytes, int Depth, bool IsPlain>
DEVICE void gather_units(const IndexParams &params, const Sink &sink, uint32_t first) {
    const IndexGeometry &geometry = params.geometry;
    Item items[Depth];
    int64_t indices[Depth];
    Vector units[Depth];
#pragma unroll
    for (uint32_t i = 0; i < Depth; i++) {
        uint32_t number = min(first + i * INDEX_THREADS, geometry.items - 1);
        if constexpr (IsPlain) {
            items[i].list = (uint64_t{first} + i * INDEX_THREADS) * Bytes;
            items[i].table = split_off(number, geometry.size[0]) * Bytes;
            items[i].index = uint64_t{number} * sizeof(int64_t);
            indices[i] = integer_at(params.arguments.index + items[i].index, sizeof(int64_t));
        } else {
            items[i] = Item::at<0>(geometry, number);
            indices[i] = items[i].load_index(params);
        }
    }
    bool all_exist = true;
#pragma unroll
    for (uint32_t i = 0; i < Depth; i++) {
        bool exists = items[i].try_row(geometry, indices[i]);
        units[i] = load_or_zero<Bytes>(params.arguments.table + items[i].table, exists);
        all_exist &= exists;
    }
    if (!all_exist)
        fail_index_assert();
    auto for_results = [&](auto put) {
#pragma unroll
        for (uint32_t i = 0; i < Depth; i++)
            if (first + i * INDEX_THREADS < geometry.items)
                put(params.arguments.list + items[i].list, units[i]);
    };
    if (sink.given.mode == SINK_STORE)
        for_results([](char *address, const Vector &unit) { store_bytes<Bytes>(address, unit); });
    else
        for_results([&](char *address, const Vector &unit) {
            sink.put<Bytes>(address, unit, geometry.element_bytes);
        });
}

template <int Bytes> DEVICE void gather(const IndexParams &params) {
    constexpr uint32_t depth = INDEX_GATHER_DEPTH(Bytes);
    Sink sink(params);
    uint32_t first = blockIdx.x * (INDEX_THREADS * depth) + threadIdx.x;
    if (params.geometry.is_plain)
        gather_units<Bytes, depth, true>(params, sink, first);
    else
#pragma unroll 1
        for (uint32_t done = 0; done < depth; done += INDEX_IN_FLIGHT)
            gather_units<Bytes, INDEX_IN_FLIGHT, false>(params, sink, first + done * INDEX_THREADS);
    sink.finish();
}

template <int Bytes, int Type> struct Bag {
    static constexpr int width = Bytes / type_bytes<Type>;
    static constexpr uint32_t depth = INDEX_GATHER_DEPTH(Bytes);
    const IndexArguments &arguments;
    const IndexGeometry &geometry;
    uint32_t unit;
    Floats<width> sums = {};
    uint32_t size = 0;

    // A padding row counts as zeros, and is left out of the size.
    DEVICE void add(uint32_t first, uint32_t end) {
        Vector rows[depth];
        float weights[depth];
        int64_t indices[depth];
#pragma unroll
        for (uint32_t i = 0; i < depth; i++) {
            size_t term = min(first + i, end - 1);
            indices[i] =
                integer_at(arguments.index + term * geometry.index_bytes, geometry.index_bytes);
            weights[i] = arguments.weights
                             ? unpack<Type, 1>(load_bytes<type_bytes<Type>>(
                                                   arguments.weights + term * type_bytes<Type>))
                                   .at[0]
                             : 1;
        }
#pragma unroll
        for (uint32_t i = 0; i < depth; i++) {
            Item item = {0, unit * Bytes};
            bool counts = item.choose_row(geometry, indices[i]) &&
                          indices[i] != arguments.padding && first + i < end;
            rows[i] = load_or_zero<Bytes>(arguments.table + item.table, counts);
            size += counts;
        }
#pragma unroll
        for (uint32_t i = 0; i < depth && first + i < end; i++) {
            Floats<width> terms = unpack<Type, width>(rows[i]);
#pragma unroll
            for (int j = 0; j < width; j++)
                sums.at[j] = __fmaf_rn(weights[i], terms.at[j], sums.at[j]);
        }
    }
};

// The bag after the last starts where the indices end.
DEVICE uint64_t start_of(const IndexParams &params, uint64_t bag) {
    const IndexGeometry &geometry = params.geometry;
    if (!bag || bag == geometry.size[1].divisor)
        return bag ? geometry.terms : 0;
    return static_cast<uint64_t>(
        integer_at(params.arguments.starts + bag * geometry.index_bytes, geometry.index_bytes));
}

// Writes each index's bag, for the bags whose first unit is in this block. A thread searches for
// the bag of an index, so that neighbouring threads write neighbouring bytes.
DEVICE void name_bags(const IndexParams &params, const Sink &sink) {
    const IndexGeometry &geometry = params.geometry;
    auto bags_before = [&](uint32_t block) {
        return divide(min(block * INDEX_THREADS, geometry.items) + geometry.size[0].divisor - 1,
                      geometry.size[0]);
    };
    uint32_t first = bags_before(blockIdx.x), count = bags_before(blockIdx.x + 1) - first;
    auto *starts = reinterpret_cast<uint32_t *>(dynamic_shared() + INDEX_SINK_BYTES);
    for (uint32_t i = threadIdx.x; i <= count; i += INDEX_THREADS)
        starts[i] =
            static_cast<uint32_t>(min(start_of(params, first + i), uint64_t{geometry.terms}));
    __syncthreads();
    for (uint32_t term = starts[0] + threadIdx.x; term < starts[count]; term += INDEX_THREADS) {
        uint32_t bag = 0;
        for (uint32_t left = count; left > 1; left -= left / 2)
            bag += starts[bag + left / 2] <= term ? left / 2 : 0;
        sink.put_integer(params.arguments.bag_of, term, geometry.index_bytes, first + bag);
    }
}

template <int Bytes, int Type>
DEVICE void sum_bag(const IndexParams &params, const Sink &sink, uint32_t number) {
    const IndexArguments &arguments = params.arguments;
    const IndexGeometry &geometry = params.geometry;
    Bag<Bytes, Type> bag = {arguments, geometry, split_off(number, geometry.size[0])};
    uint64_t begin = start_of(params, number), end = start_of(params, number + 1);
    if (begin > end || end > geometry.terms)
        return fail_index_assert();
#pragma unroll 1
    for (auto first = static_cast<uint32_t>(begin); first < end; first += bag.depth)
        bag.add(first, static_cast<uint32_t>(end));
#pragma unroll
    for (float &sum : bag.sums.at)
        sum = geometry.is_mean && bag.size ? __fdiv_rn(sum, static_cast<float>(bag.size)) : sum;
    sink.put_floats<Type>(arguments.list + size_t{number} * geometry.list[1] + bag.unit * Bytes,
                          bag.sums);
    if (bag.unit == 0)
        sink.put_integer(arguments.bag_sizes, number, geometry.index_bytes, bag.size);
}

template <int Bytes, int Type> DEVICE void bags(const IndexParams &params) {
    Sink sink(params);
    name_bags(params, sink);
    if (uint32_t number = blockIdx.x * INDEX_THREADS + threadIdx.x; number < params.geometry.items)
        sum_bag<Bytes, Type>(params, sink, number);
    sink.finish();
}

INDEX_GATHER_KERNELS(DEFINE_INDEX_KERNEL)
