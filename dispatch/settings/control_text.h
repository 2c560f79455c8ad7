/* A control file is an override, and lines that hold only for some jobs:
 *
 *     mode=observe
 *     job=llama-*,4711 mode=on disable=reduce
 *
 * A job adds up the rules of every line that holds for it, and takes the last mode. So `off` at the
 * file's end stops every job. */
#pragma once

#include "dispatch/settings/override_text.h"

enum {
    JOB_PATTERNS_BYTES = 512
};

typedef struct {
    char patterns[JOB_PATTERNS_BYTES]; /* These are the shell's patterns, with commas between. */
    TypedOverride settings;
} JobLine;

/* Returns false if the line is for all jobs. */
bool control_text_read_job_line(Text line, JobLine *job_line);

/* Returns true if a line for all jobs gives a mode. */
bool control_text_line_gives_mode(Text line);

/* Gathers the settings for the job with this id. If `job` is NULL, it gathers those for all jobs.
 * Either way, it counts the faults of every line. */
void control_text_scan(Text text, const char *job, TypedOverride *typed);
