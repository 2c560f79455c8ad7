/* A thunk is an entry point that looks at a call and then jumps to the function that is to serve
 * it. It leaves no frame behind: arguments of unknown size stay in place, C++ exceptions pass, and
 * the function sees the job's return address. Vector registers are not kept, so no argument may
 * travel in one. */
#pragma once

/* A thunk saves the integer argument registers in this order. */
typedef struct {
    void *argument[6];
    const void *caller;
    void *on_stack[];
} ThunkFrame;

#define THUNK_PUSH(name) "push %" name "\n.cfi_adjust_cfa_offset 8\n"
#define THUNK_POP(name) "pop %" name "\n.cfi_adjust_cfa_offset -8\n"

/* Exports `symbol`. `choose` is a used function that takes a pointer to the frame, may change the
 * arguments there, and returns where to jump. The last push aligns the stack. */
/* clang-format off */
#define THUNK(symbol, choose)                                                                      \
    __asm__(".pushsection .text\n"                                                                 \
            ".globl " symbol "\n"                                                                  \
            ".type " symbol ", @function\n"                                                        \
            symbol ":\n"                                                                           \
            ".cfi_startproc\n"                                                                     \
            "endbr64\n"                                                                            \
            THUNK_PUSH("r9") THUNK_PUSH("r8") THUNK_PUSH("rcx")                                    \
            THUNK_PUSH("rdx") THUNK_PUSH("rsi") THUNK_PUSH("rdi")                                  \
            "mov %rsp, %rdi\n"                                                                     \
            THUNK_PUSH("rax")                                                                      \
            "call " #choose "\n"                                                                   \
            THUNK_POP("r11")                                                                       \
            THUNK_POP("rdi") THUNK_POP("rsi") THUNK_POP("rdx")                                     \
            THUNK_POP("rcx") THUNK_POP("r8") THUNK_POP("r9")                                       \
            "jmp *%rax\n"                                                                          \
            ".cfi_endproc\n"                                                                       \
            ".size " symbol ", . - " symbol "\n"                                                   \
            ".popsection\n")
/* clang-format on */
