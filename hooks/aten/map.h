/* PyTorch has three elementwise kernels: map_vectorized.c, map_unrolled.c and map_strided.c each
 * decode one into steps. This is what they share besides the functor. */
#pragma once

#include "dispatch/cuda/check/probation.h"
#include "hooks/aten/functor.h"
#include "hooks/aten/types.h"
#include "hooks/launch/launch.h"

enum {
    ATEN_MAP_THREADS = 128,
    ATEN_MAP_MAX_ARGUMENT_BYTES = 1024
};

/* Says where the operands' addresses are among a kernel's arguments. */
typedef struct {
    uint16_t argument_count;
    uint16_t argument, argument_bytes, offset;
} PointerPlace;

typedef struct {
    Functor functor;
    uint8_t thread_elements;
    bool casts; /* The operands' types are among the parameters. */
    PointerPlace pointers;
} MapTraits;

/* Recognises the functor that starts at `mangled`. `casts` must already be set. */
Decline aten_map_recognise(const char *mangled, TorchBuild build, MapTraits *traits);

/* Starts a step on contiguous operands. It reads the element count, which is the first parameter
 * and must agree with the grid, and the addresses. */
Decline aten_map_start_step(const MapTraits *traits, const Launch *launch, Step *step);

/* Reads an OffsetCalculator's axes into a step that has its count of elements and its types.
 * Returns false if they disagree. */
bool aten_map_read_axes(const AtenSizes *sizes, const uint32_t *stride, Step *step);

void aten_map_pointers(const MapTraits *traits, const Launch *launch, VendorPointers *pointers);
