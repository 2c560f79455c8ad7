#include "shim/imports.h"

#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

typedef struct {
    ImportVisitor *visit;
    void *context;
    unsigned long long loads;
} Walk;

typedef struct {
    const ElfW(Sym) * symbols;
    const ElfW(Versym) * versions;
    const char *names;
    size_t count; /* Every import is among this many symbols. */
} Table;

static _Atomic unsigned long long loads_visited;

/* GNU's hash table leaves imports out, so they come before its first symbol. The older table states
 * the number of all symbols. Each has that number in its second word. */
static Table table_of(const struct dl_phdr_info *object, const ElfW(Dyn) * entry) {
    Table table = {0};
    for (; entry->d_tag != DT_NULL; entry++) {
        /* The loader has made these addresses absolute, unless the section is read-only. */
        uintptr_t address =
            entry->d_un.d_ptr + (entry->d_un.d_ptr < object->dlpi_addr ? object->dlpi_addr : 0);
        if (entry->d_tag == DT_SYMTAB)
            table.symbols = (const ElfW(Sym) *)address;
        else if (entry->d_tag == DT_VERSYM)
            table.versions = (const ElfW(Versym) *)address;
        else if (entry->d_tag == DT_STRTAB)
            table.names = (const char *)address;
        else if (entry->d_tag == DT_GNU_HASH || (entry->d_tag == DT_HASH && !table.count))
            table.count = ((const uint32_t *)address)[1];
    }
    return table;
}

static int visit_object(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    Walk *walk = data;
    if ((walk->loads = object->dlpi_adds) == loads_visited)
        return 1;
    Table table = {0};
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            table = table_of(object,
                             (const ElfW(Dyn) *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr));
    const char *library =
        object->dlpi_name[0] ? basename(object->dlpi_name) : program_invocation_short_name;
    for (size_t i = 1; i < table.count && table.symbols && table.names; i++)
        if (table.symbols[i].st_shndx == SHN_UNDEF &&
            (!table.versions || table.versions[i] <= VER_NDX_GLOBAL))
            walk->visit(walk->context, library, table.names + table.symbols[i].st_name);
    return 0;
}

void imports_visit(ImportVisitor *visit, void *context) {
    Walk walk = {visit, context};
    dl_iterate_phdr(visit_object, &walk);
    loads_visited = walk.loads;
}
