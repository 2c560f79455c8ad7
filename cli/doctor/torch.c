#include "cli/doctor/torch.h"

#include "cli/command.h"
#include "hooks/aten/family.h"

#include <stdlib.h>
#include <string.h>

/* The library's constants include the names of its kernels. Only the driver knows their parameters'
 * sizes, so a kernel whose name is recognised is declined here for an unknown layout. */
static void count_kernels(Text constants, int version, int *counts) {
    static const char prefix[] = "_ZN";
    const char *end = constants.start + constants.length;
    const char *name = constants.start;
    while ((name = memmem(name, (size_t)(end - name), prefix, sizeof prefix - 1))) {
        const char *name_end = memchr(name, 0, (size_t)(end - name));
        if (!name_end)
            return;
        AtenKernel kernel;
        Decline decline =
            aten_match(&(KernelSignature){.name = name}, (TorchBuild){version}, &kernel);
        if (decline == DECLINE_UNKNOWN_LAYOUT || decline == DECLINE_FRAMEWORK_VERSION)
            counts[kernel.family - aten_families]++;
        name = name_end;
    }
}

void examine_torch(json_object *findings, const char *path, const ElfFile *file) {
    int version = aten_library_version(path);
    if (!version) {
        findings_add(findings, FINDING_PROBLEM, path,
                     "Install PyTorch whole, with pip or conda: Shunt reads its torch/version.py.",
                     "its PyTorch version cannot be read, so its kernels will be forwarded");
        return;
    }
    int *counts = command_alloc((size_t)aten_family_count * sizeof *counts);
    count_kernels(elf_file_section(file, ".rodata"), version, counts);

    char decoded_names[512], forwarded_names[512];
    TextBuffer decoded = TEXT_BUFFER(decoded_names), forwarded = TEXT_BUFFER(forwarded_names);
    for (int i = 0; i < aten_family_count; i++) {
        const AtenFamily *family = &aten_families[i];
        bool came_later = !counts[i] && family->decode_step && version < family->oldest;
        if (came_later)
            continue;
        if (counts[i] && version >= family->oldest && version <= family->newest)
            text_append(&decoded, "%s%s (%d)", decoded.length ? ", " : "", family->name, counts[i]);
        else
            text_append(&forwarded, "%s%s", forwarded.length ? ", " : "", family->name);
    }
    free(counts);

    int major = version / TORCH_VERSION(1, 0), minor = version % TORCH_VERSION(1, 0);
    if (decoded.length)
        findings_add(findings, FINDING_OK, path, NULL, "PyTorch %d.%d: kernels recognised: %s",
                     major, minor, decoded_names);
    if (forwarded.length)
        findings_add(
            findings, decoded.length ? FINDING_NOTE : FINDING_PROBLEM, path,
            "For these, use a PyTorch that Shunt's docs/support.md lists, or a newer Shunt.",
            "PyTorch %d.%d: unknown layout, so forwarded: %s", major, minor, forwarded_names);
}
