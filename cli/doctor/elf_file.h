/* Reading a library without loading it. */
#pragma once

#include "shim/text.h"

#include <gelf.h>

typedef struct {
    int descriptor;
    Elf *elf;
} ElfFile;

/* `version` is "" for a symbol that has none. */
typedef void SymbolVisitor(const char *name, const char *version, void *context);

/* False unless the file starts as ELF files do: linker scripts are named like libraries too. */
bool elf_file_has_magic(const char *path);

/* Returns NULL, or what is wrong with the file; only in the first case must it be closed. */
const char *elf_file_open(const char *path, ElfFile *file);
void elf_file_close(ElfFile *file);

/* The contents of the section, which are empty if there is none. Valid until the file is closed. */
Text elf_file_section(const ElfFile *file, const char *name);

void elf_file_imports(const ElfFile *file, SymbolVisitor *visit, void *context);
void elf_file_exports(const ElfFile *file, SymbolVisitor *visit, void *context);
