#include "cli/report/advice.h"

#include "cli/command.h"
#include "dispatch/profile/families.h"
#include "rules/rules.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    PADDED_MULTIPLE = 64,
    LEAST_PADDED = 1024, /* Padding a smaller size would add over 6% to the work. */
    LEAST_VOCABULARY = 16384,
};

static void advise(json_object *advice, const json_object *row, char *sentence) {
    bool given = false;
    JSON_FOR_EACH (earlier, advice)
        given |= !strcmp(json_get_text(earlier, "advice"), sentence);
    if (!given) {
        json_object *item = json_append(advice, json_object_new_object());
        json_set_text(item, "advice", sentence);
        json_set_text(item, "op", json_get_text(row, "op"));
    }
    free(sentence);
}

static void advise_padding(json_object *advice, const json_object *row, int64_t size) {
    advise(advice, row,
           command_format("Pad the %s of %" PRId64 " to %" PRId64 " in the model: its matmuls then "
                          "run at full speed with no copies.",
                          size >= LEAST_VOCABULARY ? "vocabulary (or other size)" : "size", size,
                          roundup(size, PADDED_MULTIPLE)));
}

/* Only an operand's contiguous extent matters: an odd number of tokens usually costs nothing. */
static void consider(json_object *advice, const json_object *row) {
    char ignored[256];
    TextBuffer error = TEXT_BUFFER(ignored);
    Op op;
    if (strcmp(json_get_text(row, "rule"), rules[RULE_MATMUL_PAD].name) != 0 ||
        !op_parse(json_get_text(row, "op"), devices, &error, &op) || op.kind != OP_MATMUL)
        return;
    for (MatmulRole role = MATMUL_A; role <= MATMUL_D; role++) {
        if (!matmul_has(&op.matmul, role))
            continue;
        int64_t size = op.matmul.size[matmul_inner_axis(&op.matmul, role)];
        if (size >= LEAST_PADDED &&
            size * dtype_bytes[op.matmul.operand[role].type] % MATMUL_VECTOR_BYTES)
            advise_padding(advice, row, size);
    }
}

/* A declined op has a plan only where the vendor's operator cannot be given one, as on Ascend. */
static void consider_unused_plan(json_object *advice, const json_object *row) {
    const char *plan = json_get_text(row, "plan");
    if (*plan)
        advise(advice, row,
               command_format("The vendor's operator takes no tiling. In a kernel of your own, "
                              "use %s with %s.",
                              json_get_text(row, "rule"), plan));
}

json_object *advice_find(json_object *chosen, json_object *declined) {
    json_object *advice = json_object_new_array();
    JSON_FOR_EACH (row, chosen)
        consider(advice, row);
    JSON_FOR_EACH (row, declined) {
        consider(advice, row);
        consider_unused_plan(advice, row);
    }
    return advice;
}

static const double least_step_share = 0.03;
static const double most_ns_per_wait = 1e6; /* After a wait the host soon has its lead again. */

/* Each change takes about this share off the time of its family. bench/advice.py checks that. */
static const struct {
    Family family;
    double share;
    const char *advice;
} family_advice[] = {
    {FAMILY_LAYOUTS, 1,
     "cuDNN changes the layout of tensors around its convolutions. Give the model and its inputs "
     "memory_format=torch.channels_last."},
    {FAMILY_F32_MATMULS, 0.8,
     "Matmuls run in full f32. If 10 bits of mantissa will do, call "
     "torch.set_float32_matmul_precision(\"high\")."},
    {FAMILY_SLOW_ATTENTION, 0.6,
     "Attention runs on a slow kernel, as it does with a padding mask. Pack the sequences, or pad "
     "on the right and pass is_causal with no mask."},
};

static void advise_job(json_object *advice, const json_object *job, const Outlook *outlook,
                       double ns, const char *sentence) {
    if (ns < least_step_share * outlook->step)
        return;
    json_object *item = json_append(advice, json_object_new_object());
    json_set_text(item, "job", json_get_text(job, "job"));
    json_set_int(item, "step_saving_ns", (int64_t)fmin(ns, 0x1p62));
    json_set_real(item, "step_share", fmin(ns / outlook->step, 1));
    json_set_text(item, "advice", sentence);
}

void advice_from_profile(json_object *advice, const json_object *job, const Outlook *outlook) {
    const json_object *profile = json_object_object_get(job, "profile");
    bool is_host_bound = outlook_is_host_bound(outlook);
    JSON_FOR_EACH (family, json_object_object_get(profile, "families"))
        for (int i = 0; i < COUNT_OF(family_advice) && !is_host_bound; i++)
            if (!strcmp(json_get_text(family, "family"), family_names[family_advice[i].family]))
                advise_job(advice, job, outlook,
                           family_advice[i].share * (double)json_get_count(family, "ns"),
                           family_advice[i].advice);
    double idle = outlook->step - outlook->busy;
    if (is_host_bound)
        advise_job(advice, job, outlook, idle,
                   "The GPU waits for the host. Capture the step in CUDA graphs, or use a larger "
                   "batch, which is nearly free until the GPU is busy.");
    int64_t waits = json_get_count(profile, "waits");
    char *sentence =
        command_format("The host waits for the GPU %" PRId64
                       " time%s in a step, as at .item(), .cpu() or a tensor in an if, and "
                       "the GPU then waits for the host. Keep such values on the GPU, and read "
                       "them every few steps.",
                       waits, waits == 1 ? "" : "s");
    if (waits)
        advise_job(advice, job, outlook, fmin(idle, (double)waits * most_ns_per_wait), sentence);
    free(sentence);
}
