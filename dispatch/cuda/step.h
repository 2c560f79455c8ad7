/* A step that joins no chain runs as a map. */
#pragma once

#include "dispatch/cuda/call.h"
#include "rules/op/step.h"

/* Makes the op, and the call's arguments and variant, by which the step runs alone. */
void step_as_map(const Step *step, const Device *device, Op *op, CudaCall *call);
