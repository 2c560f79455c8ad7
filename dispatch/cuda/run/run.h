/* Launches the kernels of a plan. Any result but DECLINE_NONE leaves the job's memory untouched. */
#pragma once

#include "dispatch/cuda/call.h"
#include "dispatch/cuda/foreach_list.h"
#include "dispatch/cuda/scratch/scratch.h"
#include "rules/plan/plan.h"

typedef Decline CudaRunner(const CudaCall *call, const Op *op, const Plan *plan);

CudaRunner cuda_run_map, cuda_run_reduce, cuda_run_norm, cuda_run_channels, cuda_run_chain,
    cuda_run_index, cuda_run_conv, cuda_run_product;

/* Runs a chain over a list of one tensor, whose arguments are the call's. Checks use this. */
CudaRunner cuda_run_foreach;

/* Runs a chain over a list. If it fails, the list says whether the memory is still untouched. */
Decline cuda_run_foreach_list(const CudaQueue *queue, const ChainOp *chain, const ChainPlan *plan,
                              const ForeachList *list);

/* Calls the runner for the op's kind. */
CudaRunner cuda_run;

typedef Decline ScratchRunner(const CudaCall *call, const Plan *plan, const Scratch *scratch);

/* Lends the runner so many bytes of scratch, which may be none. */
Decline cuda_run_in_scratch(ScratchRunner *run, const CudaCall *call, const Plan *plan,
                            int64_t bytes);
