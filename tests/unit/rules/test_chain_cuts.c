/* Runs steps on a small arena, once in the job's order and once as the chains that the rules cut. A
 * step's result is a hash of its inputs, and a chain takes its elements in a random order. */
#include "rules/chain/build.h"
#include "rules/chain/cut.h"
#include "tests/unit/unit.h"

#include <string.h>

enum {
    ELEMENTS = 24,
    SLOT_BYTES = ELEMENTS * 2,
    SLOTS = 20,
    MAX_TENSORS = GRAPH_MAX_STEPS + 4
};

typedef struct {
    char *base;
    DType type;
    bool is_freed;
} Tensor;

static _Alignas(16) char arena[SLOTS * SLOT_BYTES];
static bool slot_is_used[SLOTS];
static Tensor tensors[MAX_TENSORS];
static int tensor_count;
static Step steps[GRAPH_MAX_STEPS];
static Graph graph;
static int chains_run, stores_dropped;

static void start(void) {
    memset(slot_is_used, 0, sizeof slot_is_used);
    tensor_count = graph.count = 0;
    for (size_t i = 0; i < sizeof arena; i++)
        arena[i] = (char)random_bits();
}

static void mark_slots(const Tensor *tensor, bool is_used) {
    memset(&slot_is_used[(tensor->base - arena) / SLOT_BYTES], is_used,
           (size_t)dtype_bytes[tensor->type] / 2);
}

/* Takes the first gap that fits, and returns NULL if there is none. */
static Tensor *allocate(DType type) {
    for (int slot = 0; slot + 1 < SLOTS; slot++)
        if (!slot_is_used[slot] && !slot_is_used[slot + (type == DTYPE_F32)]) {
            tensors[tensor_count] = (Tensor){arena + (ptrdiff_t)slot * SLOT_BYTES, type};
            mark_slots(&tensors[tensor_count], true);
            return &tensors[tensor_count++];
        }
    return NULL;
}

static void release(Tensor *tensor) {
    if (!tensor->is_freed)
        mark_slots(tensor, false);
    tensor->is_freed = true;
}

typedef struct {
    Tensor *tensor;
    uint32_t row_stride, column_stride, first;
} View;

static View whole(Tensor *tensor, uint32_t columns) {
    return (View){tensor, columns, 1};
}

static View transposed(Tensor *tensor, uint32_t columns) {
    return (View){tensor, 1, ELEMENTS / columns};
}

/* The output is the first view. Returns false if the graph does not take the step. */
static bool add_step(uint32_t rows, uint32_t columns, int operands, const View *views) {
    static const Function functions[] = {FUNCTION_FILL, FUNCTION_MULTIPLY_SCALAR, FUNCTION_ADD,
                                         FUNCTION_ADDCMUL};
    Step *step = &steps[graph.count];
    *step = (Step){{functions[operands - 1], DTYPE_F32, {(float)graph.count}},
                   (uint8_t)operands,
                   .elements = (int32_t)(rows * columns),
                   .rank = 2,
                   .axis = {{rows}, {columns}}};
    ValueId values[STEP_MAX_OPERANDS];
    for (int i = 0; i < operands; i++) {
        const Tensor *tensor = views[i].tensor;
        step->type[i] =
            tensor->type == DTYPE_BF16 && random_below(32) == 0 ? DTYPE_F16 : tensor->type;
        step->base[i] = tensor->base + (size_t)views[i].first * (size_t)dtype_bytes[tensor->type];
        step->axis[0].stride[i] = views[i].row_stride;
        step->axis[1].stride[i] = views[i].column_stride;
        values[i] = (ValueId)(tensor - tensors) + 1;
    }
    if (!graph_takes(step))
        return false;
    graph_add(&graph, step, values);
    return true;
}

static void link_graph(void) {
    StepSet freed = 0;
    FOR_STEPS(index, graph_steps(&graph))
    freed |= tensors[graph.node[index].operand[0].value - 1].is_freed ? STEP_BIT(index) : 0;
    graph_link(&graph, freed);
}

static char *element(const ChainOp *chain, const ChainArguments *arguments, int place, int index) {
    int64_t offset = 0;
    for (int axis = chain->rank - 1; axis >= 0; axis--) {
        offset += index % chain->axis[axis].size * chain->axis[axis].stride[place];
        index /= (int)chain->axis[axis].size;
    }
    return arguments->base[place] + offset * dtype_bytes[chain->operand[place].type];
}

static void run_element(const ChainOp *chain, const ChainArguments *arguments, int index) {
    uint32_t value[CHAIN_MAX_VALUES] = {0};
    for (int i = 0; i < chain->inputs; i++)
        memcpy(&value[i], element(chain, arguments, i, index), dtype_bytes[chain->operand[i].type]);
    for (int i = 0; i < chain->instructions; i++) {
        const ChainInstruction *instruction = &chain->instruction[i];
        uint32_t hash = (uint32_t)arguments->scalar[i];
        for (int k = 0; k < function_info[instruction->function].inputs; k++) {
            int input = instruction->input[k];
            hash = (hash + value[input] + chain_value_type(chain, input)) * 0x9e3779b1;
        }
        value[CHAIN_FIRST_RESULT + i] = instruction->type == DTYPE_F32 ? hash : hash >> 16;
    }
    for (int i = 0; i < chain->outputs; i++)
        memcpy(element(chain, arguments, CHAIN_FIRST_OUTPUT + i, index), &value[chain->stored[i]],
               dtype_bytes[chain->operand[CHAIN_FIRST_OUTPUT + i].type]);
}

static void run_chain(const ChainOp *chain, const ChainArguments *arguments) {
    int order[ELEMENTS];
    assert_int_equal(chain_check(chain), DECLINE_NONE);
    random_order(order, (int)chain_elements(chain));
    for (int i = 0; i < chain_elements(chain); i++)
        run_element(chain, arguments, order[i]);
}

static void run_in_order(void) {
    for (int i = 0; i < graph.count; i++) {
        ChainOp chain = {0};
        ChainArguments arguments;
        chain_of_step(&steps[i], &chain, &arguments);
        run_chain(&chain, &arguments);
    }
}

static void run_piece(StepSet piece) {
    ChainOp chain = {0};
    ChainArguments arguments;
    OperandName origins[CHAIN_MAX_OPERANDS];
    Draft draft = draft_of(&graph, piece);
    assert_true(draft_is_legal(&draft));
    chain_build(&graph, &draft, &chain, &arguments, origins);
    assert_true(chain_bytes_moved(&chain) <= draft.bytes);
    run_chain(&chain, &arguments);
    chains_run++;
    stores_dropped += chain.instructions - chain.outputs;
}

static void run_as_chains(int longest) {
    for (StepSet left = graph_steps(&graph); left;) {
        StepSet pieces[GRAPH_MAX_STEPS];
        StepSet group = cut_next_group(&graph, left);
        int count = cut_group(&graph, group, longest, devices, pieces);
        for (int i = 0; i < count; i++)
            run_piece(pieces[i]);
        left &= ~group;
    }
}

/* Runs the steps both ways, and compares the tensors that the job still has. */
static void compare(int longest) {
    char before[sizeof arena];
    char expected[sizeof arena];
    memcpy(before, arena, sizeof arena);
    run_in_order();
    memcpy(expected, arena, sizeof arena);
    memcpy(arena, before, sizeof arena);
    link_graph();
    chains_run = stores_dropped = 0;
    run_as_chains(longest);
    for (const Tensor *tensor = tensors; tensor < tensors + tensor_count; tensor++)
        if (!tensor->is_freed)
            assert_memory_equal(tensor->base, expected + (tensor->base - arena),
                                (size_t)ELEMENTS * (size_t)dtype_bytes[tensor->type]);
}

static Tensor *live_tensor(void) {
    int index = random_below(3) ? tensor_count - 1 : random_below(tensor_count);
    while (tensors[index].is_freed)
        index = (index + tensor_count - 1) % tensor_count;
    return &tensors[index];
}

/* The shape may be smaller than a tensor's, and the view is then a slice. */
static View random_view(Tensor *tensor, uint32_t rows, uint32_t columns, bool may_broadcast) {
    int kind = random_below(12);
    View view = kind == 0                    ? (View){tensor, 1, rows}
                : kind == 1 && may_broadcast ? (View){tensor, 0, 1}
                : kind < 7                   ? (View){tensor, ELEMENTS / rows, 1}
                                             : (View){tensor, columns, 1};
    uint32_t span = (rows - 1) * view.row_stride + (columns - 1) * view.column_stride + 1;
    view.first = random_below(2) ? 0 : ELEMENTS - span;
    return view;
}

static void add_random_step(void) {
    uint32_t rows = (uint32_t)RANDOM_PICK(1, 1, 2, 4, 6);
    bool is_whole = random_below(6);
    uint32_t columns = ELEMENTS / rows / (is_whole ? 1 : 2);
    int operands = RANDOM_PICK(1, 2, 2, 2, 3, 3, 3, 4);
    View views[STEP_MAX_OPERANDS];
    for (int i = 0; i < operands; i++)
        views[i] = random_view(live_tensor(), rows, columns, i > 0);
    Tensor *fresh =
        is_whole && random_below(4) ? allocate(RANDOM_PICK(DTYPE_F32, DTYPE_BF16)) : NULL;
    if (fresh)
        views[0].tensor = fresh;
    add_step(rows, columns, operands, views);
    for (int i = 1; fresh && i < operands; i++)
        if (random_below(3))
            release(views[i].tensor);
}

TEST(random_steps_give_the_same_bytes_as_chains) {
    int saved_launches = 0;
    int saved_stores = 0;
    for (int program = 0; program < 4000; program++) {
        start();
        for (int i = 0; i < 4; i++)
            allocate(RANDOM_PICK(DTYPE_F32, DTYPE_BF16));
        for (int count = program % 50 ? 2 + random_below(12) : GRAPH_MAX_STEPS;
             graph.count < count;)
            add_random_step();
        compare(RANDOM_PICK(3, GRAPH_MAX_STEPS, GRAPH_MAX_STEPS));
        saved_launches += graph.count - chains_run;
        saved_stores += stores_dropped;
    }
    assert_true(saved_launches > 4000 && saved_stores > 2000);
}

static Tensor *apply(View input, uint32_t columns, DType type) {
    Tensor *result = allocate(type);
    assert_true(add_step(ELEMENTS / columns, columns, 2, (View[]){whole(result, columns), input}));
    return result;
}

static Tensor *consume(Tensor *input) {
    Tensor *result = apply(whole(input, ELEMENTS), ELEMENTS, DTYPE_F32);
    release(input);
    return result;
}

static void expect(int chains, int dropped) {
    compare(GRAPH_MAX_STEPS);
    assert_int_equal(chains_run, chains);
    assert_int_equal(stores_dropped, dropped);
}

TEST(an_output_may_land_on_a_freed_input_element_for_element) {
    start();
    Tensor *input = allocate(DTYPE_F32);
    assert_ptr_equal(consume(consume(input))->base, input->base);
    expect(1, 1);
}

TEST(an_output_on_a_freed_input_in_another_order_cuts_the_chain) {
    start();
    Tensor *input = allocate(DTYPE_F32);
    Tensor *copy = apply(transposed(input, 4), 4, DTYPE_F32);
    release(input);
    assert_ptr_equal(consume(copy)->base, input->base);
    expect(2, 0);
}

TEST(a_freed_result_that_no_step_read_is_stored) {
    start();
    release(consume(apply(whole(allocate(DTYPE_F32), 4), 4, DTYPE_F32)));
    expect(1, 1);
}

TEST(a_reshape_and_a_transpose_between_steps_do_not_cut) {
    start();
    Tensor *flat = apply(whole(allocate(DTYPE_F32), 2), 2, DTYPE_F32);
    Tensor *turned = apply(transposed(flat, 6), 6, DTYPE_F32);
    release(flat);
    consume(turned);
    expect(1, 2);
}

TEST(an_independent_step_in_between_does_not_cut) {
    start();
    Tensor *other = allocate(DTYPE_F32);
    Tensor *first = apply(whole(allocate(DTYPE_F32), 4), 4, DTYPE_F32);
    assert_true(add_step(1, 3, 1, (View[]){whole(other, 3)}));
    consume(first);
    expect(2, 1);
}

TEST(a_chain_ends_at_its_bound) {
    start();
    Tensor *tensor = allocate(DTYPE_F32);
    for (int i = 0; i <= CHAIN_MAX_INSTRUCTIONS; i++)
        tensor = consume(tensor);
    expect(2, CHAIN_MAX_INSTRUCTIONS - 1);
}

TEST(a_step_that_races_with_itself_is_not_taken) {
    start();
    Tensor *tensor = allocate(DTYPE_F32);
    assert_false(add_step(6, 4, 2, (View[]){whole(tensor, 4), transposed(tensor, 4)}));
    assert_false(add_step(6, 4, 1, (View[]){{tensor, 2, 1}}));
    assert_true(add_step(6, 2, 2, (View[]){{tensor, 4, 1}, {tensor, 4, 1, 2}}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_steps_give_the_same_bytes_as_chains),
        cmocka_unit_test(an_output_may_land_on_a_freed_input_element_for_element),
        cmocka_unit_test(an_output_on_a_freed_input_in_another_order_cuts_the_chain),
        cmocka_unit_test(a_freed_result_that_no_step_read_is_stored),
        cmocka_unit_test(a_reshape_and_a_transpose_between_steps_do_not_cut),
        cmocka_unit_test(an_independent_step_in_between_does_not_cut),
        cmocka_unit_test(a_chain_ends_at_its_bound),
        cmocka_unit_test(a_step_that_races_with_itself_is_not_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
