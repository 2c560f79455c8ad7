#include "cli/report/plans.h"

#include "cli/command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>

enum {
    LISTED_RANKS = 8,
    MAX_CHOICE = 512
};

typedef struct Choice {
    struct Choice *next;
    int64_t processes;
    int listed;
    int64_t ranks[LISTED_RANKS]; /* These are the lowest ranks that chose the plan, in order. */
    char text[];
} Choice;

struct PlannedOp {
    UT_hash_handle hh;
    uint64_t hash; /* This stands for the job, its arm and the op. */
    Choice *choices;
    char *job;
    char text[];
};

/* The sieve keeps a number for each op's plan, or this once it has seen two. */
static const float plans_differ = 0x1p24F;

static PlannedOp *find_op(Plans *plans, uint64_t hash, const char *job, const char *text) {
    PlannedOp *op = NULL;
    HASH_FIND(hh, plans->ops, &hash, sizeof hash, op);
    if (op)
        return op;
    op = command_alloc(sizeof *op + strlen(text) + 1 + strlen(job) + 1);
    op->hash = hash;
    op->job = stpcpy(op->text, text) + 1;
    stpcpy(op->job, job);
    HASH_ADD(hh, plans->ops, hash, sizeof hash, op);
    return op;
}

static Choice *find_choice(PlannedOp *op, const char *text) {
    for (Choice *choice = op->choices; choice; choice = choice->next)
        if (!strcmp(choice->text, text))
            return choice;
    size_t length = strlen(text);
    Choice *choice = command_alloc(sizeof *choice + length + 1);
    memcpy(choice->text, text, length);
    LL_PREPEND(op->choices, choice);
    return choice;
}

static void add_rank(Choice *choice, int64_t rank) {
    choice->processes++;
    int place = 0;
    while (place < choice->listed && choice->ranks[place] < rank)
        place++;
    if (place == LISTED_RANKS || (place < choice->listed && choice->ranks[place] == rank))
        return;
    if (choice->listed < LISTED_RANKS)
        choice->listed++;
    memmove(&choice->ranks[place + 1], &choice->ranks[place],
            (size_t)(choice->listed - place - 1) * sizeof rank);
    choice->ranks[place] = rank;
}

/* After a change of mode an op has several rows. One that ran counts before one that was
 * observed. */
static bool outranks(const json_object *row, const json_object *other) {
    int64_t lead = json_get_count(row, "substituted") - json_get_count(other, "substituted");
    return lead ? lead > 0 : json_get_count(row, "observed") > json_get_count(other, "observed");
}

static void describe_choice(const json_object *row, char text[MAX_CHOICE]) {
    const char *rule = json_get_text(row, "rule");
    const char *reason = json_get_text(row, "reason");
    if (*reason)
        snprintf(text, MAX_CHOICE, "not substituted: %s", reason);
    else
        snprintf(text, MAX_CHOICE, "%s %s", rule, json_get_text(row, "plan"));
}

static void free_ops(Plans *plans) {
    PlannedOp *op = plans->ops;
    HASH_CLEAR(hh, plans->ops);
    for (PlannedOp *next; op; op = next) {
        next = op->hh.next;
        for (Choice *choice = op->choices, *later; choice; choice = later) {
            later = choice->next;
            free(choice);
        }
        free(op);
    }
}

static bool keeps_op(Plans *plans, uint64_t hash, const char *choice) {
    if (plans->reading == READING_CHOSEN)
        return sieve_chose(&plans->sieve, hash);
    float number =
        (float)(1 + sieve_hash(0, choice, strlen(choice)) % ((uint32_t)plans_differ - 1));
    float *known = sieve_value(&plans->sieve, hash);
    *known = *known == 0 || *known == number ? number : plans_differ;
    if (plans->reading == READING_WHOLE && plans->sieve.count > SIEVE_MOST_WHOLE_ROWS) {
        plans->reading = READING_SIEVE_ONLY;
        free_ops(plans);
    }
    return plans->reading == READING_WHOLE;
}

typedef struct {
    uint64_t hash;
    size_t place;
    const json_object *row;
} Listed;

static int compare_listed(const void *left, const void *right) {
    const Listed *a = left;
    const Listed *b = right;
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    if (outranks(a->row, b->row) || outranks(b->row, a->row))
        return outranks(a->row, b->row) ? -1 : 1;
    return a->place < b->place ? -1 : 1;
}

void plans_add(Plans *plans, const char *job, const json_object *record) {
    if (plans->reading == READING_DONE)
        return;
    const char *arm = json_get_text(record, "arm");
    uint64_t job_hash = sieve_hash(sieve_hash(0, job, strlen(job)), arm, strlen(arm));
    json_object *rows = json_object_object_get(record, "ops");
    Listed *listed = command_alloc((json_length(rows) + 1) * sizeof *listed);
    size_t count = 0;
    JSON_FOR_EACH (row, rows) {
        const char *text = json_get_text(row, "op");
        listed[count] = (Listed){sieve_hash(job_hash, text, strlen(text)), count, row};
        count++;
    }
    qsort(listed, count, sizeof *listed, compare_listed);
    for (const Listed *item = listed; item < listed + count; item++) {
        if (item > listed && item->hash == item[-1].hash)
            continue;
        char choice[MAX_CHOICE];
        describe_choice(item->row, choice);
        if (!keeps_op(plans, item->hash, choice))
            continue;
        PlannedOp *op = find_op(plans, item->hash, job, json_get_text(item->row, "op"));
        add_rank(find_choice(op, choice), json_get_count(record, "rank"));
    }
    free(listed);
}

bool plans_need_second_reading(Plans *plans) {
    if (plans->reading == READING_SIEVE_ONLY)
        plans->differing = sieve_choose(&plans->sieve, plans_differ);
    plans->reading = plans->differing ? READING_CHOSEN : READING_DONE;
    if (!plans->differing)
        sieve_free(&plans->sieve);
    return plans->differing;
}

static int compare_choices(const Choice *a, const Choice *b) {
    if (a->processes != b->processes)
        return a->processes > b->processes ? -1 : 1;
    if (a->ranks[0] != b->ranks[0])
        return a->ranks[0] < b->ranks[0] ? -1 : 1;
    return strcmp(a->text, b->text);
}

static json_object *describe_difference(const PlannedOp *op, const Choice *choice) {
    json_object *row = json_object_new_object();
    json_set_text(row, "job", op->job);
    json_set_text(row, "op", op->text);
    json_object *ranks = json_set(row, "ranks", json_object_new_array());
    for (int i = 0; i < choice->listed; i++)
        json_append(ranks, json_object_new_int64(choice->ranks[i]));
    json_set_int(row, "processes", choice->processes);
    json_set_text(row, "plan", choice->text);
    json_set_text(row, "usual_plan", op->choices->text);
    return row;
}

static int compare_differences(const void *left, const void *right) {
    static const char *const keys[] = {"job", "op", "plan"};
    int order = 0;
    for (size_t i = 0; !order && i < sizeof keys / sizeof *keys; i++)
        order = strcmp(json_get_text(*(json_object *const *)left, keys[i]),
                       json_get_text(*(json_object *const *)right, keys[i]));
    return order;
}

json_object *plans_finish(Plans *plans, size_t *omitted) {
    json_object *differences = json_object_new_array();
    for (PlannedOp *op = plans->ops; op; op = op->hh.next) {
        LL_SORT(op->choices, compare_choices);
        for (const Choice *choice = op->choices->next; choice; choice = choice->next)
            json_append(differences, describe_difference(op, choice));
    }
    json_object_array_sort(differences, compare_differences);
    size_t kept = HASH_COUNT(plans->ops);
    *omitted = plans->differing > kept ? plans->differing - kept : 0;
    free_ops(plans);
    sieve_free(&plans->sieve);
    return differences;
}
