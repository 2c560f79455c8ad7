#include "dispatch/cublas/matmul_kernel.h"

#include "rules/matmul/size_class.h"
#include "rules/matmul/tile_model.h"
#include "rules/op/matmul_faults.h"
#include "shim/thread_cache.h"

#include <string.h>

enum {
    MAX_ENTRIES = 4096,
    MAX_OFFERS = 8
};

/* From the first of these versions until the second, asking the heuristic can invalidate a capture.
 */
enum {
    HEURISTIC_BREAKS_CAPTURE = 130500,
    HEURISTIC_MENDED = 130700
};

typedef enum {
    FOR_PREDICTION,
    FOR_STRICT_PREDICTION,
    FOR_PRODUCT,
    FOR_COMMON_PRODUCT,
    FOR_CLASS,
    FOR_PLAN
} Purpose;

typedef struct {
    const Cublas *cublas;
    const Device *device;
    Policy policy;
    uint64_t purpose;
    MatmulOp matmul;
} Key;

typedef struct {
    LtProblem problem;
    cublasLtMatmulAlgo_t algorithm;
    LtConfig config;
    Decline decline;
} Entry;

static void release_entry(void *entry) {
    lt_problem_release(&((Entry *)entry)->problem);
}

/* Size classes have a cache of their own, so that a run of new shapes does not push them out. */
static _Thread_local ThreadCache shapes = {.release = release_entry};
static _Thread_local ThreadCache classes = {.release = release_entry};

static bool may_ask(const MatmulCall *call) {
    return call->problem.cublas->version < HEURISTIC_BREAKS_CAPTURE ||
           call->problem.cublas->version >= HEURISTIC_MENDED ||
           !driver_is_capturing(call->queue.stream);
}

/* `fresh` is set if the entry is new, and has its descriptors but no algorithm yet. */
static Decline find_entry(const MatmulCall *call, const Key *key, LtProblem *problem, Entry **entry,
                          bool *fresh) {
    *problem = call->problem;
    ThreadCache *cache = key->purpose == FOR_CLASS ? &classes : &shapes;
    *entry = thread_cache_find(cache, key, sizeof *key);
    *fresh = !*entry;
    if (*entry) {
        *problem = (*entry)->problem;
        problem->handle = call->problem.handle;
        return (*entry)->decline;
    }
    if (key->purpose != FOR_PLAN && !may_ask(call))
        return DECLINE_CAPTURING;
    if (!(*entry = thread_cache_add(cache, key, sizeof *key, sizeof **entry, MAX_ENTRIES)))
        return DECLINE_NO_MEMORY;
    if (!lt_problem_describe(&key->matmul, problem))
        (*entry)->decline = DECLINE_LIBRARY_REFUSED;
    (*entry)->problem = *problem;
    return (*entry)->decline;
}

static void key_init(Key *key, const MatmulCall *call, Purpose purpose, const MatmulOp *matmul) {
    memset(key, 0, sizeof *key);
    key->cublas = call->problem.cublas;
    key->device = call->queue.context->device;
    key->purpose = purpose;
    memcpy(&key->matmul, matmul, sizeof *matmul);
}

static Decline ask_first(const LtProblem *problem, const MatmulOp *matmul, bool any_reduction,
                         cublasLtMatmulAlgo_t *algorithm, LtConfig *config) {
    cublasLtMatmulHeuristicResult_t first;
    if (!lt_problem_ask(problem, matmul, any_reduction, 1, &first))
        return DECLINE_LIBRARY_REFUSED;
    *algorithm = first.algo;
    lt_config_read(problem->cublas, algorithm, config);
    return DECLINE_NONE;
}

static Decline predict(MatmulCall *call, const Key *key, bool any_reduction) {
    if (key->matmul.opaque)
        return may_ask(call) ? ask_first(&call->problem, &key->matmul, any_reduction,
                                         &call->algorithm, &call->config)
                             : DECLINE_CAPTURING;
    LtProblem problem;
    Entry *entry;
    bool fresh;
    Decline decline = find_entry(call, key, &problem, &entry, &fresh);
    if (decline)
        return decline;
    if (fresh)
        entry->decline =
            ask_first(&problem, &key->matmul, any_reduction, &entry->algorithm, &entry->config);
    call->algorithm = entry->algorithm;
    call->config = entry->config;
    return entry->decline;
}

void matmul_predict(MatmulCall *call, int64_t workspace_bytes, bool any_reduction,
                    MatmulOp *matmul) {
    /* The choice matters only if it is a TMA kernel, and those need aligned inputs. */
    if (matmul_alignment(matmul, MATMUL_A) < MATMUL_VECTOR_BYTES ||
        matmul_alignment(matmul, MATMUL_B) < MATMUL_VECTOR_BYTES)
        return;
    Key key;
    key_init(&key, call, any_reduction ? FOR_PREDICTION : FOR_STRICT_PREDICTION, matmul);
    key.matmul.workspace_bytes = workspace_bytes;
    Decline decline = predict(call, &key, any_reduction);
    call->predicts_anew = decline || matmul->opaque;
    if (!decline)
        lt_config_to_choice(call->problem.cublas, &call->config, &matmul->choice);
}

static bool try_config(const LtProblem *problem, const MatmulOp *matmul, const LtConfig *config,
                       cublasLtMatmulAlgo_t *algorithm) {
    MatmulChoice choice;
    lt_config_to_choice(problem->cublas, config, &choice);
    return matmul_keeps_order(matmul, &choice) &&
           lt_config_build(problem, matmul, config, algorithm) &&
           lt_problem_check(problem, matmul, algorithm);
}

/* Lets the rules improve or correct the tiling of `algorithm`, and returns true if the product can
 * then run on it. */
static bool adopt(const LtProblem *problem, const Op *product, cublasLtMatmulAlgo_t *algorithm) {
    Op op = *product;
    op.policy.disabled |=
        RULE_BIT(RULE_MATMUL_SMALL) | RULE_BIT(RULE_MATMUL_FOLD) | RULE_BIT(RULE_MATMUL_PAD);
    op.policy.disabled &= ~RULE_BIT(RULE_MATMUL_SPLITK_TAIL);
    LtConfig config;
    Decision decision;
    lt_config_read(problem->cublas, algorithm, &config);
    lt_config_to_choice(problem->cublas, &config, &op.matmul.choice);
    if (!matmul_keeps_order(&op.matmul, &op.matmul.choice))
        return false;
    rules_choose(&op, &decision);
    return (!decision.decline &&
            !lt_config_retile(problem, &op.matmul, &decision.plan.matmul.tiling, algorithm)) ||
           lt_problem_check(problem, &op.matmul, algorithm);
}

/* Gets the heuristic's first offer for the product's size class. Each class is asked about only
 * once. */
static bool ask_for_class(const MatmulCall *call, const MatmulOp *product,
                          cublasLtMatmulAlgo_t *algorithm) {
    Key key;
    key_init(&key, call, FOR_CLASS, product);
    size_class_round(&key.matmul);
    LtProblem problem;
    Entry *entry;
    bool fresh;
    if (find_entry(call, &key, &problem, &entry, &fresh))
        return false;
    if (fresh)
        entry->decline = ask_first(&problem, &key.matmul, false, &entry->algorithm, &entry->config);
    *algorithm = entry->algorithm;
    return !entry->decline;
}

/* The heuristic is slow on a size that it has not seen, so it is asked about the product itself
 * only if the kernel of the product's size class cannot run it. */
static Decline choose_for_product(const MatmulCall *call, const LtProblem *problem,
                                  const Op *product, cublasLtMatmulAlgo_t *algorithm) {
    if (ask_for_class(call, &product->matmul, algorithm) && adopt(problem, product, algorithm))
        return DECLINE_NONE;
    cublasLtMatmulHeuristicResult_t offers[MAX_OFFERS];
    int count = lt_problem_ask(problem, &product->matmul, false, MAX_OFFERS, offers);
    for (int i = 0; i < count; i++) {
        *algorithm = offers[i].algo;
        if (adopt(problem, product, algorithm))
            return DECLINE_NONE;
    }
    return DECLINE_LIBRARY_REFUSED;
}

static Decline choose_common(const MatmulCall *call, const LtProblem *problem, const Op *product,
                             cublasLtMatmulAlgo_t *algorithm) {
    LtConfig config = {
        .value = {[CUBLASLT_ALGO_CONFIG_ID] = MATMUL_TILED_ALGORITHM,
                  [CUBLASLT_ALGO_CONFIG_STAGES_ID] = CUBLASLT_MATMUL_STAGES_64xAUTO}};
    MatmulTiling tiling;
    if (tile_model_find_common(product->device, &product->matmul, &tiling) &&
        lt_config_set_tiling(&tiling, &config) &&
        try_config(problem, &product->matmul, &config, algorithm))
        return DECLINE_NONE;
    return choose_for_product(call, problem, product, algorithm);
}

static Decline choose_for_plan(const MatmulCall *call, const LtProblem *problem,
                               const MatmulOp *matmul, const Plan *plan,
                               cublasLtMatmulAlgo_t *algorithm) {
    if (!plan->matmul.tiling.split && try_config(problem, matmul, call->planned, algorithm))
        return DECLINE_NONE;
    *algorithm = call->algorithm;
    return lt_config_retile(problem, matmul, &plan->matmul.tiling, algorithm);
}

static Decline find_kernel(const MatmulCall *call, const Op *op, Purpose purpose, const Plan *plan,
                           MatmulKernel *kernel) {
    Key key;
    key_init(&key, call, purpose, &op->matmul);
    key.policy = op->policy;
    Entry *entry;
    bool fresh;
    Decline decline = find_entry(call, &key, &kernel->problem, &entry, &fresh);
    if (decline)
        return decline;
    if (fresh && purpose == FOR_PLAN)
        entry->decline =
            choose_for_plan(call, &kernel->problem, &op->matmul, plan, &entry->algorithm);
    else if (fresh && purpose == FOR_COMMON_PRODUCT)
        entry->decline = choose_common(call, &kernel->problem, op, &entry->algorithm);
    else if (fresh)
        entry->decline = choose_for_product(call, &kernel->problem, op, &entry->algorithm);
    kernel->algorithm = entry->algorithm;
    return entry->decline;
}

Decline matmul_kernel_for_product(const MatmulCall *call, const Op *op, bool common,
                                  MatmulKernel *kernel) {
    return find_kernel(call, op, common ? FOR_COMMON_PRODUCT : FOR_PRODUCT, NULL, kernel);
}

Decline matmul_kernel_for_plan(const MatmulCall *call, const Op *op, const Plan *plan,
                               MatmulKernel *kernel) {
    if (!op->matmul.opaque)
        return find_kernel(call, op, FOR_PLAN, plan, kernel);
    kernel->problem = call->problem;
    return choose_for_plan(call, &call->problem, &op->matmul, plan, &kernel->algorithm);
}

Decline matmul_kernel_run(const MatmulKernel *kernel, const MatmulOp *matmul,
                          LtArguments arguments) {
    if (!matmul_has(matmul, MATMUL_C) && !matmul->opaque)
        arguments.address[MATMUL_C] = arguments.address[MATMUL_D];
    if (matmul->bias && !matmul->opaque &&
        !lt_problem_set_bias(&kernel->problem, arguments.address[MATMUL_BIAS]))
        return DECLINE_LIBRARY_REFUSED;
    return lt_problem_run(&kernel->problem, &kernel->algorithm, &arguments)
               ? DECLINE_LIBRARY_REFUSED
               : DECLINE_NONE;
}
