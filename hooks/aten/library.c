#include "hooks/aten/library.h"

#include "dispatch/notes.h"
#include "shim/files.h"
#include "shim/symbols.h"
#include "shim/text.h"

#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    VERSION_FILE_BYTES = 16384
};

/* Reads the first two numbers on the line that starts with `marker`. */
static int parse_version(const char *source, const char *marker) {
    const char *line = strstr(source, marker);
    while (line && line != source && line[-1] != '\n')
        line = strstr(line + 1, marker);
    const char *digits = line ? strpbrk(line, "0123456789\n") : NULL;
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

static int read_version(const char *folder, const char *name, const char *marker) {
    char *path;
    if (asprintf(&path, "%s/%s", folder, name) < 0)
        return 0;
    size_t size;
    char *source = files_read(path, VERSION_FILE_BYTES, &size);
    int version = source ? parse_version(source, marker) : 0;
    free(source);
    free(path);
    return version;
}

/* A package counts only if it links to this very library, since pip may have put another there. */
static int version_of_linking_package(const char *folder, const char *python, const char *library,
                                      const char *marker) {
    char *link;
    if (asprintf(&link, "%s/%s/site-packages/torch/lib/libtorch_cuda.so", folder, python) < 0)
        return 0;
    char *target = realpath(link, NULL);
    bool is_same = target && !strcmp(target, library);
    *strrchr(link, '/') = '\0';
    int version = is_same ? read_version(link, "../version.py", marker) : 0;
    free(target);
    free(link);
    return version;
}

/* conda keeps the library in PREFIX/lib, and the package in PREFIX/lib/pythonX.Y/site-packages. */
static int version_in_conda(const char *folder, const char *library, const char *marker) {
    DIR *listing = opendir(folder);
    if (!listing)
        return 0;
    int version = 0;
    for (const struct dirent *entry; !version && (entry = readdir(listing));)
        if (!strncmp(entry->d_name, "python", strlen("python")))
            version = version_of_linking_package(folder, entry->d_name, library, marker);
    closedir(listing);
    return version;
}

static int version_in_package(const char *folder, const char *library, const char *marker) {
    int version = read_version(folder, "../version.py", marker);
    return version ? version : version_in_conda(folder, library, marker);
}

/* The library exports no version, so it comes from the files that were installed with it. The
 * loader and `shunt doctor` reach it through different links, so those are resolved first. */
static TorchBuild read_build(const char *path) {
    char *library = realpath(path, NULL);
    char *folder = library ? strndup(library, (size_t)(basename(library) - library)) : NULL;
    TorchBuild build = {0};
    if (folder)
        build = (TorchBuild){version_in_package(folder, library, "__version__"),
                             version_in_package(folder, library, "cuda")};
    if (folder && !build.version) /* libtorch can be installed without Python. */
        build.version = read_version(folder, "../share/cmake/Torch/TorchConfigVersion.cmake",
                                     "set(PACKAGE_VERSION ");
    free(folder);
    free(library);
    return build;
}

int aten_library_version(const char *path) {
    return read_build(path).version;
}

static void note_version(int version) {
    char name[32];
    (void)snprintf(name, sizeof name, "PyTorch %d.%d", version / TORCH_VERSION(1, 0),
                   version % TORCH_VERSION(1, 0));
    notes_set_framework(version ? name : "PyTorch, version unknown");
}

bool aten_library_at(const void *address, TorchBuild *build) {
    static _Thread_local LoadedObject known;
    static _Thread_local TorchBuild known_build;
    if ((uintptr_t)address < known.begin || (uintptr_t)address >= known.end) {
        Dl_info object;
        if (!dladdr(address, &object) ||
            strcmp(basename(object.dli_fname), "libtorch_cuda.so") != 0 ||
            !symbols_object_at(address, &known))
            return false;
        known_build = read_build(known.path);
        if (!known_build.version)
            notes_add("PyTorch's kernels are forwarded, since its version cannot be told: %s",
                      known.path);
        note_version(known_build.version);
    }
    *build = known_build;
    return true;
}
