// The interpreter runs a ChainProgram on one thread's elements. No thread waits for another, and
// each has loaded all of its inputs before it stores anything. An Access says where they are:
//
//   inside       an Inside, for the elements that exist
//   strip(i)     the Strip of the operand at place i
//   scalar(i)    the chain's scalar i
//
// A block is whole warps, with program.units * CHAIN_UNIT_BYTES(Quads) shared bytes for each
// thread.
#pragma once

#include "kernels/chain/strip.cuh"
#include "kernels/common/functions.cuh"

template <int Quads, class Access> struct Interpreter {
    static_assert(Quads % 4 == 0, "a slot of bools must be whole vectors");
    static constexpr int count = Quads * CHAIN_QUAD;
    static constexpr int unit_bytes = CHAIN_UNIT_BYTES(Quads);
    static constexpr int part_count = 2 * CHAIN_QUAD;
    using Values = float[count];

    const Access &access;
    char *slots;
    Values accumulator;

    DEVICE Interpreter(const ChainProgram &program, const Access &access)
        : access(access),
          slots(opaque_shared(dynamic_shared() +
                              threadIdx.x / CHAIN_WARP * (program.units * CHAIN_WARP * unit_bytes) +
                              threadIdx.x % CHAIN_WARP * CHAIN_VECTOR_BYTES)) {}

    DEVICE Slot slot(uint32_t unit) const {
        return {slots + unit * (CHAIN_WARP * unit_bytes)};
    }

    // Returns the part of a slot of floats that begins with this element, the first of a quad.
    DEVICE Slot part_of(uint32_t unit, int first) const {
        return {slot(unit).first + first * (sizeof(float) * CHAIN_WARP)};
    }

    template <int Bytes> DEVICE Mover<Bytes, Quads> mover(const Strip &strip) const {
        return {strip, access.inside};
    }

    DEVICE void start_load(const ChainLoad &load, const Strip &strip) const {
        if (load.element_bytes == 2)
            mover<2>(strip).start_load(slot(load.slot), load.is_reused);
        else if (load.element_bytes == 4)
            mover<4>(strip).start_load(slot(load.slot), load.is_reused);
        else
            mover<1>(strip).start_load(slot(load.slot), load.is_reused);
    }

    // Most threads have all their elements, and most inputs are vectors. Each such input has code
    // of its own, whose parameters lie at fixed places. Returns the inputs that are left to load.
    DEVICE uint32_t start_vector_loads(const ChainProgram &program, uint32_t inputs) const {
        constexpr Inside all = {Inside::all(Quads)};
        if (access.inside.bits != all.bits)
            return program.loads;
#pragma unroll
        for (int i = 0; i < CHAIN_MAX_INPUTS && inputs >> i; i++) {
            const ChainLoad &load = program.load[i];
            if (!(inputs >> i & 1))
                continue;
            Strip strip = access.strip(i);
            if (load.element_bytes == 2)
                Mover<2, Quads>{strip, all}.start_vectors(slot(load.slot), false);
            else if (load.element_bytes == 4)
                Mover<4, Quads>{strip, all}.start_vectors(slot(load.slot), load.is_reused);
            else
                Mover<1, Quads>{strip, all}.start_vectors(slot(load.slot), false);
        }
        return program.loads & ~inputs;
    }

    // Calls visit(i) for each input that has a bit here.
    template <class Visit> DEVICE static void for_inputs(uint32_t inputs, Visit visit) {
#pragma unroll 1
        for (; inputs; inputs &= inputs - 1)
            visit(__ffs(static_cast<int>(inputs)) - 1);
    }

    DEVICE void load(const ChainProgram &program, uint32_t vector_inputs) const {
        for_inputs(start_vector_loads(program, vector_inputs),
                   [&](int i) { start_load(program.load[i], access.strip(i)); });
        copy_async_wait();
    }

    template <int Type, int Count> DEVICE static void read(Slot from, float (&values)[Count]) {
        constexpr int bytes = Count * (Type == DTYPE_F32 ? 4 : Type == DTYPE_BOOL ? 1 : 2);
        constexpr int vectors = bytes / CHAIN_VECTOR_BYTES;
        uint32_t words[vectors * 4];
#pragma unroll
        for (int i = 0; i < vectors; i++) {
            Vector vector = load_bytes<CHAIN_VECTOR_BYTES>(from.at(i * CHAIN_VECTOR_BYTES));
#pragma unroll
            for (int word = 0; word < 4; word++)
                words[i * 4 + word] = vector.word[word];
        }
        unpack_held<Type>(words, values);
    }

    template <int Type> DEVICE static Vector pack(const float *values, bool rounds = false) {
        const float quad[] = {values[0], values[1], values[2], values[3]};
        Vector vector = {};
        if (rounds)
            return from_floats(quad, Type);
        pack_held<Type>(quad, vector.word);
        return vector;
    }

    template <int Count> DEVICE static void write(Slot to, const float (&values)[Count]) {
#pragma unroll
        for (int i = 0; i < Count; i += CHAIN_QUAD)
            store_bytes<CHAIN_VECTOR_BYTES>(to.at(i * sizeof(float)), pack<DTYPE_F32>(values + i));
    }

    template <int Type> DEVICE void pack_all(Vector (&quads)[Quads], bool rounds = false) const {
#pragma unroll
        for (int quad = 0; quad < Quads; quad++)
            quads[quad] = pack<Type>(accumulator + quad * CHAIN_QUAD, rounds);
    }

    DEVICE void store(const ChainTurn &turn) const {
        Strip strip = access.strip(turn.output);
        Vector quads[Quads];
        if (turn.action == ACTION_ROUND_AND_STORE) {
            if (turn.type == DTYPE_BF16)
                pack_all<DTYPE_BF16>(quads, true);
            else
                pack_all<DTYPE_F16>(quads, true);
        } else if (turn.type == DTYPE_F32) {
            pack_all<DTYPE_F32>(quads);
            return mover<4>(strip).store(quads);
        } else if (turn.type == DTYPE_BF16) {
            pack_all<DTYPE_BF16>(quads);
        } else if (turn.type == DTYPE_F16) {
            pack_all<DTYPE_F16>(quads);
        } else {
            pack_all<DTYPE_BOOL>(quads);
            return mover<1>(strip).store(quads);
        }
        mover<2>(strip).store(quads);
    }

    template <int F, int Scalars, int Count>
    DEVICE void compute(const ChainTurn &turn, float (&a)[Count], const float (&b)[Count],
                        const float (&c)[Count]) const {
        float s = Scalars > 0 ? access.scalar(turn.scalar) : 0;
        float t = Scalars > 1 ? access.scalar(turn.scalar + 1) : 0;
        functions::compute<F>(a, {turn.type, b, c, s, t});
    }

    // A long function's code covers only `Count` elements, which keeps the kernel small. Registers
    // cannot be indexed by a loop, so the accumulator passes through a slot.
    template <int F, int Inputs, int Scalars, int Count>
    DEVICE void compute_in_slots(const ChainTurn &turn) const {
#pragma unroll 1
        for (int first = 0; first < count; first += Count) {
            float a[Count];
            float b[Count] = {};
            float c[Count] = {};
            read<DTYPE_F32>(part_of(turn.slot, first), a);
            if (Inputs > 1)
                read<DTYPE_F32>(part_of(turn.b, first), b);
            if (Inputs > 2)
                read<DTYPE_F32>(part_of(turn.c, first), c);
            compute<F, Scalars>(turn, a, b, c);
            write(part_of(turn.slot, first), a);
        }
    }

#define LONG_CASE(id, name, side, inputs, scalars, result)                                         \
    case FUNCTION_##id:                                                                            \
        compute_in_slots<FUNCTION_##id, inputs, scalars, part_count>(turn);                        \
        break;
#define RARE_CASE(id, name, side, inputs, scalars, result)                                         \
    case FUNCTION_##id:                                                                            \
        compute_in_slots<FUNCTION_##id, inputs, scalars, CHAIN_QUAD>(turn);                        \
        break;

    DEVICE void apply_long(const ChainTurn &turn) {
        write(slot(turn.slot), accumulator);
        switch (turn.function) {
            LONG_FUNCTIONS(LONG_CASE)
            RARE_FUNCTIONS(RARE_CASE)
        default:
            __builtin_unreachable();
        }
        read<DTYPE_F32>(slot(turn.slot), accumulator);
    }

    // Going part by part bounds the registers for c and for a function's intermediate values.
    template <int F, int Inputs, int Scalars>
    DEVICE void combine_with(const ChainTurn &turn, const Values &all_b) {
        if constexpr (Inputs > 1) {
#pragma unroll
            for (int first = 0; first < count; first += part_count) {
                float a[part_count];
                float b[part_count];
                float c[part_count] = {};
                set_each(a, [&](int i) { return accumulator[first + i]; });
                set_each(b, [&](int i) { return all_b[first + i]; });
                if (Inputs > 2)
                    read<DTYPE_F32>(part_of(turn.c, first), c);
                compute<F, Scalars>(turn, a, b, c);
#pragma unroll
                for (int i = 0; i < part_count; i++)
                    accumulator[first + i] = a[i];
            }
        } else {
            __builtin_unreachable();
        }
    }

#define COMBINE_CASE(id, name, side, inputs, scalars, result)                                      \
    case FUNCTION_##id:                                                                            \
        return combine_with<FUNCTION_##id, inputs, scalars>(turn, b);

    DEVICE void add_to(const ChainTurn &turn, const Values &b) {
        float s = access.scalar(turn.scalar);
        set_each(accumulator, [&](int i) {
            return functions::element<FUNCTION_ADD>(b[i], accumulator[i], 0, s, 0);
        });
    }

    DEVICE void combine(const ChainTurn &turn, const Values &b) {
        switch (turn.function) {
            SHORT_FUNCTIONS(COMBINE_CASE)
        case ACTION_ADD_TO:
            return add_to(turn, b);
        case ACTION_ADD_TO_BF16:
            add_to(turn, b);
            return round_held(DTYPE_BF16, accumulator);
        case ACTION_ADD_BF16:
            combine_with<FUNCTION_ADD, 2, 1>(turn, b);
            return round_held(DTYPE_BF16, accumulator);
        case ACTION_MULTIPLY_BF16:
            combine_with<FUNCTION_MULTIPLY, 2, 0>(turn, b);
            return round_held(DTYPE_BF16, accumulator);
        default:
            __builtin_unreachable();
        }
    }

    template <int F, int Inputs, int Scalars> DEVICE void apply(const ChainTurn &turn) {
        if constexpr (Inputs < 2)
            compute<F, Scalars>(turn, accumulator, accumulator, accumulator);
        else
            __builtin_unreachable();
    }

#define APPLY_CASE(id, name, side, inputs, scalars, result)                                        \
    case FUNCTION_##id:                                                                            \
        apply<FUNCTION_##id, inputs, scalars>(turn);                                               \
        continue;
#define TYPE_CASES(type)                                                                           \
    case ACTION_LOAD_##type:                                                                       \
        read<DTYPE_##type>(slot(turn.slot), accumulator);                                          \
        continue;                                                                                  \
    case ACTION_COMBINE_##type:                                                                    \
        read<DTYPE_##type>(slot(turn.slot), b);                                                    \
        break;

    // Each turn takes one jump through a table, since a row of tests would stall the warp at each.
    // If `other` is given, it takes any action that is not here, and returns true to combine b.
    template <class... Other> DEVICE void run(const ChainProgram &program, Other... other) {
#pragma unroll 1
        for (uint32_t i = 0;; i++) {
            const ChainTurn &turn = program.turn[i];
            Values b;
            switch (turn.action) {
                SHORT_FUNCTIONS(APPLY_CASE)
                TYPE_CASES(F32)
                TYPE_CASES(F16)
                TYPE_CASES(BF16)
                TYPE_CASES(BOOL)
            case FUNCTION_TANH:
                apply<FUNCTION_TANH, 1, 0>(turn);
                continue;
            case ACTION_APPLY_LONG:
                apply_long(turn);
                continue;
            case ACTION_ADD_SCALAR_BF16:
                apply<FUNCTION_ADD_SCALAR, 1, 2>(turn);
                round_held(DTYPE_BF16, accumulator);
                continue;
            case ACTION_MULTIPLY_SCALAR_BF16:
                apply<FUNCTION_MULTIPLY_SCALAR, 1, 1>(turn);
                round_held(DTYPE_BF16, accumulator);
                continue;
            case ACTION_ROUND_F16:
                round_held(DTYPE_F16, accumulator);
                continue;
            case ACTION_ROUND_BF16:
                round_held(DTYPE_BF16, accumulator);
                continue;
            case ACTION_SAVE:
                write(slot(turn.slot), accumulator);
                continue;
            case ACTION_STORE:
            case ACTION_ROUND_AND_STORE:
                store(turn);
                continue;
            case ACTION_END:
                return;
            default:
                // Any code here costs registers, even if it can never run.
                if constexpr (sizeof...(other) == 0)
                    __builtin_unreachable();
                else if (!(other(turn, b), ...))
                    continue;
            }
            combine(turn, b);
        }
    }

#undef LONG_CASE
#undef RARE_CASE
#undef COMBINE_CASE
#undef APPLY_CASE
#undef TYPE_CASES
};

template <int Quads, class Access>
DEVICE void interpret(const ChainProgram &program, const Access &access,
                      uint32_t vector_inputs = 0) {
    Interpreter<Quads, Access> interpreter(program, access);
    interpreter.load(program, vector_inputs);
    interpreter.run(program);
}
