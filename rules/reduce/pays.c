#include "rules/reduce/pays.h"

#include "kernels/common/threads.h"
#include "rules/reduce/cost.h"
#include "rules/tensor/arithmetic.h"

enum {
    VENDOR_BLOCK_THREADS = 512,
    VENDOR_WARP_TERMS = 1024,
    SECTOR_BYTES = 32,
    CACHED_LOAD_SECTORS = 20 /* A warp's scattered load from L1 costs as much as so many from L2. */
};

static bool has_whole_vectors(const ReduceShape *shape) {
    return vector_bytes(shape) == REDUCE_VECTOR_BYTES;
}

/* For a norm's weight and bias gradients, the vendor's kernel has a block for every 32 columns. It
 * fills the GPU if the rows are wide, and ours has too little to split if they are few. */
static bool affine_is_wide(const Op *op, const ReduceShape *shape) {
    const AffineLimits *limits = &op->device->reduce.affine;
    int64_t columns = shape->columns.size;
    return columns >= (shape->width > 1 ? limits->wide_columns : limits->wide_misaligned_columns) ||
           columns * shape->element_bytes > limits->wide_bytes ||
           shape->rows.size < limits->rows_per_column * columns;
}

/* The vendor's kernel gives a thread to each result. That suits many short sums whose results lie
 * in the source's order, unless our kernel can load whole vectors. */
static bool has_many_short_sums(const Op *op, const ReduceShape *shape) {
    const ReduceLimits *limits = &op->device->reduce;
    return !has_whole_vectors(shape) && shape->columns.result_stride == 1 &&
           axes_elements(&shape->reduced) / shape->fold < limits->short_rows &&
           result_count(shape) >= limits->many_results;
}

/* Where the contiguous axis is summed over, our kernel spends a block on each result. The vendor's
 * spends a warp, which is enough for few terms if its loads are neighbours. */
static bool has_few_terms_in_runs(const ReduceOp *reduce, const ReduceShape *shape) {
    bool has_runs = false;
    for (const ReduceAxis *axis = reduce->axis; axis < reduce->axis + reduce->rank; axis++)
        has_runs |=
            !axis->result_stride && axis->source_stride == 1 && axis->size >= WARP_THREADS / 2;
    return has_runs && axes_elements(&shape->reduced) < VENDOR_WARP_TERMS;
}

/* Rows that are folded in the vendor's order end with several passes over shared memory. With under
 * two steps of loads before them, that costs more than the vendor's narrow loads of neighbours. */
static bool has_short_folds(const ReduceShape *shape, const ReduceGeometry *geometry) {
    return geometry->fold > 1 && geometry->order.lanes && geometry->rows < 2 * REDUCE_DEPTH &&
           shape->columns.result_stride == 1;
}

/* A plan that adds in another order changes the job's last bits, so it must gain more. */
static bool gains_too_little(const Op *op, const ReducePlan *plan) {
    const ReduceLimits *limits = &op->device->reduce;
    double speedup = reduce_speedup(op, plan);
    return speedup < limits->cost.least_speedup ||
           (!plan->geometry.order.lanes && speedup < limits->reordering_speedup);
}

static bool vendor_is_fast(const Op *op, const ReduceShape *shape, const ReducePlan *plan) {
    if (op->reduce.function == REDUCE_AFFINE)
        return affine_is_wide(op, shape);
    return has_many_short_sums(op, shape) || has_few_terms_in_runs(&op->reduce, shape) ||
           has_short_folds(shape, &plan->geometry) || gains_too_little(op, plan);
}

/* If few results lie between two whose terms are neighbours, one of the vendor's blocks uses at
 * least half of each sector that it fetches. Its scattered loads then mostly hit L1. */
static bool vendor_reuses_sectors(const ReduceOp *reduce, const ReduceShape *shape) {
    int64_t between = 1;
    for (const ReduceAxis *axis = reduce->axis; axis < reduce->axis + reduce->rank; axis++)
        if (axis->result_stride && axis->result_stride < shape->columns.result_stride)
            between *= axis->size;
    return VENDOR_BLOCK_THREADS / between * shape->element_bytes >= SECTOR_BYTES / 2;
}

/* Our warps read the source in order, so if the result is transposed, each of their stores writes
 * part of a different 32-byte sector. The vendor's warps write the result in order and scatter
 * their loads instead. Scattered loads cost less than scattered stores, unless each result has
 * several terms. */
static bool stores_outweigh_loads(const Op *op, const ReduceShape *shape) {
    int64_t apart = shape->columns.result_stride;
    int most = vendor_reuses_sectors(&op->reduce, shape) ? CACHED_LOAD_SECTORS : WARP_THREADS;
    int64_t vendor_sectors = axes_elements(&shape->reduced) * MIN(apart, most);
    return apart > 1 && vendor_sectors < (int64_t)op->device->reduce.store_sectors * WARP_THREADS;
}

/* A warp reads along the rows. If those lie far apart while a sector holds parts of several planes,
 * each of the planes fetches that sector again. */
static bool refetches_sectors(const ReduceShape *shape) {
    int64_t sector = SECTOR_BYTES / shape->element_bytes;
    bool planes_share = false;
    for (int i = 0; i < shape->planes.count; i++)
        planes_share |=
            shape->planes.axis[i].size > 1 && shape->planes.axis[i].source_stride < sector;
    return planes_share && shape->rows.source_stride >= sector;
}

Decline reduce_pays(const Op *op, const ReduceShape *shape, const ReducePlan *plan) {
    if (stores_outweigh_loads(op, shape) || refetches_sectors(shape))
        return DECLINE_NO_GAIN;
    return vendor_is_fast(op, shape, plan) ? DECLINE_VENDOR_IS_FAST : DECLINE_NONE;
}
