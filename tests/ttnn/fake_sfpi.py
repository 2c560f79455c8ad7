"""Stands in for SFPI, Tenstorrent's RISC-V compiler, which the wheel lacks.

The mock device compiles and loads every kernel but runs none, so each gets the same empty program.
"""

import struct
from pathlib import Path

COMPILER = """#!/bin/sh
[ "$1" = --version ] && echo stand-in
while [ $# -gt 1 ]; do
    case $1 in -o) output=$2 ;; -MF) dependencies=$2 ;; esac
    shift
done
[ -z "$output" ] || cp "$(dirname "$0")/empty.elf" "$output"
[ -z "$dependencies" ] || echo "$output: $0" >"$dependencies"
"""


def empty_program():
    """A 32-bit RISC-V executable that returns, with the relocation section that tt-metal wants."""
    address, code = 0x10000, struct.pack("<I", 0x8067) * 4
    names = b"\0.text\0.rela.text\0.symtab\0.shstrtab\0"
    code_at, symbols_at, names_at = 96, 112, 128
    sections = [
        (0,) * 10,
        (names.index(b".text"), 1, 6, address, code_at, len(code), 0, 0, 4, 0),
        (names.index(b".rela"), 4, 0, 0, symbols_at, 0, 3, 1, 4, 12),
        (names.index(b".symtab"), 2, 0, 0, symbols_at, 16, 4, 1, 4, 16),
        (names.index(b".shstrtab"), 3, 0, 0, names_at, len(names), 0, 0, 1, 0),
    ]
    header = struct.pack("<4s3B9x2HI", b"\x7fELF", 1, 1, 1, 2, 243, 1)
    header += struct.pack("<4I6H", address, 52, names_at + len(names), 0, 52, 32, 1, 40, 5, 4)
    segment = struct.pack("<8I", 1, code_at, address, address, len(code), len(code), 5, 16)
    table = b"".join(struct.pack("<10I", *section) for section in sections)
    return (header + segment).ljust(code_at, b"\0") + code + bytes(16) + names + table


def install(package: Path):
    folder = package / "runtime/sfpi/compiler/bin"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "empty.elf").write_bytes(empty_program())
    (folder / "riscv-tt-elf-g++").write_text(COMPILER)
    (folder / "riscv-tt-elf-g++").chmod(0o755)
