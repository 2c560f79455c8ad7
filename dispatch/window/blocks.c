#include "dispatch/window/blocks.h"

#include "dispatch/policy.h"
#include "dispatch/rollout/graphs.h"
#include "dispatch/rollout/steps.h"
#include "dispatch/window/block_table.h"
#include "rules/tensor/arithmetic.h"

#include <pthread.h>

enum {
    /* No table falls further behind than twice this, so none needs an event that the log lost. */
    CATCH_UP_EVENTS = EVENTS_KEPT / 2
};

typedef struct {
    pthread_mutex_t lock;
    BlockTable blocks;
    uint64_t mark; /* The table holds the blocks that were live at this mark. */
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

/* A value's id is the mark just after its allocation, followed by its block's class. */
static ValueId value_of(uint64_t mark, int64_t bytes) {
    return mark << BLOCK_CLASS_BITS | (uint64_t)block_class(bytes);
}

static void apply(BlockTable *blocks, Event event, uint64_t mark_after) {
    if (event.bytes > 0)
        return block_table_add(blocks, event.address, event.bytes,
                               value_of(mark_after, event.bytes));
    Block *block = block_table_find(blocks, event.address, block_class(-event.bytes));
    if (block || (block = block_table_find(blocks, event.address, 0)))
        block->value = 0;
}

/* Returns the device's table, which has taken in the events before the mark. */
static Table *lock_table(int device, uint64_t mark) {
    Table *table = &tables[device];
    pthread_mutex_lock(&table->lock);
    while (table->mark < mark && device < table_count) {
        Event event = events_read(table->mark++);
        if (event.device == device)
            apply(&table->blocks, event, table->mark);
    }
    return table;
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
            pthread_mutex_unlock(&lock_table(device, mark - CATCH_UP_EVENTS)->lock);
    events_append(event);
    pthread_mutex_unlock(&writer.lock);
}

/* The table can be ahead of the cursor. A block in it that is older than the cursor was live at the
 * cursor too. */
ValueBlock blocks_find(const BlockCursor *cursor, const void *address, int64_t bytes) {
    Table *table = lock_table(cursor->device, cursor->mark);
    uintptr_t begin = (uintptr_t)address;
    const Block *block = block_table_find(&table->blocks, begin, block_class(MAX(bytes, 1)));
    bool holds = block && block->value >> BLOCK_CLASS_BITS <= cursor->mark &&
                 (uintptr_t)bytes <= block->end - begin;
    ValueBlock found =
        holds ? (ValueBlock){block->begin, block->end, block->value} : (ValueBlock){0};
    pthread_mutex_unlock(&table->lock);
    return found;
}

/* A free in a graph's memory proves nothing: to restore a checkpoint of the graph's pool, PyTorch
 * frees all its blocks and allocates the live ones again, and expects their contents to last. */
bool blocks_is_freed(const BlockCursor *cursor, const void *address, ValueId value) {
    Table *table = lock_table(cursor->device, cursor->mark);
    uintptr_t begin = (uintptr_t)address;
    int size_class = (int)(value % (1 << BLOCK_CLASS_BITS));
    const Block *block = block_table_find_in(&table->blocks, begin, size_class);
    bool is_freed = table->mark <= cursor->mark && (!block || block->value != value);
    pthread_mutex_unlock(&table->lock);
    return is_freed && (begin < table->captured_begin || begin >= table->captured_end);
}
