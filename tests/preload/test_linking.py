"""What the library and the command offer to the loader, and what they ask of it."""

import re

import pytest
from native import COMMAND, LIBRARY, exports, run

GLIBC = {"libc.so.6", "libdl.so.2", "libpthread.so.0", "libm.so.6", "ld-linux-x86-64.so.2"}
HOOK = (
    r"((__)?cudaLaunchKernel\w*|cudaGetDevice)@libcudart|cublas(?!Lt)\w+@libcublas|cublasLt\w+@libcublasLt"
    r"|cupti\w+@libcupti"
)


def test_only_hooks_are_exported_and_none_as_a_default_version():
    hook = rf"({HOOK})\.so\.1[23]|(cu[A-Z]|_ZN3c10|_ZN2at4cuda9CUDAGraph)\w+@libcudart\.so\.12"
    others = [name for name in exports(LIBRARY) if not re.fullmatch(hook, name)]
    assert [name for name in others if not name.startswith("_ZN4ttnn")] == ["dlopen", "dlsym"]


def test_every_hook_serves_both_major_versions():
    def names(major):
        return {n.split("@")[0] for n in exports(LIBRARY) if re.match(rf"({HOOK})\.so\.{major}", n)}

    assert names(12) == names(13) >= {"cudaLaunchKernel", "__cudaLaunchKernel"}


@pytest.mark.parametrize("path", [LIBRARY, COMMAND], ids=["library", "command"])
def test_nothing_but_glibc_2_28_is_needed(path):
    """To mend a failure, add the function to a file in shim/glibc."""
    assert set(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", path))) <= GLIBC
    imports = re.findall(r"(\w+)@GLIBC_2\.(\d+)", run("nm", "-Du", path))
    assert imports
    assert [name for name, minor in imports if int(minor) > 28] == []


def test_the_library_is_under_15_megabytes():
    assert LIBRARY.stat().st_size < 15e6
