/* cuBLASLt's descriptors are flat structs, which a program may keep on its stack. Their layout is
 * private, and their padding is never cleared. So this makes one descriptor in memory full of zeros
 * and another in memory full of ones: the bytes in which the two agree are the fields. */
#include "dispatch/cublas/descriptor_mask.h"

#include <string.h>

/* The room beyond a key's share shows a release whose descriptors have outgrown it. */
enum {
    ROOM_WORDS = 4 * CUBLAS_OPERATION_WORDS
};

typedef uint64_t Room[ROOM_WORDS];

/* An attribute that lay outside the fields would read as zeros in one room or ones in the other. */
static bool holds_defaults(const Cublas *cublas, bool is_operation, Room room) {
    const struct CublasAttributes *all = is_operation ? &cublas->operation : &cublas->layout;
    CublasValues values;
    return cublas_read_attributes(cublas, is_operation ? (void *)room : NULL,
                                  is_operation ? NULL : (void *)room, values) &&
           !memcmp(values, all->usual, sizeof values);
}

static bool make(const Cublas *cublas, bool is_operation, size_t bytes, int filling, Room room) {
    memset(room, filling, sizeof(Room));
    cublasStatus_t status =
        is_operation
            ? cublas->cublasLtMatmulDescInit_internal((void *)room, bytes, CUBLAS_COMPUTE_32F,
                                                      CUDA_R_32F)
            : cublas->cublasLtMatrixLayoutInit_internal((void *)room, bytes, CUDA_R_32F, 1, 1, 1);
    return !status && holds_defaults(cublas, is_operation, room);
}

static bool learn(const Cublas *cublas, bool is_operation, DescriptorMask *mask) {
    size_t bytes = (is_operation ? CUBLAS_OPERATION_WORDS : CUBLAS_LAYOUT_WORDS) * sizeof(uint64_t);
    Room zeros;
    Room ones;
    if (!make(cublas, is_operation, bytes, 0, zeros) ||
        !make(cublas, is_operation, bytes, 0xFF, ones))
        return false;
    for (size_t i = 0; i < ROOM_WORDS; i++) {
        uint64_t fields = ~(zeros[i] ^ ones[i]);
        if (!fields)
            continue;
        if (i * sizeof fields >= bytes)
            return false;
        mask->word[i] = fields;
        mask->words = i + 1;
    }
    return true;
}

/* The bias's address changes from call to call, so it is left out of the mask and read apart. */
static bool find_bias(const Cublas *cublas, DescriptorMasks *masks) {
    const uint64_t marker = 0x5eed5eed5e00;
    Room room;
    if (!make(cublas, true, CUBLAS_OPERATION_WORDS * sizeof marker, 0, room) ||
        cublas->cublasLtMatmulDescSetAttribute((void *)room, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                               &marker, sizeof marker))
        return false;
    for (size_t i = 0; i < masks->operation.words; i++)
        if (room[i] == marker) {
            masks->bias_word = i;
            masks->operation.word[i] = 0;
            return true;
        }
    return false;
}

void descriptor_masks_learn(Cublas *cublas) {
    DescriptorMasks *masks = &cublas->masks;
    masks->are_known = learn(cublas, true, &masks->operation) &&
                       learn(cublas, false, &masks->layout) && find_bias(cublas, masks);
}
