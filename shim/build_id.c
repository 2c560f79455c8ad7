#include "shim/build_id.h"

#include <link.h>
#include <string.h>
#include <sys/param.h>

typedef struct {
    uintptr_t address;
    TextBuffer *out;
} Search;

static bool holds(const struct dl_phdr_info *object, uintptr_t address) {
    for (const Elf64_Phdr *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD &&
            address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return true;
    return false;
}

static bool print_from_notes(const uint8_t *notes, const Elf64_Phdr *segment, TextBuffer *out) {
    size_t alignment = MAX(segment->p_align, 4);
    Elf64_Nhdr note;
    for (size_t at = 0; at + sizeof note <= segment->p_memsz;) {
        memcpy(&note, notes + at, sizeof note);
        const uint8_t *owner = notes + at + sizeof note;
        size_t body = roundup(at + sizeof note + note.n_namesz, alignment);
        if (body + note.n_descsz > segment->p_memsz)
            return false;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(owner, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            for (size_t i = 0; i < note.n_descsz; i++)
                text_append(out, "%02x", notes[body + i]);
            return true;
        }
        at = roundup(body + note.n_descsz, alignment);
    }
    return false;
}

static int visit(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    const Search *search = context;
    if (!holds(object, search->address))
        return 0;
    for (const Elf64_Phdr *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t notes = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE && holds(object, notes) &&
            print_from_notes((const uint8_t *)notes, segment, search->out))
            break;
    }
    return 1;
}

void build_id_print(const void *address, TextBuffer *out) {
    dl_iterate_phdr(visit, &(Search){(uintptr_t)address, out});
}
