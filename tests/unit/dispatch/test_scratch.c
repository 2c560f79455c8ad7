/* Who may use scratch when, and when it is taken and given back. Each test has its own context. */
#include "dispatch/cuda/captures.h"
#include "dispatch/cuda/scratch/graphs.h"
#include "dispatch/cuda/scratch/scratch.h"
#include "dispatch/rollout/graphs.h"
#include "dispatch/settings/settings.h"
#include "tests/standin/standin.h"
#include "tests/unit/unit.h"

#include <sched.h>
#include <stdlib.h>

enum {
    CAP = 8 << 20,
    PLENTY = 1 << 30,
    STREAMS = 16
};

static int64_t small, large;

/* For each slab, its last use outside a capture. */
static struct LastUse {
    CUdeviceptr base;
    long mark;
} last_uses[POOL_MAX_SLABS];

static int new_context(void **state) {
    (void)state;
    settings.scratch_bytes = CAP;
    small = scratch_limit(SCRATCH_SMALL);
    large = scratch_limit(SCRATCH_LARGE);
    if (slab_pools)
        scratch_drop_ended(slab_pools->context);
    standin_new_context("NVIDIA H100", 90);
    standin_set_free_memory(PLENTY);
    standin_set_events_pending(true);
    for (int i = 0; i < POOL_MAX_SLABS; i++)
        last_uses[i] = (struct LastUse){0};
    return 0;
}

static CUstream stream(int number) {
    return (CUstream)(uintptr_t)(0x100 + number);
}

static Decline acquire(CUstream on, int64_t bytes, Scratch *scratch) {
    return scratch_acquire(&(CudaQueue){cuda_context_current(), on}, (size_t)bytes, scratch);
}

static void assert_in_order(CUstream on, CUdeviceptr base) {
    struct LastUse *last = last_uses;
    while (last->base && last->base != base)
        last++;
    assert_true(!last->base || standin_follows(on, last->mark));
    *last = (struct LastUse){base, standin_mark(on)};
}

/* The address that one plan on this stream gets. */
static CUdeviceptr use(CUstream on, int64_t bytes) {
    Scratch scratch;
    assert_int_equal(acquire(on, bytes, &scratch), DECLINE_NONE);
    assert_int_equal(scratch.base % SCRATCH_ALIGNMENT, 0);
    for (int i = 0; i < SCRATCH_TICKETS; i++)
        assert_int_equal(((const uint32_t *)scratch.tickets)[i], 0);
    ((char *)scratch.base)[bytes - 1] = 1;
    if (!scratch.captured)
        assert_in_order(on, scratch.base);
    scratch_release(&scratch);
    return scratch.base;
}

static void begin_capture(CUstream on) {
    cuStreamBeginCapture(on, CU_STREAM_CAPTURE_MODE_GLOBAL);
    graphs_open_captures++;
}

static CUgraph end_capture(CUstream on) {
    CUgraph graph;
    capture_close(capture_id(on));
    cuStreamEndCapture(on, &graph);
    graphs_open_captures--;
    return graph;
}

typedef struct {
    CUgraph graph;
    CUdeviceptr base[2];
    CUstream stream; /* of its next launch */
} Graph;

static Graph capture(CUstream on) {
    begin_capture(on);
    Graph graph = {.base = {use(on, small), use(on, large)}};
    graph.graph = end_capture(on);
    return graph;
}

static CUresult run_graph(void *context) {
    const Graph *graph = context;
    for (int i = 0; i < 2; i++) {
        assert_in_order(graph->stream, graph->base[i]);
        *(char *)graph->base[i] = 1;
    }
    return CUDA_SUCCESS;
}

static void launch(Graph graph, CUstream on) {
    graph.stream = on;
    assert_int_equal(slabs_launch(slabs_of_graph(graph.graph), on, run_graph, &graph), 0);
}

static size_t bytes_taken(void) {
    size_t free_bytes;
    size_t total_bytes;
    cuMemGetInfo(&free_bytes, &total_bytes);
    return PLENTY - free_bytes;
}

TEST(busy_streams_wait_only_when_the_slabs_run_out) {
    CUdeviceptr first = use(stream(0), large);
    assert_int_equal(use(stream(0), large / 4), first);
    assert_int_not_equal(use(stream(1), large), first);
    assert_false(standin_follows(stream(1), last_uses[0].mark));
    assert_int_equal(use(stream(2), large), first);
}

TEST(streams_that_take_turns_share_one_slab) {
    standin_set_events_pending(false);
    CUdeviceptr first = use(stream(0), small);
    for (int i = 1; i < 100; i++)
        assert_int_equal(use(stream(i), small), first);
    assert_in_range(bytes_taken(), small, 2 * small);
}

TEST(a_check_and_its_plan_do_not_overlap) {
    Scratch check;
    CudaQueue queue = {cuda_context_current(), stream(0)};
    assert_int_equal(scratch_acquire_for_check(&queue, (size_t)small, &check), DECLINE_NONE);
    assert_true(llabs((int64_t)(check.base - use(stream(0), small))) >= small);
    scratch_release(&check);
}

TEST(any_mix_of_streams_graphs_and_shortages_is_served_in_order_and_within_the_cap) {
    long violations = standin_capture_violations();
    Graph graphs[64];
    int graph_count = 0;
    graphs[graph_count++] = capture(stream(0));
    for (int round = 0; round < 2000; round++) {
        CUstream on = stream(random_below(STREAMS));
        /* Moving a slab back from the host waits for the device. */
        standin_set_events_pending(!standin_host_bytes() && random_below(4));
        int action = random_below(100);
        if (action < 60)
            use(on, action % 2 ? small : large);
        else if (action < 96)
            launch(graphs[random_below(graph_count)], on);
        else if (action < 99 && graph_count < COUNT_OF(graphs))
            graphs[graph_count++] = capture(on);
        else {
            standin_set_events_pending(false);
            scratch_give_back();
            assert_int_equal(bytes_taken(), 0);
        }
        assert_in_range(bytes_taken(), 0, CAP);
        assert_int_equal(scratch_bytes_held(), bytes_taken());
    }
    assert_int_equal(standin_capture_violations(), violations);
}

TEST(branches_of_a_capture_that_share_a_slab_are_in_order) {
    CUevent fork;
    cuEventCreate(&fork, 0);
    begin_capture(stream(0));
    cuEventRecord(fork, stream(0));
    for (int i = 0; i < STREAMS; i++) {
        Scratch scratch;
        cuStreamWaitEvent(stream(i), fork, 0);
        assert_int_equal(acquire(stream(i), large, &scratch), DECLINE_NONE);
        assert_in_order(stream(i), scratch.base);
        scratch_release(&scratch);
    }
    assert_int_equal(__builtin_popcount(slabs_of_graph(end_capture(stream(0))).positions), 2);
}

TEST(a_graph_inside_another_brings_its_slabs_along) {
    CUgraph parent;
    CUgraphNode node;
    Graph graph = capture(stream(0));
    cuGraphCreate(&parent, 0);
    assert_int_equal(slabs_of_graph(parent).positions, 0);
    cuGraphAddChildGraphNode(&node, parent, NULL, 0, graph.graph);
    assert_int_equal(__builtin_popcount(slabs_of_graph(parent).positions), 2);
}

TEST(a_capture_that_began_past_the_hooks_gets_no_scratch) {
    Scratch scratch;
    use(stream(0), small);
    standin_set_capturing(stream(0), true);
    assert_int_equal(acquire(stream(0), small, &scratch), DECLINE_CAPTURING);
    standin_set_capturing(stream(0), false);
}

TEST(no_more_is_taken_than_is_needed_or_allowed) {
    Scratch scratch;
    assert_int_equal(acquire(stream(0), large + 1, &scratch), DECLINE_SCRATCH_CAP);
    assert_int_equal(bytes_taken(), 0);
    use(stream(0), small);
    assert_int_equal(bytes_taken(), small + TICKET_BYTES);
}

TEST(a_graph_runs_from_host_memory_while_the_job_has_the_device) {
    Graph graph = capture(stream(0));
    size_t taken = bytes_taken();
    size_t on_host = standin_host_bytes();
    standin_set_events_pending(false);
    assert_true(scratch_give_back());
    assert_false(scratch_give_back());
    assert_int_equal(bytes_taken(), 0);
    assert_int_equal(standin_host_bytes(), on_host + taken);

    Scratch scratch;
    standin_set_free_memory(0);
    launch(graph, stream(1));
    assert_int_equal(acquire(stream(0), large, &scratch), DECLINE_NO_MEMORY);

    standin_set_free_memory(PLENTY);
    for (int i = 0; i < 100; i++)
        launch(graph, stream(1));
    assert_int_equal(bytes_taken(), taken);
    assert_int_equal(standin_host_bytes(), on_host);
}

TEST(a_slab_in_this_threads_hands_is_not_given_back) {
    Scratch scratch;
    standin_set_events_pending(false);
    use(stream(0), large);
    assert_int_equal(acquire(stream(0), small, &scratch), DECLINE_NONE);
    assert_true(scratch_give_back());
    assert_int_equal(bytes_taken(), small + TICKET_BYTES);
    scratch_release(&scratch);
}

TEST(a_stream_waits_for_the_one_slab_that_there_is_room_for) {
    CUdeviceptr only = use(stream(0), large);
    standin_set_free_memory(0);
    for (int i = 1; i < STREAMS; i++)
        assert_int_equal(use(stream(i), large), only);
}

TEST(a_reset_device_gets_its_memory_back) {
    use(stream(0), large);
    scratch_drop_ended(NULL);
    assert_int_not_equal(bytes_taken(), 0);
    cuDevicePrimaryCtxReset(0);
    scratch_drop_ended(NULL);
    assert_int_equal(bytes_taken(), 0);
}

TEST(a_graph_keeps_its_address_whichever_driver_call_fails) {
    Graph graph = capture(stream(0));
    standin_set_events_pending(false);
    for (long calls = 0, left = -1; left < 0; calls++) {
        standin_fail_after(calls);
        scratch_give_back();
        left = standin_fail_after(-1);
        launch(graph, stream(0));
    }
}

enum {
    THREADS = 6,
    ROUNDS = 300
};

typedef struct {
    CudaContext *context;
    int number;
    int spoilt; /* The uses that were refused, or during which another thread wrote. */
} User;

static void *use_and_give_back(void *argument) {
    User *user = argument;
    for (int round = 0; round < ROUNDS; round++) {
        Scratch scratch;
        CudaQueue queue = {user->context, stream(user->number)};
        if (scratch_acquire(&queue, (size_t)large, &scratch)) {
            user->spoilt++;
            continue;
        }
        volatile int *word = (int *)scratch.base;
        *word = user->number;
        sched_yield();
        user->spoilt += *word != user->number;
        scratch_release(&scratch);
        if (round % 100 == user->number)
            scratch_give_back();
    }
    return NULL;
}

TEST(threads_never_share_a_slab_or_lose_one_that_they_hold) {
    pthread_t threads[THREADS];
    User users[THREADS];
    standin_set_events_pending(false);
    use(stream(0), large);
    for (int i = 0; i < THREADS; i++) {
        users[i] = (User){cuda_context_current(), i};
        assert_int_equal(pthread_create(&threads[i], NULL, use_and_give_back, &users[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(users[i].spoilt, 0);
    }
}

#define CASE(name) cmocka_unit_test_setup(name, new_context)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(busy_streams_wait_only_when_the_slabs_run_out),
        CASE(streams_that_take_turns_share_one_slab),
        CASE(a_check_and_its_plan_do_not_overlap),
        CASE(any_mix_of_streams_graphs_and_shortages_is_served_in_order_and_within_the_cap),
        CASE(branches_of_a_capture_that_share_a_slab_are_in_order),
        CASE(a_graph_inside_another_brings_its_slabs_along),
        CASE(a_capture_that_began_past_the_hooks_gets_no_scratch),
        CASE(no_more_is_taken_than_is_needed_or_allowed),
        CASE(a_graph_runs_from_host_memory_while_the_job_has_the_device),
        CASE(a_slab_in_this_threads_hands_is_not_given_back),
        CASE(a_stream_waits_for_the_one_slab_that_there_is_room_for),
        CASE(threads_never_share_a_slab_or_lose_one_that_they_hold),
        CASE(a_reset_device_gets_its_memory_back),
        CASE(a_graph_keeps_its_address_whichever_driver_call_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
