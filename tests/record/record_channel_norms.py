"""Records what a real PyTorch launches for batch and group norms, with no GPU.

    unzip -d DIR torch-X.whl
    python tests/record/record_channel_norms.py DIR

It works as record.py does. tests/preload/test_channel_norms.py replays the file.
"""

import ctypes
import sys
from dataclasses import dataclass
from functools import partial

from arena import ARENA
from record import HERE, Recorder, run_inside, save

EPSILON = 0.25  # A usual one would be too small to show that it is read.


def statistics(torch, t):
    return torch.ops.aten.batch_norm_update_stats(t.tensor(), None, None, 0.1)


def inverse_deviation(torch, t):
    x = t.tensor()
    if x.is_cuda:
        return torch.batch_norm_stats(x, EPSILON)
    return x.mean((0, 2, 3)), (x.var((0, 2, 3), correction=0) + EPSILON).rsqrt()


def forward(torch, t):
    x, weight, bias, mean, rstd = t.tensor(), t.weight(), t.weight(), t.floats(), t.floats()
    if x.is_cuda:
        return [torch.batch_norm_elemt(x, weight, bias, mean, rstd, EPSILON)]
    return [torch.batch_norm(x, weight, bias, mean, rstd**-2 - 0.1, False, 0, 0.1, False)]


def backward(torch, t, training=True, wanted=(True, True, True)):
    operands = t.tensor(), t.tensor(), t.weight(), t.weight(), t.weight(), t.floats(), t.floats()
    results = torch.ops.aten.native_batch_norm_backward(*operands, training, EPSILON, wanted)
    return [result for result, is_wanted in zip(results, wanted, strict=True) if is_wanted]


def group_statistics(torch, t):
    x = t.tensor()
    images, channels, height, width = x.shape
    return torch.native_group_norm(x, None, None, images, channels, height * width, 4, EPSILON)[1:]


def group_sums(torch, t):
    """PyTorch returns neither sum. They lie in the two blocks after the input's gradient."""
    gradient, x = t.tensor(), t.tensor()
    images, channels, height, width = x.shape
    if not x.is_cuda:
        return (gradient * x).sum((2, 3)), gradient.sum((2, 3))
    moments = [t.make(x.dtype, images, 4) for _ in range(2)]
    sizes = images, channels, height * width, 4
    wanted = [True, False, False]
    result = torch.ops.aten.native_group_norm_backward(gradient, x, *moments, None, *sizes, wanted)
    t.next_free.value = result[0].data_ptr() + -(-x.nbytes // 512) * 512
    return [torch.empty(images, channels, device="cuda") for _ in range(2)]


class Tensors:
    """Makes the same operands on either device, with no launch. On the CPU they are doubles."""

    def __init__(self, torch, case, device):
        self.torch, self.case, self.device = torch, case, device
        self.next_free = case.next_free
        self.generator = torch.Generator().manual_seed(0)

    def make(self, dtype, *shape, low=-31):
        values = self.torch.randint(low, 32, shape, generator=self.generator) / 16
        return values.double() if self.device == "cpu" else values.to(dtype).to(self.device)

    def tensor(self):
        images, channels, height, width = self.case.shape
        if self.case.channels_last:
            return self.make(self.case.dtype, images, height, width, channels).movedim(3, 1)
        return self.make(self.case.dtype, *self.case.shape)

    def weight(self):
        return self.make(self.case.weight_dtype, self.case.shape[1], low=4)

    def floats(self):
        return self.make(self.torch.float32, self.case.shape[1], low=4)


@dataclass
class Case:
    family: str
    call: object
    shape: tuple
    dtype: object
    weight_dtype: object
    channels_last: bool
    tolerance: float
    next_free: ctypes.c_size_t

    def run(self, device):
        import torch

        return self.call(torch, Tensors(torch, self, device))


def cases(torch, next_free):
    calls = {
        "statistics": statistics,
        "inverse deviation": inverse_deviation,
        "forward": forward,
        "backward": backward,
        "input's gradient": partial(backward, wanted=(True, False, False)),
    }
    first_only = {
        "parameters' gradients": partial(backward, wanted=(False, True, True)),
        "frozen backward": partial(backward, training=False),
        "group statistics": group_statistics,
        "group sums": group_sums,
    }
    types = {
        "float32": ((2, 4, 4, 8), torch.float32, torch.float32, 1e-5),
        "bfloat16": ((4, 16, 3, 3), torch.bfloat16, torch.float32, 1e-2),
        "float16": ((3, 8, 2, 4), torch.float16, torch.float16, 1e-3),
    }
    for type_name, (shape, dtype, weight_dtype, tolerance) in types.items():
        for layout, named in ("first", calls | first_only), ("last", calls):
            for name, call in named.items():
                family = "group_norm" if name.startswith("group") else "batch_norm"
                operands = shape, dtype, weight_dtype, layout == "last"
                case = Case(family, call, *operands, tolerance, next_free)
                yield f"{name}, channels {layout}, {type_name}", case


def record_all():
    recorder = Recorder()
    import torch

    recorder.next_free.value = ARENA
    named = cases(torch, recorder.next_free)
    save(HERE / "channel_norms", {name: recorder.record(case) for name, case in named})


if __name__ == "__main__":
    sys.exit(run_inside(record_all, __doc__))
