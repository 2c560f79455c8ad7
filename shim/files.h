/* Whole small files. On failure errno says why. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The contents and a terminating zero, to be freed; or NULL, with EFBIG past `limit` bytes. A pipe
 * or device that has nothing to give does not block. */
char *files_read(const char *path, size_t limit, size_t *size);

/* Writes beside `path` and renames, so that a reader sees the old contents or the new. */
bool files_replace(const char *path, const void *data, size_t size);

/* Like mkdir -p. */
bool files_make_directories(const char *path);
