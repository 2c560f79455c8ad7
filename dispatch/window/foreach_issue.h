/* Runs batches in the place of the launches that they stand for. */
#pragma once

#include "dispatch/cuda/context.h"
#include "dispatch/window/foreach_batch.h"
#include "dispatch/window/held.h"

/* Runs the batches if all of them have plans and that pays, and otherwise the launches. In mode
 * observe it only counts. `turn` picks the batch that may get a shadow check. Returns the first
 * failure. */
CUresult foreach_issue(const CudaQueue *queue, Batches *batches, Held *const *launches, int count,
                       unsigned turn);

CUresult foreach_issue_alone(Held *const *launches, int count);
