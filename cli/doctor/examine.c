#include "cli/doctor/examine.h"

#include "cli/command.h"
#include "cli/doctor/cublas.h"
#include "cli/doctor/torch.h"
#include "cli/library.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const json_object *hooks;
    TextBuffer reached, missed;
    TextBuffer strangers; /* These are named like the driver's functions, and have no hook. */
    bool registers_kernels, uses_dlsym;
} Imports;

static void add_hook(const char *name, const char *version, void *hooks) {
    json_object *versions = json_object_object_get(hooks, name);
    if (!versions)
        json_object_object_add(hooks, name, versions = json_object_new_object());
    json_object_object_add(versions, version, NULL);
}

bool examine_start(Examination *examination) {
    char *path = library_find();
    if (!path)
        return false;
    ElfFile file;
    const char *error = elf_file_open(path, &file);
    if (error) {
        command_error("cannot read %s: %s. Install Shunt again", path, error);
    } else {
        *examination = (Examination){json_object_new_array(), json_object_new_object()};
        examination->static_runtimes = TEXT_BUFFER(examination->static_runtime_names);
        elf_file_exports(&file, add_hook, examination->hooks);
        elf_file_close(&file);
    }
    free(path);
    return !error;
}

void examine_finish(Examination *examination) {
    json_object_put(examination->findings);
    json_object_put(examination->hooks);
    free(examination->torch_library);
}

/* The other hooks only keep the queue in order, and are too many to list. */
static bool starts_work(const char *name) {
    return fnmatch("@(dlopen|cupti*|_ZN3c10*|cu[A-Z]!(aunch*))", name, FNM_EXTMATCH) != 0;
}

static void note_import(const char *name, const char *version, void *context) {
    Imports *imports = context;
    const json_object *versions = json_object_object_get(imports->hooks, name);
    imports->registers_kernels |= !strcmp(name, "__cudaRegisterFatBinary");
    if (!strcmp(name, "dlsym")) {
        imports->uses_dlsym = true;
    } else if (!versions && !*version && fnmatch("cu[A-Z]*", name, 0) == 0) {
        text_append(&imports->strangers, "%s%s", imports->strangers.length ? ", " : "", name);
    } else if (versions && starts_work(name)) {
        bool hooked = !*version || json_object_object_get_ex(versions, version, NULL);
        TextBuffer *list = hooked ? &imports->reached : &imports->missed;
        text_append(list, "%s%s%s%s", list->length ? ", " : "", name, *version ? "@" : "", version);
    }
}

/* A function that is looked up with dlsym is not imported, but its name is among the file's
 * constants. The driver's launches are left out, because Shunt only counts them and every static
 * runtime names them. */
static void note_lookups(const ElfFile *file, TextBuffer *list) {
    static const char *const names[] = {"cublasLtMatmul", "cublasGemmEx", "aclnnMatmul"};
    Text constants = elf_file_section(file, ".rodata");
    for (int i = 0; i < COUNT_OF(names); i++)
        if (memmem(constants.start, constants.length, names[i], strlen(names[i]) + 1))
            text_append(list, "%s%s", list->length ? ", " : "", names[i]);
}

static bool is_named(const char *path, const char *pattern) {
    return fnmatch(pattern, basename(path), FNM_EXTMATCH) == 0;
}

static bool links_driver(const ElfFile *file) {
    Text names = elf_file_section(file, ".dynstr");
    return names.length && memmem(names.start, names.length, "libcuda.so.1", sizeof "libcuda.so.1");
}

static void note_static_runtime(Examination *examination, const char *path) {
    TextBuffer *list = &examination->static_runtimes;
    if (is_named(path, "libtorch_cuda.so"))
        findings_add(examination->findings, FINDING_PROBLEM, path,
                     "Install a PyTorch with a shared runtime, as PyPI's builds have.",
                     "it has a static CUDA runtime, so its launches are never substituted");
    else
        text_append(list, "%s%s", list->length ? ", " : "", basename(path));
}

static void examine_calls(Examination *examination, const char *path, const ElfFile *file) {
    char reached[1600], missed[1600], strangers[256], lookups[128];
    Imports imports = {examination->hooks, TEXT_BUFFER(reached), TEXT_BUFFER(missed),
                       TEXT_BUFFER(strangers)};
    TextBuffer looked_up = TEXT_BUFFER(lookups);
    elf_file_imports(file, note_import, &imports);
    if (imports.uses_dlsym && !imports.reached.length)
        note_lookups(file, &looked_up);

    json_object *findings = examination->findings;
    examination->reaches_a_call |= imports.reached.length || looked_up.length;
    if (imports.reached.length)
        findings_add(findings, FINDING_OK, path, NULL, "Shunt sees its calls to %s", reached);
    if (looked_up.length)
        findings_add(findings, FINDING_OK, path, NULL, "Shunt sees its lookups of %s", lookups);
    if (imports.missed.length)
        findings_add(findings, FINDING_PROBLEM, path, "Install a build for CUDA 12 or 13.",
                     "Shunt has no hook for the version of %s", missed);
    if (imports.strangers.length && links_driver(file))
        findings_add(findings, FINDING_NOTE, path, "Install a newer Shunt.",
                     "launches are not queued in a job that loads this, since Shunt would not see "
                     "its calls to %s",
                     strangers);
    if (!imports.registers_kernels && elf_file_section(file, ".nvFatBinSegment").length)
        note_static_runtime(examination, path);
}

void examine_file(Examination *examination, const char *path) {
    ElfFile file;
    const char *error = elf_file_open(path, &file);
    if (error) {
        findings_add(examination->findings, FINDING_PROBLEM, path,
                     "Check the path, or install the package that holds it again.",
                     "cannot be read: %s", error);
        return;
    }
    if (is_named(path, "libcublasLt*.so*"))
        examine_cublas(examination->findings, path);
    /* The vendor's own libraries are where calls go, not where they come from. */
    if (!is_named(path, "lib@(cu@(blas|da|dnn|fft|file|pti|rand|solver|sparse)|nv|nccl|shunt)*"))
        examine_calls(examination, path, &file);
    if (is_named(path, "libtorch_cuda.so")) {
        examine_torch(examination->findings, path, &file);
        if (!examination->torch_library)
            examination->torch_library = command_format("%s", path);
    }
    elf_file_close(&file);
}

void examine_conclude(Examination *examination, const char *root) {
    json_object *findings = examination->findings;
    if (examination->static_runtimes.length)
        findings_add(findings, FINDING_NOTE, root, "Nothing: no rule covers their kernels.",
                     "these have a static CUDA runtime, so their launches are at most counted: %s",
                     examination->static_runtime_names);
    if (!examination->reaches_a_call && !findings_count_problems(findings))
        findings_add(
            findings, FINDING_PROBLEM, root,
            "Name the environment that the job runs in, with a GPU build of its framework.",
            "nothing here makes a call that Shunt hooks");
}
