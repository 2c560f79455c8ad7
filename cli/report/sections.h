/* What a report shows of a summary, as text or as a page. */
#pragma once

#include "cli/output.h"

typedef enum {
    CELL_TEXT,
    CELL_CODE,
    CELL_COUNT,
    CELL_TIME,
    CELL_BYTES,
    CELL_RATIO,
    CELL_SHARE,
    CELL_HOURS,
    CELL_NO,
    CELL_LIST
} CellKind;

typedef struct {
    const char *key;
    const char *heading;
    CellKind kind;
    /* The value is too long for a column, so it gets a line of its own under the row. */
    bool below;
} Column;

enum {
    SECTION_MAX_COLUMNS = 16
};

typedef struct {
    const char *key; /* This names the summary's list of rows. */
    const char *title;
    enum {
        SECTION_ALARMING,
        SECTION_MAIN,
        SECTION_DETAIL
    } level;
    Column columns[SECTION_MAX_COLUMNS];
} Section;

extern const Section sections[]; /* The last one has a NULL key. */
extern const char sections_estimate_note[];

/* Finds the columns in which some row has a value, and returns their number. */
int section_columns(const Section *section, json_object *rows, const Column **columns);

/* Returns the cell's text, or "" if it has no value. A number is printed into `figure`. */
const char *section_cell(const json_object *row, const Column *column, Figure *figure);

bool section_is_numeric(const Column *column);
