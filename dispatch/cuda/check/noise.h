/* Stands in for data of the job's that could hide a mistake. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Read as f16, bf16 or f32, these bits make numbers of either sign between 1/128 and 2. */
static inline void noise_fill(char *memory, size_t bytes) {
    uint32_t state = 1;
    for (size_t i = 0; i < bytes; i += sizeof(uint16_t)) {
        state = state * 1103515245 + 12345;
        uint16_t bits = (uint16_t)(0x3c00 | (state >> 16 & 0x83ff));
        memcpy(memory + i, &bits, sizeof bits);
    }
}
