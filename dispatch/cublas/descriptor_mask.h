/* Learns which bytes of a release's descriptors hold their attributes. */
#pragma once

#include "dispatch/cublas/library.h"

/* Sets cublas->masks. The library's functions and the attributes' defaults must be known. */
void descriptor_masks_learn(Cublas *cublas);
