#include "cli/records.h"

#include "cli/command.h"
#include "dispatch/record/format.h"

#include <errno.h>
#include <fts.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_READERS = 8
};

typedef struct {
    char *path;
    char *real_path; /* Links are resolved in this path. */
    char *error;
} File;

typedef struct {
    File *files;
    size_t count, capacity;
    atomic_size_t next;
    pthread_mutex_t visiting;
    RecordVisitor *visit;
    void *context;
} Reading;

static File *add_file(Reading *reading, const char *path) {
    if (reading->count == reading->capacity) {
        reading->capacity = 2 * reading->capacity + 64;
        reading->files = reallocarray(reading->files, reading->capacity, sizeof(File));
        if (!reading->files)
            exit(command_error("out of memory"));
    }
    File *file = &reading->files[reading->count++];
    *file = (File){.path = command_format("%s", path), .real_path = realpath(path, NULL)};
    if (!file->real_path)
        file->real_path = command_format("%s", path);
    return file;
}

static void free_file(File *file) {
    free(file->path);
    free(file->real_path);
    free(file->error);
}

static bool is_wanted(const FTSENT *entry, const char *prefix) {
    const char *suffix = strrchr(entry->fts_name, '.');
    return entry->fts_level == FTS_ROOTLEVEL || (suffix && !strcmp(suffix, RECORD_SUFFIX) &&
                                                 !strncmp(entry->fts_name, prefix, strlen(prefix)));
}

static void consider(Reading *reading, const FTSENT *entry, const char *prefix) {
    int kind = entry->fts_info;
    if (kind == FTS_D || kind == FTS_DP || kind == FTS_DC)
        return;
    if (kind != FTS_DNR && !is_wanted(entry, prefix))
        return;
    File *file = add_file(reading, entry->fts_path);
    if (kind != FTS_F)
        file->error = command_format("%s", entry->fts_errno ? strerror(entry->fts_errno)
                                                            : "not a regular file");
    else if (entry->fts_statp->st_size > RECORD_MAX_BYTES)
        file->error = command_format("over %d MiB, which no record is", RECORD_MAX_BYTES >> 20);
}

static void find_files(Reading *reading, char *path, const char *prefix) {
    FTS *walk = fts_open((char *[]){path, NULL}, FTS_LOGICAL, NULL);
    if (!walk) {
        add_file(reading, path)->error = command_format("%s", strerror(errno));
        return;
    }
    for (const FTSENT *entry = fts_read(walk); entry; entry = fts_read(walk))
        consider(reading, entry, prefix);
    fts_close(walk);
}

static int compare_files(const void *left, const void *right) {
    return strcmp(((const File *)left)->path, ((const File *)right)->path);
}

static int compare_real_paths(const void *left, const void *right) {
    int order = strcmp(((const File *)left)->real_path, ((const File *)right)->real_path);
    return order ? order : compare_files(left, right);
}

/* A file in a folder that is named twice, or reached through a link, counts once. Paths are
 * compared and not inodes, because a record that is replaced gives up its inode to another. */
static void drop_repeats(Reading *reading) {
    qsort(reading->files, reading->count, sizeof(File), compare_real_paths);
    size_t kept = 0;
    for (size_t i = 0; i < reading->count; i++) {
        File file = reading->files[i];
        if (kept && !strcmp(file.real_path, reading->files[kept - 1].real_path))
            free_file(&file);
        else
            reading->files[kept++] = file;
    }
    reading->count = kept;
    qsort(reading->files, reading->count, sizeof(File), compare_files);
}

static json_object *parse(File *file, char *buffer) {
    FILE *stream = fopen(file->path, "re");
    size_t size = stream ? fread(buffer, 1, RECORD_MAX_BYTES, stream) : 0;
    if (!stream || ferror(stream))
        file->error = command_format("%s", strerror(errno));
    if (stream)
        fclose(stream);
    if (file->error)
        return NULL;

    buffer[size] = '\0';
    enum json_tokener_error error = json_tokener_success;
    json_object *document = json_tokener_parse_verbose(buffer, &error);
    if (error != json_tokener_success)
        file->error = command_format("not JSON: %s", json_tokener_error_desc(error));
    return document;
}

static bool holds_objects(const json_object *array) {
    for (size_t i = 0; i < json_length(array); i++)
        if (!json_object_is_type(json_object_array_get_idx(array, i), json_type_object))
            return false;
    return json_object_is_type(array, json_type_array);
}

static char *find_fault(const json_object *record) {
    static const char *const lists[] = {"rules",       "reasons", "ops",        "kernels",
                                        "quarantined", "notes",   "chain_ends", "tryouts"};
    int64_t version = json_get_count(record, "version");
    if (strcmp(json_get_text(record, "format"), RECORD_FORMAT) != 0 || version == 0)
        return command_format("not a Shunt record");
    if (version > RECORD_VERSION)
        return command_format("a version %lld record needs a newer shunt", (long long)version);
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        const json_object *list = json_object_object_get(record, lists[i]);
        if (list && !holds_objects(list))
            return command_format("\"%s\" is not a list of objects", lists[i]);
    }
    return NULL;
}

static void read_file(Reading *reading, File *file, char *buffer) {
    json_object *record = parse(file, buffer);
    if (!file->error)
        file->error = find_fault(record);
    if (!file->error) {
        pthread_mutex_lock(&reading->visiting);
        reading->visit(record, file->path, reading->context);
        pthread_mutex_unlock(&reading->visiting);
    }
    json_object_put(record);
}

static void *read_files(void *argument) {
    Reading *reading = argument;
    char *buffer = command_alloc(RECORD_MAX_BYTES + 1);
    for (size_t i = reading->next++; i < reading->count; i = reading->next++)
        if (!reading->files[i].error)
            read_file(reading, &reading->files[i], buffer);
    free(buffer);
    return NULL;
}

/* Several threads read, because parsing is slow and so is a shared file system. */
static void read_in_parallel(Reading *reading) {
    pthread_t helpers[MAX_READERS];
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    int started = 0;
    while (started + 1 < MAX_READERS && started + 1 < cores &&
           pthread_create(&helpers[started], NULL, read_files, reading) == 0)
        started++;
    read_files(reading);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

json_object *records_read(char *const *paths, int path_count, const char *prefix,
                          RecordVisitor *visit, void *context) {
    Reading reading = {.visiting = PTHREAD_MUTEX_INITIALIZER, .visit = visit, .context = context};
    for (int i = 0; i < path_count; i++)
        find_files(&reading, paths[i], prefix);
    json_object *unreadable = json_object_new_array();
    if (!reading.files)
        return unreadable;

    drop_repeats(&reading);
    read_in_parallel(&reading);
    for (File *file = reading.files; file < reading.files + reading.count; file++) {
        if (file->error) {
            json_object *row = json_append(unreadable, json_object_new_object());
            json_set_text(row, "file", file->path);
            json_set_text(row, "error", file->error);
        }
        free_file(file);
    }
    free(reading.files);
    return unreadable;
}
