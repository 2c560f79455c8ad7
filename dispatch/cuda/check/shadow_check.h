/* Runs the vendor's call and a plan, and compares their results on the device, in stream order. The
 * job always goes on with the plan's result, so checking never changes its bits. */
#pragma once

#include "dispatch/cuda/check/shadow_subject.h"
#include "dispatch/cuda/context.h"
#include "dispatch/dispatch.h"

/* Implements Backend.check for any backend whose work goes to a CUDA stream. */
Checked cuda_shadow_check(const CudaQueue *queue, const ShadowSubject *subject,
                          const VendorCall *vendor, const Substitute *substitute);

/* Returns a slot of shadow_verdicts and points the report at it, or returns -1. A check that got a
 * slot is timed until it is finished. */
int cuda_shadow_claim(const CudaQueue *queue, const Substitute *substitute, ShadowReport *report,
                      bool *may_retry);
void cuda_shadow_finish(const CudaQueue *queue, int slot, bool has_reported);
