/* Reads the name=value fields of an op's line. A function that returns false has written why. */
#pragma once

#include "rules/tensor/dtype.h"
#include "shim/text.h"

enum {
    MAX_FIELDS = 48
};

typedef struct {
    Text name[MAX_FIELDS];
    Text value[MAX_FIELDS];
    bool used[MAX_FIELDS];
    int count;
    TextBuffer *error;
} Fields;

bool fields_split(Text line, TextBuffer *error, Fields *fields);
bool fields_has(const Fields *fields, const char *name);

/* Gives a field that is there another value. */
void fields_replace(Fields *fields, const char *name, Text value);

/* Returns false if the line has a field that nothing asked for. */
bool fields_all_used(const Fields *fields);

/* Writes the error and returns false. */
bool fields_fail(const Fields *fields, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Each of these fails on a missing field: guard an optional one with fields_has. */
bool fields_text(Fields *fields, const char *name, Text *value);
bool fields_number(Fields *fields, const char *name, int64_t least, int64_t most, int64_t *value);
bool fields_word(Fields *fields, const char *name, const char *const *words, int count, int *index);
bool fields_dtype(Fields *fields, const char *name, DType *type);

/* Reads a list such as "48x300x12" or "2,0,1", with at most `capacity` numbers. */
bool fields_numbers(Fields *fields, const char *name, int capacity, int64_t *values, int *count);

/* Reads an optional word. Without the field, `choice` keeps its value. */
bool fields_choice(Fields *fields, const char *name, const char *const *words, int count,
                   uint8_t *choice);

/* Reads an optional 0 or 1. */
bool fields_flag(Fields *fields, const char *name, uint8_t *flag);

/* Appends " name=1x2x3". */
void fields_print_numbers(TextBuffer *line, const char *name, const int64_t *values, int count);
