/* What a report shows of a summary, as text or as a page. */
#pragma once

#include "cli/output.h"

typedef enum {
    CELL_TEXT,
    CELL_CODE,
    CELL_COUNT,
    CELL_TIME,
    CELL_RATIO,
    CELL_NO,
    CELL_LIST
} CellKind;

typedef struct {
    const char *key;
    const char *heading;
    CellKind kind;
    bool below; /* too long for a column: it gets a line of its own under the row */
} Column;

enum {
    SECTION_MAX_COLUMNS = 16
};

typedef struct {
    const char *key; /* the summary's list of rows */
    const char *title;
    enum {
        SECTION_ALARMING,
        SECTION_MAIN,
        SECTION_DETAIL
    } level;
    Column columns[SECTION_MAX_COLUMNS];
} Section;

extern const Section sections[]; /* ends with a NULL key */
extern const char sections_estimate_note[];

/* The columns in which some row has a value. Returns their number. */
int section_columns(const Section *section, json_object *rows, const Column **columns);

/* "" for no value. A number is written into `figure`. */
const char *section_cell(const json_object *row, const Column *column, Figure *figure);

bool section_is_numeric(const Column *column);
