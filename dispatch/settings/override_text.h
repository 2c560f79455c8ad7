/* Reads an override from text such as "mode=exact" or "disable=matmul.pad,reduce". A mode may stand
 * alone, and # starts a comment. People write the control file in a hurry, and several versions of
 * Shunt read it. So shell, YAML and JSON punctuation is passed over, and what is not understood
 * never hides what is. */
#pragma once

#include "dispatch/settings/override.h"

enum {
    OVERRIDE_FILE_MAX_BYTES = 64 << 10,
    OVERRIDE_MESSAGE_BYTES = 640,
    OVERRIDE_LONGEST_QUOTE = 60
};

typedef struct {
    RuleSet known;
    bool says_none;
    char unknown[1024]; /* These names, with commas between them, match no rule of this version. */
} TypedRules;

typedef struct {
    bool gives_mode;
    int mode;           /* This is the last mode that the text gives, or MODE_UNCHANGED. */
    int strictest_mode; /* This is its mode that is nearest to off, or MODE_UNCHANGED. */
    TypedRules disable, enable;
    /* These count the settings that were understood, and those that were not. */
    int settings, faults;
    char fault[OVERRIDE_MESSAGE_BYTES]; /* This sentence describes the first fault. */
} TypedOverride;

void override_text_scan(Text text, TypedOverride *typed);
void override_text_scan_except(Text text, bool (*is_left_out)(Text line), TypedOverride *typed);

/* Returns the file's text, which the caller frees, or returns NULL and says why in `error`. */
char *override_text_load(const char *path, TextBuffer *error);

/* Returns the override that the understood settings make. */
Override override_text_understood(const TypedOverride *typed);

/* Returns false if all the text was understood. Otherwise `complaint` says what was not. */
bool override_text_complain(const TypedOverride *typed, TextBuffer *complaint);

/* Parses text that must be understood whole. Its mode, if any, replaces the override's, and its
 * rules are added to the override's lists. On failure it changes nothing, and says why in
 * `error`. */
bool override_text_parse(Text text, TextBuffer *error, Override *override);
