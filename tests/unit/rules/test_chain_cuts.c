/* Runs steps on a small arena, once in the job's order and once as the chains that the rules cut. A
 * step's result is a hash of its inputs, and a chain takes its rows, or else its elements, in a
 * random order. */
#include "rules/chain/build.h"
#include "rules/chain/cut.h"
#include "rules/chain/slice.h"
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
/* A launch without steps is a bystander, which mixes one whole tensor into another. */
static struct {
    Steps steps;
    const Tensor *read, *written;
} launches[GRAPH_MAX_STEPS];
static int launch_count;
static Graph graph, sliced;
static int chains_run, stores_dropped, row_chains, sliced_graphs;

static void start(void) {
    memset(slot_is_used, 0, sizeof slot_is_used);
    tensor_count = launch_count = 0;
    graph_clear(&graph);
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

static ValueId value_of(const Tensor *tensor) {
    return (ValueId)(tensor - tensors) + 1;
}

static size_t bytes_of(const Tensor *tensor) {
    return (size_t)ELEMENTS * (size_t)dtype_bytes[tensor->type];
}

/* The output is the first view. Each function has one scalar. */
static void describe(Function function, uint32_t rows, uint32_t columns, const View *views,
                     StepValues *values) {
    Steps *steps = &launches[launch_count].steps;
    Step *step = steps_add(steps, function, (int32_t)rows, (int32_t)columns);
    step->formula.scalar[0] = (float)(graph.count + steps->count);
    for (int i = 0; i <= function_info[function].inputs; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): each input has a view */
        const Tensor *tensor = views[i].tensor;
        DType type = tensor->type == DTYPE_BF16 && random_below(32) == 0 ? DTYPE_F16 : tensor->type;
        step_add_operand(step, tensor->base + (size_t)views[i].first * (size_t)dtype_bytes[type],
                         type, views[i].row_stride, views[i].column_stride);
        values->of[i] = value_of(tensor);
    }
}

/* Adds a launch of `count` steps, whose views follow each other. Returns false if the graph does
 * not take it. */
static bool add_launch(Function function, int count, uint32_t rows, uint32_t columns,
                       const View *views) {
    Steps *steps = &launches[launch_count].steps;
    StepValues values[LAUNCH_MAX_STEPS];
    steps->count = 0;
    for (int i = 0; i < count; i++, views += 1 + function_info[function].inputs) {
        describe(function, rows, columns, views, &values[i]);
        if (!graph_takes(&steps->step[i]))
            return false;
    }
    for (int i = 0; i < count; i++)
        graph_add(&graph, &steps->step[i], &values[i], i > 0);
    launch_count++;
    return true;
}

static bool add_step(uint32_t rows, uint32_t columns, int operands, const View *views) {
    static const Function functions[] = {FUNCTION_FILL, FUNCTION_MULTIPLY_SCALAR, FUNCTION_ADD,
                                         FUNCTION_ADDCMUL};
    return add_launch(functions[operands - 1], 1, rows, columns, views);
}

static ValueBlock block_of(const Tensor *tensor) {
    return (ValueBlock){(uintptr_t)tensor->base, (uintptr_t)tensor->base + bytes_of(tensor),
                        value_of(tensor)};
}

static void add_bystander(const Tensor *written, const Tensor *read) {
    launches[launch_count].steps.count = 0;
    launches[launch_count].read = read;
    launches[launch_count++].written = written;
    graph_add_bystander(&graph, (ValueBlock[]){block_of(written), block_of(read)}, 2, false);
}

static void link_graph(Graph *linked) {
    StepSet freed = 0;
    FOR_STEPS(index, graph_steps(linked) & ~linked->bystanders)
    freed |= tensors[linked->node[index].operand[0].value - 1].is_freed ? STEP_BIT(index) : 0;
    graph_link(linked, freed);
}

static char *element(const ChainOp *chain, const ChainArguments *arguments, int place, int index) {
    int64_t offset = 0;
    for (int axis = chain->rank - 1; axis >= 0; axis--) {
        offset += index % chain->axis[axis].size * chain->axis[axis].stride[place];
        index /= (int)chain->axis[axis].size;
    }
    return arguments->base[place] + offset * dtype_bytes[chain->operand[place].type];
}

static uint32_t mixed(uint32_t hash, uint32_t value, DType type) {
    return (hash + value + type) * 0x9e3779b1;
}

/* A block loads all of a row before it stores any of it. */
static void run_row(const ChainOp *chain, const ChainArguments *arguments, int first, int columns) {
    uint32_t value[CHAIN_MAX_VALUES][ELEMENTS] = {0};
    for (int i = 0; i < chain->inputs; i++)
        for (int x = 0; x < columns; x++)
            memcpy(&value[i][x], element(chain, arguments, i, first + x),
                   dtype_bytes[chain->operand[i].type]);
    for (int i = 0; i < chain->instructions; i++) {
        const ChainInstruction *instruction = &chain->instruction[i];
        bool sums = function_is_sum(instruction->function);
        for (int x = 0; x < columns; x++) {
            uint32_t hash = (uint32_t)arguments->scalar[i];
            for (int k = 0; k < (sums ? columns : function_info[instruction->function].inputs);
                 k++) {
                int input = instruction->input[sums ? 0 : k];
                hash = mixed(hash, value[input][sums ? k : x], chain_value_type(chain, input));
            }
            value[CHAIN_FIRST_RESULT + i][x] = instruction->type == DTYPE_F32 ? hash : hash >> 16;
        }
    }
    for (int i = 0, place = CHAIN_FIRST_OUTPUT; i < chain->outputs; i++, place++)
        for (int x = 0; x < (chain_is_per_row(chain, place) ? 1 : columns); x++)
            memcpy(element(chain, arguments, place, first + x), &value[chain->stored[i]][x],
                   dtype_bytes[chain->operand[place].type]);
}

static void run_chain(const ChainOp *chain, const ChainArguments *arguments) {
    int columns = chain_has_rows(chain) ? (int)chain->axis[chain->rank - 1].size : 1;
    int rows = (int)chain_elements(chain) / columns;
    int order[ELEMENTS];
    assert_int_equal(chain_check(chain), DECLINE_NONE);
    random_order(order, rows);
    for (int i = 0; i < rows; i++)
        run_row(chain, arguments, order[i] * columns, columns);
}

static void run_alone(int launch) {
    const Steps *steps = &launches[launch].steps;
    for (int i = 0; i < steps->count; i++) {
        ChainOp chain = {0};
        ChainArguments arguments;
        chain_of_launch(&steps->step[i], 1, &chain, &arguments);
        run_chain(&chain, &arguments);
    }
    const Tensor *read = launches[launch].read, *written = launches[launch].written;
    for (size_t i = 0; !steps->count && i < bytes_of(written); i++)
        written->base[i] = (char)(3 * written->base[i] + read->base[i % bytes_of(read)]);
}

static void run_piece(const Graph *linked, StepSet piece) {
    chains_run++;
    if (steps_count(piece & linked->firsts) == 1)
        return run_alone(graph_launch_of(linked, __builtin_ctzll(piece)));
    ChainOp chain = {0};
    ChainArguments arguments;
    OperandName origins[CHAIN_MAX_OPERANDS];
    Draft draft = draft_of(linked, piece);
    assert_true(draft_is_legal(&draft));
    chain_build(linked, &draft, &chain, &arguments, origins);
    assert_true(chain_bytes_moved(&chain) <= draft.bytes);
    run_chain(&chain, &arguments);
    stores_dropped += chain.instructions - chain.outputs;
    row_chains += chain_has_rows(&chain);
}

/* A graph that can be sliced is, whether or not that pays. */
static void run_as_chains(int longest) {
    Graph *linked = &graph;
    link_graph(linked);
    if (graph_slice(linked, &sliced)) {
        link_graph(linked = &sliced);
        sliced_graphs++;
    }
    for (StepSet left = graph_steps(linked); left;) {
        StepSet pieces[GRAPH_MAX_STEPS];
        StepSet group = cut_next_group(linked, left);
        int count = cut_group(linked, group, longest, devices, pieces);
        for (int i = 0; i < count; i++)
            run_piece(linked, pieces[i]);
        left &= ~group;
    }
}

/* Runs the steps both ways, and compares the tensors that the job still has. */
static void compare(int longest) {
    char before[sizeof arena];
    char expected[sizeof arena];
    memcpy(before, arena, sizeof arena);
    for (int launch = 0; launch < launch_count; launch++)
        run_alone(launch);
    memcpy(expected, arena, sizeof arena);
    memcpy(arena, before, sizeof arena);
    chains_run = stores_dropped = 0;
    run_as_chains(longest);
    for (const Tensor *tensor = tensors; tensor < tensors + tensor_count; tensor++)
        if (!tensor->is_freed)
            assert_memory_equal(tensor->base, expected + (tensor->base - arena), bytes_of(tensor));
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

static Tensor *fresh_or_live(void) {
    Tensor *fresh = random_below(4) ? allocate(RANDOM_PICK(DTYPE_F32, DTYPE_BF16)) : NULL;
    return fresh ? fresh : live_tensor();
}

/* Sums go to one of the first tensors, since the rest of a fresh one would hold what a dropped
 * store has left out. */
static void add_random_rows(void) {
    uint32_t rows = (uint32_t)RANDOM_PICK(1, 2, 4, 6);
    uint32_t columns = ELEMENTS / rows;
    Tensor *input = live_tensor();
    Tensor *sums = &tensors[random_below(3)];
    Tensor *others = &tensors[random_below(3)];
    if (sums->is_freed || others->is_freed)
        return;
    add_launch(FUNCTION_MEAN, 1, rows, columns, (View[]){{sums, 1, 0}, whole(input, columns)});
    if (random_below(2))
        add_step(rows, 1, 3, (View[]){{sums, 1}, {sums, 1}, {others, 1}});
    View spread = random_below(8) ? (View){sums, 1, 0} : (View){sums, 0, 1};
    View again = random_view(input, rows, columns, true);
    add_step(rows, columns, 3, (View[]){whole(fresh_or_live(), columns), spread, again});
}

static void add_random_halves(void) {
    uint32_t rows = (uint32_t)RANDOM_PICK(1, 2, 6, 12);
    uint32_t half = ELEMENTS / rows / 2;
    Tensor *first = live_tensor(), *second = live_tensor();
    View sources[] = {random_view(first, rows, half, true), random_view(second, rows, half, true)};
    Tensor *joined = allocate(RANDOM_PICK(DTYPE_F32, DTYPE_BF16));
    if (joined)
        add_launch(
            FUNCTION_MULTIPLY_SCALAR, 2, rows, half,
            (View[]){{joined, 2 * half, 1}, sources[0], {joined, 2 * half, 1, half}, sources[1]});
}

static void add_random_launches(void) {
    int kind = random_below(16);
    if (kind < 2)
        add_random_rows();
    else if (kind < 3)
        add_random_halves();
    else if (kind < 4)
        add_bystander(live_tensor(), live_tensor());
    else
        add_random_step();
}

TEST(random_steps_give_the_same_bytes_as_chains) {
    int saved_launches = 0;
    int saved_stores = 0;
    for (int program = 0; program < 6000; program++) {
        start();
        for (int i = 0; i < 4; i++)
            allocate(RANDOM_PICK(DTYPE_F32, DTYPE_BF16));
        for (int count = program % 50 ? 2 + random_below(12) : GRAPH_MAX_STEPS - 2;
             graph.count < count;)
            add_random_launches();
        compare(RANDOM_PICK(3, GRAPH_MAX_STEPS, GRAPH_MAX_STEPS));
        saved_launches += launch_count - chains_run;
        saved_stores += stores_dropped;
    }
    assert_true(saved_launches > 4000 && saved_stores > 2000);
    assert_true(row_chains > 500 && sliced_graphs > 500);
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

TEST(steps_on_a_row_s_sum_join_the_steps_on_its_elements) {
    start();
    Tensor *input = allocate(DTYPE_F32), *sums = allocate(DTYPE_F32), *result = allocate(DTYPE_F32);
    Tensor *squares = apply(whole(input, 6), 6, DTYPE_F32);
    assert_true(add_launch(FUNCTION_MEAN, 1, 4, 6, (View[]){{sums, 1, 0}, whole(squares, 6)}));
    release(squares);
    assert_true(add_step(1, 4, 2, (View[]){whole(sums, 4), whole(sums, 4)}));
    assert_true(add_step(4, 6, 3, (View[]){whole(result, 6), whole(input, 6), {sums, 1, 0}}));
    expect(1, 2);
}

TEST(a_transposed_operand_stays_out_of_a_chain_with_rows) {
    start();
    Tensor *input = allocate(DTYPE_F32), *sums = allocate(DTYPE_F32), *others = allocate(DTYPE_F32);
    Tensor *turned = apply(transposed(input, 4), 4, DTYPE_F32);
    assert_true(add_launch(FUNCTION_MEAN, 1, 6, 4, (View[]){{sums, 1, 0}, whole(turned, 4)}));
    assert_true(add_launch(FUNCTION_MEAN, 1, 4, 6, (View[]){{others, 1, 0}, whole(input, 6)}));
    expect(3, 0);
}

TEST(swapped_halves_join_the_steps_on_the_whole) {
    start();
    Tensor *input = allocate(DTYPE_F32), *swapped = allocate(DTYPE_F32),
           *result = allocate(DTYPE_F32);
    assert_true(
        add_launch(FUNCTION_MULTIPLY_SCALAR, 2, 4, 3,
                   (View[]){{swapped, 6, 1}, {input, 6, 1, 3}, {swapped, 6, 1, 3}, {input, 6, 1}}));
    assert_true(add_step(
        1, ELEMENTS, 3,
        (View[]){whole(result, ELEMENTS), whole(input, ELEMENTS), whole(swapped, ELEMENTS)}));
    release(swapped);
    expect(1, 2);
}

TEST(a_bystander_does_not_cut_and_gets_what_it_reads) {
    start();
    Tensor *other = allocate(DTYPE_F32), *result = allocate(DTYPE_F32);
    Tensor *first = apply(whole(allocate(DTYPE_F32), 4), 4, DTYPE_F32);
    add_bystander(other, first);
    assert_true(add_step(6, 4, 2, (View[]){whole(result, 4), whole(first, 4)}));
    release(first);
    expect(2, 0);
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

/* A window that holds one launch is issued without linking its graph. */
TEST(an_unlinked_step_is_stored_whatever_the_graph_held_before) {
    start();
    View output = whole(allocate(DTYPE_F32), ELEMENTS);
    assert_true(add_step(1, ELEMENTS, 1, &output));
    assert_true(add_step(1, ELEMENTS, 1, &output));
    link_graph(&graph);
    assert_int_equal(draft_of(&graph, graph_steps(&graph)).stores, STEP_BIT(1));

    start();
    output = whole(allocate(DTYPE_F32), ELEMENTS);
    assert_true(add_step(1, ELEMENTS, 1, &output));
    assert_int_equal(draft_of(&graph, graph_steps(&graph)).stores, STEP_BIT(0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_steps_give_the_same_bytes_as_chains),
        cmocka_unit_test(an_output_may_land_on_a_freed_input_element_for_element),
        cmocka_unit_test(an_output_on_a_freed_input_in_another_order_cuts_the_chain),
        cmocka_unit_test(a_freed_result_that_no_step_read_is_stored),
        cmocka_unit_test(a_reshape_and_a_transpose_between_steps_do_not_cut),
        cmocka_unit_test(an_independent_step_in_between_does_not_cut),
        cmocka_unit_test(steps_on_a_row_s_sum_join_the_steps_on_its_elements),
        cmocka_unit_test(a_transposed_operand_stays_out_of_a_chain_with_rows),
        cmocka_unit_test(swapped_halves_join_the_steps_on_the_whole),
        cmocka_unit_test(a_bystander_does_not_cut_and_gets_what_it_reads),
        cmocka_unit_test(a_chain_ends_at_its_bound),
        cmocka_unit_test(a_step_that_races_with_itself_is_not_taken),
        cmocka_unit_test(an_unlinked_step_is_stored_whatever_the_graph_held_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
