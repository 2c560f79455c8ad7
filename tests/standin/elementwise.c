/* Plays the PyTorch kernels that fake_tensors.py launches. They compute in f32, and share no code
 * with Shunt's decoders. */
#include "tests/standin/standin.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
    MAX_OPERANDS = 3,
    STRIDES_AT = 304,
    F32_CODE = 6,
    BOOL_CODE = 11
};

typedef struct {
    int operands;
    size_t state_bytes;
    const char *word; /* The kernel's name has this. */
    float (*apply)(const float *state, float a, float b);
} Functor;

static float add(const float *state, float a, float b) {
    return fmaf(state[0], b, a);
}

static float scale(const float *state, float a, float b) {
    (void)b;
    return state[1] * a;
}

static float multiply(const float *state, float a, float b) {
    (void)state;
    return a * b;
}

static float copy(const float *state, float a, float b) {
    (void)state, (void)b;
    return a;
}

static float fill(const float *state, float a, float b) {
    (void)a, (void)b;
    return state[0];
}

static float fill_masked(const float *state, float a, float b) {
    return b != 0 ? state[0] : a;
}

static const Functor functors[] = {{3, 4, "CUDAFunctor_add", add},
                                   {2, 8, "AUnaryFunctor", scale},
                                   {3, 1, "BinaryFunctor", multiply},
                                   {2, 1, "direct_copy", copy},
                                   {1, 4, "FillFunctor", fill},
                                   {3, 16, "masked_fill", fill_masked},
                                   {0}};

static float load(const char *address, char code) {
    if (code == BOOL_CODE)
        return *address;
    uint32_t bits = code == F32_CODE ? *(const uint32_t *)address
                                     : (uint32_t)(*(const uint16_t *)address) << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void store(char *address, char code, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (code == F32_CODE)
        *(uint32_t *)address = bits;
    else
        *(uint16_t *)address = isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* Without a closure the operands are contiguous f32. */
static size_t offset_of(const uint32_t *closure, int operands, int operand, uint32_t index) {
    if (!closure)
        return index * sizeof(float);
    const uint32_t *strides = closure + STRIDES_AT / sizeof *closure;
    size_t offset = 0;
    for (uint32_t axis = 0; axis < closure[0]; axis++) {
        uint32_t size = closure[1 + 3 * axis];
        offset += (size_t)(index % size) * strides[axis * operands + operand];
        index /= size;
    }
    return offset;
}

static void run_functor(const Functor *functor, bool is_strided, void **arguments) {
    int operands = functor->operands;
    const uint32_t *closure = is_strided ? arguments[1] : NULL;
    size_t pointers_at = STRIDES_AT + (size_t)(100 * operands + 7) / 8 * 8;
    char **base = is_strided ? (char **)((char *)arguments[1] + pointers_at) : arguments[2];
    const char *state_at = is_strided ? (const char *)(base + operands) : arguments[1];
    static const char all_f32[] = {F32_CODE, F32_CODE, F32_CODE};
    const char *codes = is_strided ? state_at + functor->state_bytes : all_f32;
    float state[4] = {0};
    memcpy(state, state_at, functor->state_bytes);
    for (uint32_t index = 0; index < *(const uint32_t *)arguments[0]; index++) {
        float input[MAX_OPERANDS] = {0};
        for (int i = 1; i < operands && i < MAX_OPERANDS; i++)
            input[i] = load(base[i] + offset_of(closure, operands, i, index), codes[i]);
        store(base[0] + offset_of(closure, operands, 0, index), codes[0],
              functor->apply(state, input[1], input[2]));
    }
}

static void run_roll(void **arguments) {
    const float *input = *(float **)arguments[0];
    float *output = *(float **)arguments[1];
    int64_t start = *(int64_t *)arguments[4], size = *(int64_t *)arguments[5];
    for (int64_t i = 0; i < *(int64_t *)arguments[2]; i++)
        output[i] = input[i - i % size + (i + start) % size];
}

/* This sums a dense matrix's columns with one lane in each of two blocks. As PyTorch's kernel does,
 * it needs counters that are zero, and leaves them and its workspace dirty. */
static void run_column_sum(const char *reduction) {
    const int32_t *config = (const int32_t *)(reduction + 8);
    float *const *pointers = (float *const *)(reduction + 984);
    float *result = pointers[1], *workspace = pointers[4], *counters = pointers[5];
    int rows = config[1], columns = config[2], grid = (columns + 31) / 32;
    for (int column = 0; column < columns; column++) {
        float sums[8] = {0};
        for (int row = 0; row < rows; row++)
            sums[row % 8] += pointers[0][row * columns + column];
        result[column] = (sums[0] + sums[2] + sums[4] + sums[6]) +
                         (sums[1] + sums[3] + sums[5] + sums[7]) + *counters;
    }
    memset(workspace, 0x42, (size_t)grid * 64 * sizeof(float));
    memset(counters, 0x42, (size_t)grid * sizeof(float));
}

static void run(const char *name, void **arguments) {
    if (strstr(name, "roll_cuda_kernel"))
        return run_roll(arguments);
    if (strstr(name, "reduce_kernel"))
        return run_column_sum(arguments[0]);
    if (!strcmp(name, "extension_copy"))
        memmove(*(void **)arguments[0], *(void **)arguments[1], *(size_t *)arguments[2]);
    for (const Functor *functor = functors; functor->word; functor++)
        if (strstr(name, functor->word))
            run_functor(functor, !strstr(name, "vectorized"), arguments);
}

void elementwise_install(void) {
    standin_set_vendor_kernels(run);
}
