/* Merging JSON objects, as SQL's GROUP BY does. */
#pragma once

#include "shim/json.h"

enum {
    GROUP_MAX_KEYS = 6,
    GROUP_MAX_SUMS = 10
};

typedef struct GroupRow GroupRow;

typedef struct {
    const char *keys[GROUP_MAX_KEYS]; /* text fields: objects that agree on all make one row */
    const char *sums[GROUP_MAX_SUMS]; /* counts to add up */
    int weights; /* rows are ranked by the total of this many leading sums, then by the others */
    GroupRow *rows;
} Group;

void group_add(Group *group, const json_object *item);

/* Empties the group into an array of its first `limit` rows. Each also says how many objects it
 * merged, as "processes". */
json_object *group_finish(Group *group, size_t limit, size_t *omitted);

int64_t group_add_counts(int64_t left, int64_t right); /* saturates */
