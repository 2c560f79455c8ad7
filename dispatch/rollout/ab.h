/* The job's side of `shunt ab`: it alternates two arms in windows of steps, and times them. */
#pragma once

#include "dispatch/settings/ab_schedule.h"
#include "shim/json.h"

void ab_begin_step(int64_t step);

/* These are the times at which each step began on the device. The host's clock would not do: a host
 * that runs ahead shifts time from one arm into the other. The array fills whole pages, so that a
 * backend can let the device write to it. */
extern _Atomic int64_t ab_stamps_ns[AB_MAX_STEPS];

bool ab_wants_stamp(int64_t step);

void ab_note_work(int64_t step, int64_t bytes);

/* Adds the schedule, and each step's time and work from step 0 on. A step that was not timed has 0.
 */
void ab_add_to_record(json_object *record);
