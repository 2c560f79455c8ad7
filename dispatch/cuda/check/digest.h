/* Two results that must have the same bits are compared by their digests, so that they need not
 * exist at the same time. */
#pragma once

#include "dispatch/cuda/check/probation.h"
#include "dispatch/cuda/check/shadow_pass.h"

/* Runs the work on the stage, in parts if it must, and adds its results to the digest. The job's
 * memory stays as it is. */
Decline digest_add_from_stage(const Comparison *comparison, const Work *work, CUdeviceptr stage);

/* Adds or subtracts the outputs as they stand in the job's memory. */
bool digest_outputs(const Comparison *comparison, ShadowPass pass, const ShadowSubject *subject);

/* Takes the vendor's result off the digest. */
bool digest_subtract(const Comparison *comparison, const Work *work, const ShadowSubject *subject);
