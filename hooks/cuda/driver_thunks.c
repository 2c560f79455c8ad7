#include "hooks/cuda/driver_thunks.h"

#include <stdlib.h>
#include <string.h>

#define QUOTE(text) #text
#define QUOTE_VALUE(macro) QUOTE(macro)

/* The driver's symbols have no version, and such a reference binds to the first in libshunt.map. */
#define X(name) "exported " #name "\n"

/* A few of the driver's functions take floats, so the vector registers are kept too. */
/* clang-format off */
__asm__(".pushsection .text\n"
        ".macro thunk\n"
        "1: endbr64\n"
        "mov $(1b - driver_thunks) / 16, %r11d\n"
        ".byte 0xe9\n" /* This is a jump that is never shortened, so each thunk has 16 bytes. */
        ".long enter - . - 4\n"
        "int3\n"
        ".endm\n"
        ".macro exported name\n"
        ".globl shunt_export_\\name\n"
        ".type shunt_export_\\name, @function\n"
        ".symver shunt_export_\\name, \\name@libcudart.so.12\n"
        "shunt_export_\\name: thunk\n"
        ".size shunt_export_\\name, 16\n"
        ".endm\n"
        ".balign 16\n"
        ".globl driver_thunks\n"
        ".hidden driver_thunks\n"
        ".cfi_startproc\n"
        "driver_thunks:\n"
#include "hooks/cuda/driver_names.inc"
        ".rept " QUOTE_VALUE(DRIVER_SPARE_THUNKS) "\n"
        "thunk\n"
        ".endr\n"
        "enter:\n"
        THUNK_PUSH("r9") THUNK_PUSH("r8") THUNK_PUSH("rcx")
        THUNK_PUSH("rdx") THUNK_PUSH("rsi") THUNK_PUSH("rdi")
        "mov %rsp, %rdi\n"
        "mov %r11d, %esi\n"
        THUNK_PUSH("rax")
        "sub $128, %rsp\n"
        ".cfi_adjust_cfa_offset 128\n"
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "movups %xmm\\n, 16 * \\n(%rsp)\n"
        ".endr\n"
        "call driver_enter\n"
        "mov %rax, %r11\n"
        "mov %rdx, %r10\n"
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "movups 16 * \\n(%rsp), %xmm\\n\n"
        ".endr\n"
        "add $128, %rsp\n"
        ".cfi_adjust_cfa_offset -128\n"
        THUNK_POP("rax")
        THUNK_POP("rdi") THUNK_POP("rsi") THUNK_POP("rdx")
        THUNK_POP("rcx") THUNK_POP("r8") THUNK_POP("r9")
        "test %r11, %r11\n"
        "jz 2f\n"
        "jmp *%r11\n"
        "2: mov %r10, %rax\n"
        "ret\n"
        ".cfi_endproc\n"
        ".popsection\n");
/* clang-format on */
#undef X

const char *const driver_names[DRIVER_NAMES] = {
#define X(name) #name,
#include "hooks/cuda/driver_names.inc"
#undef X
};

static int compare_names(const void *name, const void *listed) {
    return strcmp(name, *(const char *const *)listed);
}

bool driver_name_is_known(const char *name) {
    return bsearch(name, driver_names, DRIVER_NAMES, sizeof *driver_names, compare_names);
}
