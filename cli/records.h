/* Finding and reading the records that jobs leave. */
#pragma once

#include "shim/json.h"

/* Calls never overlap, but come in no fixed order. The record is freed afterwards. */
typedef void RecordVisitor(json_object *record, const char *path, void *context);

/* Visits each record in or under `paths` whose file name begins with `prefix`.
 * Returns what could not be read, as an array of {"file", "error"}. */
json_object *records_read(char *const *paths, int path_count, const char *prefix,
                          RecordVisitor *visit, void *context);
