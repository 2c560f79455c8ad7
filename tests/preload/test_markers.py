"""Every hook passes on each argument, and returns the vendor's answer.

The signatures come from the vendor's headers, but the driver's thunks need none, and get eleven
words. ctypes, which is libffi, calls each hook with a different marker in every argument and
receives the call in a closure behind a stand-in library.
"""

import ctypes
import json
import re
import sys
from pathlib import Path

import pytest
from native import LIBRARY, compile_c, compile_library, exports, run

HEADERS = "".join(f"#include <{h}.h>\n" for h in ["cuda", "cuda_runtime_api", "cublasLt"])
DRIVER = "libcuda.so.1"
ANSWER = 719


def argument_sizes(folder, names):
    source, prototypes = folder / "sizes.c", folder / "prototypes"
    source.write_text(HEADERS + "int main(void) {}")
    compile_c(folder / "sizes", source, "-aux-info", prototypes)
    lines = []
    for name in names:
        declared = name.removeprefix("__").removesuffix("_ptsz")
        # Only C++ sees the half forms, whose arguments are as large as the single ones'.
        declared = declared.replace("HgemmStrided", "SgemmStrided").replace("Hgemm", "Sgemm_v2")
        types = re.search(rf" {declared} \((.*)\);", prototypes.read_text())[1].split(", ")
        lines += [f'printf("%zu ", sizeof({type_}));' for type_ in types] + ['puts("");']
    source.write_text(HEADERS + "#include <stdio.h>\nint main(void) {" + "".join(lines) + "}")
    rows = run(compile_c(folder / "sizes", source)).splitlines()
    return {name: [*map(int, row.split())] for name, row in zip(names, rows, strict=True)}


def build_vendor(folder, soname, names):
    """Each function jumps to the closure in its slot. Until it has one, it fails."""
    source = folder / "vendor.s"
    entry = """
        .text; .globl {0}; .type {0}, @function; {0}: mov slot_{0}@GOTPCREL(%rip), %r11; jmp *(%r11)
        .data; .globl slot_{0}; slot_{0}: .quad fail
    """
    source.write_text("fail: mov $1, %eax; ret" + "".join(map(entry.format, names)))
    versions = [] if soname == DRIVER else ["-Wl,--default-symver"]
    compile_library(folder / soname, source, f"-Wl,-soname,{soname},-z,noexecstack", *versions)


@pytest.fixture(scope="module")
def hooks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("markers")
    by_library = {}
    for name, _, soname in (export.partition("@") for export in exports(LIBRARY)):
        if re.match("(__)?cu", name):
            by_library.setdefault(DRIVER if re.match("cu[A-Z]", name) else soname, []).append(name)
    for soname, names in by_library.items():
        build_vendor(folder, soname, names)
    names = {name for names in by_library.values() for name in names}
    sizes = {name: [8] * 11 for name in by_library[DRIVER]}
    sizes |= {name: [4] for name in names if name.startswith("cupti")}
    sizes |= argument_sizes(folder, sorted(names - sizes.keys()))
    return [[str(folder / so), n, sizes[n]] for so, names in by_library.items() for n in names]


class Dim3(ctypes.Structure):
    _fields_ = tuple((axis, ctypes.c_uint) for axis in "xyz")


def call_with_markers(path, name, sizes):
    """Runs under Shunt. An 8-byte marker points to zeros, in case the hook looks there."""
    zeros = [ctypes.create_string_buffer(4096) for _ in sizes]
    kinds = {4: ctypes.c_uint32, 8: ctypes.c_uint64, 12: Dim3}
    markers = [
        {4: 0x7A000000 + i, 8: ctypes.addressof(zeros[i]), 12: Dim3(i, i + 100, i + 200)}[size]
        for i, size in enumerate(sizes)
    ]

    def plain(arguments):
        return [bytes(a) if isinstance(a, Dim3) else a for a in arguments]

    received = []
    signature = ctypes.CFUNCTYPE(ctypes.c_int, *(kinds[size] for size in sizes))
    closure = signature(lambda *arguments: received.append(plain(arguments)) or ANSWER)
    vendor, process = ctypes.CDLL(path), ctypes.CDLL(None)
    slot = ctypes.c_void_p.in_dll(vendor, f"slot_{name}")
    failure, slot.value = slot.value, ctypes.cast(closure, ctypes.c_void_p).value
    process.dlvsym.restype = ctypes.c_void_p
    version = Path(path).name.replace(DRIVER, "libcudart.so.12")
    exported = process.dlvsym(None, name.encode(), version.encode())
    looked_up = ctypes.cast(vendor[name], ctypes.c_void_p).value
    for address in exported, looked_up:
        received.clear()
        assert signature(address)(*markers) == ANSWER, name
        assert received == [plain(markers)], name
    slot.value = failure


@pytest.mark.parametrize("mode", ["off", "observe", "on"])
def test_every_hook_passes_on_its_arguments(hooks, mode, tmp_path):
    listing = tmp_path / "hooks.json"
    listing.write_text(json.dumps(hooks))
    printed = run(sys.executable, __file__, listing, preload=[LIBRARY], SHUNT_MODE=mode)
    assert printed.split() == [name for _, name, _ in hooks]


if __name__ == "__main__":
    for hook in json.loads(Path(sys.argv[1]).read_text()):
        call_with_markers(*hook)
        print(hook[1])
