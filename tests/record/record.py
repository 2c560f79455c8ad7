"""Records what a real PyTorch launches for each of cases.py, with no GPU.

    pip install lz4 zstandard pyelftools typing_extensions
    unzip -d DIR torch-X.whl
    python tests/record/record.py DIR

PyTorch runs over runtime.c and empty stand-ins for NVIDIA's other libraries. A case's expected
result comes from the same PyTorch on the CPU. tests/preload/test_recorded.py replays the file.
"""

import ctypes
import json
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from arena import ARENA, map_arena

HERE = Path(__file__).resolve().parent
VENDOR_LIBRARY = r"lib(?:cu|nv|nccl)[\w.]+"
VENDOR_FUNCTION = r"(?:__)?(?:cu|nv|nccl)\w+"
# PyTorch takes these with dlsym, so no import shows them.
DRIVER_LOOKUPS = ["cuDevicePrimaryCtxGetState", "cuCtxGetCurrent", "cuInit"]


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def build_standins(libraries, folder, more_source):
    """Each needed vendor library, with the versions that are asked of it, and one preload that
    defines every imported function: runtime.c's, more_source's, or one that returns success."""
    compile_library = ["cc", "-shared", "-fPIC", "-w"]
    imports = output_of("nm", "-Du", *libraries)
    functions = {*re.findall(rf" U ({VENDOR_FUNCTION})", imports), *DRIVER_LOOKUPS}
    source = folder / "succeed.c"
    source.write_text(
        "".join(f"__attribute__((weak)) int {f}() {{ return 0; }}" for f in functions)
    )
    (folder / "more.c").write_text(more_source)
    include = Path(shutil.which("nvcc")).resolve().parents[1] / "include"
    preload = folder / "librecorder.so"
    output_of(
        *compile_library,
        f"-I{include}",
        HERE / "runtime.c",
        source,
        folder / "more.c",
        "-o",
        preload,
    )

    versions = folder / "versions.map"
    names = set(re.findall(rf" U {VENDOR_FUNCTION}@(\S+)", imports))
    versions.write_text("".join(f"{name} {{}};" for name in names))
    needed = re.findall(rf"\[({VENDOR_LIBRARY})\]", output_of("readelf", "-d", *libraries))
    for soname in {*needed, "libcuda.so.1"}:
        flags = f"-Wl,-soname,{soname},--version-script={versions},--no-as-needed"
        output_of(*compile_library, flags, preload, "-o", folder / soname)
    return preload


class Recorder:
    """Lives in the process that has imported PyTorch."""

    def __init__(self, arena=None):
        self.runtime = ctypes.CDLL(os.environ["LD_PRELOAD"])
        self.arena = arena or map_arena()
        self.next_free = ctypes.c_size_t.in_dll(self.runtime, "recorder_next_free")
        self.launches = []
        pointers = (ctypes.POINTER(ctypes.c_uint), ctypes.POINTER(ctypes.c_size_t))
        texts = (ctypes.c_char_p, ctypes.c_char_p)
        self.callback = ctypes.CFUNCTYPE(None, *texts, ctypes.c_size_t, *pointers)(self.on_launch)
        slot = ctypes.c_void_p.in_dll(self.runtime, "recorder_on_launch")
        slot.value = ctypes.cast(self.callback, ctypes.c_void_p).value

    def on_launch(self, entry_point, name, fatbin, dimensions, arguments):
        from fatbin import parameter_sizes

        sizes = parameter_sizes(fatbin, name.decode())
        self.launches.append(
            {
                "entry_point": entry_point.decode(),
                "name": name.decode(),
                "grid": dimensions[0:3],
                "block": dimensions[3:6],
                "parameters": [
                    ctypes.string_at(arguments[i], n).hex() for i, n in enumerate(sizes)
                ],
            }
        )

    def record(self, case):
        ctypes.memset(ARENA, 0, len(self.arena))
        self.next_free.value = ARENA
        self.launches = []
        results = case.run("cuda")
        memory = self.arena[: self.next_free.value - ARENA].hex()
        expected = [
            {
                "offset": result.data_ptr() - ARENA,
                "dtype": str(result.dtype).removeprefix("torch."),
                "shape": result.shape,
                "strides": result.stride(),
                "values": reference.double().flatten().tolist(),
            }
            for result, reference in zip(results, case.run("cpu"), strict=True)
        ]
        return {"family": case.family, "memory": memory, "launches": self.launches} | {
            "expected": expected if case.family else [],
            "tolerance": case.tolerance,
        }


def save(folder, cases):
    import torch

    recording = {"version": torch.__version__, "cuda": int(torch.version.cuda.split(".")[0])}
    path = folder / f"torch-{'.'.join(torch.__version__.split('.')[:2])}.json.xz"
    path.write_bytes(lzma.compress(json.dumps(recording | {"cases": cases}).encode()))
    print(f"{path}: {len(cases)} cases from PyTorch {torch.__version__}")


def record_all():
    recorder = Recorder()
    from cases import CASES

    save(HERE, {name: recorder.record(case) for name, case in CASES.items()})


def run_inside(record, usage, more_source="", caching=False):
    """Starts the running script again, over the stand-ins, where it calls `record`."""
    if sys.argv[1:] == ["--inside"]:
        return record()
    libraries = [*Path(*sys.argv[1:2]).glob("torch/lib/*.so")]
    if len(sys.argv) != 2 or not libraries:
        return usage
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {
            "LD_PRELOAD": str(build_standins(libraries, Path(folder), more_source)),
            "LD_LIBRARY_PATH": folder,
            "PYTHONPATH": sys.argv[1],
        }
        if not caching:
            environment["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
        return subprocess.run([sys.executable, sys.argv[0], "--inside"], env=environment).returncode


if __name__ == "__main__":
    sys.exit(run_inside(record_all, __doc__))
