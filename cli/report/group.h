/* Merging JSON objects, as SQL's GROUP BY does. */
#pragma once

#include "cli/report/sieve.h"
#include "shim/json.h"

enum {
    GROUP_MAX_KEYS = 6,
    GROUP_MAX_SUMS = 12
};

typedef struct GroupRow GroupRow;

typedef enum {
    READING_WHOLE,
    READING_SIEVE_ONLY, /* There were too many different rows to keep. */
    READING_CHOSEN,     /* The second reading keeps the rows that the sieve chose. */
    READING_DONE        /* The first was enough, so the second adds nothing. */
} ReadingStage;

typedef struct {
    const char *keys[GROUP_MAX_KEYS]; /* Objects that agree on these text fields make one row. */
    const char *sums[GROUP_MAX_SUMS]; /* These fields are added up. */
    int weights; /* Rows are ranked by the total of the first `weights` sums, then by the others. */
    GroupRow *rows;
    ReadingStage reading;
    Sieve sieve;
} Group;

void group_add(Group *group, const json_object *item);

/* Ends the first reading. Returns true if every object must be added again. */
bool group_needs_second_reading(Group *group);

/* Empties the group into an array of its first `limit` rows. Each also says how many objects it
 * merged, as "processes". */
json_object *group_finish(Group *group, size_t limit, size_t *omitted);

int64_t group_add_counts(int64_t left, int64_t right); /* The sum stops at INT64_MAX. */
