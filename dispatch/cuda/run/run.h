/* Launches the kernels of a plan. Any result but DECLINE_NONE leaves the job's memory untouched. */
#pragma once

#include "dispatch/cuda/call.h"
#include "rules/plan/plan.h"

typedef Decline CudaRunner(const CudaCall *call, const Op *op, const Plan *plan);

CudaRunner cuda_run_map, cuda_run_reduce, cuda_run_norm, cuda_run_chain;

/* Calls the runner for the op's kind. */
CudaRunner cuda_run;
