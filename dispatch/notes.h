/* What the record says about the process, besides counts. Any thread may call these. */
#pragma once

#include <stdbool.h>

enum {
    NOTES_NAME_BYTES = 128,
    NOTE_BYTES = 320,
    MAX_NOTES = 8
};

typedef struct {
    char device[NOTES_NAME_BYTES];
    char framework[NOTES_NAME_BYTES];
    char unqueued[NOTE_BYTES]; /* This says why launches are not queued, if they should be. */
    bool irreproducible;
    int note_count;
    char notes[MAX_NOTES][NOTE_BYTES];
} Notes;

void notes_set_device(const char *name);
void notes_set_framework(const char *name_and_version);
void notes_set_unqueued(const char *why);

/* Logs a warning that `shunt report` shows too. The record keeps the first few, each once. */
void notes_add(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Says that a run with the same settings may give other bits, and notes why. */
void notes_mark_irreproducible(const char *why);

void notes_read(Notes *copy);
