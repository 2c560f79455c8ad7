#include "shim/cpu_quota.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Finds the first line that starts with `start`, and returns what follows that, or "". */
static char *read_line(const char *folder, const char *name, const char *start,
                       char line[PATH_MAX]) {
    char path[3 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    char *found = NULL;
    while (file && !found && fgets(line, PATH_MAX, file))
        found = strncmp(line, start, strlen(start)) ? NULL : line + strlen(start);
    if (file)
        fclose(file);
    if (!found)
        *(found = line) = '\0';
    found[strcspn(found, "\n")] = '\0';
    return found;
}

/* No limit is written as "max" or -1. */
static double cores(long quota, long period) {
    return quota > 0 && period > 0 ? (double)quota / (double)period : INFINITY;
}

/* Version 1 is read only where a container sees its own group as the top one. In version 2, a
 * group's parents limit it too. */
double cpu_quota(const char *root) {
    char line[PATH_MAX];
    char folder[2 * PATH_MAX];
    int top = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup", root);
    long quota = strtol(read_line(folder, "cpu/cpu.cfs_quota_us", "", line), NULL, 10);
    double least =
        cores(quota, strtol(read_line(folder, "cpu/cpu.cfs_period_us", "", line), NULL, 10));
    snprintf(folder + top, sizeof folder - (size_t)top, "%s",
             read_line(root, "proc/self/cgroup", "0::", line));
    for (char *end = folder + strlen(folder); end >= folder + top; end = strrchr(folder, '/')) {
        *end = '\0';
        char *rest;
        quota = strtol(read_line(folder, "cpu.max", "", line), &rest, 10);
        double allowed = cores(quota, strtol(rest, NULL, 10));
        least = allowed < least ? allowed : least;
    }
    return least;
}
