/* The rules as a shared object for bench/fit/model.py. A fit sets a device's numbers here and asks
 * the library's own code what follows from them, so no model exists twice. */
#include "rules/matmul/tile_model.h"
#include "rules/reduce/cost.h"
#include "rules/reduce/pays.h"
#include "rules/rules.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

typedef struct {
    const char *path; /* as a designator writes it */
    size_t offset;
    int integer_bytes;  /* 0 for a double */
    double first_guess; /* 0 unless it is the coefficient of a model */
} Field;

#define INTEGER_BYTES(value) _Generic(value, double : 0, default : sizeof(value))
#define FIELD(path, ...)                                                                           \
    { #path, offsetof(Device, path), INTEGER_BYTES(devices->path), __VA_ARGS__ }

/* Everything that a card's file sets, in the file's order. */
EXPORT const Field fit_fields[] = {
    FIELD(compute_capability),
    FIELD(sm_count),
    FIELD(copy_bytes_per_us),

    FIELD(matmul.tiling.compute_capability),
    FIELD(matmul.tiling.library),
    FIELD(matmul.tiling.launch_us, 4),
    FIELD(matmul.tiling.cluster_us, 0.2),
    FIELD(matmul.tiling.tensor_us, 0.6),
    FIELD(matmul.tiling.clock_loss, 0.2),
    FIELD(matmul.tiling.halved_loss, 0.03),
    FIELD(matmul.tiling.shared_row_us, 0.0005),
    FIELD(matmul.tiling.l2_row_us, 0.001),
    FIELD(matmul.tiling.row_us, 0.0002),
    FIELD(matmul.tiling.box_us, 0.006),
    FIELD(matmul.tiling.off_line, 0.4),
    FIELD(matmul.tiling.off_sector, 0.6),
    FIELD(matmul.tiling.tile_off_line, 0.4),
    FIELD(matmul.tiling.latency_us, 1.4),
    FIELD(matmul.tiling.step_us, 0.005),
    FIELD(matmul.tiling.odd_tile_us, 0.01),
    FIELD(matmul.tiling.cooperative_store_us, 1.8),
    FIELD(matmul.tiling.hidden_store_us, 3),
    FIELD(matmul.tiling.last_store_us, 1.5),
    FIELD(matmul.tiling.turn_us, 0.3),
    FIELD(matmul.tiling.store_off_sector, 0.3),
    FIELD(matmul.tiling.bandwidth_share, 1),
    FIELD(matmul.tiling.write_weight, 1.2),
    FIELD(matmul.tiling.reread_weight, 0.1),
    FIELD(matmul.tiling.l2_room_bytes, 25e6),
    FIELD(matmul.tiling.reduction_us, 1.5),
    FIELD(matmul.tiling.partial_weight, 1.5),
    FIELD(matmul.tiling.time_share),
    FIELD(matmul.tiling.unusual_share),

    FIELD(reduce.cost.vendor_start_us, 4),
    FIELD(reduce.cost.start_us, 2),
    FIELD(reduce.cost.vendor_thread_us, 0.0005),
    FIELD(reduce.cost.thread_us, 0.0005),
    FIELD(reduce.cost.vendor_load_us, 0.06),
    FIELD(reduce.cost.load_us, 0.03),
    FIELD(reduce.cost.vendor_narrow_loss, 1),
    FIELD(reduce.cost.vendor_finish_us, 0.3),
    FIELD(reduce.cost.split_us, 2),
    FIELD(reduce.cost.last_wave_loss, 0.2),
    FIELD(reduce.cost.uneven_loss, 0.04),
    FIELD(reduce.cost.least_speedup),

    FIELD(reduce.short_rows),
    FIELD(reduce.many_results),
    FIELD(reduce.store_sectors),
    FIELD(reduce.size_scale),
    FIELD(reduce.tma_size_scale),
    FIELD(reduce.tma_max_steps),
    FIELD(reduce.tma_max_straddling_steps),
    {NULL},
};

EXPORT Device *fit_device(int compute_capability, const char *model);
EXPORT Op *fit_op(const char *line);
EXPORT void fit_tilings_us(const Device *device, int count, const Op *const *ops,
                           const MatmulTiling *tilings, double *us);
EXPORT void fit_speedups(const Device *device, int count, Op *const *ops, double *speedups);
EXPORT const char *fit_choice(const Device *device, Op *op);

/* A copy, for the caller to change, of the device that this build has for such a GPU. */
Device *fit_device(int compute_capability, const char *model) {
    Device *device = malloc(sizeof *device);
    if (device)
        *device = *device_for_cuda(compute_capability, model);
    return device;
}

/* NULL if the line is not an op's. */
Op *fit_op(const char *line) {
    char reason[OP_LINE_BYTES];
    TextBuffer error = TEXT_BUFFER(reason);
    Op *op = malloc(sizeof *op);
    if (op && op_parse(line, devices, &error, op))
        return op;
    free(op);
    return NULL;
}

void fit_tilings_us(const Device *device, int count, const Op *const *ops,
                    const MatmulTiling *tilings, double *us) {
    for (int i = 0; i < count; i++)
        us[i] = tile_model_us(device, &ops[i]->matmul, &tilings[i]);
}

/* Infinite for a sum that is declined before it has a plan. */
void fit_speedups(const Device *device, int count, Op *const *ops, double *speedups) {
    for (int i = 0; i < count; i++) {
        Plan plan = {0};
        ops[i]->device = device;
        if (!op_is_small(ops[i], device->reduce.size_scale))
            reduce_direct_chooser.plan(ops[i], &plan);
        speedups[i] = plan.reduce.launch.blocks ? reduce_speedup(ops[i], &plan.reduce) : INFINITY;
    }
}

/* The way that the rules would run the op, as a sweep names it. NULL if they forward it. */
const char *fit_choice(const Device *device, Op *op) {
    static char words[64];
    Decision decision;
    op->device = device;
    op->policy.enabled = RULE_BIT(RULE_COUNT) - 1;
    rules_choose(op, &decision);
    if (decision.decline)
        return NULL;
    if (decision.plan.rule != RULE_MATMUL_TILE)
        return rules[decision.plan.rule].name;
    const MatmulTiling *tiling = &decision.plan.matmul.tiling;
    snprintf(words, sizeof words, "%d %d %d %d %d %d", tiling->tile.n, tiling->tile.m,
             tiling->cluster.n, tiling->cluster.m, tiling->variant, tiling->split);
    return words;
}
