"""What the queue's tests and their jobs share."""

import ctypes
import faulthandler
import json
import os
import re
import subprocess
import sysconfig
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
WORDS = 4096  # The extension's buffers have this many.
FOLDER = tempfile.TemporaryDirectory()


@cache
def build_extension():
    path = f"{FOLDER.name}/extension.so"
    flags = ["-shared", "-Xcompiler=-fPIC", "-arch=native", "-cudart=static", "-O1"]
    link = [f"-L{CUDA}/lib64/stubs", "-lcuda"]
    source = HERE / "queue_extension.cu"
    subprocess.run([CUDA / "bin" / "nvcc", *flags, "-o", path, source, *link], check=True)
    return path


@cache
def build_oracle():
    """It uses the CUPTI that came with PyTorch, since a process can have only one."""
    path = f"{FOLDER.name}/oracle.so"
    (library,) = Path(sysconfig.get_path("purelib"), "nvidia").glob("*/lib/libcupti.so.*")
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-Wl,-rpath,{library.parent}"]
    flags += [f"-I{library.parent.parent}/include", f"-I{CUDA}/include"]
    subprocess.run(["cc", *flags, "-o", path, HERE / "queue_oracle.c", library], check=True)
    return path


class Extension:
    """Calls the extension's functions as f(tensor, stream, number), on PyTorch's current stream."""

    def __init__(self, path):
        self.library = ctypes.CDLL(path)

    def __getattr__(self, name):
        import torch

        def call(tensor, *numbers):
            pointers = tensor.data_ptr(), torch.cuda.current_stream().cuda_stream
            getattr(self.library, name)(*map(ctypes.c_void_p, pointers), *numbers)

        return call


def expect_progress(seconds=60):
    """If this is not called again in time, the job prints its threads' stacks and ends."""
    faulthandler.enable()
    faulthandler.dump_traceback_later(seconds, exit=True)


def tell(name, value):
    os.write(1, f"\nresult {json.dumps([name, value])}\n".encode())


def launcher_ns():
    """Returns the CPU time that this process's launchers have used."""
    total = 0
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # Other threads come and go.
            if (task / "comm").read_text() == "shunt-launcher\n":
                thread_clock = ~int(task.name) << 3 | 6  # This is how Linux numbers them.
                total += time.clock_gettime_ns(thread_clock)
    return total


class Outcome:
    """What a Script told. One part's results stand even if a later part ended the job."""

    def __init__(self, script):
        self.script = script
        self.output = script.process.communicate(timeout=300)[0]
        self.status = script.process.returncode
        self.told = dict(map(json.loads, re.findall("^result (.*)", self.output, re.MULTILINE)))

    def __getitem__(self, name):
        assert name in self.told, self.output[-6000:]
        return self.told[name]

    def queued(self):
        return self.script.substituted().get("launch.queue", 0)

    def refusal(self):
        records = (json.loads(path.read_text()) for path in self.script.directory.glob("*.json"))
        return "".join(record["unqueued"] for record in records)

    def assert_was_queued(self, least):
        assert self.status == 0, self.output[-6000:]
        assert not self.refusal()
        assert self.queued() >= least
