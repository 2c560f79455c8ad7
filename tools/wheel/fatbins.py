"""Compiles the kernels with CUDA 12.8, so that CUDA 12 drivers load them too.

NVIDIA's wheels for 12.8 have no nvcc, but they have the same compiler as a library, NVRTC.
"""

import ctypes
import importlib.metadata
from pathlib import Path

# NVRTC has no C library. This is what the kernels use of one.
C_HEADERS = {
    "stdint.h": "".join(
        f"typedef signed {kind} int{bits}_t; typedef unsigned {kind} uint{bits}_t;\n"
        for kind, bits in [("char", 8), ("short", 16), ("int", 32), ("long", 64)]
    )
    + "typedef unsigned long uintptr_t;\n#define INT32_MAX 0x7fffffff\n",
    "assert.h": "#define __assert_fail(...) __assertfail(__VA_ARGS__, 1)\n",
    "float.h": "#define FLT_MAX 0x1.fffffep127f\n",
    "math.h": "#define INFINITY __int_as_float(0x7f800000)\n",
}


def installed(package: str, path: str) -> str:
    return str(importlib.metadata.distribution(package).locate_file(f"nvidia/{path}"))


NVRTC = ctypes.CDLL(installed("nvidia-cuda-nvrtc-cu12", "cuda_nvrtc/lib/libnvrtc.so.12"))
FATBIN = ctypes.CDLL(installed("nvidia-nvfatbin-cu12", "nvfatbin/lib/libnvfatbin.so.12"))
INCLUDES = [
    installed("nvidia-cuda-runtime-cu12", "cuda_runtime/include"),
    installed("nvidia-cuda-cccl-cu12", "cuda_cccl/include"),
]


def strings(texts: list[str]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


def check(status: int) -> None:
    if status:
        raise RuntimeError(f"NVIDIA's compiler library returned status {status}")


def fetch(library: ctypes.CDLL, get_size: str, get: str, handle: ctypes.c_void_p) -> bytes:
    size = ctypes.c_size_t()
    check(library[get_size](handle, ctypes.byref(size)))
    buffer = ctypes.create_string_buffer(size.value)
    check(library[get](handle, buffer))
    return buffer.raw


def compile_for(source: Path, arch: str) -> tuple[bytes, bytes]:
    """Returns the cubin and the PTX."""
    program = ctypes.c_void_p()
    headers = len(C_HEADERS), strings([*C_HEADERS.values()]), strings([*C_HEADERS])
    name = source.name.encode()
    check(NVRTC.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), name, *headers))
    options = ["-std=c++17", "-default-device", "-D__builtin_clz=__clz", f"-arch=sm_{arch}"]
    options += [f"-I{folder}" for folder in [source.parents[2], *INCLUDES]]
    if NVRTC.nvrtcCompileProgram(program, len(options), strings(options)):
        log = fetch(NVRTC, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog", program)
        raise RuntimeError(log.decode())
    cubin = fetch(NVRTC, "nvrtcGetCUBINSize", "nvrtcGetCUBIN", program)
    ptx = fetch(NVRTC, "nvrtcGetPTXSize", "nvrtcGetPTX", program)
    check(NVRTC.nvrtcDestroyProgram(ctypes.byref(program)))
    return cubin, ptx


def build(source: Path, archs: list[str]) -> bytes:
    """Packs a cubin for each architecture and PTX for the first, as the Makefile does."""
    fatbin = ctypes.c_void_p()
    check(FATBIN.nvFatbinCreate(ctypes.byref(fatbin), strings(["-compress-all"]), 1))
    for arch in archs:
        cubin, ptx = compile_for(source, arch)
        label = arch.encode(), source.name.encode()
        check(FATBIN.nvFatbinAddCubin(fatbin, cubin, ctypes.c_size_t(len(cubin)), *label))
        if arch == archs[0]:
            check(FATBIN.nvFatbinAddPTX(fatbin, ptx, ctypes.c_size_t(len(ptx)), *label, b""))
    image = fetch(FATBIN, "nvFatbinSize", "nvFatbinGet", fatbin)
    check(FATBIN.nvFatbinDestroy(ctypes.byref(fatbin)))
    return image
