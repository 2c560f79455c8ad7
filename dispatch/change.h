/* A change to a job's own policy, as the control file and the arms of `shunt ab` spell it:
 * "mode=exact", "disable=matmul.pad,reduce" and "enable=...", one a line or between semicolons.
 * A mode may stand alone, and # starts a comment. */
#pragma once

#include "rules/policy.h"
#include "shim/text.h"

enum {
    MODE_UNCHANGED = MODE_COUNT,
    CHANGE_MAX_BYTES = 4096
};

typedef struct {
    int mode;         /* a Mode, or MODE_UNCHANGED, which is spelt "default" */
    RuleSet disabled; /* on top of the job's own, as are the enabled */
    RuleSet enabled;
} Change;

#define CHANGE_NONE ((Change){.mode = MODE_UNCHANGED})

/* Replaces the fields that the text names. On failure it changes nothing, and says why. */
bool change_parse(Text text, TextBuffer *error, Change *change);

/* Reads a whole file as a change, likewise. */
bool change_read(const char *path, TextBuffer *error, Change *change);

/* What change_parse reads, with `separator` after each setting but the last. */
void change_print(const Change *change, const char *separator, TextBuffer *out);

const char *change_mode_name(const Change *change);
Policy change_apply(const Change *change, Policy policy);
