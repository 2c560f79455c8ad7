/* What matmul.small knows about a device. */
#pragma once

typedef struct {
    int size_scale; /* A product must move this many times the device's min_bytes. */
} ProductLimits;
