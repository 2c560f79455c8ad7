#include "cli/report/group.h"

#include "cli/command.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

enum {
    MAX_FIELD = 1024
};

struct GroupRow {
    UT_hash_handle hh;
    int64_t sums[GROUP_MAX_SUMS];
    int64_t weight;
    int64_t merged;
    char key[]; /* This holds the key fields, each ended by a NUL. */
};

int64_t group_add_counts(int64_t left, int64_t right) {
    return left > INT64_MAX - right ? INT64_MAX : left + right;
}

static size_t make_key(const Group *group, const json_object *item, char *key) {
    size_t length = 0;
    for (int i = 0; i < GROUP_MAX_KEYS && group->keys[i]; i++) {
        const char *field = json_get_text(item, group->keys[i]);
        size_t size = strnlen(field, MAX_FIELD);
        memcpy(key + length, field, size);
        length += size;
        key[length++] = '\0';
    }
    return length;
}

static GroupRow *find_row(Group *group, const char *key, size_t length) {
    GroupRow *row = NULL;
    HASH_FIND(hh, group->rows, key, length, row);
    if (row)
        return row;
    row = command_alloc(sizeof *row + length);
    memcpy(row->key, key, length);
    HASH_ADD_KEYPTR(hh, group->rows, row->key, length, row);
    return row;
}

static void free_rows(Group *group) {
    GroupRow *row = group->rows;
    HASH_CLEAR(hh, group->rows);
    while (row) {
        GroupRow *next = row->hh.next;
        free(row);
        row = next;
    }
}

/* This one number orders rows nearly as compare_rows does, which is enough to choose among them. */
static float score_of(const Group *group, const json_object *item) {
    float score = 0;
    for (int i = 0; i < GROUP_MAX_SUMS && group->sums[i]; i++)
        score += (float)json_get_count(item, group->sums[i]) * (i < group->weights ? 1 : 0x1p-40F);
    return group->sums[0] ? score : 1;
}

static bool keeps_row(Group *group, const json_object *item, uint64_t hash) {
    if (group->reading == READING_CHOSEN)
        return sieve_chose(&group->sieve, hash);
    *sieve_value(&group->sieve, hash) += score_of(group, item);
    if (group->reading == READING_WHOLE && group->sieve.count > SIEVE_MOST_WHOLE_ROWS) {
        group->reading = READING_SIEVE_ONLY;
        free_rows(group);
    }
    return group->reading == READING_WHOLE;
}

bool group_needs_second_reading(Group *group) {
    group->reading = group->reading == READING_WHOLE ? READING_DONE : READING_CHOSEN;
    if (group->reading == READING_CHOSEN)
        sieve_choose(&group->sieve, 0);
    return group->reading == READING_CHOSEN;
}

void group_add(Group *group, const json_object *item) {
    if (group->reading == READING_DONE)
        return;
    char key[GROUP_MAX_KEYS * (MAX_FIELD + 1)];
    size_t length = make_key(group, item, key);
    if (!keeps_row(group, item, sieve_hash(0, key, length)))
        return;
    GroupRow *row = find_row(group, key, length);
    row->merged++;
    for (int i = 0; i < GROUP_MAX_SUMS && group->sums[i]; i++) {
        int64_t count = json_get_count(item, group->sums[i]);
        row->sums[i] = group_add_counts(row->sums[i], count);
        if (i < group->weights)
            row->weight = group_add_counts(row->weight, count);
    }
}

/* No two rows tie, so that a report does not depend on which file was read first. */
static int compare_rows(const void *left, const void *right) {
    const GroupRow *a = *(GroupRow *const *)left;
    const GroupRow *b = *(GroupRow *const *)right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    for (int i = 0; i < GROUP_MAX_SUMS; i++)
        if (a->sums[i] != b->sums[i])
            return a->sums[i] > b->sums[i] ? -1 : 1;
    return memcmp(a->key, b->key, a->hh.keylen < b->hh.keylen ? a->hh.keylen : b->hh.keylen);
}

static json_object *row_to_json(const Group *group, const GroupRow *row) {
    json_object *object = json_object_new_object();
    const char *field = row->key;
    for (int i = 0; i < GROUP_MAX_KEYS && group->keys[i]; i++) {
        json_set_text(object, group->keys[i], *field ? field : NULL);
        field += strlen(field) + 1;
    }
    for (int i = 0; i < GROUP_MAX_SUMS && group->sums[i]; i++)
        json_set_int(object, group->sums[i], row->sums[i]);
    json_set_int(object, "processes", row->merged);
    return object;
}

json_object *group_finish(Group *group, size_t limit, size_t *omitted) {
    GroupRow **rows = command_alloc(HASH_COUNT(group->rows) * sizeof(GroupRow *));
    size_t count = 0;
    for (GroupRow *row = group->rows; row; row = row->hh.next)
        rows[count++] = row;
    qsort(rows, count, sizeof(GroupRow *), compare_rows);

    json_object *array = json_object_new_array();
    for (size_t i = 0; i < count && i < limit; i++)
        json_append(array, row_to_json(group, rows[i]));
    *omitted = group->sieve.count - json_length(array);
    free(rows);
    free_rows(group);
    sieve_free(&group->sieve);
    return array;
}
