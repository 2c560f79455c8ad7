/* Foreach launches go through the held lists and the real kernel, in one arena. A second arena gets
 * every launch at once and in order, as it would without Shunt. */
#include "dispatch/dispatch.h"
#include "dispatch/window/foreach.h"
#include "rules/tensor/arithmetic.h"
#include "tests/standin/standin.h"
#include "tests/unit/floats.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    GRAIN = 64,
    ARENA_BYTES = 1 << 18,
    MOST_TENSORS = 250,
    MOST_LISTS = 12,
    MOST_SHIFT = 5,
    UNTOUCHED = 0xa5
};

static _Alignas(GRAIN) char arenas[2][ARENA_BYTES];
static char *const arena = arenas[0];

static struct {
    HeldLists *lists;
    CudaQueue queue;
    BlockCursor cursor;
    DType type;
    int tensors, size[MOST_TENSORS];
    int launch_elements; /* A launch ends after this many, even inside a tensor. */
    int cut_odds;        /* One launch in so many is followed by a flush. */
    long launches, forwarded;
    int block_bytes[ARENA_BYTES / GRAIN];
} job;

/* A flat list's tensors are views of one block. */
typedef struct {
    char *base[MOST_TENSORS];
    char *flat;
} List;

static double apply(const Formula *formula, const float *in) {
    float s = formula->scalar[0];
    switch (formula->function) {
    case FUNCTION_MULTIPLY_SCALAR:
        return in[0] * s;
    case FUNCTION_DIVIDE_SCALAR:
        return in[0] / s;
    case FUNCTION_ADD_SCALAR:
        return in[0] + s;
    case FUNCTION_SQRT:
        return sqrtf(in[0]);
    case FUNCTION_MULTIPLY:
        return in[0] * in[1];
    case FUNCTION_ADD:
        return fmaf(s, in[1], in[0]);
    case FUNCTION_LERP_SCALAR:
        return fmaf(s, in[1] - in[0], in[0]);
    case FUNCTION_ADDCMUL:
        return fmaf(s, in[1] * in[2], in[0]);
    default:
        return fmaf(s, in[1] / in[2], in[0]);
    }
}

static void play(const ForeachStep *step, ptrdiff_t offset) {
    for (const ForeachPiece *piece = step->piece; piece < step->piece + step->count; piece++)
        for (int64_t i = piece->first; i < piece->end; i++) {
            float in[FUNCTION_MAX_INPUTS] = {0};
            for (int operand = 1; operand < step->operands; operand++) {
                int64_t at = step->broadcast >> operand & 1 ? 0 : i * dtype_bytes[job.type];
                in[operand - 1] = (float)load_float(piece->base[operand] + offset + at, job.type);
            }
            store_float(piece->base[0] + offset + i * dtype_bytes[job.type], job.type,
                        apply(&piece->formula, in));
        }
}

static CUresult forward(const Held *held) {
    play((const ForeachStep *)(held + 1), 0);
    job.forwarded++;
    return CUDA_SUCCESS;
}

static void flush(void) {
    blocks_advance(&job.cursor, events_mark());
    assert_int_equal(foreach_flush(job.lists, &job.cursor), CUDA_SUCCESS);
}

static void launch(const ForeachStep *step) {
    job.launches++;
    play(step, ARENA_BYTES);
    blocks_advance(&job.cursor, events_mark());
    size_t bytes = offsetof(ForeachStep, piece) + (size_t)step->count * sizeof(ForeachPiece);
    for (int tries = 0; tries < 2; tries++) {
        Held *held;
        if (!foreach_hold(job.lists, &job.queue, &job.cursor, step, sizeof *held + bytes, &held)) {
            *held = (Held){forward, forward};
            memcpy(held + 1, step, bytes);
            return job.cut_odds && !random_below(job.cut_odds) ? flush() : (void)0;
        }
        flush();
    }
    play(step, 0);
    job.forwarded++;
}

/* Operand 0 is the output. Tensor i gets the scalar `s + i * slope`. */
static void run_op(Function function, float s, float slope, int broadcast,
                   const List *const *lists) {
    static ForeachStep step;
    step.operands = function_info[function].inputs + 1;
    step.broadcast = (uint8_t)broadcast;
    int room = job.launch_elements;
    for (int i = 0; i < job.tensors; i++)
        for (int first = 0, end; first < job.size[i]; first = end) {
            end = MIN(job.size[i], first + room);
            ForeachPiece *piece = &step.piece[step.count++];
            Formula formula = {function, job.type, {s + (float)i * slope, 1}};
            *piece = (ForeachPiece){formula, {0}, job.size[i], first, end};
            for (int operand = 0; operand < step.operands; operand++)
                piece->base[operand] = lists[operand]->base[broadcast >> operand & 1 ? 0 : i];
            room -= end - first;
            if (!room || (i == job.tensors - 1 && end == job.size[i])) {
                launch(&step);
                step.count = 0;
                room = job.launch_elements;
            }
        }
}

#define OP(function, s, ...) run_op(FUNCTION_##function, s, 0, 0, (const List *[]){__VA_ARGS__})

/* The first gap that fits is taken, so freed addresses come back at once. */
static char *allocate(int elements) {
    int bytes = (int)round_up((int64_t)elements * dtype_bytes[job.type], GRAIN);
    int start = 0;
    for (int at = 0; at < start + bytes; at += GRAIN)
        if (job.block_bytes[at / GRAIN])
            start = at + job.block_bytes[at / GRAIN];
    assert_true(start + bytes < ARENA_BYTES - 2 * GRAIN);
    job.block_bytes[start / GRAIN] = bytes;
    blocks_note((Event){(uintptr_t)arena + (uintptr_t)start, bytes, job.cursor.device});
    return arena + start;
}

static void release(const char *block) {
    int *bytes = &job.block_bytes[(block - arena) / GRAIN];
    blocks_note((Event){(uintptr_t)block, -*bytes, job.cursor.device});
    *bytes = 0;
}

static void fill(char *base, int elements) {
    for (int i = 0; i < elements; i++, base += dtype_bytes[job.type]) {
        store_float(base, job.type, (random_below(2000) + 100) / 1024.0);
        memcpy(base + ARENA_BYTES, base, (size_t)dtype_bytes[job.type]);
    }
}

static List new_list(bool is_filled) {
    List list = {0};
    for (int i = 0; i < job.tensors; i++) {
        list.base[i] = allocate(job.size[i]);
        fill(list.base[i], is_filled ? job.size[i] : 0);
    }
    return list;
}

static void free_list(const List *list) {
    for (int i = 0; i < job.tensors; i++)
        release(list->base[i]);
}

static void view_flat(List *list, int shift) {
    for (int i = 0; i < job.tensors; shift += job.size[i++])
        list->base[i] = list->flat + (ptrdiff_t)shift * dtype_bytes[job.type];
}

static List new_flat_list(void) {
    int elements = MOST_SHIFT;
    for (int i = 0; i < job.tensors; i++)
        elements += job.size[i];
    List list = {.flat = allocate(elements)};
    fill(list.flat, elements);
    view_flat(&list, 0);
    return list;
}

static void start(DType type, int tensors, int launch_elements, int cut_odds) {
    if (!job.lists) {
        dispatch_policy();
        job.queue.context = cuda_context_current();
        job.lists = foreach_create();
    }
    for (int at = 0; at < ARENA_BYTES; at += GRAIN)
        if (job.block_bytes[at / GRAIN])
            release(arena + at);
    memset(arenas, UNTOUCHED, sizeof arenas);
    job.type = type;
    job.tensors = tensors;
    job.launch_elements = launch_elements;
    job.cut_odds = cut_odds;
    job.launches = job.forwarded = 0;
    for (int i = 0; i < tensors; i++)
        job.size[i] = tensors > 8 ? 1 + i % 9 : RANDOM_PICK(1, 3, 16, 16, 16, 16, 37, 130);
}

/* The CPU's NaNs are not the GPU's, so any NaN will do. */
static void assert_same_as_stock(const char *begin, int bytes) {
    for (const char *at = begin; at < begin + bytes; at += dtype_bytes[job.type])
        if (memcmp(at, at + ARENA_BYTES, (size_t)dtype_bytes[job.type]) != 0)
            assert_true(isnan(load_float(at, job.type)) &&
                        isnan(load_float(at + ARENA_BYTES, job.type)));
}

static void assert_list_is_right(const List *list) {
    for (int i = 0; i < job.tensors; i++)
        assert_same_as_stock(list->base[i], job.size[i] * dtype_bytes[job.type]);
}

/* Returns the launches of Shunt's kernel that an AdamW step took. */
static long run_adamw(float slope) {
    List p = new_list(true), m = new_list(true), v = new_list(true), g = new_flat_list();
    view_flat(&g, 1);
    List factor = {{allocate(1)}};
    fill(factor.base[0], 1);
    long before = standin_launch_count();
    run_op(FUNCTION_MULTIPLY, 0, 0, 1 << 2, (const List *[]){&g, &g, &factor});
    release(factor.base[0]);
    OP(MULTIPLY_SCALAR, 0.99F, &p, &p);
    OP(LERP_SCALAR, 0.1F, &m, &m, &g);
    OP(MULTIPLY_SCALAR, 0.999F, &v, &v);
    OP(ADDCMUL, 0.001F, &v, &v, &g, &g);
    List root = new_list(false);
    OP(SQRT, 0, &root, &v);
    run_op(FUNCTION_DIVIDE_SCALAR, 0.3F, slope, 0, (const List *[]){&root, &root});
    OP(ADD_SCALAR, 1e-3F, &root, &root);
    OP(ADDCDIV, -0.01F, &p, &p, &m, &root);
    free_list(&root);
    flush();
    for (const List *const *list = (const List *[]){&p, &m, &v, &g, NULL}; *list; list++)
        assert_list_is_right(*list);
    assert_int_equal(job.forwarded, 0);
    assert_int_equal((uint8_t)root.base[job.tensors - 1][0], UNTOUCHED);
    return standin_launch_count() - before;
}

TEST(clipping_and_adamw_take_one_launch_and_store_no_temporary) {
    for (DType type = DTYPE_F32; type <= DTYPE_BF16; type++) {
        start(type, 5, 1000, 0);
        job.size[1] = 5003;
        job.size[3] = 4096;
        assert_int_equal(run_adamw(0), 1);
        assert_true(job.launches > 80);
    }
}

TEST(a_list_goes_on_in_another_launch_when_a_table_is_full) {
    start(DTYPE_F32, MOST_TENSORS, 200, 0);
    assert_int_equal(run_adamw(0), 4);
    start(DTYPE_F32, 40, 200, 0);
    assert_int_equal(run_adamw(0.01F), 2);
}

TEST(a_freed_result_that_no_launch_has_read_is_stored) {
    start(DTYPE_F32, 3, 1000, 0);
    List x = new_list(true), result = new_list(false);
    OP(SQRT, 0, &result, &x);
    OP(ADD_SCALAR, 2, &result, &result);
    free_list(&result);
    flush();
    assert_int_equal(job.forwarded, 0);
    assert_list_is_right(&result);
}

TEST(an_output_on_another_tensors_freed_input_waits_for_its_readers) {
    start(DTYPE_F32, 2, 1000, 0);
    job.size[0] = job.size[1] = 16;
    List x = new_list(true), y = new_list(true);
    OP(ADD, 2, &y, &y, &x);
    OP(SQRT, 0, &y, &y);
    free_list(&x);
    List reused = new_list(false);
    List crossed = {{reused.base[1], reused.base[0]}};
    assert_ptr_equal(crossed.base[0], x.base[1]);
    OP(MULTIPLY_SCALAR, 3, &crossed, &y);
    OP(ADD_SCALAR, 1, &crossed, &crossed);
    flush();
    assert_int_equal(job.forwarded, 0);
    assert_list_is_right(&y);
    assert_list_is_right(&crossed);
}

TEST(launches_that_race_or_lie_in_no_block_are_forwarded) {
    start(DTYPE_F32, 2, 1000, 0);
    job.size[0] = job.size[1] = 16;
    List twice = new_list(true);
    List foreign = {{arena + ARENA_BYTES - GRAIN - GRAIN, arena + ARENA_BYTES - GRAIN}};
    twice.base[1] = twice.base[0];
    for (const List *const *list = (const List *[]){&twice, &foreign, NULL}; *list; list++) {
        OP(MULTIPLY_SCALAR, 3, *list, *list);
        OP(ADD_SCALAR, 1, *list, *list);
    }
    flush();
    assert_int_equal(job.forwarded, 4);
}

TEST(a_failure_of_any_driver_call_loses_no_work) {
    for (long calls = 0, left = -1; left < 0; calls++) {
        start(DTYPE_F32, MOST_TENSORS, 2000, 0);
        List x = new_list(true);
        OP(MULTIPLY_SCALAR, 3, &x, &x);
        OP(ADD_SCALAR, 1, &x, &x);
        standin_fail_after(calls);
        flush();
        left = standin_fail_after(-1);
        assert_list_is_right(&x);
    }
}

/* Returns true if one op over a tensor of this size is still held after a millisecond's pause. */
static bool outlasts_pause(int64_t elements, bool is_busy) {
    static ForeachStep step = {.operands = 2, .count = 1};
    char *base = (char *)((uintptr_t)1 << 40);
    step.piece[0] = (ForeachPiece){{FUNCTION_SQRT, DTYPE_F32}, {base, base}, elements, 0, elements};
    blocks_note((Event){(uintptr_t)base, elements * 4, job.cursor.device});
    blocks_advance(&job.cursor, events_mark());
    HeldLists *lists = foreach_create();
    assert_null(foreach_hold(lists, &job.queue, &job.cursor, &step, sizeof(Held), &(Held *){0}));
    usleep(1000);
    standin_set_events_pending(is_busy);
    bool is_held = foreach_patience_ns(lists, 1000000) > 1000000;
    standin_set_events_pending(false);
    foreach_destroy(lists);
    return is_held;
}

TEST(an_idle_gpu_waits_only_for_lists_whose_bytes_repay_it) {
    start(DTYPE_F32, 1, 1, 0);
    assert_false(outlasts_pause(1 << 20, false));
    assert_true(outlasts_pause(1 << 20, true));
    assert_true(outlasts_pause((int64_t)1 << 40, false));
}

typedef struct {
    int count;
    List list[MOST_LISTS];
} Pool;

static List *any_list(Pool *pool) {
    return &pool->list[random_below(pool->count)];
}

/* The alias has the same tensors in another order, or views a flat block from another start. A
 * tensor may also appear in it twice. */
static void add_alias(Pool *pool) {
    List alias = *any_list(pool);
    int a = random_below(job.tensors);
    int b = random_below(job.tensors);
    if (alias.flat && random_below(2)) {
        view_flat(&alias, random_below(MOST_SHIFT));
    } else if (alias.flat && job.size[a] == job.size[b]) {
        char *first = alias.base[a];
        alias.base[a] = alias.base[b];
        alias.base[b] = random_below(4) ? first : alias.base[b];
    }
    if (alias.flat)
        pool->list[pool->count++] = alias;
}

static void add_op(Pool *pool) {
    Function function = RANDOM_PICK(FUNCTION_MULTIPLY_SCALAR, FUNCTION_ADD_SCALAR, FUNCTION_ADD,
                                    FUNCTION_MULTIPLY, FUNCTION_LERP_SCALAR, FUNCTION_ADDCMUL);
    const List *lists[] = {NULL, any_list(pool), any_list(pool), any_list(pool)};
    lists[0] = lists[1];
    if (pool->count < MOST_LISTS && !random_below(3)) {
        pool->list[pool->count] = new_list(false);
        lists[0] = &pool->list[pool->count++];
    }
    float s = (float)(1 + random_below(6)) / 16;
    run_op(function, s, random_below(4) ? 0 : 1.0F / 128, random_below(8) ? 0 : 1 << 2, lists);
}

static void drop_list(Pool *pool) {
    List *list = any_list(pool);
    if (!list->flat)
        free_list(list);
    *list = pool->list[--pool->count];
}

TEST(random_programs_give_stocks_bits_wherever_they_are_cut) {
    long launches = 0;
    long forwarded = 0;
    for (int program = 0; program < 400; program++) {
        start((DType)random_below(3), RANDOM_PICK(1, 2, 3, 5), RANDOM_PICK(11, 50, 1000),
              RANDOM_PICK(0, 0, 9, 60));
        static Pool pool;
        pool = (Pool){4, {new_list(true), new_flat_list(), new_list(true), new_flat_list()}};
        for (int moves = RANDOM_PICK(4, 12, 60); moves; moves--) {
            int move = random_below(20);
            if (move < 5 && pool.count > 2)
                drop_list(&pool);
            else if (move == 5 && pool.count < MOST_LISTS)
                add_alias(&pool);
            else
                add_op(&pool);
        }
        flush();
        for (int i = 0; i < pool.count; i++)
            assert_list_is_right(&pool.list[i]);
        launches += job.launches;
        forwarded += job.forwarded;
    }
    assert_true(forwarded < launches / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clipping_and_adamw_take_one_launch_and_store_no_temporary),
        cmocka_unit_test(a_list_goes_on_in_another_launch_when_a_table_is_full),
        cmocka_unit_test(a_freed_result_that_no_launch_has_read_is_stored),
        cmocka_unit_test(an_output_on_another_tensors_freed_input_waits_for_its_readers),
        cmocka_unit_test(launches_that_race_or_lie_in_no_block_are_forwarded),
        cmocka_unit_test(a_failure_of_any_driver_call_loses_no_work),
        cmocka_unit_test(an_idle_gpu_waits_only_for_lists_whose_bytes_repay_it),
        cmocka_unit_test(random_programs_give_stocks_bits_wherever_they_are_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
