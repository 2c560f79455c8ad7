// These kernels compute the common depthwise convolutions and their two gradients. A block takes
// some neighbouring strips of tiles, of one plane or of several. They are one stretch of memory,
// which it moves to or from shared memory in vectors, whatever a row's length. Each thread takes
// one tile.
#include "kernels/common/span.cuh"
#include "kernels/conv/tile.cuh"

struct Place {
    uint32_t plane, strip;
};

// This is a block's stretch of one tensor.
template <int Type> struct Stretch {
    static constexpr int bytes = type_bytes<Type>;
    const ConvStrips &strips;
    char *room = dynamic_shared() + strips.room;
    int plane_elements = strips.plane.height * strips.plane.width, begin;
    uint32_t length;
    char *first;

    DEVICE Stretch(const ConvStrips &strips, char *tensor, Place from, Place to) : strips(strips) {
        auto within = [&](Place place, int beyond) {
            return min(max(strips.first + static_cast<int>(place.strip) * strips.step + beyond, 0),
                       plane_elements);
        };
        begin = within(from, 0);
        length =
            ((to.plane - from.plane) * plane_elements + within(to, strips.length) - begin) * bytes;
        first = tensor + uint64_t{from.plane * plane_elements + begin} * bytes;
    }

    DEVICE void load() const {
        load_span(room, first, length);
    }

    DEVICE bool has_quads() const {
        return (skew_of(first) / bytes | strips.plane.width) % CONV_QUAD == 0;
    }

    DEVICE Plane plane(uint32_t number) const {
        return {strips.plane,
                room + skew_of(first) + (static_cast<int>(number) * plane_elements - begin) * bytes,
                room};
    }
};

// Calls body(Constant<whether rows can be read and written in quads>).
template <class Own, class Copy, class Body>
DEVICE void with_alignment(const ConvGeometry &geometry, const Copy &source, const Copy &tiled,
                           Body body) {
    if constexpr (!Own::is_line)
        if (source.has_quads() && tiled.has_quads() &&
            (geometry.staged.anchor.width | geometry.origin.width) % CONV_QUAD == 0)
            return body(Constant<true>{});
    body(Constant<false>{});
}

template <int Type, int Count>
DEVICE void load_weights(const char *first, int left, float (&weights)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++)
        weights[i] = load_float<Type>(first + i * type_bytes<Type>, i < left);
}

template <int Pass, int TapRows, int TapColumns, int Stride, int Type>
DEVICE void convolve(const ConvParams &params) {
    using Own = Tile<Pass, TapRows, TapColumns, Stride, Type>;
    constexpr bool is_forward = Pass == CONV_FORWARD;
    const ConvGeometry &geometry = params.geometry;
    const StagedGeometry &staged = geometry.staged;
    const ConvArguments &arguments = params.arguments;
    uint32_t first_strip = blockIdx.x * staged.block_strips;
    uint32_t strips =
        min(staged.images * geometry.channels.divisor * staged.plane_strips.divisor - first_strip,
            staged.block_strips);
    Place from = {first_strip}, to = {first_strip + strips - 1};
    from.strip = split_off(from.plane, staged.plane_strips);
    to.strip = split_off(to.plane, staged.plane_strips);
    Stretch<Type> source(staged.source, is_forward ? arguments.input : arguments.output, from, to);
    Stretch<Type> tiled(staged.tiled, is_forward ? arguments.output : arguments.input, from, to);
    source.load();

    uint32_t plane = from.strip * staged.strip_tiles + threadIdx.x;
    Own tile(geometry, split_off(plane, staged.plane_threads));
    uint32_t image = from.plane + plane, channel = split_off(image, geometry.channels);
    int taps = Own::is_line ? geometry.taps.width : Own::taps;
    const char *filter = arguments.weight + uint64_t{channel * taps} * Own::bytes;
    float weights[Own::taps], sums[Own::rows * Own::columns];
    load_weights<Type>(filter, taps, weights);
    float bias = load_float<Type>(arguments.bias + uint64_t{channel} * Own::bytes,
                                  is_forward && arguments.bias);
#pragma unroll
    for (float &sum : sums)
        sum = bias;
    copy_async_wait();
    __syncthreads();

    if (threadIdx.x < strips * staged.strip_tiles)
        with_alignment<Own>(geometry, source, tiled, [&](auto alignment) {
            constexpr bool is_aligned = decltype(alignment)::value;
#pragma unroll 1
            for (int done = 0; done < taps; done += Own::taps) {
                if (done)
                    load_weights<Type>(filter + done * Own::bytes, taps - done, weights);
                tile.template visit_patch<is_aligned>(
                    source.plane(plane), done, taps - done,
                    [&](int place, int tap, float value, uint32_t counts) {
                        add_product_if(counts, weights[tap], value, sums[place]);
                    });
            }
            tile.template visit_places<is_aligned>(
                tiled.plane(plane), [&](int place, char *address, bool exists) {
                    if (exists)
                        store_floats<Type, is_aligned ? CONV_QUAD : 1>(address, sums + place);
                });
        });
    __syncthreads();
    store_span(tiled.first, tiled.room, tiled.length);
}

// Adds up the sums of each plane's threads, and calls write(plane, tap, total). Each warp that has
// some of a plane leaves its part in shared memory, at the sum of their two numbers.
template <int Taps, class Write>
DEVICE void join_planes(const Divider &tiles, uint32_t planes, float (&sums)[Taps], Write write) {
    uint32_t plane = threadIdx.x, tile = split_off(plane, tiles), lane = threadIdx.x % warp_threads;
    uint32_t later = min(tiles.divisor - tile, warp_threads - lane) - 1;
    auto *parts = reinterpret_cast<float *>(dynamic_shared());
#pragma unroll
    for (float &sum : sums)
        sum = sum_of_run(sum, later);
    if ((!tile || !lane) && plane < planes)
#pragma unroll
        for (int tap = 0; tap < Taps; tap++)
            parts[(plane + threadIdx.x / warp_threads) * Taps + tap] = sums[tap];
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < planes * Taps; i += blockDim.x) {
        uint32_t first = i / Taps * tiles.divisor;
        float total = 0;
        for (uint32_t warp = first / warp_threads; warp * warp_threads < first + tiles.divisor;
             warp++)
            total += parts[warp * Taps + i];
        write(i / Taps, i % Taps, total);
    }
}

// A block keeps its channels and its piece of their weights, and takes every so many bands of all
// images.
template <int Pass, int TapRows, int TapColumns, int Stride, int Type>
DEVICE void sum_for_weights(const ConvParams &params) {
    using Own = Tile<Pass, TapRows, TapColumns, Stride, Type>;
    const ConvGeometry &geometry = params.geometry;
    const StagedGeometry &staged = geometry.staged;
    uint32_t group = blockIdx.x, channels = geometry.channels.divisor;
    uint32_t first_tap = Own::is_line ? split_off(group, geometry.pieces) * Own::taps : 0;
    uint32_t split = split_off(group, geometry.splits), first_channel = group * staged.block_planes;
    uint32_t planes = min(channels - first_channel, staged.block_planes);
    uint32_t taps = Own::is_line ? geometry.taps.width : Own::taps;
    float sums[Own::taps] = {};
#pragma unroll 1
    for (uint32_t round = split; round < staged.images * staged.bands.divisor;
         round += geometry.splits.divisor) {
        uint32_t image = round, band = split_off(image, staged.bands), plane = threadIdx.x;
        Place from = {image * channels + first_channel, band * staged.block_strips};
        Place to = {from.plane + planes - 1,
                    min(from.strip + staged.block_strips, staged.plane_strips.divisor) - 1};
        Stretch<Type> source(staged.source, params.arguments.input, from, to);
        Stretch<Type> tiled(staged.tiled, params.arguments.output, from, to);
        source.load();
        tiled.load();
        uint32_t number = from.strip * staged.strip_tiles + split_off(plane, staged.plane_threads);
        Own tile(geometry, number);
        copy_async_wait();
        __syncthreads();
        if (plane < planes && number < (to.strip + 1) * staged.strip_tiles)
            with_alignment<Own>(geometry, source, tiled, [&](auto alignment) {
                constexpr bool is_aligned = decltype(alignment)::value;
                constexpr int width = is_aligned ? CONV_QUAD : 1;
                Floats<width> gradient[Own::rows * Own::columns / width];
                tile.template visit_places<is_aligned>(
                    tiled.plane(plane), [&](int place, const char *address, bool exists) {
                        gradient[place / width] =
                            unpack<Type, width>(load_or_zero<width * Own::bytes>(address, exists));
                    });
                tile.template visit_patch<is_aligned>(
                    source.plane(plane), first_tap, taps - first_tap,
                    [&](int place, int tap, float value, uint32_t counts) {
                        add_product_if(counts, gradient[place / width].at[place % width], value,
                                       sums[tap]);
                    });
            });
        __syncthreads();
    }
    join_planes(staged.plane_threads, planes, sums, [&](uint32_t plane, uint32_t tap, float total) {
        if (first_tap + tap < taps)
            params.partials[(split * channels + first_channel + plane) * taps + first_tap + tap] =
                total;
    });
}

#define DEFINE(name, function, pass, tap_rows, ...)                                                \
    KERNEL(name, ConvParams, CONV_MOST_STAGED_THREADS, tap_rows > 5 ? 2 : 3) {                     \
        wait_for_earlier_work();                                                                   \
        function<pass, tap_rows, __VA_ARGS__>(params);                                             \
    }
CONV_STAGED_KERNELS(DEFINE)
