"""Records a real PyTorch's launches and its allocator's events for chain_cases.py, with no GPU.

    unzip -d DIR torch-X.whl
    python tests/record/record_chains.py DIR

It works as record.py does, but with the caching allocator on. After each operator has made its
launches, the same PyTorch computes that operator on the CPU, and the result is kept as what those
launches store. tests/preload/test_recorded_chains.py replays the file.

All releases share the tensors in chains/data.xz, and a recording only adds to them. After changing
many cases, delete that file and record every release again.
"""

import ctypes
import re
import struct
import sys

from arena import ARENA, SEGMENT_BYTES, map_arena
from chain_data import FOLDER, Data, save_data
from record import Recorder, run_inside, save


def span_bytes(tensor):
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.element_size()


def as_list(tensors):
    return tensors if isinstance(tensors, list | tuple) else [tensors]


class ChainRecorder(Recorder):
    def __init__(self):
        super().__init__(map_arena(sum(SEGMENT_BYTES)))
        self.events = []
        self.data = {data: place for place, data in enumerate(Data())}
        parameters = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int64, ctypes.c_size_t
        self.memory_callback = ctypes.CFUNCTYPE(None, *parameters)(self.on_memory)
        slot = ctypes.c_void_p.in_dll(self.runtime, "recorder_on_memory")
        slot.value = ctypes.cast(self.memory_callback, ctypes.c_void_p).value

    def reserve_segments(self):
        """The allocator keeps them, so every case starts from the same free blocks."""
        import torch

        self.next_free.value = ARENA
        for size in SEGMENT_BYTES:
            torch.empty(size // 4, dtype=torch.uint8, device="cuda")
            self.next_free.value += size
        self.next_free.value = 0

    def keep(self, address, size):
        """Returns the place of these bytes in the shared list of data."""
        return self.data.setdefault(ctypes.string_at(address, size), len(self.data))

    def on_launch(self, *launch):
        super().on_launch(*launch)
        self.events.append(["launch", self.launches[-1]])

    def on_memory(self, name, address, size, source_or_value):
        match kind := name.decode():
            case "allocate" | "free":
                self.events.append([kind, address - ARENA, size])
            case "upload":
                self.events.append([kind, address - ARENA, self.keep(address, size)])
            case "copy":
                self.events.append([kind, address - ARENA, size, source_or_value - ARENA])
            case "memset":
                self.events.append([kind, address - ARENA, size, source_or_value])

    def on_host(self, value):
        """Gives a GPU tensor's own memory as a CPU tensor."""
        import torch

        if isinstance(value, list | tuple):
            return [*map(self.on_host, value)]
        if isinstance(value, dict):
            return {name: self.on_host(item) for name, item in value.items()}
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if not isinstance(value, torch.Tensor) or not value.is_cuda:
            return value
        memory = (ctypes.c_char * span_bytes(value)).from_address(value.data_ptr())
        return torch.frombuffer(memory, dtype=value.dtype).as_strided(value.shape, value.stride())

    def compute(self, operator, arguments, keywords):
        """The GPU's square root is correctly rounded, and on some CPUs PyTorch's is not."""
        import torch

        arguments, keywords = self.on_host(arguments), self.on_host(keywords)
        if operator is torch.ops.aten.batch_norm_elemt.default:
            x, *parameters = arguments[:5]
            weight, bias, mean, rstd = (values[:, None, None] for values in parameters)
            return weight * (x - mean) * rstd + bias
        if operator is torch.ops.aten.sqrt.default:
            return operator(arguments[0].double())
        if operator is torch.ops.aten._foreach_sqrt.default:
            return operator([tensor.double() for tensor in arguments[0]])
        if operator is torch.ops.aten._foreach_sqrt_.default:
            return [tensor.copy_(tensor.double().sqrt()) for tensor in arguments[0]]
        return operator(*arguments, **keywords)

    def run_operator(self, operator, arguments, keywords):
        self.launches = []
        results = operator(*arguments, **keywords)
        if not self.launches:
            return results
        computed = self.compute(operator, arguments, keywords)
        written = as_list(arguments[0] if results is None else results)
        if results is not None:
            for result, values in zip(written, as_list(computed), strict=True):
                if result is not None:
                    self.on_host(result).copy_(values)
        assert len(self.launches) == 1 or re.search(
            "_foreach_|_backward|stack|layer_norm", str(operator)
        ), operator
        for launch in self.launches:
            launch["operator"] = str(operator)
            parameters = bytes.fromhex("".join(launch["parameters"]))
            launch["stores"] = [
                [
                    tensor.data_ptr() - ARENA,
                    self.keep(tensor.data_ptr(), span_bytes(tensor)),
                    str(tensor.dtype).removeprefix("torch."),
                ]
                for tensor in written
                if tensor is not None and struct.pack("Q", tensor.data_ptr()) in parameters
            ]
        return results

    def record(self, case):
        from torch.utils._python_dispatch import TorchDispatchMode

        class ComputeOnHost(TorchDispatchMode):
            _should_skip_dynamo = classmethod(lambda _: False)

            def __torch_dispatch__(_, operator, _types, args=(), kwargs=None):
                return self.run_operator(operator, args, kwargs or {})

        self.events = []
        inputs = case.make_inputs()
        with ComputeOnHost():
            results = case.call(*inputs)
        # The inputs and results are freed only after the case's last event.
        events, self.events = self.events, []
        del results
        return events


def record_all():
    recorder = ChainRecorder()
    import torch
    from chain_cases import CASES

    torch.autograd.set_multithreading_enabled(False)
    torch.backends.mkldnn.enabled = False
    recorder.reserve_segments()
    cases = {name: recorder.record(case) for name, case in CASES.items()}
    save_data(recorder.data)
    save(FOLDER, cases)


if __name__ == "__main__":
    sys.exit(run_inside(record_all, __doc__, caching=True))
