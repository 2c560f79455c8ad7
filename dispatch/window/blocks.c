#include "dispatch/window/blocks.h"

#include "dispatch/policy.h"
#include "dispatch/rollout/graphs.h"
#include "dispatch/rollout/steps.h"
#include "rules/tensor/arithmetic.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

enum {
    /* No table falls further behind than twice this, so none needs an event that the log lost. */
    CATCH_UP_EVENTS = EVENTS_KEPT / 2
};

typedef struct {
    uintptr_t begin, end;
    ValueId value; /* This is the mark just after the block's allocation. */
} Block;

typedef struct {
    pthread_mutex_t lock;
    void *tree;    /* This is a search tree of Blocks, none of which overlap. */
    uint64_t mark; /* The tree holds the blocks that were live at this mark. */
    /* All that was allocated during a graph's capture lies within these addresses. */
    _Atomic uintptr_t captured_begin, captured_end;
} Table;

/* A zeroed mutex is an unlocked one in glibc. */
static Table tables[UINT8_MAX + 1];
static atomic_int table_count;

/* Only threads that note an event take this lock, and it has a cache line to itself. */
static struct {
    _Alignas(64) pthread_mutex_t lock;
    atomic_bool has_stopped;
} writer = {PTHREAD_MUTEX_INITIALIZER};

/* Blocks that overlap compare as equal, so a search finds the block around any byte. */
static int compare_blocks(const void *left, const void *right) {
    const Block *a = left;
    const Block *b = right;
    return (a->begin >= b->end) - (a->end <= b->begin);
}

static Block *block_within(const Table *table, uintptr_t begin, uintptr_t end) {
    Block *const *found = tfind(&(Block){begin, end}, &table->tree, compare_blocks);
    return found ? *found : NULL;
}

static void remove_block(Table *table, Block *block) {
    tdelete(block, &table->tree, compare_blocks);
    free(block);
}

/* Without memory the block stays unknown, and so nothing that uses it is fused. */
static void add_block(Table *table, Block wanted) {
    Block *block = malloc(sizeof *block);
    if (!block)
        return;
    *block = wanted;
    Block **placed;
    while ((placed = tsearch(block, &table->tree, compare_blocks)) && *placed != block)
        remove_block(table, *placed);
    if (!placed)
        free(block);
}

static void apply(Table *table, Event event, uint64_t mark_after) {
    if (event.bytes > 0)
        return add_block(
            table, (Block){event.address, event.address + (uintptr_t)event.bytes, mark_after});
    Block *block = block_within(table, event.address, event.address + 1);
    if (block)
        remove_block(table, block);
}

static void catch_up(int device, uint64_t mark) {
    Table *table = &tables[device];
    pthread_mutex_lock(&table->lock);
    while (table->mark < mark) {
        Event event = events_read(table->mark++);
        if (event.device == device)
            apply(table, event, table->mark);
    }
    pthread_mutex_unlock(&table->lock);
}

static void stop_noting(void) {
    writer.has_stopped = true;
}

static bool is_off_for_good(void) {
    Policy policy = policy_in_force();
    return policy.mode == MODE_OFF && !steps_watched_while_off;
}

/* A device's table starts at the device's first event. A forked child notes nothing, because
 * another thread may have held a lock at the fork. */
static void add_devices(int last) {
    if (!table_count && pthread_atfork(NULL, NULL, stop_noting))
        stop_noting();
    for (; table_count <= last; table_count++) {
        Table *table = &tables[table_count];
        pthread_mutex_lock(&table->lock);
        table->mark = events_mark();
        table->captured_begin = UINTPTR_MAX;
        pthread_mutex_unlock(&table->lock);
    }
}

static void note_captured(Table *table, Event event) {
    table->captured_begin = MIN(table->captured_begin, event.address);
    table->captured_end = MAX(table->captured_end, event.address + (uintptr_t)event.bytes);
}

void blocks_note(Event event) {
    if (writer.has_stopped || is_off_for_good())
        return;
    pthread_mutex_lock(&writer.lock);
    if (event.device >= table_count)
        add_devices(event.device);
    if (event.bytes > 0 && atomic_load_explicit(&graphs_open_captures, memory_order_relaxed))
        note_captured(&tables[event.device], event);
    uint64_t mark = events_mark();
    if (mark % CATCH_UP_EVENTS == 0 && mark > 0)
        for (int device = 0; device < table_count; device++)
            catch_up(device, mark - CATCH_UP_EVENTS);
    events_append(event);
    pthread_mutex_unlock(&writer.lock);
}

void blocks_advance(BlockCursor *cursor, uint64_t mark) {
    if (mark <= cursor->mark)
        return;
    cursor->mark = mark;
    if (cursor->device < table_count)
        catch_up(cursor->device, mark);
}

/* The table can be ahead of the cursor. A block in it that is older than the cursor was live at the
 * cursor too. */
ValueId blocks_find(const BlockCursor *cursor, const void *address, int64_t bytes) {
    Table *table = &tables[cursor->device];
    uintptr_t begin = (uintptr_t)address;
    pthread_mutex_lock(&table->lock);
    const Block *block = block_within(table, begin, begin + 1);
    bool holds = block && block->value <= cursor->mark && (uintptr_t)bytes <= block->end - begin;
    ValueId value = holds ? block->value : 0;
    pthread_mutex_unlock(&table->lock);
    return value;
}

/* A free in a graph's memory proves nothing: to restore a checkpoint of the graph's pool, PyTorch
 * frees all its blocks and allocates the live ones again, and expects their contents to last. */
bool blocks_is_freed(const BlockCursor *cursor, const void *address, ValueId value) {
    Table *table = &tables[cursor->device];
    uintptr_t begin = (uintptr_t)address;
    if (begin >= table->captured_begin && begin < table->captured_end)
        return false;
    pthread_mutex_lock(&table->lock);
    const Block *block = block_within(table, begin, begin + 1);
    bool is_freed = table->mark <= cursor->mark && (!block || block->value != value);
    pthread_mutex_unlock(&table->lock);
    return is_freed;
}
