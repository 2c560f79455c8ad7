/* Random ops through the rules and the kernels' own sources, against an element-by-element
 * reference. Operands are allocated to the byte, so the sanitizer sees any stray access. */
#include "dispatch/cuda/backend.h"
#include "rules/tensor/arithmetic.h"
#include "tests/standin/standin.h"
#include "tests/unit/floats.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

enum {
    CASES = 4000,
    MOST_ELEMENTS = 24000
};

typedef struct {
    Op op;
    Device device;
    CudaCall call;
    Layout view[MAP_MAX_OPERANDS];
    char *allocation[MAP_MAX_OPERANDS];
    bool ordinary; /* numbers of a usual size, instead of random bits */
} Case;

static DType random_float_type(void) {
    return RANDOM_PICK(DTYPE_F32, DTYPE_F16, DTYPE_BF16);
}

static void choose_function(MapOp *map) {
    bool moves = random_below(2);
    bool mixed = !moves && random_below(2);
#define ID(id) FUNCTION_##id,
    map->function = moves ? RANDOM_PICK(FUNCTION_COPY, FUNCTION_COPY, FUNCTION_WHERE)
                          : RANDOM_PICK(MAP_UNARY_FUNCTIONS(ID) MAP_BINARY_FUNCTIONS(ID)
                                            MAP_BINARY_FUNCTIONS(ID) FUNCTION_COPY,
                                        FUNCTION_COPY);
#undef ID
    map->compute =
        moves ? RANDOM_PICK(DTYPE_FP8, DTYPE_BOOL, DTYPE_I16, DTYPE_F32, DTYPE_I64, DTYPE_C128)
              : (int)random_float_type();
    for (int operand = 0; operand < map_operands(map); operand++)
        map->type[operand] = mixed ? random_float_type() : map->compute;
    if (map->function == FUNCTION_WHERE)
        map->type[1] = DTYPE_BOOL;
}

static void choose_shape(Layout *shape) {
    *shape = (Layout){.rank = RANDOM_PICK(1, 2, 2, 2, 3, 3, 3, 4, 6)};
    for (int axis = 0; axis < shape->rank; axis++)
        shape->size[axis] = axis < 2 ? RANDOM_PICK(2, 3, 4, 8, 12, 17, 32, 49, 64, 100, 128, 255,
                                                   256, 300, 1031, 4096)
                                     : 1 + random_below(4);
    while (layout_elements(shape) > MOST_ELEMENTS) {
        int axis = random_below(shape->rank);
        shape->size[axis] = (shape->size[axis] + 1) / 2;
    }
}

/* `next` follows the innermost axis half of the time, which makes narrow sides flat. */
static void choose_strides(Layout *view, int innermost, int next, bool tidy, bool broadcast) {
    int order[LAYOUT_MAX_RANK + 2] = {innermost, random_below(2) ? next : innermost};
    bool placed[LAYOUT_MAX_RANK] = {false};
    random_order(order + 2, view->rank);
    int64_t span = 1;
    for (int i = 0; i < view->rank + 2; i++) {
        int axis = order[i];
        if (placed[axis])
            continue;
        placed[axis] = true;
        view->stride[axis] = broadcast && random_below(2) ? 0 : span;
        if (view->stride[axis])
            span = span * view->size[axis] + (tidy ? 0 : RANDOM_PICK(0, 0, 0, 1, 3, 16));
    }
}

static void allocate(Case *test, int operand) {
    const Layout *view = &test->view[operand];
    size_t bytes = (size_t)(view->offset + layout_span_bytes(view));
    char *data = test->allocation[operand] = malloc(bytes);
    bool is_bool = test->op.map.type[operand] == DTYPE_BOOL;
    for (size_t i = 0; i < bytes; i++)
        data[i] = (char)(is_bool ? RANDOM_PICK(0, 0, 0, 1, 2, 128) : random_below(256));
    /* Random bits seldom give a whole vector of the numbers that division has a short path for. */
    DType type = test->op.map.type[operand];
    for (size_t i = 0; test->ordinary && dtype_is_arithmetic(type) && i < bytes;
         i += (size_t)view->element_bytes)
        store_float(data + i, type,
                    (random_below(20001) - 10000) / 77.0 * (random_below(30) ? 1 : 0));
    ASAN_POISON_MEMORY_REGION(data, (size_t)view->offset);
    test->call.map.base[operand] = data + view->offset;
}

static void make_case(Case *test) {
    *test = (Case){.call.queue.context = cuda_context_current(), .ordinary = !random_below(3)};
    test->device = *test->call.queue.context->device;
    test->device.min_bytes = 0;
    test->device.sm_count = RANDOM_PICK(1, 132);
    test->device.map.tma_run_bytes = RANDOM_PICK(0, 16);
    op_init(&test->op, OP_MAP, &test->device);
    MapOp *map = &test->op.map;
    choose_function(map);

    Layout shape;
    choose_shape(&shape);
    int operands = map_operands(map);
    int other = MIN(1, shape.rank - 1);
    int transposed = random_below(3) ? 1 + random_below(operands - 1) : 0;
    bool tidy = random_below(2);
    for (int operand = 0; operand < operands; operand++) {
        Layout *view = &test->view[operand];
        *view = shape;
        view->element_bytes = dtype_bytes[map->type[operand]];
        view->offset =
            (int64_t)view->element_bytes * (tidy ? 0 : RANDOM_PICK(0, 0, 1, 2, 3, 7, 13));
        if (operand && operand == transposed)
            choose_strides(view, other, 0, tidy, false);
        else
            choose_strides(view, 0, other, tidy || !random_below(3), operand && !random_below(3));
        allocate(test, operand);
    }
    if (transposed != 1 && map->type[1] == map->type[0] && !random_below(3)) {
        test->view[1] = test->view[0];
        test->call.map.base[1] = test->call.map.base[0];
    }
    test->call.map.scalar[0] = random_below(3) ? 1.7F : 1;
    test->call.map.scalar[1] = random_below(2) ? 1 : -0.37F;
    map_set_views(map, test->view);
    map_set_addresses(map, test->call.map.base);
}

static float arithmetic(const Case *test, char *const *element) {
    const MapOp *map = &test->op.map;
    float value[3] = {0};
    for (int operand = 1; operand < COUNT_OF(value) && operand < map_operands(map); operand++)
        value[operand] =
            (float)round_to_type(load_float(element[operand], map->type[operand]), map->compute);
    float a = value[1];
    float b = value[2];
    float s = test->call.map.scalar[0];
    float t = test->call.map.scalar[1];
    const float results[] = {
        [FUNCTION_COPY] = a,
        [FUNCTION_NEGATE] = -a,
        [FUNCTION_ADD] = fmaf(s, b, a),
        [FUNCTION_ADD_SCALAR] = fmaf(t, s, a),
        [FUNCTION_SCALAR_ADD] = fmaf(t, a, s),
        [FUNCTION_MULTIPLY] = a * b,
        [FUNCTION_MULTIPLY_SCALAR] = a * s,
        [FUNCTION_SCALAR_MULTIPLY] = s * a,
        [FUNCTION_DIVIDE] = a / b,
        [FUNCTION_DIVIDE_SCALAR] = a / s,
        [FUNCTION_SCALAR_DIVIDE] = s / a,
    };
    return (float)round_to_type(results[map->function], map->compute);
}

/* Writes the expected element. A NaN's payload is the hardware's business, so any NaN will do. */
static void expect(const Case *test, char *const *element, const char *actual) {
    const MapOp *map = &test->op.map;
    size_t bytes = (size_t)dtype_bytes[map->type[0]];
    bool same_types = map->type[0] == map->compute && map->type[1] == map->compute;
    if (map->function == FUNCTION_WHERE || (map->function == FUNCTION_COPY && same_types)) {
        memmove(element[0],
                element[map->function == FUNCTION_COPY ? 1
                        : *element[1]                  ? 2
                                                       : 3],
                bytes);
        if (map->compute == DTYPE_BOOL)
            *element[0] = (char)(*element[0] != 0);
        return;
    }
    float result = arithmetic(test, element);
    if (isnan(result) && isnan(load_float(actual, map->type[0])))
        memcpy(element[0], actual, bytes);
    else
        store_float(element[0], map->type[0], result);
}

/* Turns `expected`, a copy of the output's span from before the launch, into the right answer. */
static void apply_reference(const Case *test, char *expected) {
    const MapOp *map = &test->op.map;
    char *const *base = test->call.map.base;
    for (int64_t index = layout_elements(test->view) - 1; index >= 0; index--) {
        char *element[MAP_MAX_OPERANDS] = {expected, expected, expected, expected};
        for (int operand = 0; operand < map_operands(map); operand++) {
            const Layout *view = &test->view[operand];
            if (base[operand] != base[0])
                element[operand] = base[operand];
            for (int64_t rest = index, axis = 0; axis < view->rank; rest /= view->size[axis++])
                element[operand] +=
                    rest % view->size[axis] * view->stride[axis] * view->element_bytes;
        }
        expect(test, element, base[0] + (element[0] - expected));
    }
}

static void check_case(Case *test, const Plan *plan) {
    size_t span = (size_t)layout_span_bytes(test->view);
    char *expected = memcpy(malloc(span), test->call.map.base[0], span);
    assert_int_equal(cuda_backend.run(&test->call, &test->op, plan), DECLINE_NONE);
    assert_string_equal(standin_last_kernel(), kernel_names[plan->map.launch.kernel]);
    apply_reference(test, expected);
    bool same = !memcmp(expected, test->call.map.base[0], span);
    free(expected);
    char line[OP_LINE_BYTES];
    TextBuffer buffer = TEXT_BUFFER(line);
    op_print(&test->op, &buffer);
    if (!same)
        fail_msg("%s is wrong for: %s", standin_last_kernel(), line);
}

TEST(random_ops_match_the_reference_and_reach_every_variant) {
    int kernel_runs[KERNEL_COUNT] = {0};
    int tma = 0, halo = 0, flat_source = 0, flat_output = 0, trans = 0, in_place = 0;
    for (int i = 0; i < CASES; i++) {
        Case test;
        make_case(&test);
        Decision decision;
        rules_choose(&test.op, &decision);
        const Plan *plan = &decision.plan;
        if (!decision.decline) {
            check_case(&test, plan);
            kernel_runs[plan->map.launch.kernel]++;
            in_place += test.op.map.overlap == OVERLAP_SAME;
            trans += plan->rule == RULE_PERMUTE_TRANS;
        }
        if (!decision.decline && plan->rule != RULE_PERMUTE_ROWS) {
            tma += plan->map.tile.tma != 0;
            halo += plan->map.tile.halo != 0;
            flat_source += plan->map.tile.flat_source != 0;
            flat_output += plan->map.tile.flat_output != 0;
        }
        for (int operand = 0; operand < MAP_MAX_OPERANDS; operand++)
            free(test.allocation[operand]);
    }
    assert_true(MIN(MIN(tma, halo), MIN(flat_source, flat_output)) > 20 &&
                MIN(trans, in_place) > 20);
    for (KernelId kernel = 0; kernel < KERNEL_COUNT; kernel++)
        if (strstr(kernel_names[kernel], "permute") && !kernel_runs[kernel])
            fail_msg("%s never ran", kernel_names[kernel]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_ops_match_the_reference_and_reach_every_variant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
