#include "hooks/cublas/offers.h"

#include "hooks/cublas/decode.h"
#include "hooks/cublas/slots.h"
#include "shim/thread_cache.h"

/* A question's terms say whether it asked for several algorithms, and whether it forbade splits. */
enum {
    AMONG_MANY = 1,
    WITHOUT_SPLIT = 2
};

/* An offer for which the table has no room later counts as the caller's own choice. */
enum {
    MAX_OFFERS = 1 << 15
};

/* An algorithm that a caller kept may come from any question that had it for an answer, so these
 * terms accumulate, and the strictest apply. */
static Slot offers[MAX_OFFERS];
static _Atomic uint8_t terms[MAX_OFFERS];

/* PyTorch asks before every matmul, and passes the first answer by its address. Such a call gets
 * the terms of that question alone, so its bits depend neither on earlier questions nor on room in
 * the table. */
static _Thread_local struct {
    const cublasLtMatmulAlgo_t *address;
    uint64_t key;
    uint8_t terms;
} latest;

/* The same question gets the same answer at every step. This maps the answers that the thread has
 * entered in the table to their keys, so that it need not read them again. */
enum {
    MAX_ENTERED = 2048
};

static _Thread_local ThreadCache entered;

static uint64_t size_of(const Cublas *cublas, cublasLtMatrixLayout_t layout,
                        cublasLtMatrixLayoutAttribute_t attribute) {
    uint64_t size = 0;
    size_t written;
    cublas->cublasLtMatrixLayoutGetAttribute(layout, attribute, &size, sizeof size, &written);
    return size;
}

static uint64_t shape_key(const Cublas *cublas, cublasLtMatrixLayout_t a,
                          cublasLtMatrixLayout_t d) {
    uint64_t sizes[] = {size_of(cublas, a, CUBLASLT_MATRIX_LAYOUT_ROWS),
                        size_of(cublas, a, CUBLASLT_MATRIX_LAYOUT_COLS),
                        size_of(cublas, d, CUBLASLT_MATRIX_LAYOUT_ROWS),
                        size_of(cublas, d, CUBLASLT_MATRIX_LAYOUT_COLS)};
    return (uint64_t)hash_bytes(sizes, sizeof sizes) << 32;
}

static uint64_t offer_key(uint64_t shape, const LtConfig *config) {
    return shape | hash_bytes(config, sizeof *config);
}

static uint64_t enter(const Cublas *cublas, const Offer *offer,
                      const cublasLtMatmulAlgo_t *algorithm, uint8_t asked) {
    LtConfig config;
    lt_config_read(cublas, algorithm, &config);
    uint64_t key = offer_key(shape_key(cublas, offer->a, offer->d), &config);
    int slot = slots_find(offers, MAX_OFFERS, key, true);
    if (slot >= 0 && (terms[slot] & asked) != asked)
        terms[slot] |= asked;
    return key;
}

static uint64_t enter_once(const Cublas *cublas, const Offer *offer,
                           const cublasLtMatmulAlgo_t *algorithm, uint8_t asked) {
    if (!cublas->masks.are_known)
        return enter(cublas, offer, algorithm, asked);
    CallKey answer;
    answer.words = 0;
    call_key_add(&answer, (uintptr_t)cublas);
    call_key_add(&answer, asked);
    call_key_add_descriptor(&answer, &cublas->masks.layout, offer->a);
    call_key_add_descriptor(&answer, &cublas->masks.layout, offer->d);
    call_key_add_plain(&answer, algorithm, sizeof *algorithm);
    uint64_t *known = thread_cache_find(&entered, answer.word, call_key_bytes(&answer));
    if (known)
        return *known;
    uint64_t key = enter(cublas, offer, algorithm, asked);
    if ((known = thread_cache_add(&entered, answer.word, call_key_bytes(&answer), sizeof key,
                                  MAX_ENTERED)))
        *known = key;
    return key;
}

cublasStatus_t offers_note(const CublasEntry *entry, const Offer *offer, cublasStatus_t status) {
    const Cublas *cublas = !status && cublas_is_wanted() ? cublas_beside(entry->real) : NULL;
    if (!cublas)
        return status;
    uint32_t schemes = 0;
    size_t written;
    cublas->cublasLtMatmulPreferenceGetAttribute(offer->preference,
                                                 CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                                 &schemes, sizeof schemes, &written);
    uint8_t asked = (offer->most > 1 ? AMONG_MANY : 0) |
                    (schemes & CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE ? 0 : WITHOUT_SPLIT);
    for (int i = 0; i < *offer->found; i++) {
        uint64_t key = enter_once(cublas, offer, &offer->results[i].algo, asked);
        if (i == 0)
            latest = (__typeof__(latest)){&offer->results->algo, key, asked};
    }
    return status;
}

static uint8_t terms_of(const cublasLtMatmulAlgo_t *algorithm, uint64_t key) {
    if (algorithm == latest.address && key == latest.key)
        return latest.terms;
    int slot = slots_find(offers, MAX_OFFERS, key, false);
    return slot < 0 ? AMONG_MANY | WITHOUT_SPLIT : terms[slot];
}

OfferRecall offers_recall(const LtProblem *problem, const cublasLtMatmulAlgo_t *algorithm,
                          const LtConfig *config, MatmulOp *matmul) {
    uint64_t shape =
        shape_key(problem->cublas, problem->layout[MATMUL_A], problem->layout[MATMUL_D]);
    uint64_t key = offer_key(shape, config);
    uint8_t asked = terms_of(algorithm, key);
    matmul->self_tuned |= asked & AMONG_MANY;
    matmul->no_split = asked & WITHOUT_SPLIT && config->value[CUBLASLT_ALGO_CONFIG_SPLITK_NUM] <= 1;
    return (OfferRecall){key, asked};
}

bool offers_are_unchanged(const cublasLtMatmulAlgo_t *algorithm, const OfferRecall *recall) {
    return terms_of(algorithm, recall->key) == recall->terms;
}
