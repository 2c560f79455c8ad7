/* Chooses among the kernels of matmul.small, and shares a batch out among their blocks. */
#include "rules/matmul/small_kernels.h"

#include "kernels/common/threads.h"
#include "rules/tensor/arithmetic.h"
#include "rules/tensor/dtype.h"
#include "shim/text.h"

enum {
    SPAN_SPARE_BYTES = 32,
    MOST_GAPS = 2 /* A stage may hold this many times the bytes that are used. */
};

typedef struct {
    int64_t rows, columns, threads;
    KernelId staged[DTYPE_COUNT], in_place[DTYPE_COUNT];
} Shape;

#define THREAD_SHAPE(unused, rows, columns)                                                        \
    {rows, columns, 1, KERNELS_BY_TYPE(product_staged##rows##x##columns),                          \
     KERNELS_BY_TYPE(product##rows##x##columns)},
#define WARP_SHAPE(unused, rows, columns)                                                          \
    {rows,                                                                                         \
     columns,                                                                                      \
     WARP_THREADS,                                                                                 \
     {[DTYPE_F16] = KERNEL_product_staged##rows##x##columns##_f16,                                 \
      [DTYPE_BF16] = KERNEL_product_staged##rows##x##columns##_bf16}},

static const Shape shapes[] = {PRODUCT_THREAD_SHAPES(THREAD_SHAPE, )
                                   PRODUCT_WARP_SHAPES(WARP_SHAPE, )};

/* This counts the instructions for one matrix, roughly as the kernels are compiled. */
static double instructions_of(const Shape *shape, const ProductGeometry *geometry, int64_t bytes) {
    int64_t results = shape->rows * shape->columns, sides = shape->rows + shape->columns;
    int64_t each =
        shape->threads == 1
            ? 30 + 5 * sides + 4 * results + geometry->k * (results + sides * (bytes == 2 ? 3 : 2))
            : WARP_THREADS *
                      (50 + sides + ceil_div(geometry->k, 16) * (sides + results / 128 + 5)) +
                  4 * results;
    return (double)(each * ceil_div(geometry->m, shape->rows)) *
           (double)ceil_div(geometry->n, shape->columns);
}

static const Shape *cheapest_shape(const ProductGeometry *geometry, int64_t bytes, bool by_threads,
                                   bool by_warps) {
    const Shape *best = NULL;
    for (const Shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++)
        if ((shape->threads == 1 ? by_threads : by_warps) &&
            (!best ||
             instructions_of(shape, geometry, bytes) < instructions_of(best, geometry, bytes)))
            best = shape;
    return best;
}

static int64_t span_of(const ProductMatrix *matrix, int64_t batches, int64_t sides, int64_t k,
                       int64_t bytes) {
    return (batches - 1) * (int64_t)matrix->batch + (sides - 1) * matrix->side +
           (k - 1) * matrix->k + bytes;
}

/* Gives A, B and D their rooms. Returns the bytes of all, or INT64_MAX if much of them would be
 * gaps. */
static int64_t place_rooms(ProductGeometry *geometry, int64_t batches, int64_t rows,
                           int64_t bytes) {
    int64_t k = geometry->k, n = geometry->n;
    int64_t a = span_of(&geometry->a, batches, rows, k, bytes),
            b = span_of(&geometry->b, batches, n, k, bytes);
    int64_t b_room = round_up(a, SPAN_SPARE_BYTES) + SPAN_SPARE_BYTES;
    int64_t d_room = b_room + round_up(b, SPAN_SPARE_BYTES) + SPAN_SPARE_BYTES;
    geometry->stage =
        (ProductStage){(uint32_t)batches, (uint32_t)rows, (uint32_t)b_room, (uint32_t)d_room,
                       divider_make((uint32_t)ceil_div(geometry->m, rows))};
    return a + b > MOST_GAPS * batches * (rows + n) * k * bytes
               ? INT64_MAX
               : d_room + batches * rows * n * bytes + SPAN_SPARE_BYTES;
}

/* A block takes whole matrices if they are small, and otherwise rows of A with all of B. It should
 * have work for all its threads, and more bytes of its own than those of B. */
static int64_t plan_stage(const ProductLimits *limits, const Shape *shape, int64_t bytes,
                          ProductGeometry *geometry) {
    int64_t m = geometry->m, n = geometry->n, k = geometry->k;
    if ((m > 1 && geometry->d.side != n * bytes) ||
        (geometry->batches > 1 && (int64_t)geometry->d.batch != m * n * bytes))
        return INT64_MAX;
    int64_t whole = (m * k + k * n + m * n) * bytes;
    if (whole <= 2L * limits->stage_bytes || geometry->a.side < geometry->a.k) {
        int64_t each = (int64_t)(geometry->a.batch + geometry->b.batch) + m * n * bytes;
        return place_rooms(geometry, MIN(MAX(limits->stage_bytes / each, 1), geometry->batches), m,
                           bytes);
    }
    int64_t rows =
        round_up(MAX(limits->stage_bytes, k * n * bytes) / ((k + n) * bytes) + 1, shape->rows);
    return place_rooms(geometry, 1, MIN(round_up(ceil_div(m, ceil_div(m, rows)), shape->rows), m),
                       bytes);
}

/* Returns how many tiles cover so many rows of one matrix. */
static int64_t set_tiles(int64_t m, int64_t rows, int64_t columns, ProductGeometry *geometry) {
    geometry->row_tiles = divider_make((uint32_t)ceil_div(m, rows));
    geometry->column_tiles = divider_make((uint32_t)ceil_div(geometry->n, columns));
    return (int64_t)geometry->row_tiles.divisor * geometry->column_tiles.divisor;
}

/* With aligned rows, a thread that reads in place keeps enough in flight, and needs no barrier. */
static bool is_aligned(const ProductGeometry *geometry) {
    return geometry->a.unit == 16 && geometry->d.unit == 16 && geometry->k * geometry->a.k == 16;
}

void small_choose_kernel(const ProductLimits *limits, DType type, bool suits_threads,
                         ProductPlan *plan) {
    ProductGeometry *geometry = &plan->geometry;
    int64_t bytes = dtype_bytes[type];
    const Shape *shape = cheapest_shape(geometry, bytes, suits_threads, bytes == 2);
    int64_t shared_bytes = plan_stage(limits, shape, bytes, geometry);
    const ProductStage *stage = &geometry->stage;
    if (shared_bytes <= limits->most_stage_bytes && !(suits_threads && is_aligned(geometry))) {
        int64_t lanes = stage->batches *
                        set_tiles(stage->rows, shape->rows, shape->columns, geometry) *
                        shape->threads;
        int64_t most = shared_bytes > 3L * limits->stage_bytes / 2 ? PRODUCT_MOST_THREADS
                                                                   : PRODUCT_MOST_THREADS / 2;
        plan->launch = (KernelLaunch){
            shape->staged[type],
            (uint32_t)ceil_div(geometry->batches, stage->batches) * stage->chunks.divisor,
            (uint32_t)round_up(ceil_div(lanes, ceil_div(lanes, most)), WARP_THREADS),
            (uint32_t)shared_bytes};
    } else if (suits_threads) {
        shape = cheapest_shape(geometry, bytes, true, false);
        int64_t tiles =
            geometry->batches * set_tiles(geometry->m, shape->rows, shape->columns, geometry);
        plan->launch = (KernelLaunch){shape->in_place[type],
                                      (uint32_t)ceil_div(tiles, PRODUCT_MOST_THREADS / 2),
                                      PRODUCT_MOST_THREADS / 2};
    } else {
        int64_t tiles = geometry->batches *
                        set_tiles(geometry->m, PRODUCT_TILE_SIDE, PRODUCT_TILE_SIDE, geometry);
        plan->launch =
            (KernelLaunch){type == DTYPE_F16 ? KERNEL_product_tiles_f16 : KERNEL_product_tiles_bf16,
                           (uint32_t)tiles, PRODUCT_MOST_THREADS, PRODUCT_TILES_SHARED_BYTES};
    }
}
