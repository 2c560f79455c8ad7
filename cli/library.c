#include "cli/library.h"

#include "cli/command.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

static char *find_in(const char *folder, const char *relative) {
    char *candidate = command_format("%s/%s", folder, relative);
    char *path = realpath(candidate, NULL);
    free(candidate);
    return path;
}

char *library_find(void) {
    char *executable = realpath("/proc/self/exe", NULL);
    if (!executable) {
        command_error("cannot read /proc/self/exe: %s", strerror(errno));
        return NULL;
    }
    const char *folder = dirname(executable);
    char *path = find_in(folder, "libshunt.so");
    if (!path)
        path = find_in(folder, "../lib/libshunt.so");
    if (!path)
        command_error("libshunt.so is neither in %s nor in %s/../lib", folder, folder);
    free(executable);
    return path;
}
