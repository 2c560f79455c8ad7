#include "hooks/cublas/repeats.h"

#include "dispatch/ledger.h"
#include "dispatch/profile/profile.h"
#include "dispatch/rollout/graphs.h"
#include "hooks/cublas/decode.h"
#include "shim/thread_cache.h"

enum {
    MAX_FORWARDED = 2048
};

typedef struct {
    Counter *counter; /* It lies in the thread's ledger, and is valid in `epoch`. */
    uint64_t epoch;
    OfferRecall offer;
    /* The operands are in the caller's order. One that the op lacks spans 0 bytes. */
    uint64_t span[MATMUL_OPERANDS];
    uint8_t compute, beta;
    bool opaque;
} Forwarded;

static _Thread_local ThreadCache forwarded;

/* The key does not say whether a call is captured or is XLA's tuning, and either changes its plan.
 * A step that is being timed needs to hear of each plan. */
bool repeat_begin(const CublasEntry *entry, const Cublas *cublas, const LtArguments *arguments,
                  Repeat *repeat) {
    CallKey *key = &repeat->key;
    key->words = 0;
    repeat->offer = (OfferRecall){0};
    if (!cublas || entry->looked_up || graphs_open_captures || profile_wants_laps())
        return false;
    const CudaContext *context = cuda_context_current();
    if (!context)
        return false;
    uint64_t policy;
    repeat->policy = dispatch_policy();
    memcpy(&policy, &repeat->policy, sizeof policy);
    uint64_t alignments = arguments->address[MATMUL_C] == arguments->address[MATMUL_D];
    for (MatmulRole role = 0; role < MATMUL_OPERANDS; role++)
        alignments = alignments * MATMUL_ADDRESS_BYTES +
                     (uintptr_t)arguments->address[role] % MATMUL_ADDRESS_BYTES;
    call_key_add(key, (uintptr_t)cublas);
    call_key_add(key, (uintptr_t)context);
    call_key_add(key, policy);
    call_key_add(key, alignments);
    call_key_add(key, arguments->workspace_bytes);
    return true;
}

/* Returns true if every operand is there, and the output lies apart from each, unless C is D. Only
 * then does the op's overlap follow from the key. */
static bool lies_apart(const uint64_t span[MATMUL_OPERANDS], const void *const *address) {
    uintptr_t output = (uintptr_t)address[MATMUL_D];
    for (MatmulRole role = 0; role < MATMUL_OPERANDS; role++) {
        uintptr_t operand = (uintptr_t)address[role];
        bool is_output = role == MATMUL_D || (role == MATMUL_C && operand == output);
        bool meets_output = operand - output < span[MATMUL_D] || output - operand < span[role];
        if (span[role] && (!operand || (meets_output && !is_output)))
            return false;
    }
    return true;
}

static bool has_like_scalars(const Forwarded *known, const LtArguments *arguments) {
    uint8_t beta;
    return known->opaque ||
           (decode_scalars(arguments, known->compute, known->beta == BETA_DEVICE, &beta) &&
            beta == known->beta);
}

bool repeat_count(const Repeat *repeat, const LtArguments *arguments,
                  const cublasLtMatmulAlgo_t *algorithm) {
    const CallKey *key = &repeat->key;
    const Forwarded *known = thread_cache_find(&forwarded, key->word, call_key_bytes(key));
    if (!known || known->epoch != ledger_epoch || !lies_apart(known->span, arguments->address) ||
        !has_like_scalars(known, arguments) ||
        (algorithm && !offers_are_unchanged(algorithm, &known->offer)))
        return false;
    counter_add(known->counter, 1);
    return true;
}

static uint64_t span_of(const MatmulOp *matmul, MatmulRole role) {
    if (!matmul_has(matmul, role))
        return 0;
    Layout view;
    matmul_view(matmul, role, &view);
    return (uint64_t)layout_span_bytes(&view);
}

/* Returns NULL if the op has a plan that failed, since that is tried again at the next call. */
static Counter *counter_of(const Op *op) {
    LedgerEntry *entry = ledger_entry(op);
    if (entry && entry->decline)
        return &entry->calls[OUTCOME_DECLINED];
    return entry && op->policy.mode == MODE_OBSERVE ? &entry->calls[OUTCOME_OBSERVED] : NULL;
}

void repeat_remember(const Repeat *repeat, const MatmulCall *call, const Op *op) {
    const CallKey *key = &repeat->key;
    if (!key->words || call->predicts_anew ||
        memcmp(&repeat->policy, &op->policy, sizeof op->policy) != 0)
        return;
    const MatmulOp *matmul = &op->matmul;
    Counter *counter = counter_of(op);
    Forwarded fresh = {counter,
                       ledger_epoch,
                       .offer = repeat->offer,
                       .compute = matmul->compute,
                       .beta = matmul->beta,
                       .opaque = matmul->opaque};
    const void *address[MATMUL_OPERANDS];
    for (int position = 0; position < MATMUL_OPERANDS; position++) {
        MatmulRole role = lt_problem_role(&call->problem, position);
        address[position] = call->arguments.address[role];
        fresh.span[position] = span_of(matmul, role);
    }
    if (!fresh.counter || !lies_apart(fresh.span, address))
        return;
    Forwarded *known = thread_cache_find(&forwarded, key->word, call_key_bytes(key));
    if (known || (known = thread_cache_add(&forwarded, key->word, call_key_bytes(key),
                                           sizeof *known, MAX_FORWARDED)))
        *known = fresh;
}
