#include "dispatch/rollout/graphs.h"
#include "dispatch/window/blocks.h"
#include "tests/unit/unit.h"

#include <pthread.h>

#define AT(address) ((const void *)(uintptr_t)(address))

/* Each test has a device of its own, and so starts with an empty table. */
static BlockCursor new_cursor(void) {
    static uint8_t used;
    return (BlockCursor){used++};
}

static uint64_t note(const BlockCursor *cursor, uintptr_t address, int64_t bytes) {
    blocks_note((Event){address, bytes, cursor->device});
    return events_mark();
}

static void churn(const BlockCursor *cursor, int events) {
    for (int i = 0; i < events; i++)
        note(cursor, 1 << 30, i % 2 ? -512 : 512);
}

static ValueId value_at(const BlockCursor *cursor, const void *address, int64_t bytes) {
    return blocks_find(cursor, address, bytes).value;
}

TEST(a_value_holds_exactly_its_bytes) {
    BlockCursor cursor = new_cursor();
    blocks_advance(&cursor, note(&cursor, 4096, 1024));
    ValueId value = value_at(&cursor, AT(4096), 1024);
    assert_true(value);
    assert_int_equal(value_at(&cursor, AT(5119), 1), value);
    assert_false(value_at(&cursor, AT(4095), 2));
    assert_false(value_at(&cursor, AT(5119), 2));
    assert_false(value_at(&cursor, AT(5120), 1));
}

TEST(an_address_that_recurs_is_another_value) {
    BlockCursor cursor = new_cursor();
    uint64_t first = note(&cursor, 4096, 512);
    uint64_t freed = note(&cursor, 4096, -512);
    uint64_t second = note(&cursor, 4096, 512);
    blocks_advance(&cursor, first);
    ValueId value = value_at(&cursor, AT(4096), 4);
    assert_false(blocks_is_freed(&cursor, AT(4096), value));
    blocks_advance(&cursor, freed);
    assert_false(value_at(&cursor, AT(4096), 4));
    blocks_advance(&cursor, second);
    assert_true(blocks_is_freed(&cursor, AT(4096), value));
    assert_true(value_at(&cursor, AT(4096), 4) > value);
}

/* The blocks lie side by side, and are so many that the table grows and drops freed ones. */
TEST(every_byte_is_found_among_blocks_of_all_sizes) {
    BlockCursor cursor = new_cursor();
    uintptr_t begin = 1 << 20;
    for (int i = 0; i < 20000; i++) {
        int64_t bytes = 512 * (int64_t)(1 + random_below(2 << random_below(20)));
        blocks_advance(&cursor, note(&cursor, begin, bytes));
        ValueId value = value_at(&cursor, AT(begin), bytes);
        const void *inside = AT(begin + (uintptr_t)(i % 2 ? bytes - 1 : random_below((int)bytes)));
        assert_true(value && value_at(&cursor, inside, 1) == value);
        if (i % 3)
            blocks_advance(&cursor, note(&cursor, begin, -bytes));
        assert_int_equal(blocks_is_freed(&cursor, inside, value), i % 3 != 0);
        begin += (uintptr_t)bytes;
    }
    assert_true(value_at(&cursor, AT(1 << 20), 1));
}

TEST(devices_do_not_share_blocks) {
    BlockCursor own = new_cursor();
    BlockCursor other = new_cursor();
    note(&other, 8192, 512);
    blocks_advance(&other, note(&own, 4096, 512));
    assert_false(value_at(&other, AT(4096), 4));
    assert_true(value_at(&other, AT(8192), 4));
}

TEST(blocks_outlast_the_log_while_nobody_reads_it) {
    BlockCursor cursor = new_cursor();
    note(&cursor, 4096, 512);
    note(&cursor, 8192, 512);
    note(&cursor, 8192, -512);
    churn(&cursor, 3 * EVENTS_KEPT);
    blocks_advance(&cursor, events_mark());
    assert_true(value_at(&cursor, AT(4096), 512));
    assert_false(value_at(&cursor, AT(8192), 512));
}

TEST(a_reader_that_was_overtaken_learns_nothing_of_its_future) {
    BlockCursor cursor = new_cursor();
    blocks_advance(&cursor, note(&cursor, 4096, 512));
    ValueId value = value_at(&cursor, AT(4096), 512);
    note(&cursor, 4096, -512);
    note(&cursor, 4096, 512);
    churn(&cursor, 2 * EVENTS_KEPT);
    assert_false(blocks_is_freed(&cursor, AT(4096), value));
    assert_false(value_at(&cursor, AT(4096), 512));
    blocks_advance(&cursor, events_mark());
    assert_true(blocks_is_freed(&cursor, AT(4096), value));
}

TEST(memory_of_a_graph_never_counts_as_freed) {
    BlockCursor cursor = new_cursor();
    graphs_open_captures++;
    note(&cursor, 4096, 512);
    graphs_open_captures--;
    blocks_advance(&cursor, note(&cursor, 8192, 512));
    ValueId pooled = value_at(&cursor, AT(4096), 512);
    ValueId plain = value_at(&cursor, AT(8192), 512);
    note(&cursor, 4096, -512);
    blocks_advance(&cursor, note(&cursor, 8192, -512));
    assert_false(blocks_is_freed(&cursor, AT(4096), pooled));
    assert_true(blocks_is_freed(&cursor, AT(8192), plain));
}

/* Returns its argument if a block was missed, or was taken for freed too early or too late. */
static void *allocate_and_read(void *argument) {
    BlockCursor *cursor = argument;
    for (int i = 0; i < EVENTS_KEPT; i++) {
        blocks_advance(cursor, note(cursor, 4096, 512));
        ValueId value = value_at(cursor, AT(4096), 512);
        uint64_t freed = note(cursor, 4096, -512);
        if (!value || blocks_is_freed(cursor, AT(4096), value))
            return argument;
        blocks_advance(cursor, freed);
        if (value_at(cursor, AT(4096), 512))
            return argument;
    }
    return NULL;
}

TEST(threads_note_and_read_at_once) {
    BlockCursor cursors[] = {new_cursor(), new_cursor(), new_cursor()};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, allocate_and_read, &cursors[i]), 0);
    for (int i = 0; i < 3; i++) {
        void *fault;
        pthread_join(threads[i], &fault);
        assert_null(fault);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_holds_exactly_its_bytes),
        cmocka_unit_test(an_address_that_recurs_is_another_value),
        cmocka_unit_test(every_byte_is_found_among_blocks_of_all_sizes),
        cmocka_unit_test(devices_do_not_share_blocks),
        cmocka_unit_test(blocks_outlast_the_log_while_nobody_reads_it),
        cmocka_unit_test(a_reader_that_was_overtaken_learns_nothing_of_its_future),
        cmocka_unit_test(memory_of_a_graph_never_counts_as_freed),
        cmocka_unit_test(threads_note_and_read_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
