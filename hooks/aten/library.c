#include "hooks/aten/library.h"

#include "dispatch/facts.h"
#include "shim/files.h"
#include "shim/log.h"
#include "shim/symbols.h"
#include "shim/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    VERSION_FILE_BYTES = 16384
};

/* Reads the line: __version__ = '2.11.0+cu130' */
static int parse_version(const char *source) {
    const char *line = strstr(source, "\n__version__");
    const char *digits = line ? strpbrk(line + 1, "0123456789\n") : NULL;
    if (!digits)
        return 0;
    Text rest = {digits, strspn(digits, "0123456789.")};
    int64_t part[2];
    Text piece;
    for (int i = 0; i < 2; i++)
        if (!text_next(&rest, ".", &piece) || !text_to_count(piece, &part[i]) || part[i] > 99)
            return 0;
    return (int)TORCH_VERSION(part[0], part[1]);
}

/* The library exports no version, but the package keeps one a folder up. */
int aten_library_version(const char *path) {
    char file[PATH_MAX + 16];
    (void)snprintf(file, sizeof file, "%.*s../version.py", (int)(basename(path) - path), path);
    size_t size;
    char *source = files_read(file, VERSION_FILE_BYTES, &size);
    int version = source ? parse_version(source) : 0;
    free(source);
    return version;
}

static void note_version(int version) {
    char name[32];
    (void)snprintf(name, sizeof name, "PyTorch %d.%d", version / TORCH_VERSION(1, 0),
                   version % TORCH_VERSION(1, 0));
    facts_set_framework(version ? name : "PyTorch, version unknown");
}

bool aten_library_at(const void *address, int *version) {
    static _Thread_local LoadedObject known;
    static _Thread_local int known_version;
    if ((uintptr_t)address < known.begin || (uintptr_t)address >= known.end) {
        Dl_info object;
        if (!dladdr(address, &object) ||
            strcmp(basename(object.dli_fname), "libtorch_cuda.so") != 0 ||
            !symbols_object_at(address, &known))
            return false;
        known_version = aten_library_version(known.path);
        if (!known_version)
            log_warn_once("cannot tell which PyTorch %s belongs to, so its kernels are forwarded",
                          known.path);
        note_version(known_version);
    }
    *version = known_version;
    return true;
}
