/* Runs a substitute with its outputs moved to the stage, which is the memory set aside for a trial.
 * Outputs that do not fit are computed in parts. */
#pragma once

#include "dispatch/cuda/check/probation.h"

/* Describes some or all of an op's outputs, as computed on the stage. */
typedef struct {
    ShadowSubject subject;                  /* This describes the part in the job's memory. */
    ShadowView views[SUBJECT_MAX_OUTPUTS];  /* These are its outputs in the job's memory. */
    ShadowView staged[SUBJECT_MAX_OUTPUTS]; /* These are the same outputs on the stage. */
} Part;

/* Queues what is to be done with a part, before the next takes its place on the stage. Returns
 * false if that failed. */
typedef bool PartVisitor(const void *context, const Part *part);

/* Returns how much of the stage the outputs would take with their own strides, gaps included. */
int64_t part_whole_bytes(const ShadowSubject *subject);

/* Queues the work's own plan. `stage` is the stage's base, where room is left for the findings. */
Decline part_run_whole(const Work *work, CUdeviceptr stage, Part *part);

/* Queues the work in parts that have plans of their own, whose bits need not be the whole's. */
Decline part_run_each(const Work *work, CUdeviceptr stage, PartVisitor *visit, const void *context);

/* Returns false if even the least part outgrows the stage, as one long row or channel can. */
bool part_fits_stage(const Work *work);

/* Fills as much of the stage as these works need with a marker byte, so that an element which a
 * substitute leaves unwritten shows. */
bool part_poison_stage(const Work *works, int count, CUdeviceptr stage);
