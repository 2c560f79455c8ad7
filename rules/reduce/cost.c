/* Both kernels read the same bytes, and neither can do so faster than a device copy. Each falls
 * short of that as far as its grid leaves the GPU empty. The vendor's grid follows from the op's
 * order, so a sum that it already spreads well is recognised at any size. */
#include "rules/reduce/cost.h"

#include "kernels/common/threads.h"
#include "rules/tensor/arithmetic.h"

#include <math.h>

enum {
    SM_THREADS = 2048, /* PyTorch sizes its grids for this many threads on a multiprocessor. */
    VENDOR_WIDTH = 4,  /* Its threads take up to this many neighbouring columns. */
    NARROW_LOAD_BYTES = 4
};

/* A wave is as many blocks as the GPU runs at once. */
typedef struct {
    double sm_threads; /* Each multiprocessor runs so many threads over all waves. */
    double waves;
    int64_t whole_waves; /* This is `waves`, rounded up. */
    int load_bytes;
} Grid;

/* Returns the extra time that comes from having too few loads in flight, as a share of the time of
 * a copy. */
static double starvation(const Device *device, const Grid *grid, double load_us) {
    double wanted_bytes = load_us * (double)device->copy_bytes_per_us / device->sm_count;
    double shortage =
        wanted_bytes / (grid->sm_threads / (double)grid->whole_waves * grid->load_bytes);
    return shortage * shortage;
}

/* Returns how many neighbouring columns one of the vendor's threads takes. It is 0 unless an axis
 * is contiguous both in the source and in the result. */
static int vendor_width(const ReduceOp *reduce) {
    bool has_columns = false;
    int64_t width =
        gcd(VENDOR_WIDTH, reduce->source_misalignment / dtype_bytes[reduce->source_type]);
    for (const ReduceAxis *axis = reduce->axis; axis < reduce->axis + reduce->rank; axis++) {
        if (axis->size == 1)
            continue;
        bool is_columns = axis->source_stride == 1 && axis->result_stride == 1;
        width = gcd(width, is_columns ? axis->size : axis->source_stride);
        has_columns |= is_columns;
    }
    return has_columns ? (int)width : 0;
}

/* Where blocks share a result, the last of them adds up their sums, each lane one at a time. Such
 * grids were also measured to lose more, the narrower their loads are. */
static double vendor_us(const Op *op, int width, double copy_us) {
    const ReduceOp *reduce = &op->reduce;
    const SumCosts *cost = &op->device->reduce.cost;
    ReduceOrder order = reduce->order;
    Layout source;
    Layout result;
    reduce_views(reduce, &source, &result);
    int64_t threads = layout_elements(&result) / width * order.lanes * order.blocks;
    int64_t wave = (int64_t)op->device->sm_count * SM_THREADS;
    Grid grid = {(double)threads / op->device->sm_count, (double)threads / (double)wave,
                 ceil_div(threads, wave), width * source.element_bytes};
    double loss = starvation(op->device, &grid, cost->vendor_load_us);
    double us = cost->vendor_start_us + cost->vendor_thread_us * grid.sm_threads;
    if (order.blocks > 1) {
        us += cost->vendor_finish_us * order.blocks / order.lanes;
        loss += cost->vendor_narrow_loss / (grid.load_bytes * grid.load_bytes);
    }
    return us + copy_us * (1 + loss);
}

/* With narrow loads, the blocks of a last, nearly empty wave cannot use the bandwidth that is left
 * to them. With few blocks, some multiprocessors get one more than the others. */
static double plan_us(const Op *op, const ReducePlan *plan, double copy_us) {
    const Device *device = op->device;
    const SumCosts *cost = &device->reduce.cost;
    int64_t blocks = plan->launch.blocks;
    int load_bytes = (int)plan->width * dtype_bytes[op->reduce.source_type];
    bool is_narrow = load_bytes <= NARROW_LOAD_BYTES;
    int resident = (is_narrow ? &device->reduce.scalar : &device->reduce.direct)->sm_threads;
    int64_t wave =
        device->sm_count * MAX(resident / round_up(plan->launch.threads, WARP_THREADS), 1);
    Grid grid = {(double)blocks * plan->launch.threads / device->sm_count,
                 (double)blocks / (double)wave, ceil_div(blocks, wave), load_bytes};

    double empty = is_narrow && blocks > wave ? (double)grid.whole_waves - grid.waves : 0;
    double uneven = (double)round_up(blocks, device->sm_count) / (double)blocks - 1;
    double loss = starvation(device, &grid, cost->load_us) +
                  cost->last_wave_loss * empty * empty / grid.waves + cost->uneven_loss * uneven;
    return cost->start_us + cost->thread_us * grid.sm_threads + copy_us * (1 + loss) +
           (plan->geometry.splits > 1 ? cost->split_us : 0);
}

double reduce_speedup(const Op *op, const ReducePlan *plan) {
    int width = vendor_width(&op->reduce);
    if (!op->reduce.order.lanes || !width)
        return INFINITY;
    double copy_us = (double)op_bytes_moved(op) / (double)op->device->copy_bytes_per_us;
    return vendor_us(op, width, copy_us) / plan_us(op, plan, copy_us);
}
