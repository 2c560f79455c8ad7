#include "hooks/cublas/offers.h"

#include "hooks/cublas/decode.h"
#include "hooks/cublas/slots.h"

/* Terms only accumulate, so the strictest that any caller asked for apply. */
enum {
    AMONG_MANY = 1,
    WITHOUT_SPLIT = 2
};

/* An offer that finds no room counts as the caller's own choice. */
enum {
    MAX_OFFERS = 1 << 15
};

static Slot offers[MAX_OFFERS];
static _Atomic uint8_t terms[MAX_OFFERS];

static uint64_t shape_key(const Cublas *cublas, cublasLtMatrixLayout_t a,
                          cublasLtMatrixLayout_t d) {
    uint64_t sizes[4] = {0};
    size_t written;
    for (int i = 0; i < 4; i++)
        cublas->cublasLtMatrixLayoutGetAttribute(i < 2 ? a : d, CUBLASLT_MATRIX_LAYOUT_ROWS + i % 2,
                                                 &sizes[i], sizeof sizes[i], &written);
    return (uint64_t)hash_bytes(sizes, sizeof sizes) << 32;
}

static int find(uint64_t shape, const LtConfig *config, bool add) {
    return slots_find(offers, MAX_OFFERS, shape | hash_bytes(config, sizeof *config), add);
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
    uint64_t shape = shape_key(cublas, offer->a, offer->d);
    for (int i = 0; i < *offer->found; i++) {
        LtConfig config;
        lt_config_read(cublas, &offer->results[i].algo, &config);
        int slot = find(shape, &config, true);
        if (slot >= 0 && (terms[slot] & asked) != asked)
            terms[slot] |= asked;
    }
    return status;
}

void offers_recall(const LtProblem *problem, const LtConfig *config, MatmulOp *matmul) {
    int slot =
        find(shape_key(problem->cublas, problem->layout[MATMUL_A], problem->layout[MATMUL_D]),
             config, false);
    matmul->self_tuned |= slot < 0 || terms[slot] & AMONG_MANY;
    matmul->no_split = slot < 0 ? config->value[CUBLASLT_ALGO_CONFIG_SPLITK_NUM] <= 1
                                : terms[slot] & WITHOUT_SPLIT;
}
