// These kernels read rows of a table. Neighbouring threads take neighbouring units of the list,
// however short a row is. With rows of two units:
//
//   list row 0   | t0 | t1 |   from the table's row index[0]
//   list row 1   | t2 | t3 |   from the table's row index[1]
//
// For a bag, a thread adds up its unit of all the bag's rows in turn, as PyTorch does.
#include "kernels/index/common.cuh"

template <int Bytes> DEVICE void gather(const IndexParams &params) {
    const IndexGeometry &geometry = params.geometry;
    Sink sink(params);
    uint32_t first = blockIdx.x * (INDEX_THREADS * INDEX_IN_FLIGHT) + threadIdx.x;
    Item items[INDEX_IN_FLIGHT];
    int64_t indices[INDEX_IN_FLIGHT];
    Vector units[INDEX_IN_FLIGHT];
#pragma unroll
    for (uint32_t i = 0; i < INDEX_IN_FLIGHT; i++) {
        items[i] = Item::at<0>(geometry, min(first + i * INDEX_THREADS, geometry.items - 1));
        indices[i] = items[i].load_index(params);
    }
#pragma unroll
    for (uint32_t i = 0; i < INDEX_IN_FLIGHT; i++) {
        bool exists = items[i].choose_row(geometry, indices[i]);
        units[i] = load_or_zero<Bytes>(params.arguments.table + items[i].table, exists);
    }
#pragma unroll
    for (uint32_t i = 0; i < INDEX_IN_FLIGHT; i++)
        if (first + i * INDEX_THREADS < geometry.items)
            sink.put<Bytes>(params.arguments.list + items[i].list, units[i],
                            geometry.element_bytes);
    sink.finish();
}

template <int Bytes, int Type> struct Bag {
    static constexpr int width = Bytes / type_bytes<Type>;
    const IndexArguments &arguments;
    const IndexGeometry &geometry;
    uint32_t unit;
    Floats<width> sums = {};
    uint32_t size = 0;

    // A padding row counts as zeros, and is left out of the size.
    DEVICE void add(uint32_t first, uint32_t end) {
        Vector rows[INDEX_IN_FLIGHT];
        float weights[INDEX_IN_FLIGHT];
        int64_t indices[INDEX_IN_FLIGHT];
#pragma unroll
        for (uint32_t i = 0; i < INDEX_IN_FLIGHT; i++) {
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
        for (uint32_t i = 0; i < INDEX_IN_FLIGHT; i++) {
            Item item = {0, unit * Bytes};
            bool counts = item.choose_row(geometry, indices[i]) &&
                          indices[i] != arguments.padding && first + i < end;
            rows[i] = load_or_zero<Bytes>(arguments.table + item.table, counts);
            size += counts;
        }
#pragma unroll
        for (uint32_t i = 0; i < INDEX_IN_FLIGHT && first + i < end; i++) {
            Floats<width> terms = unpack<Type, width>(rows[i]);
#pragma unroll
            for (int j = 0; j < width; j++)
                sums.at[j] = __fmaf_rn(weights[i], terms.at[j], sums.at[j]);
        }
    }
};

template <int Bytes, int Type>
DEVICE void sum_bag(const IndexParams &params, const Sink &sink, uint32_t number) {
    const IndexArguments &arguments = params.arguments;
    const IndexGeometry &geometry = params.geometry;
    Bag<Bytes, Type> bag = {arguments, geometry, split_off(number, geometry.size[0])};
    auto start_of = [&](size_t which) {
        return static_cast<uint64_t>(
            integer_at(arguments.starts + which * geometry.index_bytes, geometry.index_bytes));
    };
    uint64_t begin = number ? start_of(number) : 0;
    uint64_t end = number + 1 < geometry.size[1].divisor ? start_of(number + 1) : geometry.terms;
    if (begin > end || end > geometry.terms)
        return fail_index_assert();
#pragma unroll 1
    for (auto first = static_cast<uint32_t>(begin); first < end; first += INDEX_IN_FLIGHT)
        bag.add(first, static_cast<uint32_t>(end));
#pragma unroll
    for (float &sum : bag.sums.at)
        sum = geometry.is_mean && bag.size ? __fdiv_rn(sum, static_cast<float>(bag.size)) : sum;
    sink.put_floats<Type>(arguments.list + size_t{number} * geometry.list[1] + bag.unit * Bytes,
                          bag.sums);
#pragma unroll 1
    for (uint64_t term = begin + bag.unit; term < end; term += geometry.size[0].divisor)
        sink.put_integer(arguments.bag_of, term, geometry.index_bytes, number);
    if (bag.unit == 0)
        sink.put_integer(arguments.bag_sizes, number, geometry.index_bytes, bag.size);
}

template <int Bytes, int Type> DEVICE void bags(const IndexParams &params) {
    Sink sink(params);
    if (uint32_t number = blockIdx.x * INDEX_THREADS + threadIdx.x; number < params.geometry.items)
        sum_bag<Bytes, Type>(params, sink, number);
    sink.finish();
}

INDEX_GATHER_KERNELS(DEFINE_INDEX_KERNEL)
