// This kernel runs a chain that has sums, norms or softmaxes over its rows, a dropout or a roll. It
// is the interpreter of chain.cu with more actions. A block takes whole rows, and all its threads
// stay to the end. In the picture each cell is a quad of four elements, and a thread has two.
//
//   row 0   | t0 | t1 | t2 | t0 | t1 | t2 |
//   row 1   | t3 | t4 | t5 | t3 | t4 | t5 |
//
// A sum is held by all the elements of its row. A chain that sums nothing is tiled as in
// chain.cu.
#include "kernels/chain/interpret.cuh"
#include "kernels/chain/random.cuh"
#include "kernels/chain/stage.cuh"
#include "kernels/chain/tiled.cuh"

template <int Quads> struct RowInterpreter : Interpreter<Quads, TiledAccess<Quads>> {
    using Base = Interpreter<Quads, TiledAccess<Quads>>;
    using Base::access, Base::accumulator, Base::part_of, Base::slot;
    using typename Base::Values;

    Stage stage;
    RowStatistics statistics = {}; // These are the latest norm's.

    DEVICE RowInterpreter(const ChainParams &params, const TiledAccess<Quads> &access)
        : Base(params.program, access), stage(params.geometry) {}

    DEVICE static void fill(Values &values, float value) {
        set_each(values, [&](int) { return value; });
    }

    DEVICE float first_in(uint32_t unit) const {
        return *reinterpret_cast<const float *>(slot(unit).first);
    }

    DEVICE Quad quad_in(uint32_t unit, int quad) const {
        Quad values;
        Base::template read<DTYPE_F32>(part_of(unit, quad * CHAIN_QUAD), values.at);
        return values;
    }

    DEVICE Quad quad_or(bool exists, uint32_t unit, int quad, float absent) const {
        return exists ? quad_in(unit, quad) : Quad{{absent, absent, absent, absent}};
    }

    // Each of these two calls element(value, x, y) with an element of the accumulator, and the same
    // element of the quads that x_of and y_of give.
    template <class X, class Y, class Element>
    DEVICE Quad quad_from(int quad, X x_of, Y y_of, Element element) const {
        Quad x = x_of(quad);
        Quad y = y_of(quad);
        set_each(x.at, [&](int i) {
            return element(accumulator[quad * CHAIN_QUAD + i], x.at[i], y.at[i]);
        });
        return x;
    }

    template <class X, class Y, class Element> DEVICE void update(X x_of, Y y_of, Element element) {
#pragma unroll
        for (int quad = 0; quad < Quads; quad++) {
            Quad results = quad_from(quad, x_of, y_of, element);
#pragma unroll
            for (int i = 0; i < CHAIN_QUAD; i++)
                accumulator[quad * CHAIN_QUAD + i] = results.at[i];
        }
    }

    DEVICE void put(const Values &values) const {
        stage.put<Quads>([&](int quad) {
            const float *at = values + quad * CHAIN_QUAD;
            return Quad{{at[0], at[1], at[2], at[3]}};
        });
    }

    DEVICE void sum(const ChainTurn &turn) {
        put(accumulator);
        float all = stage.sum<ROW_MOST_SETS>(stage.shape.sum);
        fill(accumulator,
             turn.action == FUNCTION_MEAN ? __fmul_rn(all, access.scalar(turn.scalar)) : all);
    }

    DEVICE void softmax(bool is_log) {
        if (access.inside.bits != Inside::all(Quads)) {
            uint32_t bits = access.inside.unseen().bits;
            set_each(accumulator,
                     [&](int i) { return bits >> i & 1 ? accumulator[i] : -INFINITY; });
        }
        float most = -INFINITY;
#pragma unroll
        for (float value : accumulator)
            most = fmaxf(most, value);
        most = stage.maximum(most);
        Values powers;
        set_each(accumulator, [&](int i) { return __fadd_rn(accumulator[i], -most); });
        set_each(powers, [&](int i) { return expf(accumulator[i]); });
        put(powers);
        if (!is_log)
            set_each(accumulator, [&](int i) { return powers[i]; });
        float all = stage.sum<1>(stage.shape.softmax);
        if (is_log)
            return set_each(accumulator, [&, logarithm = logf(all)](int i) {
                return __fadd_rn(accumulator[i], -logarithm);
            });
        functions::divide(
            accumulator, [&](int i) { return accumulator[i]; }, [&](int) { return all; });
    }

    DEVICE void softmax_backward(const ChainTurn &turn) {
        put(accumulator);
        float all = stage.sum<1>(stage.shape.softmax);
        Values probabilities;
        Base::template read<DTYPE_F32>(slot(turn.slot), probabilities);
        if (turn.action == FUNCTION_LOG_SOFTMAX_BACKWARD)
            set_each(probabilities, [&](int i) { return expf(probabilities[i]); });
        set_each(accumulator,
                 [&](int i) { return __fmaf_rn(-all, probabilities[i], accumulator[i]); });
    }

    DEVICE void norm(const ChainTurn &turn) {
        bool is_centred = turn.action >= FUNCTION_LAYER_NORM;
        bool has_weight = turn.action != FUNCTION_RMS_NORM && turn.action != FUNCTION_LAYER_NORM;
        bool has_bias = turn.action == FUNCTION_AFFINE_LAYER_NORM;
        put(accumulator);
        Moments moments = is_centred ? stage.moments() : Moments{{0, stage.sum_of_squares()}};
        statistics = RowStatistics::of(moments, stage.geometry.size.x, access.scalar(turn.scalar));
        update([&](int quad) { return quad_or(has_weight, turn.slot, quad, 1); },
               [&](int quad) { return quad_or(has_bias, turn.b, quad, -0.0F); },
               [&](float input, float weight, float bias) {
                   return statistics.normalise(input, weight, bias);
               });
    }

    // The input and the weight are read from their slots again after each sum, to spare registers.
    DEVICE void norm_backward(const ChainTurn &turn) {
        bool is_centred = turn.action >= FUNCTION_LAYER_NORM_BACKWARD;
        bool has_weight = turn.action == FUNCTION_WEIGHTED_RMS_NORM_BACKWARD ||
                          turn.action == FUNCTION_WEIGHTED_LAYER_NORM_BACKWARD;
        auto inputs = [&](int quad) { return quad_in(turn.slot, quad); };
        auto weights = [&](int quad) {
            return quad_or(has_weight, is_centred ? turn.d : turn.c, quad, 1);
        };
        auto sum_of = [&](float factor, auto term) {
            stage.put<Quads>([&](int quad) { return quad_from(quad, inputs, weights, term); });
            return stage.scaled_sum(factor);
        };
        RowGradient row = {{is_centred ? first_in(turn.c) : 0, first_in(turn.b)}};
        if (is_centred)
            row.shift = sum_of(
                1, [](float gradient, float, float weight) { return __fmul_rn(gradient, weight); });
        row.slope = sum_of(row.statistics.rstd, [&](float gradient, float input, float weight) {
            return __fmul_rn(gradient, weight) * (input - row.statistics.mean);
        });
        row.columns = static_cast<float>(stage.geometry.size.x);
        update(inputs, weights, [&](float gradient, float input, float weight) {
            return row.of_input(input, weight, gradient);
        });
    }

    template <class QuadIn> DEVICE void normalise(const ChainTurn &turn, QuadIn quad_of) {
        update([&](int quad) { return quad_of(turn.slot, quad); },
               [&](int quad) { return quad_of(turn.b, quad); },
               [](float input, float mean, float scale) { return __fmul_rn(input - mean, scale); });
        update(
            [&](int quad) { return quad_of(turn.c, quad); },
            [&](int quad) { return quad_of(turn.d, quad); },
            [](float input, float scale, float shift) { return __fmaf_rn(input, scale, shift); });
    }

    DEVICE void rescale(const ChainTurn &turn) {
        update([&](int quad) { return quad_in(turn.slot, quad); },
               [&](int quad) { return quad_in(turn.b, quad); },
               [](float input, float a, float b) { return __fmul_rn(__fmul_rn(input, a), b); });
    }

    // The value already has the output's type.
    DEVICE void store_for_row(const ChainTurn &turn, float value) const {
        if (stage.lane || !access.inside.bits)
            return;
        char *address = access.strip(turn.output).first;
        const float quad[CHAIN_QUAD] = {value};
        if (turn.type == DTYPE_F32)
            store_bytes<4>(address, Base::template pack<DTYPE_F32>(quad));
        else if (turn.type == DTYPE_BOOL)
            store_bytes<1>(address, Base::template pack<DTYPE_BOOL>(quad));
        else
            store_bytes<2>(address, turn.type == DTYPE_BF16 ? Base::template pack<DTYPE_BF16>(quad)
                                                            : Base::template pack<DTYPE_F16>(quad));
    }

    // Returns true if `b` is to be combined with the accumulator.
    DEVICE bool take(const ChainTurn &turn, Values &b) {
        switch (turn.action) {
        case ACTION_COMBINE_FOR_ROW:
            fill(b, first_in(turn.slot));
            return true;
        case ACTION_LOAD_FOR_ROW:
            fill(accumulator, first_in(turn.slot));
            break;
        case ACTION_STORE_FOR_ROW:
        case FUNCTION_NORM_MEAN:
        case FUNCTION_NORM_RSTD:
            store_for_row(turn, turn.action == FUNCTION_NORM_MEAN   ? statistics.mean
                                : turn.action == FUNCTION_NORM_RSTD ? statistics.rstd
                                                                    : accumulator[0]);
            break;
        case FUNCTION_SUM:
        case FUNCTION_MEAN:
            sum(turn);
            break;
        case FUNCTION_SOFTMAX:
        case FUNCTION_LOG_SOFTMAX:
            softmax(turn.action == FUNCTION_LOG_SOFTMAX);
            break;
        case FUNCTION_SOFTMAX_BACKWARD:
        case FUNCTION_LOG_SOFTMAX_BACKWARD:
            softmax_backward(turn);
            break;
        case FUNCTION_RMS_NORM:
        case FUNCTION_WEIGHTED_RMS_NORM:
        case FUNCTION_LAYER_NORM:
        case FUNCTION_WEIGHTED_LAYER_NORM:
        case FUNCTION_AFFINE_LAYER_NORM:
            norm(turn);
            break;
        case FUNCTION_KEEP:
            draw_mask(access.arguments.draw, access.strip(turn.slot), access.scalar(turn.scalar),
                      accumulator);
            break;
        case FUNCTION_NORMALISE:
            normalise(turn, [&](uint32_t unit, int quad) { return quad_in(unit, quad); });
            break;
        case ACTION_NORMALISE_ROW:
            normalise(turn,
                      [&](uint32_t unit, int) { return quad_or(false, 0, 0, first_in(unit)); });
            break;
        case FUNCTION_RESCALE:
            rescale(turn);
            break;
        default:
            norm_backward(turn);
        }
        return false;
    }

    DEVICE void load(const ChainProgram &program) const {
        Base::for_inputs(Base::start_vector_loads(program, stage.geometry.vector_inputs),
                         [&](int i) {
                             const ChainLoad &input = program.load[i];
                             if (input.is_rolled && input.element_bytes == 2)
                                 Base::template mover<2>(access.strip(i))
                                     .start_rolled(slot(input.slot), access.arguments.roll);
                             else if (input.is_rolled)
                                 Base::template mover<4>(access.strip(i))
                                     .start_rolled(slot(input.slot), access.arguments.roll);
                             else if (input.element_bytes)
                                 Base::start_load(input, access.strip(i));
                             else if (access.inside.bits)
                                 copy_async<4>(slot(input.slot).first, access.strip(i).first);
                         });
        copy_async_wait();
        // One thread may overwrite a row's value in place, which all of that row's threads read.
        __syncthreads();
    }
};

template <int Quads> DEVICE void run_rows(const ChainParams &params) {
    uint32_t busy_threads = params.geometry.stage.busy_threads;
    uint32_t thread = blockIdx.x * busy_threads + threadIdx.x;
    TiledAccess<Quads> access(params, thread);
    if (threadIdx.x >= busy_threads || thread >= params.geometry.threads)
        access.inside = {0};
    RowInterpreter<Quads> interpreter(params, access);
    wait_for_earlier_work();
    interpreter.load(params.program);
    interpreter.run(params.program,
                    [&](const ChainTurn &turn, auto &b) { return interpreter.take(turn, b); });
}

#define DEFINE(name, quads, threads)                                                               \
    KERNEL(name, ChainParams, threads) {                                                           \
        run_rows<quads>(params);                                                                   \
    }
CHAIN_ROW_KERNELS(DEFINE)
