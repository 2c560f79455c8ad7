/* What a control file says, in the form in which `shunt ctl` edits and prints it. */
#pragma once

#include "dispatch/settings/control_text.h"
#include "shim/json.h"

typedef struct {
    TypedOverride general;
    JobLine *jobs;
    int job_count;
    int overruled; /* So many jobs' lines come before the mode for all jobs, which overrules them.
                    */
} ControlState;

void control_state_read(const char *text, ControlState *state);
void control_state_free(ControlState *state);

/* Applies a request to the line with these patterns, or to all jobs if `patterns` is NULL. */
void control_state_change(ControlState *state, const char *patterns, const TypedOverride *request);

/* The caller frees these texts. A line with empty patterns is for all jobs. */
char *control_state_format(const ControlState *state);
char *control_state_format_line(const char *patterns, const TypedOverride *settings);

void control_state_describe(const ControlState *state, json_object *result);
