"""Records a real PyTorch's calls to cuBLAS for each of cublas_cases.py, with no GPU.

    unzip -d DIR torch-X.whl
    python tests/record/record_matmuls.py DIR

It works as record.py does. tests/preload/test_recorded_matmuls.py replays the file.
"""

import ctypes
import itertools
import sys
from ctypes import c_int, c_int64

from arena import ARENA
from cublas_signatures import SIGNATURES, parameters
from record import HERE, Recorder, run_inside, save

MOST_PARAMETERS = 24
HEURISTIC_RESULT_BYTES = 96


def forwarding_source():
    """Every parameter of these functions is passed as an integer, so one prototype serves all."""
    names = [f"p{i}" for i in range(MOST_PARAMETERS)]
    prototype = ", ".join(f"long {name}" for name in names)
    return "void (*recorder_on_call)(const char *, long *);" + "".join(
        f"int {function}({prototype}) {{"
        f'recorder_on_call("{function}", (long[]){{{", ".join(names)}}}); return 0; }}'
        for function in [*SIGNATURES, "cublasGetMathMode", "cublasGetPointerMode_v2"]
    )


class MatmulRecorder(Recorder):
    def __init__(self):
        super().__init__()
        self.calls = []
        self.modes = {}
        self.descriptors = itertools.count(1)
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(c_int64))
        self.call_callback = prototype(self.on_call)
        slot = ctypes.c_void_p.in_dll(self.runtime, "recorder_on_call")
        slot.value = ctypes.cast(self.call_callback, ctypes.c_void_p).value

    def on_launch(self, _entry_point, name, *_):
        self.launches.append(name.decode())

    def on_call(self, name, values):
        function = name.decode()
        if function.startswith("cublasGet"):
            c_int.from_address(values[1]).value = self.modes.get(function.replace("Get", "Set"), 0)
            return
        kinds = parameters(function)
        arguments = [self.take(kind, *values[i : i + 2]) for i, kind in enumerate(kinds)]
        self.modes[function] = arguments[-1]
        self.calls.append([function, *arguments])

    def take(self, kind, value, following):
        """What is kept of one argument. This also gives PyTorch what it expects to get back."""
        if kind == "i":
            return c_int(value).value
        if kind in "ld":
            return value
        if kind in "sv":
            return ctypes.string_at(value, 8 if kind == "s" else following).hex()
        if kind == "D":
            c_int64.from_address(value).value = descriptor = next(self.descriptors)
            return descriptor
        if kind == "R":
            ctypes.memset(value, 0, HEURISTIC_RESULT_BYTES)
        if kind == "N":
            c_int.from_address(value).value = 1
        return kind == "r" and value != 0

    def record(self, case):
        ctypes.memset(ARENA, 0, len(self.arena))
        self.next_free.value = ARENA
        self.calls, self.launches = [], []
        result = case("cuda")
        assert not self.launches, self.launches
        return {
            "memory": self.arena[: self.next_free.value - ARENA].hex(),
            "calls": self.calls,
            "expected": {
                "offset": result.data_ptr() - ARENA,
                "bytes": bytes(case("cpu").untyped_storage()).hex(),
            },
        }


def record_all():
    recorder = MatmulRecorder()
    from cublas_cases import CASES

    save(HERE / "matmuls", {name: recorder.record(case) for name, case in CASES.items()})


if __name__ == "__main__":
    sys.exit(run_inside(record_all, __doc__, forwarding_source()))
